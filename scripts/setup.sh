#!/usr/bin/env bash
# Make .venv hold this checkout with the given extra. Nothing is done if it already does.
set -euo pipefail
cd "$(dirname "$0")/.."
extra=${1:-dev}

stamp=.venv/everspike-$extra
state=$(cat pyproject.toml setup.py $(find src -name "*.[ch]" | sort) | cksum)
built=(src/everspike/engine/_core*.so)
if [ "$(cat "$stamp" 2>/dev/null)" != "$state" ] || [ ! -e "${built[0]}" ]; then
    echo "Setting up .venv; the first time takes a few minutes." >&2
    [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
    .venv/bin/pip install --quiet --no-compile torch==2.13.0 --editable ".[$extra]"
    echo "$state" >"$stamp"
fi
