"""The half of each few-shot method that runs on the device: a file each, with no gradients."""

from everspike.fewshot.method import Method, find, normalise

__all__ = ["Method", "find", "normalise"]
