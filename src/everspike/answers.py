"""What a model says about a sample."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Prediction:
    label: str
    """The nearest class."""
    score: float
    known: bool | None
    """False when the sample resembles no class. None while the model has no threshold."""
    others: tuple[tuple[str, float], ...] = field(default=(), kw_only=True)
    """The next nearest classes and their scores, if `top` asked for any."""

    def at(self, start: float, end: float) -> "Detection":
        return Detection(**vars(self), start=start, end=end)


@dataclass(frozen=True)
class Detection(Prediction):
    """A prediction for a stretch of a recording, in seconds from its start."""

    start: float
    end: float
