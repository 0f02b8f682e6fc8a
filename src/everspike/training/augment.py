"""Random changes that keep a sample's class, made on the device that trains."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def turn(frames: Tensor, quarters: int) -> Tensor:
    """Rows and columns are axes 2 and 3. An oblong cannot take an odd turn, and is mirrored."""
    if quarters % 2 and frames.shape[2] != frames.shape[3]:
        return frames.flip(2 + quarters // 2)
    return frames.rot90(quarters, (2, 3))


def turn_each(activity: Tensor, quarters: Tensor) -> Tensor:
    """Each sample, on axis 1, by its own number of quarter turns."""
    turns = torch.stack([turn(activity, count) for count in range(4)])
    return turns[quarters, :, torch.arange(len(quarters))].transpose(0, 1).contiguous()


@dataclass(frozen=True)
class Augmentation:
    """Each range is the most change either way. Pairs are (horizontal, vertical)."""

    shift: tuple[float, float]
    """As a share of the side."""
    stretch: tuple[float, float] = (0, 0)
    degrees: float = 0
    shear: float = 0
    gain: float = 0
    erase: float = 0
    """The largest share of the rows, and of the columns, that is blanked."""
    noise: float = 0
    """The highest level, out of 255, of a noise floor that one sample in four gets."""
    hole: float = 0
    """The side, as a share of the picture's, of a square that is painted grey."""
    contrast: float = 0
    """Of each pixel against its own grey, and against the picture's mean."""
    mirror: bool = False
    border: str = "zeros"
    variants: str | None = None
    """Quarter "turns" or time "reversal", each a class of its own: more to tell apart."""
    unturned: int = 1
    """How many times as often as each other variant the first is drawn."""
    margin: tuple[int, int] = (0, 0)
    """The pixels that are cut from each edge in the end."""

    @property
    def variant_count(self) -> int:
        return {None: 1, "reversal": 2, "turns": 4}[self.variants]

    def in_the_plane(self, shape: tuple[int, ...], mirror: bool | None, variants: bool) -> Self:
        """Mirrored only if asked, and with quarter turns as its variants if frames are square."""
        turns = variants and shape[1] == shape[2]
        return replace(self, mirror=bool(mirror), variants="turns" if turns else None)

    def cropping(self, shape: tuple[int, ...]) -> Self:
        """Keep three quarters of each side, from anywhere in a frame. That takes the hole's place,
        and nearly halves a network's work."""
        sides = shape[2], shape[1]
        across, down = (4 * round(side / 32) for side in sides)
        shift = (across + 0.49) / sides[0], (down + 0.49) / sides[1]
        return replace(self, shift=shift, hole=0, margin=(across, down))

    def __call__(self, frames: Tensor, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Change float (sample, frame, height, width, channel). Also returns each one's variant."""
        count, steps, height, width, channels = frames.shape
        variant = random.integers(1 - self.unturned, self.variant_count, count).clip(0)
        images = frames.permute(0, 1, 4, 2, 3).flatten(1, 2)
        maps = torch.from_numpy(self._maps(variant, height, width, random)).to(frames)
        grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
        images = functional.grid_sample(images, grid, padding_mode=self.border, align_corners=False)
        weights = np.exp(self.gain * random.uniform(-1, 1, (count, 1, 1)))
        if self.erase:
            weights = weights * self._kept(count, height, random)[:, :, None]
            weights = weights * self._kept(count, width, random)[:, None, :]
        if self.contrast:
            for axes in ((1,), (1, 2, 3)):
                factor = 1 + self.contrast * random.uniform(-1, 1, (count, 1, 1, 1))
                images = images.mean(axes, keepdim=True).lerp(
                    images, torch.from_numpy(factor).to(frames)
                )
        if self.hole:
            rows, columns = (
                abs(np.arange(side) - random.uniform(0, side, (count, 1))) < self.hole * side / 2
                for side in (height, width)
            )
            inside = torch.from_numpy(rows[:, None, :, None] & columns[:, None, None, :])
            images = images.masked_fill(inside.to(frames.device), 128)
        images = (images * torch.from_numpy(weights).to(frames)[:, None]).clamp(0, 255)
        if self.noise:
            images = images.maximum(torch.from_numpy(self._floor(images.shape, random)).to(frames))
        across, down = self.margin
        images = images[:, :, down : height - down, across : width - across]
        changed = images.unflatten(1, (steps, channels)).permute(0, 1, 3, 4, 2)
        return changed, torch.from_numpy(variant).to(frames.device)

    def _maps(
        self, variant: np.ndarray, height: int, width: int, random: np.random.Generator
    ) -> np.ndarray:
        """For each sample, the affine map from a result's coordinates to the source's."""
        count, sides = len(variant), np.array([width, height])
        angle = math.radians(self.degrees) * random.uniform(-1, 1, count)
        scale = np.exp(np.array(self.stretch) * random.uniform(-1, 1, (count, 2)))
        if self.variants == "turns":
            angle += variant * math.pi / 2
        if self.variants == "reversal":
            scale[:, 0] *= 1 - 2 * variant
        if self.mirror:
            # Mirroring after a turn would make a turn to the left look like one to the right.
            side = random.choice([-1, 1], count)
            scale[:, 0], angle = scale[:, 0] * side, angle * side
        cos, sin = np.cos(angle), np.sin(angle)
        linear = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) * scale[:, None, :]
        linear[:, :, 1] += linear[:, :, 0] * self.shear * random.uniform(-1, 1, (count, 1))
        # Whole pixels, so that a shift alone does not blur.
        pixels = np.rint(np.array(self.shift) * sides * random.uniform(-1, 1, (count, 2)))
        return np.concatenate([linear, (2 * pixels / sides)[:, :, None]], axis=2)

    def _floor(self, shape: torch.Size, random: np.random.Generator) -> np.ndarray:
        """Steady noise as a log spectrum shows it: a level that slopes over the rows, and grain."""
        count, _, height, _ = shape
        level = self.noise * random.uniform(-3, 1, (count, 1, 1, 1))
        slope = random.uniform(-60, 60, (count, 1, 1, 1)) * np.linspace(-1, 1, height)[:, None]
        return (level > 0) * (level + slope + random.uniform(-25, 25, shape))

    def _kept(self, count: int, side: int, random: np.random.Generator) -> np.ndarray:
        start = random.uniform(0, side, (count, 1))
        length = random.uniform(0, self.erase * side, (count, 1))
        return (np.arange(side) < start) | (np.arange(side) >= start + length)
