"""Made-up speech that the word starters take for words."""

import numpy as np

RATE = 16_000
FORMANTS = {"a": (750, 1200, 2600), "i": (290, 2250, 3000), "u": (320, 800, 2300)}


def said(vowels, pitch, pace, random):
    """Syllables of a buzz through formants that glide, in faint noise."""
    count = round(0.22 * len(vowels) * pace * RATE)
    places = np.linspace(-0.5, len(vowels) - 0.5, count)
    formants = [np.interp(places, range(len(vowels)), f) for f in zip(*map(FORMANTS.get, vowels))]  # noqa: B905
    hertz = np.arange(1, 30)[:, None] * pitch * np.linspace(1.1, 0.9, count)
    gains = sum(0.4**n / (1 + ((hertz - f) / 80) ** 2) for n, f in enumerate(formants))
    sound = (gains * np.sin(2 * np.pi * hertz.cumsum(1) / RATE)).sum(0) * np.cos(
        np.pi * places
    ) ** 2
    return 0.1 * np.pad(sound, 3000) + random.normal(0, 3e-4, count + 6000), RATE
