#!/usr/bin/env bash
# Set up .venv and run the demo.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh demo
exec .venv/bin/everspike demo "$@"
