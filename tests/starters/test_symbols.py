"""The packaged model for symbols, as a new user meets it."""

import json
import subprocess
import sys

import numpy as np
from PIL import Image, ImageDraw
from samples import refusal, succeed

import everspike

STROKES = {
    "arrow": [[(0, 5), (10, 5)], [(6, 1), (10, 5), (6, 9)]],
    "cross": [[(0, 0), (10, 10)], [(10, 0), (0, 10)]],
    "house": [[(1, 10), (1, 4), (5, 0), (9, 4), (9, 10), (1, 10)]],
    "plus": [[(5, 0), (5, 10)], [(0, 5), (10, 5)]],
    "tick": [[(0, 6), (3, 10), (10, 0)]],
    "zigzag": [[(0, 0), (10, 0), (0, 10), (10, 10)]],
    "comb": [[(0, 0), (0, 10)], [(0, 5), (10, 5)], [(5, 0), (5, 10)], [(10, 0), (10, 10)]],
}


def sketch(name, take, ink="black", paper="white", width=5):
    """A shaky drawing, at a size and a place of its own."""
    random, picture = np.random.default_rng(take), Image.new("RGBA", (240, 180), paper)
    scale, corner = random.uniform(6, 12), random.uniform(15, (100, 45))
    for stroke in STROKES[name]:
        points = random.normal(stroke, 0.4) * scale + corner
        ImageDraw.Draw(picture).line([*map(tuple, points)], ink, width)
    return picture


def test_it_learns_symbols_from_one_medium_and_knows_them_in_others():
    model, (*names, untaught) = everspike.new("symbols"), STROKES
    model.learn_classes({name: [sketch(name, take) for take in range(5)] for name in names})
    media = [("navy", "#a0a098", 1), ("white", "black", 8), ("white", (0, 0, 0, 0), 3)]
    for take, medium in enumerate(media, 5):
        found = model.predict([sketch(name, take, *medium) for name in names])
        assert [(each.label, each.known) for each in found] == [(name, True) for name in names]
    assert not any(each.known for each in model.predict([sketch(untaught, n) for n in range(3)]))
    assert everspike.new("symbols").classes == []


def test_the_command_needs_no_torch_and_replaces_nothing(tmp_path):
    file = tmp_path / "signs.espk"
    without_torch = "import sys; sys.modules['torch'] = None; import everspike.__main__"
    subprocess.run([sys.executable, "-c", without_torch, "new", "symbols", "-o", file], check=True)
    card = json.loads(succeed("info", file, "--json"))
    assert (card["classes"], card["bytes"] < 1_000_000) == ([], True)
    assert "Copyright (c) 2015 Brenden Lake" in card["training"]["data"]["notice"]
    assert "on Omniglot" in succeed("info", file)

    sketch("tick", 0).save(tmp_path / "tick.png")
    assert "no classes" in refusal("predict", file, tmp_path / "tick.png")
    succeed("learn", file, "--name", "tick", tmp_path / "tick.png")
    assert "already exists" in refusal("new", "symbols", "-o", file)
    assert "choose from" in refusal("new", "faces", "-o", file, "--force")
    assert everspike.load(file).classes == ["tick"]
    succeed("new", "symbols", "-o", file, "--force")
    assert everspike.load(file).classes == []
