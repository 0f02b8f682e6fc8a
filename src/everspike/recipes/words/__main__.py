"""Remake the `words` and `words-tiny` starters.

It needs the `recipes` extra, the hub, and Debian's libespeak-ng1, libflite1, wamerican,
asterisk-core-sounds-it-g722 and asterisk-core-sounds-ru-g722. On one core the sounds take about a
quarter of an hour, and training an hour. Run again with the same work folder, it goes
on where it stopped.
"""

import argparse
import logging
from pathlib import Path

import numpy as np

from everspike import starters
from everspike.recipes.words.finishing import finish, heard
from everspike.recipes.words.fitting import Fitting
from everspike.recipes.words.sources import Sources
from everspike.version import __version__

STEPS = 5200
PACKAGE = Path(starters.__file__).parent


def record(name: str, steps: int) -> dict[str, object]:
    data = {
        "name": "synthetic speech, Asterisk's Italian and Russian prompts, and ESC-10",
        "licence": "CC BY 3.0",
        "notice": (PACKAGE / f"{name}.NOTICE").read_text("utf-8"),
    }
    return {"version": __version__, "steps": steps, "data": data}


def main() -> None:
    parser = argparse.ArgumentParser("python -m everspike.recipes.words", description=__doc__)
    parser.add_argument("noise", type=Path, help="ESC-10's folds 1 to 3: SOUND/*.wav at 16 kHz")
    parser.add_argument("--work", type=Path, required=True, help="a folder of your own, for 4 GB")
    parser.add_argument("--out", type=Path, default=PACKAGE, help="the folder for the two models")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument(
        "--minutes", type=float, default=np.inf, help="the most that training takes"
    )
    given = parser.parse_args()
    if not any(given.noise.glob("*/*.wav")):
        parser.error(f"{given.noise} holds no SOUND/*.wav")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    given.work.mkdir(parents=True, exist_ok=True)
    sources = Sources(given.work, given.noise)
    reels = sources.reels()
    fitting = Fitting(sources.lesson())
    fitting.run(reels, given.steps, given.minutes, given.work / "checkpoint.pt")
    words = heard(reels)
    for name, pupil in fitting.pupils.items():
        model = finish(name, pupil.network, words, record(name, fitting.steps))
        model.save(given.out / f"{name}.espk", force=True)


if __name__ == "__main__":
    main()
