"""Train both networks on the same pictures. The small one also learns from the large one."""

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from everspike.nn import fused
from everspike.progress import log
from everspike.recipes.words.networks import DESIGNS, TRAINED, Design, WordNetwork
from everspike.recipes.words.pictures import Reel
from everspike.recipes.words.scenes import NOTHING, Scenes
from everspike.storage import writing
from everspike.training.optimizers import Muon

BATCH = 256
SCALE, MARGIN = 22.0, 0.12
"""Of the cosines between features and entries."""
CROPPED = 48
"""Most words lie within the last so many frames, and most batches save time by keeping those."""
_RIVALS = 1024
_SAVE_EVERY = 100


class Lesson(NamedTuple):
    """What the pictures should be taken for."""

    phonemes: Sequence[str]
    """Of each entry of the vocabulary."""
    of_entries: np.ndarray
    """The teacher's unit vectors, or zeros where it has none."""
    of_pieces: np.ndarray


def spellings(phonemes: Sequence[str]) -> Tensor:
    """For each entry, and then for no word at all, the numbers of its traits, padded with 0.

    A trait is a sound, a sound in a place, a pair of sounds, or being that very entry. An entry's
    direction is the sum of its traits', so each example also teaches the entries that resemble it.
    """
    numbers, rows = {"": 0}, []
    for entry, text in enumerate([*phonemes, ""]):
        sounds = [each for each in text if each not in "\u02c8\u02cc "]
        traits = [f"entry {entry}", *map("".join, pairwise(["^", *sounds, "$"]))]
        for place, sound in enumerate(sounds):
            left, third = len(sounds) - place, 3 * (2 * place + 1) // (2 * len(sounds))
            traits += [sound, f"{sound} third {third}", f"{sound} left {min(left, 14) // 2}"]
        rows.append(torch.tensor([numbers.setdefault(each, len(numbers)) for each in traits]))
    return nn.utils.rnn.pad_sequence(rows, batch_first=True)


class Pupil(nn.Module):
    """A network, with what only training needs."""

    def __init__(self, design: Design, traits: int, described: int) -> None:
        super().__init__()
        self.network = WordNetwork(design)
        self.traits = nn.Parameter(0.02 * torch.randn(traits, TRAINED))
        self.to_teacher = nn.Linear(TRAINED, described, bias=False)
        self.to_elder = nn.Linear(TRAINED, TRAINED, bias=False)
        blocks = self.network.blocks
        linear = self.network.linear, self.to_teacher, self.to_elder
        norms = [each for block in blocks for each in (block.gain, block.offset)]
        groups: list[dict[str, object]] = [
            {"params": norms, "lr": 1e-2, "weight_decay": 0},
            {"params": [self.traits], "lr": 3e-3, "weight_decay": 0.3},
            {"params": [each.weight for each in linear], "lr": 2e-3, "weight_decay": 0.1},
        ]
        self.optimizers = (
            Muon([block.weight for block in blocks], 0.025),
            torch.optim.AdamW(groups, fused=True),
        )
        self._peaks = [[group["lr"] for group in each.param_groups] for each in self.optimizers]

    def naming_loss(self, features: Tensor, spelled: Tensor, labels: Tensor) -> Tensor:
        """`labels` are rows of `spelled`."""
        counts = spelled.count_nonzero(1)
        entries = functional.embedding_bag(
            spelled[spelled > 0], self.traits, counts.cumsum(0) - counts, mode="sum"
        )
        cosines = functional.normalize(features) @ functional.normalize(entries).T
        cosines[torch.arange(len(labels)), labels] -= MARGIN
        return functional.cross_entropy(SCALE * cosines, labels)

    def teacher_loss(self, features: Tensor, targets: Tensor, rivals: Tensor) -> Tensor:
        """Point where the teacher points, and confuse only the sounds that it confuses."""
        own, rivals = functional.normalize(self.to_teacher(features)), torch.cat([targets, rivals])
        confusions = (SCALE * targets @ rivals.T).softmax(1)
        contrast = functional.cross_entropy(SCALE * own @ rivals.T, confusions)
        return 5 * (1 - (own * targets).sum(1).mean()) + 0.4 * contrast

    def step(self, loss: Tensor, progress: float) -> None:
        loss.backward()
        for optimizer, peaks in zip(self.optimizers, self._peaks, strict=True):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * min(0.2 + progress / 0.01, 1 - progress)
            optimizer.step()
            optimizer.zero_grad()


