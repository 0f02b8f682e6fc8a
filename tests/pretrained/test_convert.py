import hashlib
import json
import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import torch
from resnets import features, photo, write_photos, write_resnet
from safetensors.torch import load_file, save_file
from samples import refusal, succeed

from everspike import load
from everspike.engine import Engine
from everspike.errors import ModelError
from everspike.fewshot.homeostasis import Adaptation
from everspike.fewshot.prototypes import normalise
from everspike.network import Input
from everspike.pretrained import Settings, bursts, convert, head, lowering, run, source, tuning
from everspike.training.loop import Schedule

SMALL = Settings(size=64)
FRAMES = np.stack([photo(kind, 0) for kind in range(16)])[:, None]
PICTURES = torch.from_numpy(FRAMES).float()


@pytest.fixture(autouse=True)
def few_calibration_pictures(monkeypatch):
    monkeypatch.setattr(run, "CALIBRATION_PIXELS", 16 * 64 * 64)
    monkeypatch.setattr(run, "CHECKS", 8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("pretrained") / "tiny"
    write_resnet(path)
    return path


def photos(kinds, takes):
    return {f"kind {kind}": [photo(kind, take) for take in takes] for kind in kinds}


def on_the_engine(bursting):
    """The features of FRAMES, and a neuron's mean spikes."""
    network = lowering.lower(bursting, Input(1, 64, 64, 3))
    products, spikes = Engine(network).run(FRAMES, count=True)
    neurons = len(FRAMES) * sum(map(np.prod, network.shapes))
    return network.readout.features(products), spikes.sum() / neurons


def error(found, wanted):
    return np.square(found - wanted).mean() / wanted.var(0).mean()


@pytest.mark.parametrize("library", ["timm", "transformers"])
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_the_engine_gives_the_features_of_pytorchs_own_layers(tmp_path, name, library):
    wanted = features(write_resnet(tmp_path, name, library), FRAMES[:, 0])
    resnet, _ = source.load(str(tmp_path))
    np.testing.assert_allclose(resnet.features(FRAMES), wanted, atol=1e-3)
    found, _ = on_the_engine(bursts.calibrate(resnet, PICTURES, torch.eye(wanted.shape[1]), 20))
    assert error(found, wanted) < 0.02


def test_the_stem_is_right_at_the_padding_too(folder):
    resnet, _ = source.load(str(folder))
    bursting, stems = bursts.calibrate(resnet, PICTURES, torch.eye(20), 10), []
    resnet = bursting.resnet
    resnet(PICTURES[:1], lambda n, currents: stems.append(bursting.spikes(n, currents)) or currents)
    found = Engine(lowering.lower(bursting, Input(1, 64, 64, 3))).trace(FRAMES[0])[0]
    assert found[:, 0].any()
    assert np.abs(found - stems[0].permute(0, 2, 3, 1).numpy()).max() <= 1


def test_a_gain_undoes_dimming_at_the_padding_too(folder):
    resnet, _ = source.load(str(folder))
    bursting = bursts.calibrate(resnet, PICTURES, torch.eye(20), 10)
    network, dimmed = lowering.lower(bursting, Input(1, 64, 64, 3)), FRAMES[0] // 4
    repaired = replace(Adaptation.neutral(network, 1), gain=4.0).apply(network)
    wanted = Engine(network).trace(4 * dimmed)[0]
    assert wanted[:, 0].any()
    np.testing.assert_allclose(Engine(repaired).trace(dimmed)[0], wanted.astype(int), atol=1)


def test_a_budget_of_spikes_is_met_and_more_give_less_error(folder):
    resnet, errors = source.load(str(folder))[0], []
    for budget in (0.5, 2, 8):
        found, spikes = on_the_engine(bursts.calibrate(resnet, PICTURES, torch.eye(20), budget))
        assert spikes == pytest.approx(budget, rel=0.1)
        errors.append(error(found, resnet.features(FRAMES)))
    assert errors[0] > 3 * errors[1] > 9 * errors[2]


def test_rounding_keeps_each_kernels_sum():
    weight = np.zeros((3, 3, 2, 1))
    weight[..., 0, 0] = [[0.4, 0.3, 0.45], [0.2, 0.35, 0.1], [0.1, 0.1, 0.0]]
    weight[0, 0, 1] = 127
    rounded, scale = lowering.round_kernels(weight)
    assert rounded[..., 0, 0].tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert scale.tolist() == [1]


def test_fine_tuning_lowers_the_error_within_the_budget_or_is_left_out(folder, monkeypatch):
    resnet, _ = source.load(str(folder))
    start, wanted = bursts.calibrate(resnet, PICTURES, torch.eye(20), 0.4), resnet.features(FRAMES)
    teacher = tuning.Teacher(resnet, torch.eye(20), 0.4)
    tuned, epochs = teacher.tune(start, lambda _: PICTURES, PICTURES, Schedule(90, 30, 0))
    found, spikes = on_the_engine(tuned)
    assert epochs == 3
    assert error(found, wanted) < 0.75 * error(on_the_engine(start)[0], wanted)
    assert spikes < 0.44
    monkeypatch.setitem(tuning.RATES, "gain", 3)
    assert teacher.tune(start, lambda _: PICTURES, PICTURES, Schedule(1, 1, 0)) == (start, 0)


def test_from_photos_to_a_model_that_goes_on_learning(tmp_path, folder):
    data, model = write_photos(tmp_path / "data", range(6), range(5)), tmp_path / "model.espk"
    shown = succeed("train", data, "-o", model, "--from", folder, "--size", 64, "--epochs", 1)
    assert "Cross-validated accuracy" in shown
    assert "off" not in shown
    succeed("learn", model, write_photos(tmp_path / "more", [6, 7], range(3)))
    test = write_photos(tmp_path / "test", range(8), range(10, 14))
    assert json.loads(succeed("evaluate", model, test, "--json"))["accuracy"] > 0.9
    loaded, digest = load(model), hashlib.sha256((folder / "model.safetensors").read_bytes())
    origin = {"name": "tiny", "revision": f"sha256:{digest.hexdigest()}", "licence": "mit"}
    assert loaded.state.training["origin"] == origin
    taught = [each.known for each in loaded.predict([photo(kind, 9) for kind in range(6)])]
    untaught = [each.known for each in loaded.predict([photo(kind, 9) for kind in range(20, 32)])]
    assert np.mean(taught) > np.mean(untaught) + 0.5


def test_a_converted_class_is_what_learning_it_would_give(tmp_path, folder):
    classes = photos(range(3), range(4))
    model = convert(classes, tmp_path / "a.espk", folder, SMALL)
    model.learn("again", classes["kind 1"])
    assert (model.state.taught["again"].total == model.state.base["kind 1"].total).all()
    convert(classes, tmp_path / "b.espk", folder, SMALL)
    assert (tmp_path / "a.espk").read_bytes() == (tmp_path / "b.espk").read_bytes()


@pytest.mark.parametrize(("kinds", "takes"), [(1, [0]), (2, [0]), (3, [0, 1]), (2, [0] * 9)])
def test_too_few_photos_leave_whitening_and_known_off(tmp_path, folder, kinds, takes):
    model = convert(photos(range(kinds), takes), tmp_path / "model.espk", folder, SMALL)
    assert not model.state.training["whitened"]
    model.learn("later", [photo(9, 0)])
    answers = model.predict([photo(0, 5), photo(9, 5)])
    assert [(each.label, each.known) for each in answers] == [("kind 0", None), ("later", None)]


def test_blank_photos_still_give_a_model(tmp_path, folder):
    blank = {name: [np.zeros((9, 9, 3), np.uint8)] * 20 for name in "ab"}
    model = convert(blank, tmp_path / "model.espk", folder, SMALL)
    assert np.isfinite(model.scores([photo(0, 0)])).all()


def test_whitening_discounts_what_varies_within_classes():
    random, labels = np.random.default_rng(0), np.repeat(range(8), 6)
    values = random.normal(size=(8, 300))[labels] + random.normal(0, 0.3, (48, 300))
    values += random.normal(0, 5, (48, 1))
    assert head.validate(values, labels, True).accuracy > 0.9
    assert head.validate(values, labels, False).accuracy < 0.6
    fitted = head.fit(values, labels)
    direct, mapped = (
        normalise(fitted(values)),
        normalise((values - fitted.centre) @ fitted.matrix()),
    )
    np.testing.assert_allclose(direct @ direct.T, mapped @ mapped.T, atol=1e-9)


def test_cross_validation_finds_nothing_in_noise():
    values = np.random.default_rng(0).normal(size=(60, 200))
    assert head.validate(values, np.repeat(range(20), 3), True).accuracy < 0.2


def with_config(text):
    return lambda folder: (folder / "config.json").write_text(text)


def with_tensors(changes):
    def change(folder):
        tensors = load_file(folder / "model.safetensors") | changes
        kept = {name: value.clone() for name, value in tensors.items() if value is not None}
        save_file(kept, folder / "model.safetensors")

    return change


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (with_config('{"architecture": "resnet34"}'), "is resnet34; only resnet18 and resnet50"),
        (with_config('{"model_type": "vit"}'), "is vit;"),
        (with_config('{"model_type": "resnet", "depths": [3, 4, 23, 3]}'), "[3, 4, 23, 3] deep"),
        (with_config('{"model_type": "resnet", "downsample_in_bottleneck": true}'), "with down"),
        (with_config('{"architecture": "resnet18", "pretrained_cfg": {"std": [1]}}'), "three"),
        (with_config("[1"), "config.json is damaged"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "model.bin"), "not read"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\x80\x04"), "is damaged"),
        (with_tensors({"layer2.0.bn1.bias": None}), "lacks 'layer2.0.bn1.bias'"),
        (with_tensors({"layer1.2.conv1.weight": torch.ones(1)}), "has layer1.2.conv1.weight"),
        (with_tensors({"conv1.weight": torch.ones(8, 3, 3, 3)}), "conv1 does not have the shape"),
        (with_tensors({"bn1.running_var": -torch.ones(8)}), "not finite"),
    ],
)
def test_other_and_damaged_networks_are_refused(tmp_path, folder, damage, fault):
    damage(copy := shutil.copytree(folder, tmp_path / "copy"))
    data = write_photos(tmp_path / "data", [0], [0])
    line = refusal("train", data, "-o", tmp_path / "model.espk", "--from", copy)
    assert f"{copy}: " in line
    assert fault in line
    assert not (tmp_path / "model.espk").exists()


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        (["--backbone", "vgg9"], "--backbone does not apply"),
        (["--rate-penalty", 40], "use --spikes"),
        (["--spikes", "nan"], "spikes must be from"),
        (["--epochs", 1], "at least two photos"),
        (["-o", "data/kind 0/0.png"], "already exists"),
        (["--from", "data/absent.espk"], "No such file"),
        (["--from", "absent.espk", "--spikes", 1], "--spikes is for a pretrained"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(tmp_path, monkeypatch, folder, options, fault):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path / "data", *([range(2), range(5)] if "--from" in options else [[0], [0]]))
    assert fault in refusal("train", "data", "-o", "model.espk", "--from", folder, *options)


def test_the_hub_is_asked_for_one_revision_and_no_needless_weights(tmp_path, folder, monkeypatch):
    snapshot, asked = shutil.copytree(folder, tmp_path / "abc123"), []

    def download(name, file, revision):
        asked.append((file, revision))
        if name != "some/resnet":
            raise RuntimeError("404\nRepository not found")
        return snapshot / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert source.load("some/resnet")[1] == ("some/resnet", "abc123", "mit")
    assert [revision for _, revision in asked] == [None, "abc123", "abc123"]
    with pytest.raises(ModelError, match=r"some/other: .* 404 Repository not found"):
        source.load("some/other")
    with_config('{"architecture": "convnext_tiny"}')(snapshot)
    with pytest.raises(ModelError, match="convnext_tiny"):
        source.load("some/resnet")
    assert asked[-1][0] == "config.json"
