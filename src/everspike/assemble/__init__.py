"""From a network and samples to a model: statistics, head and calibration, without PyTorch."""

from everspike.assemble.base import Labelled, assemble, measured, whitened
from everspike.assemble.extractor import Extractor

__all__ = ["Extractor", "Labelled", "assemble", "measured", "whitened"]
