"""Tiny random ResNets, written as timm and Transformers write theirs, and photos to show them."""

import json
import re

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)
DEPTHS = {"resnet18": [2, 2, 2, 2], "resnet50": [3, 4, 6, 3]}


class Block(nn.Module):
    def __init__(self, inputs, width, stride, bottleneck):
        super().__init__()
        self.outputs = 2 * width if bottleneck else width
        plan = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            plan = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        self.depth = len(plan)
        for number, shape in enumerate(plan, 1):
            self.add_module(f"conv{number}", nn.Conv2d(*shape, shape[2] // 2, bias=False))
            self.add_module(f"bn{number}", nn.BatchNorm2d(shape[1]))
        self.downsample = nn.Sequential()
        if stride > 1 or inputs != self.outputs:
            self.downsample.append(nn.Conv2d(inputs, self.outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(self.outputs))

    def forward(self, given):
        values = given
        for number in range(1, self.depth + 1):
            values = getattr(self, f"conv{number}")(values.relu())
            values = getattr(self, f"bn{number}")(values)
        return (values + self.downsample(given)).relu()


def resnet(name):
    torch.manual_seed(0)
    network, inputs = nn.Sequential(), 8
    network.conv1, network.bn1 = nn.Conv2d(3, inputs, 7, 2, 3, bias=False), nn.BatchNorm2d(inputs)
    network.relu, network.pool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for stage, depth in enumerate(DEPTHS[name]):
        network.add_module(f"layer{stage + 1}", blocks := nn.Sequential())
        for number in range(depth):
            stride = 2 if stage and not number else 1
            blocks.append(Block(inputs, 8 + 4 * stage, stride, name == "resnet50"))
            inputs = blocks[-1].outputs
    for path, module in network.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            # As in a trained network, a block adds only a little to its input.
            last = path.endswith("bn3" if name == "resnet50" else "bn2")
            nn.init.uniform_(module.weight, *((-0.2, 0.3) if last else (0.5, 1.5)))
            nn.init.normal_(module.bias, 0.1, 0.1)
            module.momentum = 1
    features(network, [photo(kind, 0) for kind in range(24)])
    return network.eval()


@torch.no_grad()
def features(network, photos):
    pixels = (torch.from_numpy(np.stack(photos)) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
    return network(pixels.permute(0, 3, 1, 2)).mean((2, 3)).numpy()


def _transformers_name(name):
    name = re.sub(
        r"^layer(\d)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.", name
    )
    name = re.sub(r"\.(conv|bn)(\d)", lambda found: f".layer.{int(found[2]) - 1}.{found[1]}1", name)
    name = re.sub(r"^(conv|bn)1", r"embedder.embedder.\g<0>", name)
    name = name.replace("downsample.0", "shortcut.conv1").replace("downsample.1", "shortcut.bn1")
    return "resnet." + name.replace("conv1", "convolution").replace("bn1", "normalization")


def write_resnet(folder, name="resnet18", library="timm"):
    folder.mkdir(exist_ok=True)
    network = resnet(name)
    tensors = {**network.state_dict(), "fc.bias": torch.zeros(3)}
    config = {"architecture": name, "pretrained_cfg": {"mean": MEAN, "std": STD}}
    if library == "transformers":
        tensors = {_transformers_name(key): value for key, value in tensors.items()}
        blocks = "basic" if name == "resnet18" else "bottleneck"
        config = {"model_type": "resnet", "depths": DEPTHS[name], "layer_type": blocks}
        preprocessing = {"image_mean": MEAN, "image_std": STD}
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "README.md").write_text("---\ntags:\n- vision\nlicense: mit\n---\nlicense: other\n")
    return network


def photo(kind, take, side=64):
    """Smooth patches of colour that `kind` stands for, a little different at each take."""
    patches = np.random.default_rng(kind).uniform(0, 255, (3, 3, 3))
    patches += np.random.default_rng([kind, take]).normal(0, 12, patches.shape)
    return np.array(Image.fromarray(patches.clip(0, 255).astype(np.uint8)).resize((side, side)))


def write_photos(folder, kinds, takes):
    for kind in kinds:
        (folder / f"kind {kind}").mkdir(parents=True, exist_ok=True)
        for take in takes:
            Image.fromarray(photo(kind, take)).save(folder / f"kind {kind}" / f"{take}.png")
    return folder
