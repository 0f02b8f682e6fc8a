"""The options of a conversion."""

from dataclasses import dataclass

from everspike.errors import InputError

TUNING_SPIKES = 4.0


@dataclass(frozen=True)
class Settings:
    size: int = 224
    """The side in pixels that photos are scaled to."""
    spikes: float | None = None
    """What a neuron fires for one photo, on average. It fits the thresholds to the photos."""
    epochs: int | None = None
    minutes: float | None = None
    """For the whole run. This or `epochs` turns fine-tuning on, by default at 4 spikes."""
    seed: int = 0

    def __post_init__(self) -> None:
        ranges = {
            "size": (32, 512),
            "spikes": (0.1, 20),
            "epochs": (1, 10**6),
            "minutes": (0.01, 10**6),
            "seed": (0, 2**32 - 1),
        }
        for name, (low, high) in ranges.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high:,}")
        if self.minutes is not None and self.epochs is not None:
            raise InputError("give minutes or epochs, not both")

    @property
    def tunes(self) -> bool:
        return self.epochs is not None or self.minutes is not None

    @property
    def budget(self) -> float | None:
        """A neuron's mean spikes, or None for the conversion that needs no photos or PyTorch."""
        return self.spikes or (TUNING_SPIKES if self.tunes else None)