class Fitting:
    def __init__(self, lesson: Lesson) -> None:
        torch.manual_seed(0)
        self.spelled = spellings(lesson.phonemes)
        self.of_pieces = torch.from_numpy(lesson.of_pieces)
        self.of_entries = functional.pad(torch.from_numpy(lesson.of_entries), (0, 0, 0, 1))
        sizes = int(self.spelled.max()) + 1, self.of_pieces.shape[1]
        self.pupils = {name: Pupil(design, *sizes) for name, design in DESIGNS.items()}
        self.steps, self.progress = 0, 0.0

    def run(self, reels: Mapping[str, Reel], steps: int, minutes: float, checkpoint: Path) -> None:
        """End after so many steps in all, or so many more minutes, whichever comes first."""
        fused.keep_freed_memory()
        if checkpoint.exists():
            self.restore(checkpoint)
        scenes, losses = Scenes(reels, np.random.default_rng(self.steps)), []
        if not self.steps:
            pictures = torch.from_numpy(scenes.batch(BATCH).pictures)[..., None] / 255
            for pupil in self.pupils.values():
                pupil.optimizers[0].whiten(pupil.network.blocks[0].weight, pictures)
        began, done = time.monotonic(), self.progress
        while self.progress < 1:
            losses.append(self._step(scenes))
            self.steps += 1
            by_clock = done + (1 - done) * (time.monotonic() - began) / 60 / minutes
            self.progress = max(self.steps / steps, by_clock)
            if self.steps % _SAVE_EVERY == 0 or self.progress >= 1:
                means = np.mean(losses, 0).round(2)
                log.info(f"Step {self.steps}, {self.progress:.0%}: {means.tolist()}")
                losses.clear()
                self._save(checkpoint)

    def _step(self, scenes: Scenes) -> list[tuple[float, float, float]]:
        """Returns each pupil's loss in naming, its loss against the teacher, and its work."""
        pictures, labels, real = map(torch.from_numpy, scenes.batch(BATCH))
        if self.steps % 4 and self.progress < 0.9:
            pictures = pictures[..., -CROPPED:]
        entries = labels[~real].where(labels[~real] != NOTHING, len(self.spelled) - 1)
        targets = torch.empty(len(labels), self.of_pieces.shape[1])
        targets[real], targets[~real] = self.of_pieces[labels[real]], self.of_entries[entries]
        described = targets.any(1)
        rivals = self.of_pieces[torch.randint(len(self.of_pieces), (_RIVALS,))]
        among = torch.cat([entries, torch.randint(len(self.spelled), (_RIVALS,))])
        among, places = among.unique(return_inverse=True)
        elder, losses = None, []
        for pupil in self.pupils.values():
            features, work = pupil.network(pictures)
            naming = pupil.naming_loss(features[~real], self.spelled[among], places[: len(entries)])
            taught = pupil.teacher_loss(features[described], targets[described], rivals)
            penalty = pupil.network.design.rate_penalty * min(0.2 + 3 * self.progress, 1)
            loss = 0.7 * naming + taught + penalty * work
            if elder is None:
                elder = features.detach()
            else:
                likeness = functional.cosine_similarity(pupil.to_elder(features), elder)
                loss = loss + 5 * (1 - likeness.mean())
            pupil.step(loss, self.progress)
            losses.append((naming.item(), taught.item(), work.item()))
        return losses

    def _save(self, checkpoint: Path) -> None:
        pupils = {
            name: [each.state_dict() for each in (pupil, *pupil.optimizers)]
            for name, pupil in self.pupils.items()
        }
        with writing(checkpoint, force=True) as file:
            torch.save({"pupils": pupils, "steps": self.steps, "progress": self.progress}, file)

    def restore(self, checkpoint: Path) -> None:
        saved = torch.load(checkpoint)
        self.steps, self.progress = saved["steps"], saved["progress"]
        for name, pupil in self.pupils.items():
            weights, *states = saved["pupils"][name]
            pupil.load_state_dict(weights)
            for optimizer, state in zip(pupil.optimizers, states, strict=True):
                optimizer.load_state_dict(state)
