"""The guides' commands and programs, run as written on small generated data."""

import glob
import json
import re
import shlex
from pathlib import Path

import nir
import numpy as np
import onnx
import pytest
import soundfile
from event_files import DVS128, moving_bar, write_aedat2
from PIL import Image
from resnets import photo, write_photos, write_resnet
from samples import drawing, succeed, tune

from everspike import load
from everspike.pretrained import run

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page, *quicker, swap=("", "")):
    """Run a page from top to bottom, with `quicker` added to its train command."""
    text, names = (DOCS / page).read_text("utf-8").replace(*swap), {}
    for command, program in re.findall(
        r"^    everspike ([^\n]+)|```python\n(.*?)```", text, re.M | re.S
    ):
        if program:
            exec(program, names)
            continue
        words = [
            found
            for word in shlex.split(command)
            for found in sorted(glob.glob(word)) or [word]  # noqa: PTH207
        ]
        print(succeed(*words, *quicker * (words[0] == "train")), end="")


def place(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return path


def test_photos(capsys, monkeypatch):
    monkeypatch.setattr(run, "CALIBRATION_PIXELS", 16 * 64 * 64)
    monkeypatch.setattr(run, "CHECKS", 8)
    write_resnet(Path("tiny"))
    write_photos(Path("shelf"), range(7), range(5))
    write_photos(Path("checks"), range(7), [5])
    Image.fromarray(photo(2, 6)).save("photo.jpg")
    for take in range(5):
        Image.fromarray(photo(7, take)).save(place(f"mango/{take}.jpg"))
    for number in range(48):
        Image.fromarray(photo(number % 8, 10 + number) // 3).save(place(f"evening/{number}.png"))
    follow("guides/photos.md", "--size", 64, swap=("timm/resnet18.a1_in1k", "tiny"))
    shown = capsys.readouterr().out
    assert "photo.jpg\tkind 2" in shown
    assert "Adapted to 48 samples" in shown
    about = {each.key: each.value for each in onnx.load("shop.onnx").metadata_props}
    assert "mango" in json.loads(about["classes"])


def test_keywords(capsys):
    for word, folder in enumerate(["words/up", "words/down", "words/stop", "lights"]):
        for take in range(8):
            soundfile.write(place(f"{folder}/{take}.wav"), tune(word, take), 16_000)
    soundfile.write("clip.wav", tune(3, 20), 16_000)
    soundfile.write("mistake.wav", tune(9, 20), 16_000)
    pause = np.zeros(32_000)
    soundfile.write("kitchen.wav", np.concatenate([tune(0, 21), pause, tune(3, 21), pause]), 16_000)
    follow("guides/keywords.md", "--epochs", 2, "--size", 16, swap=(" --minutes 5", ""))
    shown = capsys.readouterr().out
    assert "clip.wav\tlights" in shown
    assert re.findall(r"kitchen\.wav\t(\d)\S+ s\t(\w+)", shown) == [("0", "up"), ("3", "lights")]
    assert re.findall(r"^(\d)\.\d s: (\w+)", shown, re.M) == [("0", "up"), ("3", "lights")]
    assert load("voice.espk").state.feedback["lights"].verdicts == 2


def test_event_camera(capsys):
    random = np.random.default_rng(0)

    def bar(direction, start=0):
        return moving_bar(random, direction, sensor=DVS128, start=start)

    folders = {"gestures/right": 0, "gestures/left": 2, "gestures/up": 3, "down": 1}
    for folder, direction in (folders | {"checks/left": 2, "checks/down": 1}).items():
        for take in range(6):
            write_aedat2(place(f"{folder}/{take}.aedat"), bar(direction))
    write_aedat2("session.aedat", np.concatenate([bar(2), bar(1, start=1_000_000)]))
    follow("guides/event-camera.md", "--epochs", 2, "--size", 16, swap=(" --minutes 5", ""))
    shown = capsys.readouterr().out
    expected = [("0", "left"), ("1", "down")]
    assert re.findall(r"session\.aedat\t(\d)\S+ s\t(\w+)", shown) == expected
    assert re.findall(r"^(\d)\.\d\d s: (\w+)", shown, re.M) == expected
    assert json.loads(nir.read("hands.nir").metadata["classes"]) == ["down", "left", "right", "up"]


def test_the_export_page(model, capsys):
    model.save("pets.espk")
    Image.fromarray(drawing(1, 0)).save("photo.jpg")
    follow("export.md")
    assert re.findall("^shape .*", capsys.readouterr().out, re.M) == ["shape 1"] * 2
