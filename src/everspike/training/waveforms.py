"""Random changes to a recording that another speaker, room or microphone would make."""

import numpy as np

Random = np.random.Generator

SPEEDS = np.array([54, 56, 60, 63, 64, 66, 70, 72, 75]) / 64
"""Products of small primes over 64, which keep the Fourier transform quick."""
ECHO_SECONDS = 0.25
"""How much longer than its source a distorted recording lasts."""

_KNOTS_HZ = 0, 150, 300, 600, 1100, 1900, 3000, 4600, 8000


def distort(samples: np.ndarray, rate: int, random: Random, speed: float) -> np.ndarray:
    """Play at one of `SPEEDS`, in a random room, through a random equaliser and band limit."""
    length = round(len(samples) / speed + ECHO_SECONDS * rate)
    unit = 1 << max(length.bit_length() - 3, 7)
    size = -(-length // unit) * unit
    # A longer or shorter transform, cut to the same bins, resamples.
    spectrum = np.zeros(size // 2 + 1, np.complex64)
    heard = np.fft.rfft(samples.astype(np.float32), round(size * speed))[: len(spectrum)]
    spectrum[: len(heard)] = heard
    spectrum *= _microphone(np.fft.rfftfreq(size, 1 / rate), random)
    if random.random() < 0.6:
        spectrum *= np.fft.rfft(_room(rate, random), size)
    return np.fft.irfft(spectrum, size)[:length]


def coloured_noise(length: int, slope: float, random: Random) -> np.ndarray:
    """Unit power that falls as frequency^-slope: 0 is white, 1 pink and 2 brown."""
    spectrum = np.fft.rfft(random.standard_normal(-(-length // 1024) * 1024, np.float32))
    spectrum[0] = 0
    spectrum[1:] *= np.arange(1, len(spectrum), dtype=np.float32) ** (-slope / 2)
    noise = np.fft.irfft(spectrum)[:length]
    return noise / noise.std()


def _microphone(hertz: np.ndarray, random: Random) -> np.ndarray:
    """The gain at each frequency."""
    decibels = random.normal(0, 3, len(_KNOTS_HZ))
    decibels += random.normal(0, 4) * np.linspace(-1, 1, len(_KNOTS_HZ))
    gain = np.interp(hertz, _KNOTS_HZ, 10 ** (decibels / 20))
    if random.random() < 0.3:
        gain *= np.minimum(hertz / random.uniform(100, 400), 1) ** 2
    if random.random() < 0.2:
        gain *= np.clip((random.uniform(3400, 7500) - hertz) / 400, 0.003, 1)
    return gain.astype(np.float32)


def _room(rate: int, random: Random) -> np.ndarray:
    """The direct sound, and an echo of decaying noise from 16 dB below it to 3 dB above."""
    seconds = np.arange(round(ECHO_SECONDS * rate), dtype=np.float32) / rate
    echo = random.standard_normal(len(seconds), np.float32)
    echo *= np.exp(seconds * (-6.9 / random.uniform(0.1, 0.65))) * (seconds > 0.003)
    echo *= 10 ** (random.uniform(-16, 3) / 20) / np.linalg.norm(echo)
    echo[0] = 1
    return echo
