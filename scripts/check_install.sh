#!/usr/bin/env bash
# Use the device commands outside the checkout, without PyTorch: from a built wheel with the lowest
# declared version of every dependency, and from the last commit's git URL with the newest.
# With --hub, also fetch the starter for photos.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD fixtures=$PWD/tests/fixtures hub=${1:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

install() {
    python3 -m venv --clear "$work/device"
    "$work/device/bin/pip" install --quiet --no-compile "$@"
    export PATH=$work/device/bin:$PATH
    python -c 'import importlib.util as u; assert not u.find_spec("torch")'
    cd "$(mktemp -d -p "$work")"
}

teach() { # MODEL SAMPLE
    everspike learn "$1" --name zigzag "$2" --keep
    everspike predict "$1" "$2" | grep zigzag
}

use_pictures() {
    drawing=$fixtures/format-1/drawing.png
    cp "$fixtures/format-1/image-safa.espk" old.espk
    everspike forget old.espk taught
    teach old.espk "$drawing"
    everspike new symbols -o signs.espk
    teach signs.espk "$drawing"
    everspike feedback signs.espk "$drawing" --label zigzag --right
    everspike adapt signs.espk --reset
    everspike calibrate signs.espk --threshold 0.5
    mkdir -p checks/zigzag && cp "$drawing" checks/zigzag
    everspike evaluate signs.espk checks --report report.html | grep '100.0%'
    everspike rebase signs.espk --onto "$fixtures/format-2/symbol.espk" --old checks -o moved.espk
    everspike rename signs.espk zigzag lightning
    everspike merge signs.espk signs.espk -o fleet.espk
    everspike info fleet.espk | grep lightning
    everspike --help | grep calibrate
}

use_starters() {
    for starter in words words-tiny; do
        everspike new "$starter" -o "$starter.espk"
        teach "$starter.espk" "$fixtures/format-1/tune.flac"
    done
    everspike export words-tiny.espk -o firmware --target c
    make -sC firmware CFLAGS=-O0 firmware-host
    (cd firmware && printf 'classes\nquit\n' | ./firmware-host | grep zigzag)
    if [ "$hub" = --hub ]; then
        everspike new photos -o photos.espk
        teach photos.espk "$drawing"
    fi
    python - <<'PYTHON'
import re
import subprocess
from urllib.request import ProxyHandler, build_opener

command = "everspike studio words.espk --no-browser --port 0".split()
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = re.search(r"http\S+", server.stdout.readline())[0]
        fetch = build_opener(ProxyHandler({})).open
        parts = re.findall(r'(?:src|href)="/?(static/[^"]+)', fetch(address).read().decode())
        assert parts and all(fetch(address + part).read() for part in parts)
    finally:
        server.terminate()
PYTHON
}

git clone --quiet "$checkout" source
python3 -m pip wheel --quiet --no-deps --wheel-dir wheels ./source
rm -rf source
extras=(sound events hdf5 heic photos studio export)
python3 "$checkout/scripts/lowest.py" "${extras[@]}" >lowest.txt
install "$(echo "$work"/wheels/*.whl)[$(IFS=,; echo "${extras[*]}")]" --constraint lowest.txt
use_pictures
use_starters
cp "$fixtures"/format-1/{sound,events}.espk .
teach sound.espk "$fixtures/format-1/tune.flac"
teach events.espk "$fixtures/format-1/bar.bin"
everspike export signs.espk -o signs.onnx
everspike export old.espk -o old.nir
echo "The wheel works without PyTorch, at the lowest versions"

install "everspike[studio] @ git+file://localhost$checkout"
use_pictures
use_starters
echo "The git URL works without PyTorch"
