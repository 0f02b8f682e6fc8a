#!/usr/bin/env bash
# Set up .venv, check style, types and imports, and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh dev
export PYTHONDONTWRITEBYTECODE= # many tests start a process, which would compile every module anew
export PATH=$PWD/.venv/bin:$PATH
ruff check
ruff format --check
mypy
lint-imports --no-logo
OMP_NUM_THREADS=1 exec pytest -q --numprocesses 2 --dist loadfile "$@"
