"""Time the studio in Chromium: from `new photos` to a first right answer, and its live labels.

It needs Playwright and Debian's Chromium. The fake camera shows photos of the first two classes in
`data`, at 640 by 480 and 30 frames a second. The first answer is for a photo that was not taught.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.errors import MissingExtraError, require
from everspike.model.sources import by_class

SELECTORS = ("runs",)

COMMAND = sys.executable, "-m", "everspike"
SHOTS, FRAMES_A_PHOTO, LIVE_SECONDS, SLOW_MS = 5, 13, 3, 250
CLICKS, KEYS = 6, 70
"""Two for the camera and two for each class; the two commands and the names."""
CLICK_SECONDS, KEY_SECONDS, HOLD_UP_SECONDS = 2.0, 0.2, 3.0

WATCH = """async (seconds) => {
  const times = [];
  const observer = new PerformanceObserver((list) => times.push(...list.getEntries()
    .filter((each) => each.name.includes("predict") && each.responseStatus === 200)
    .map((each) => each.duration)));
  observer.observe({ type: "resource" });
  await new Promise((go) => setTimeout(go, 1000 * seconds));
  observer.disconnect();
  return times;
}"""


def _film(path: Path, photos: Sequence[Path]) -> None:
    with path.open("wb") as file:
        for photo in photos:
            Image.open(photo).convert("RGB").resize((640, 480)).save(
                still := path.with_suffix(".jpg")
            )
            file.write(still.read_bytes() * FRAMES_A_PHOTO)


@contextmanager
def _page(camera: Path) -> Iterator[Any]:
    if (chromium := shutil.which("chromium")) is None:
        raise MissingExtraError("this needs Chromium: apt-get install chromium")
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    flags += ["--disable-gpu", "--disable-software-rasterizer"]
    with require("playwright.sync_api", "dev").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page(permissions=["camera"])


@contextmanager
def _studio(model: Path) -> Iterator[str]:
    subprocess.run([*COMMAND, "new", "photos", "-o", model], check=True, stdout=subprocess.DEVNULL)
    arguments = [*COMMAND, "studio", str(model), "--no-browser", "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield next(word for word in server.stdout.readline().split() if "://" in word)
        finally:
            server.terminate()


def _live(page: Any) -> dict[str, float]:
    times = page.evaluate(WATCH, LIVE_SECONDS)
    return {"rate": len(times) / LIVE_SECONDS, "median_ms": np.median(times), "most_ms": max(times)}


def _session(folder: Path, first: list[Path], second: list[Path]) -> dict[str, Any]:
    clips = {"first": first[:SHOTS], "second": second[:SHOTS], "new": first[SHOTS:][:1]}
    for name, photos in clips.items():
        _film(folder / f"{name}.mjpeg", photos)

    def hold_up(name: str) -> None:
        """Chromium reads its file when the camera is turned on."""
        if (off := page.get_by_role("button", name="Turn off")).is_visible():
            off.click()
        (folder / f"{name}.mjpeg").replace(folder / "camera.mjpeg")
        page.get_by_role("button", name="Turn on the camera").click()

    shutil.copy(folder / "first.mjpeg", folder / "camera.mjpeg")
    with _page(folder / "camera.mjpeg") as page:
        began = time.perf_counter()
        with _studio(folder / "model.espk") as address:
            page.goto(address)
            for name in ("first", "second"):
                hold_up(name)
                page.get_by_label("Name of a new class").fill(name)
                page.keyboard.press("Enter")
                (card := page.get_by_role("group", name=name, exact=True)).locator(".add").click()
                card.locator("img").first.wait_for()
            hold_up("new")
            page.locator("#label", has_text="first").wait_for()
            seconds, live = time.perf_counter() - began, _live(page)
            network = page.context.new_cdp_session(page)
            network.send("Network.enable")
            slow = {"latency": SLOW_MS, "downloadThroughput": -1, "uploadThroughput": -1}
            network.send("Network.emulateNetworkConditions", {"offline": False, **slow})
            return {"seconds": seconds, "live": live, "slow": _live(page)}


def measure(store: Store, data: Path, runs: int = 3) -> Result:
    first, second, *_ = by_class(data, "image").values()

    def session(run: int) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            return _session(Path(folder), first, second)

    return {"runs": [store.once("session", session, run=run) for run in range(runs)]}


def tables(result: Result) -> dict[str, Table]:
    runs = result["runs"]
    seconds = np.median([run["seconds"] for run in runs])
    person = CLICKS * CLICK_SECONDS + KEYS * KEY_SECONDS + 3 * HOLD_UP_SECONDS

    def pace(key: str) -> str:
        rate, median = (
            np.median([run[key][each] for run in runs]) for each in ("rate", "median_ms")
        )
        most = max(run[key]["most_ms"] for run in runs)
        return f"{rate:.0f} a second, each after {median:.0f} ms (at most {most:.0f})"

    rows = [
        ["", "Median"],
        ["From `new photos` to a first right answer, by a script", f"{seconds:.1f} s"],
        ["The same by a person, an estimate", f"{seconds + person:.0f} s"],
        ["Live labels", pace("live")],
        [f"Live labels if each reply takes {SLOW_MS} ms", pace("slow")],
    ]
    note = (
        f"Of {len(runs)} runs, with the network downloaded already (one-step bursts). The server "
        "and Chromium, without a GPU, share the machine; the camera gives 30 frames a second. The "
        f"estimate adds {CLICKS} clicks at {CLICK_SECONDS:g} s, {KEYS} keys at {KEY_SECONDS:g} s, "
        f"and {HOLD_UP_SECONDS:g} s to hold up each of three things."
    )
    return {"": Table("The studio", rows, note)}
