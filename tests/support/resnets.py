"""Tiny random ResNets and MobileNets, as timm and Transformers save theirs, and photos."""

import json
import re

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)
MOBILENET = "mobilenetv4_conv_small"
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
    return _settled(network, "bn3" if name == "resnet50" else "bn2")


def _unit(inputs, outputs, side, stride=1, groups=1, relu=True, norm="bn"):
    unit = nn.Sequential()
    unit.conv = nn.Conv2d(inputs, outputs, side, stride, side // 2, groups=groups, bias=False)
    unit.add_module(norm, nn.BatchNorm2d(outputs))
    unit.act = nn.ReLU() if relu else nn.Identity()
    return unit


class Inverted(nn.Sequential):
    def __init__(self, inputs, outputs, before, after, stride):
        super().__init__()
        self.adds, wide = stride == 1, 2 * inputs
        if before:
            self.dw_start = _unit(inputs, inputs, before, groups=inputs, relu=False)
        self.pw_exp = _unit(inputs, wide, 1)
        if after:
            self.dw_mid = _unit(wide, wide, after, stride, wide)
        self.pw_proj = _unit(wide, outputs, 1, relu=False)

    def forward(self, given):
        return super().forward(given) + (given if self.adds else 0)


def mobilenet():
    torch.manual_seed(0)
    network = nn.Sequential()
    network.conv_stem, network.bn1 = nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8)
    network.relu, network.blocks, inputs = nn.ReLU(), nn.Sequential(), 8
    for _ in range(2):
        pair = _unit(8, 12, 3, 2, norm="bn1"), _unit(12, 8, 1, norm="bn1")
        network.blocks.append(nn.Sequential(*pair))
    for width, kernels in ((12, "55 03 03 03 03 30"), (16, "33 55 05 05 03 03")):
        network.blocks.append(blocks := nn.Sequential())
        for before, after in kernels.split():
            blocks.append(Inverted(inputs, width, int(before), int(after), 1 if blocks else 2))
            inputs = width
    network.blocks.append(nn.Sequential(_unit(inputs, 32, 1, norm="bn1")))
    return _settled(network, tuple(f"{number}.pw_proj.bn" for number in range(1, 6)))


def _settled(network, adding):
    for path, module in network.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            # As in a trained network, a block adds only a little to its input.
            last = path.endswith(adding)
            nn.init.uniform_(module.weight, *((-0.2, 0.3) if last else (0.5, 1.5)))
            nn.init.normal_(module.bias, 0.1, 0.1)
            module.momentum = 1
    features(network, [photo(kind, 0) for kind in range(24)])
    return network.eval()


@torch.no_grad()
def features(network, photos):
    """The last stage's outputs, as (photo, channel, row, column)."""
    pixels = (torch.from_numpy(np.stack(photos)) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
    return network(pixels.permute(0, 3, 1, 2)).numpy()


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
    network = mobilenet() if name == MOBILENET else resnet(name)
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
