"""What the manual of release 0.2.0 showed still runs. The fixtures hold its code and options."""

import inspect
import json
import pkgutil
import re
import shutil
from pathlib import Path

import nir
import numpy as np
import onnx
import pytest
import soundfile
from pages import ROOT, follow, place, write_gestures
from PIL import Image
from resnets import photo, write_photos, write_resnet
from samples import drawing, succeed, tune

from everspike import load

RELEASE = ROOT / "tests/fixtures/release-0.2.0"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


NAMES = {
    "": "load(path,threads) new(starter) editing(path) Prediction(label,score,known) InputError "
    "Detection(label,score,known,start,end) ModelError EverspikeError Model.classes "
    "Model.predict(samples,early_exit) Model.scores(samples) Model.stream(chunks,early_exit) "
    "Model.learn(name,samples) Model.learn_classes(classes) Model.forget(names,base,taught_only) "
    "Model.forget_kept(names) Model.adapt(samples) Model.reset_adaptation Model.save(path) "
    "Model.feedback(samples,label,right) Model.reset_feedback(names)",
    "training": "train(source,output,recipe,kind,resume,force) Recipe(method,backbone,neuron,steps,"
    "gradient,encoder,rate_penalty,minutes,epochs,batch_size,seed,size,mirror,sensor,binning,safa,"
    "optimizer,logit_scale)",
    "fewshot.safa": "SafaSettings(alpha,eta,adaptive_gain,stable_gain)",
    "pretrained": "convert(data,output,start,settings) Settings(size,spikes,epochs,minutes,seed)",
    "export": "export(model)",
    "engine": "PATHS Engine(network,threads,path,kernel) Engine.run(count) Engine.trace "
    "Engine.steps",
    "inputs": "FORMATS Encoder.encode ImageFormat.fit SoundFormat.fit SoundFormat.segments "
    "events.read_events",
    "nn": "Rectifier Backbone",
    "continual": "Learner(scenario) Learner.learn(checkpoint) Learner.load Learner.predict "
    "Perceptron Task Method METHODS update.update(model,data,output,old)",
    "bench.datasets": "read protocols.load(splits) protocols.held_out shd.read",
    "plasticity": "LIF Izhikevich HodgkinHuxley Escape Pairing Delayed Filtered Layer LowPass Rule "
    "outer stdp.stdp stdp.rstdp stdp.mstdp stdp.mstdpet rmax.rmax first_spike.FirstSpike "
    "homeostasis.normalise homeostasis.scale_synapses homeostasis.adapt_thresholds "
    "actor_critic.ActorCritic policy_gradient.PolicyGradient control.ActionCells "
    "control.PlaceCells control.play synapses.EventSynapses supervised.Network eprop.EProp "
    "mdgl.MDGL etlp.ETLP drtp.DRTP bptt.BPTT surprise.Predictor meta.MetaPlastic "
    "forgetting.ControlledForgetting eligibility.Eligibility",
    "plasticity.modulators": "Dopamine Success TDError PopulationRate Shuffled reversal gate widen",
}


@pytest.mark.parametrize("module", NAMES)
def test_every_python_name_is_there_with_its_parameters(module):
    for entry in NAMES[module].split():
        name, *parameters = re.findall(r"[\w.]+", entry)
        found = pkgutil.resolve_name(f"everspike.{module}.{name}".replace("..", "."))
        assert not parameters or {*parameters} <= inspect.signature(found).parameters.keys(), name


@pytest.mark.parametrize(
    ("command", "options"), json.loads((RELEASE / "options.json").read_text("utf-8")).items()
)
def test_every_command_takes_its_options(command, options):
    assert {*options.split()} <= {*re.findall(r"-[\w-]+", succeed(*command.split(), "--help"))}


def test_the_quick_start_and_the_starter(capsys):
    for shape, folder in enumerate(["pets/cat", "pets/dog", "more/horse", "more/cow"]):
        for take in range(8):
            Image.fromarray(drawing(shape, take)).save(place(f"{folder}/{take}.jpg"))
    for name in ("photo.jpg", "a.jpg", "b.jpg"):
        shutil.copy("more/horse/0.jpg", name)
    shutil.copytree("more", "drawings")
    follow(RELEASE / "quick-start.md", "--epochs", 2)
    follow(RELEASE / "starter.md")
    assert capsys.readouterr().out.count("photo.jpg\thorse") == 2
    assert load("pets.espk").classes == ["cat", "dog", "horse", "pony"]


def test_photos(capsys):
    write_resnet(Path("tiny"))
    write_photos(Path("shelf"), range(7), range(5))
    write_photos(Path("checks"), range(7), [5])
    Image.fromarray(photo(2, 6)).save("photo.jpg")
    for take in range(5):
        Image.fromarray(photo(7, take)).save(place(f"mango/{take}.jpg"))
    for number in range(48):
        Image.fromarray(photo(number % 8, 10 + number) // 3).save(place(f"evening/{number}.png"))
    follow(RELEASE / "photos.md", "--size", 64, swap=("timm/resnet18.a1_in1k", "tiny"))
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
    follow(RELEASE / "keywords.md", "--epochs", 2, "--size", 16, swap=(" --minutes 5", ""))
    shown = capsys.readouterr().out
    assert "clip.wav\tlights" in shown
    assert re.findall(r"kitchen\.wav\t(\d)\S+ s\t(\w+)", shown) == [("0", "up"), ("3", "lights")]
    assert re.findall(r"^(\d)\.\d s: (\w+)", shown, re.M) == [("0", "up"), ("3", "lights")]
    assert load("voice.espk").info()["feedback"] == {"lights": 2}


def test_event_camera(capsys):
    write_gestures()
    follow(RELEASE / "event-camera.md", "--epochs", 20, "--size", 16, swap=(" --minutes 5", ""))
    shown = capsys.readouterr().out
    expected = [("0", "left"), ("1", "down")]
    assert re.findall(r"session\.aedat\t(\d)\S+ s\t(\w+)", shown) == expected
    assert re.findall(r"^(\d)\.\d\d s: (\w+)", shown, re.M) == expected
    assert json.loads(nir.read("hands.nir").metadata["classes"]) == ["down", "left", "right", "up"]


def test_the_export_page(model, capsys):
    model.save("pets.espk")
    Image.fromarray(drawing(1, 0)).save("photo.jpg")
    # The page shows one export twice, as a command and in Python.
    follow(RELEASE / "export.md", swap=("-o pets.onnx", "-o other.onnx"))
    assert re.findall("^shape .*", capsys.readouterr().out, re.M) == ["shape 1"] * 2
