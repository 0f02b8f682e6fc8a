"""The engine, compiled for 64-bit Arm and run under qemu-user."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from everspike import engine
from everspike.engine import Activity
from everspike.engine.packing import Kernel, pack
from everspike.engine.runner import offsets
from everspike.engine.weights import Layout
from everspike.errors import EverspikeError
from everspike.graph import Network

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
PROCESSOR = "cortex-a76"
"""That of a Raspberry Pi 5."""


def build(target: Path) -> None:
    """Compile the driver, with the package's own options."""
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        raise EverspikeError(
            f"this needs {COMPILER} and {EMULATOR}: on Debian, install gcc-aarch64-linux-gnu, "
            "libc6-dev-arm64-cross and qemu-user"
        )
    core = Path(engine.__file__).with_name("c")
    sources = [each for each in sorted(core.glob("*.c")) if each.name != "binding.c"]
    options = ["-O3", "-std=gnu11", "-Wall", "-Werror", "-ffp-contract=off", "-fno-trapping-math"]
    driver = Path(__file__).with_name("driver.c")
    command = [COMPILER, *options, "-static", "-pthread", f"-I{core}", driver, *sources]
    subprocess.run([*map(str, command), "-o", target], check=True)


def count_instructions(log: Iterable[str]) -> int:
    """From QEMU's log of each block that it translates, and of each time that it enters one."""
    lengths, entries, block = dict[int, int](), Counter[str](), None
    for line in log:
        if line.startswith("Trace"):
            entries[line.split("/")[1]] += 1
        elif line.startswith("IN:"):
            block = None
        elif line.startswith("0x"):
            if block is None:
                lengths[block := int(line.split(":")[0], 16)] = 0
            lengths[block] += 1
    return sum(lengths[int(address, 16)] * times for address, times in entries.items())


class EmulatedArm:
    def __init__(self, driver: Path, processor: str = PROCESSOR) -> None:
        self.emulator, self.driver = [EMULATOR, "-cpu", processor], str(driver)
        listing = subprocess.check_output([*self.emulator, self.driver], text=True)
        rows = map(str.split, listing.splitlines())
        self.layouts = {name: Layout(int(code), float(cost)) for name, code, cost in rows}

    def _request(
        self, network: Network, sample: np.ndarray, path: str, kernel: Kernel, count: bool
    ) -> bytes:
        plan = pack(network, self.layouts[path], kernel)
        channels = {n: network.signals[n].shape[2] for n in network.layers if count}
        places = plan.places(counts=offsets(channels))
        parts = np.uint32(len(plan.data)), plan.data, places, np.uint32(sum(channels.values()))
        return b"".join(part.tobytes() for part in (*parts, sample))

    def run(
        self, network: Network, sample: np.ndarray, path: str, kernel: Kernel, threads: int = 1
    ) -> Activity:
        request = self._request(network, sample, path, kernel, count=True)
        command = [*self.emulator, self.driver, path, str(threads), "1"]
        reply, features = subprocess.check_output(command, input=request), network.feature_count
        spikes = np.frombuffer(reply[4 * features :], np.int64)
        return Activity(np.frombuffer(reply, np.int32, features)[None], spikes[None])

    def instructions(self, network: Network, sample: np.ndarray, path: str) -> int:
        """Those of running one sample, less those of a program that runs none."""
        request, totals = self._request(network, sample, path, "auto", count=False), []
        logging = ["-d", "in_asm,exec,nochain"]
        for samples in "01":
            command = [*self.emulator, *logging, self.driver, path, "1", samples]
            with TemporaryFile() as given:
                given.write(request)
                given.seek(0)
                with subprocess.Popen(
                    command,
                    stdin=given,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                ) as process:
                    totals.append(count_instructions(process.stderr or ()))
            if process.returncode:
                raise EverspikeError(f"the emulated engine failed with code {process.returncode}")
        return totals[1] - totals[0]
