"""The numbers that put scores on a common footing, and decide what is unknown."""

from dataclasses import dataclass

from everspike.bank import _core
from everspike.errors import ModelError


def _is_within(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and low <= value <= high


@dataclass(frozen=True)
class Calibration:
    noise: float = 0.0
    """A sample's squared distance from its class mean, as a share of that mean's squared length."""
    known_score: float | None = None
    """The threshold: the least score of a sample that resembles a class."""
    rival_weight: float = 0.0
    """What a score loses for each unit of the sample's best cosine with the head's rivals."""
    samples: int = 0
    """How many samples `calibrate` fitted these numbers and the head on. 0 if it has not run."""
    base_hits: tuple[float, ...] = ()
    """Even quantiles of held-out base samples' scores, with -2 for a wrong label. Base classes keep
    no examples, so these tell how many of their samples a threshold would let through."""

    def __post_init__(self) -> None:
        scores = *self.base_hits, 0 if self.known_score is None else self.known_score
        if not (
            _is_within(self.noise, 0, 1e9)
            and _is_within(self.rival_weight, 0, 10)
            and _is_within(self.samples, 0, 2**63)
            and all(_is_within(score, -1e9, 1e9) for score in scores)
        ):
            raise ModelError("the calibration must be finite")

    def gain(self, examples: int) -> float:
        """A mean of few examples is longer than the true mean by this factor, and its cosines are
        that much lower. Without it, base classes would win every close call. It is capped where
        the mean is half noise: lifting that further only takes samples from other classes."""
        return _core.gain(self.noise, examples)
