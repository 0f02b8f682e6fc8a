"""Exports as C, built and run."""

import shutil

import numpy as np
import pytest

from everspike.bench.experiments._boards import Firmware
from everspike.export import export
from everspike.export.firmware.commands import command, teaching, values

TOOLS = {
    "host": ("make", "cc"),
    "m4": ("make", "arm-none-eabi-gcc", "qemu-system-arm"),
    "rv32": ("make", "riscv64-unknown-elf-gcc", "qemu-system-riscv32"),
}
STRICT = (
    "-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-unused-parameter -Wno-sign-compare"
)
SANITIZED = f"-O0 -g1 {STRICT} -fsanitize=address,undefined -fno-sanitize-recover=all"


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def built(model, folder, board="host", **options):
    """On this computer, it is built with the sanitizers."""
    need(*TOOLS[board])
    export(model, folder, force=True, target="c", **options)
    flags = SANITIZED if board == "host" else f"-O2 {STRICT}"
    return Firmware(folder, board, f"CFLAGS={flags}")


def learning(model, classes):
    form = model.state.format
    return [each for name in classes for each in teaching(form, name, classes[name])]


def asking(model, samples):
    """Each sample's answer, and then all its scores."""
    given = (values(model.state.format, sample) for sample in samples)
    return [each for own in given for each in (command("predict", own), b"classes\n")]


def check_answers(model, samples, replies):
    """The last replies are those to `asking`. The firmware prints six decimals."""
    own = replies[-2 * len(samples) :]
    expected = zip(model.predict(samples), model.scores(samples), strict=True)
    for (answer, scores), said, listed in zip(expected, own[::2], own[1::2], strict=True):
        assert said.error is None
        known, _, label = said.lines[0].split(" ", 2)
        assert (label, known == "known") == (answer.label, bool(answer.known))
        found = listed.classes()
        assert {name: count for name, (count, _) in found.items()} == {
            name: model.state.bank[name].count for name in model.classes
        }
        assert np.allclose([found[name][1] for name in model.classes], scores, 0, 1e-6)
