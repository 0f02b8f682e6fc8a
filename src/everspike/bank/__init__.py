"""The class bank: a record for each example and verdict, and the one way of scoring."""

from everspike.bank.bank import Bank
from everspike.bank.calibration import Calibration
from everspike.bank.head import Head
from everspike.bank.records import Lessons, Records, Tally, digest

__all__ = ["Bank", "Calibration", "Head", "Lessons", "Records", "Tally", "digest"]
