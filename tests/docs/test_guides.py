"""The README and the guides, run as they are written, on made-up samples."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nir
import numpy as np
import pytest
import soundfile
from firmware import TOOLS, need
from pages import ROOT, follow, place, write_gestures
from PIL import Image
from resnets import MOBILENET, photo, write_photos, write_resnet
from samples import drawing, succeed, write_drawings
from voices import RATE, said

from everspike import load

GUIDES = ROOT / "docs/guides"
WORDS = {"lights": "aiu", "stop": "uia", "music": "iai"}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shoot(folder, kind, takes=range(5)):
    for take in takes:
        Image.fromarray(photo(kind, take)).save(place(f"{folder}/{take}.jpg"))


@pytest.fixture
def photos():
    """A folder named mobilenet stands in for the hub."""
    write_resnet(Path("mobilenet"), MOBILENET)
    write_photos(Path("shelf"), range(7), range(5))
    write_photos(Path("others"), range(10, 16), range(4))
    Image.fromarray(photo(2, 0)).save("photo.jpg")


@pytest.fixture
def words():
    random = np.random.default_rng(0)
    for name, vowels in WORDS.items():
        for pitch in range(100, 150, 10):
            soundfile.write(place(f"words/{name}/{pitch}.wav"), *said(vowels, pitch, 1, random))
    lights, stop = (said(WORDS[name], 125, 1, random)[0] for name in ("lights", "stop"))
    soundfile.write("clip.wav", lights, RATE)
    pause = random.normal(0, 3e-4, 3 * RATE)
    soundfile.write("kitchen.wav", np.concatenate([lights, pause, stop, pause]), RATE)
    Path("kitchen.txt").write_text("0.2\t0.85\tlights\n4.2\t4.9\tstop\n")
    knocks = random.normal(0, 0.1, 20 * RATE) * (np.arange(20 * RATE) % RATE < RATE // 4)
    soundfile.write(place("background/knocks.wav"), knocks, RATE)


def test_the_readme(photos, words, capsys):
    follow(ROOT / "README.md", skip=("studio", "listen"))
    assert "photo.jpg\tkind 2" in capsys.readouterr().out
    assert load("voice.espk").classes == sorted(WORDS)


def test_photos(photos, capsys):
    write_photos(Path("checks"), range(7), [5])
    write_photos(Path("strangers"), range(20, 24), range(3))
    write_drawings(Path("drawings"), range(3))
    Image.fromarray(drawing(1, 9)).save("sketch.png")
    shoot("mango", 7)
    for number in range(48):
        Image.fromarray(photo(number % 8, 10 + number) // 3).save(place(f"evening/{number}.png"))
    follow(GUIDES / "photos.md", "--size", 64)
    shown = capsys.readouterr().out
    assert "photo.jpg\tkind 2" in shown and "sketch.png\tshape 1" in shown
    assert "Adapted to 48 samples" in shown and "Against 12 negatives" in shown
    assert load("shop.espk").info()["examples"]["mango"] == 4
    assert Path("report.html").exists()


def test_words(words, capsys):
    follow(GUIDES / "words.md", skip=("listen",))
    shown = capsys.readouterr().out
    assert "clip.wav\tlights" in shown and "100.0% of 2 words" in shown
    assert re.findall(r"^\d\.\d s: (\w+)", shown, re.M) == ["lights", "stop"]
    assert load("voice.espk").info()["feedback"] == {"lights": 1}


def test_events(capsys):
    write_gestures()
    follow(GUIDES / "events.md", "--epochs", 10, "--size", 8, swap=(" --minutes 5", ""))
    assert re.findall(r"^(\d)\.\d\d s: ", capsys.readouterr().out, re.M) == ["0", "1"]
    assert json.loads(nir.read("hands.nir").metadata["classes"]) == ["down", "left", "right", "up"]


def test_a_fleet(photos):
    for folder, kind in {"monday/mango": 7, "monday/lemon": 8, "tuesday/fig": 9}.items():
        shoot(folder, kind)
    write_resnet(Path("better"))
    Path("shelf").rename("catalogue")
    follow(GUIDES / "fleet.md", "--size", 64, swap=("timm/resnet50.a1_in1k", "better"))
    assert load("first.espk").classes == ["fig", "lemon", "mango"]
    examples = load("moved.espk").info()["examples"]
    assert (examples["ripe mango"], examples["fig"], "lemon" in examples) == (4, 5, False)


def test_a_microcontroller(words):
    need(*TOOLS["m4"])
    page = GUIDES / "microcontroller.md"
    follow(page, skip=("merge",))
    script, program = re.findall(r"```(?:sh|c)\n(.*?)```", page.read_text("utf-8"), re.S)
    script = script.replace("python", sys.executable, 1)
    shown = subprocess.check_output(script, shell=True, text=True, timeout=300)
    assert re.findall(r"^at \d+ ms known \S+ (\w+)", shown, re.M) == ["lights", "stop"]
    follow(page, skip=("new", "export"))
    assert load("learned.espk").info()["examples"] == dict.fromkeys(WORDS, 5)
    Path("own.c").write_text(program)
    subprocess.run(["cc", "-fsyntax-only", "-Ifirmware", "own.c"], check=True)


def test_python_and_deploying(model, capsys):
    model.save("pets.espk")
    write_drawings(Path("pets"), range(2))
    for take, name in enumerate("abc"):
        Image.fromarray(drawing(5, take)).save(f"{name}.jpg")
    follow(ROOT / "docs/python.md")
    assert capsys.readouterr().out.startswith("horse")
    succeed("forget", "pets.espk", "pony")
    shutil.copy("c.jpg", "photo.jpg")
    follow(ROOT / "docs/deploying.md")
    assert re.findall("^horse$", capsys.readouterr().out, re.M) == ["horse"] * 2
