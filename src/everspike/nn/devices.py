"""Where to train. A GPU is tried before it is trusted: PyTorch also lists cards it cannot use."""

import os

import torch
from torch.nn import functional

from everspike.errors import InputError
from everspike.progress import log

DEVICES = "auto", "cpu", "cuda"


def choose(asked: str = "auto") -> torch.device:
    """The device by name. "auto" is a GPU if one works, and under torchrun this process's own."""
    if asked not in DEVICES:
        raise InputError(f"unknown device '{asked}': choose from {', '.join(DEVICES)}")
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device: use --device cpu")
    if asked == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    try:
        _exercise(device)
    except RuntimeError as error:
        fault = f"The GPU cannot run PyTorch ({first_line(error)})"
        # One process of several cannot leave for the CPU without the others.
        if asked == "cuda" or int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise InputError(f"{fault}: use --device cpu") from None
        log.warning(f"{fault}: training on the CPU.")
        return torch.device("cpu")
    return device


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _exercise(device: torch.device) -> None:
    torch.cuda.set_device(device)
    ones = torch.ones(2, 8, 3, 3, device=device, requires_grad=True)
    currents = functional.conv2d(ones, ones).flatten(1)
    torch.autograd.grad((currents @ currents).sum(), ones)[0].cpu()
