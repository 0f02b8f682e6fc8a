"""Sounds that tests make."""

import numpy as np

from everspike.inputs.sound import SoundFormat

CENTRED = SoundFormat(length=15_962, hop=326)
ENDED = SoundFormat(32, 80, 25_792, 512, range_db=64, hop=320, tail=9)
LATE = SoundFormat(32, 80, 25_792, 512, range_db=64, hop=320, tail=3, centre=20, varied=True)


def word(rate=16_000, before=0.2, after=0.3):
    """Half a second of a rising buzz, computed at the rate itself and not resampled."""
    time = np.arange(rate // 2) / rate
    phase = 2 * np.pi * (180 * time + 120 * time**2)
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 11))
    sound = 0.2 * buzz * np.sin(2 * np.pi * time) ** 2
    return np.pad(sound, (round(before * rate), round(after * rate)))


def tone(hertz, seconds=1.0):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * 16_000)) / 16_000)
