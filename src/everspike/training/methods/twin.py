"""The shared baseline without spikes: the same backbone and loss, run once for each frame."""

from everspike.training.method import OwnHead
from everspike.training.objective import Objective


class Rectified(Objective):
    spiking = False


class Twin(OwnHead):
    title = "Class means, no spikes"
    objective = Rectified


METHOD = Twin
