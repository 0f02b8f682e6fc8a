import shutil

import huggingface_hub
import numpy as np
import pytest
import torch
from resnets import write_photos
from safetensors.torch import load_file, save_file
from samples import refusal

from everspike.errors import ModelError
from everspike.pretrained import source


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
        (
            with_config('{"architecture": "resnet34"}'),
            "is resnet34; only mobilenetv4_conv_small, r",
        ),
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
        (with_tensors({"bn1.bias": torch.ones(8, dtype=torch.int8)}), "holds I8"),
    ],
)
def test_other_and_damaged_networks_are_refused(tmp_path, folder, damage, fault):
    damage(copy := shutil.copytree(folder, tmp_path / "copy"))
    data = write_photos(tmp_path / "data", [0], [0])
    line = refusal("train", data, "-o", tmp_path / "model.espk", "--from", copy)
    assert f"{copy}: " in line
    assert fault in line
    assert not (tmp_path / "model.espk").exists()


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


def test_mobilenet_is_one_fixed_revision_even_beside_a_folder_of_that_name(
    tmp_path, mobile, monkeypatch
):
    snapshot, asked = shutil.copytree(mobile, tmp_path / source.DEFAULT_REVISION), set()

    def download(name, file, revision):
        asked.add((name, revision))
        return snapshot / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mobilenet").mkdir()
    assert source.load("mobilenet")[1].name == source.DEFAULT_NAME
    assert asked == {(source.DEFAULT_NAME, source.DEFAULT_REVISION)}


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_weights_of_any_precision_are_read(tmp_path, folder, kind):
    weight = load_file(folder / "model.safetensors")["conv1.weight"].to(kind)
    found = []
    for name, values in (("own", weight), ("single", weight.float())):
        with_tensors({"conv1.weight": values})(copy := shutil.copytree(folder, tmp_path / name))
        found.append(source.load(str(copy))[0].layers[0].conv.weight)
    np.testing.assert_array_equal(*found)
