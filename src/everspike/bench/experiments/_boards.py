"""Build an export's example firmware, and run commands on it: under QEMU, or on this computer."""

import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from everspike.errors import EverspikeError

# QEMU's serial ports pass a byte at a time between threads, which would take most of a run. So the
# commands lie in the board's memory. The network's own instructions are counted too, and their
# mean comes before the stack's size. Nothing else of the firmware changes.
_READER = """#include <string.h>
#include "example/board.h"
bool __wrap_board_read(void *to, size_t bytes) {
    static const char *next = (const char *)COMMANDS;
    memcpy(to, next, bytes);
    return next += bytes;
}
static uint64_t ticks, runs;
const void *__real_es_run(void *engine, const void *sample);
const void *__wrap_es_run(void *engine, const void *sample) {
    const uint32_t started = board_ticks();
    const void *products = __real_es_run(engine, sample);
    ticks += board_ticks() - started, runs++;
    return products;
}
size_t __real_board_stack_bytes(void);
size_t __wrap_board_stack_bytes(void) {
    char text[11] = {[10] = ' '};
    uint32_t mean = runs ? ticks / runs : 0;
    for (int n = 10; n--; mean /= 10) text[n] = '0' + mean % 10;
    board_write(text, sizeof text);
    return __real_board_stack_bytes();
}
"""
_WRAPPED = "board_read", "es_run", "board_stack_bytes"
_QUIET = "-icount shift=0 -display none -monitor none -serial stdio -semihosting"


class Board(NamedTuple):
    target: str
    emulator: str = ""
    commands: int = 0
    """The address of memory that is free for them."""
    room: int = 0


BOARDS = {
    "m4": Board("firmware.elf", "qemu-system-arm -M mps2-an386", 0x21200000, 14 << 20),
    "rv32": Board(
        "firmware-rv32.elf", "qemu-system-riscv32 -M virt -bios none", 0x83000000, 1 << 26
    ),
    "host": Board("firmware-host"),
}


class Reply(NamedTuple):
    lines: list[str]
    error: str | None
    instructions: int

    def classes(self) -> dict[str, tuple[int, float]]:
        """From a reply to `classes`, each one's examples and score."""
        rows = (line.split(" ", 3) for line in self.lines)
        return {name: (int(count), float(score)) for _, count, score, name in rows}


class Session(NamedTuple):
    opening: Reply
    replies: list[Reply]
    stack_bytes: int
    network_instructions: int = 0
    """The mean for one run of the network, on an emulated board."""


def _called(command: list[str], folder: Path, given: bytes = b"") -> str:
    try:
        done = subprocess.run(command, cwd=folder, input=given, capture_output=True, timeout=1800)
    except FileNotFoundError:
        raise EverspikeError(f"this needs {command[0]}, which is not installed") from None
    if done.returncode:
        raise EverspikeError(
            f"{command[0]} failed: {(done.stderr or done.stdout).decode()[-2000:]}"
        )
    return done.stdout.decode()


def sizes(folder: Path) -> dict[str, int]:
    """Of the Cortex-M4 firmware as a user builds it. Its RAM includes its stack."""
    _called(["make", "-B", "firmware.elf"], folder)
    listing = _called(["arm-none-eabi-size", "firmware.elf"], folder).splitlines()[1]
    text, data, bss = map(int, listing.split()[:3])
    return {"flash": text + data, "ram": data + bss}


class Firmware:
    def __init__(self, folder: Path, board: str, *variables: str) -> None:
        """`variables` are for make."""
        self.folder, self.board = folder, BOARDS[board]
        if self.board.emulator:
            (folder / "reader.c").write_text(_READER)
            wraps = " ".join(f"-Wl,--wrap={name}" for name in _WRAPPED)
            reader = f"reader.c -DCOMMANDS={self.board.commands:#x} {wraps}"
            variables = *variables, f"LDFLAGS={reader}"
        _called(["make", "-B", self.board.target, *variables], folder)

    def run(self, commands: Iterable[bytes]) -> Session:
        """An emulated board starts with an empty store. This computer keeps its own."""
        board, given = self.board, b"".join([*commands, b"quit\n"])
        if not board.emulator:
            return parsed(_called([f"./{board.target}"], self.folder, given))
        if len(given) > board.room:
            raise EverspikeError(f"the board has room for {board.room >> 20} MiB of samples")
        (self.folder / "commands.bin").write_bytes(given)
        loader = f"-device loader,file=commands.bin,addr={board.commands:#x},force-raw=on"
        command = f"{board.emulator} {_QUIET} -kernel {board.target} {loader}"
        return parsed(_called(command.split(), self.folder))


def parsed(output: str) -> Session:
    *lines, last = output.rstrip("\n").split("\n")
    replies, said = [], list[str]()
    for line in lines:
        word, _, rest = line.partition(" ")
        if word in ("ok", "error"):
            replies.append(Reply(said, None, int(rest)) if word == "ok" else Reply(said, rest, 0))
            said = []
        else:
            said.append(line)
    return Session(replies[0], replies[1:], *map(int, last.split()[:0:-1]))
