#!/usr/bin/env bash
# Run pytest against a copy of the package whose device code is built with ASan and UBSan. Needs GCC.
# Usage: scripts/sanitize.sh [PYTEST ARGUMENTS]; by default, the tests of that code.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cp -r src/everspike "$copy"
include=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
for sources in $(find "$copy" -type d -name c -not -path '*/nn/*'); do
    rm -f "$sources"/../_core*.so
    gcc -shared -fPIC -O1 -g1 -std=gnu11 -Wall -Werror -ffp-contract=off \
        -fsanitize=address,undefined -fno-sanitize-recover=all \
        -DPy_LIMITED_API=0x030B0000 -I"$include" "$sources"/*.c -o "$sources/../_core.abi3.so"
done

# valgrind cannot run a process that has ASan.
[ $# -gt 0 ] || set -- -q -p no:cacheprovider -k "not killing and not simultaneous" \
    --ignore tests/engine/test_sparsity_pays.py tests/engine \
    tests/bank/test_scores.py tests/modelfile/test_file.py \
    tests/decoders/test_events_properties.py tests/inputs/test_{symbols,sound,event}*.py
# Python is not built with ASan, so the runtime is preloaded, with the C++ library that it needs to
# intercept exceptions. Python frees little at exit, so leak reports would be noise. A report goes
# to descriptor 2 as the process dies, so pytest must leave that alone.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH="$copy" \
    "$python" -c '
import sys, pytest
from everspike.engine import _core
assert _core.__file__.startswith(sys.argv[1]), "the sanitized engine was not imported"
sys.exit(pytest.main(["--capture=sys", *sys.argv[2:]]))' "$copy" "$@"
