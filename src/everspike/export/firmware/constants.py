"""Arrays, numbers and text, spelt as C."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

_TYPES = {"f4": "float"} | {
    f"{kind}{size}": f"{'u' * (kind == 'u')}int{8 * size}_t"
    for kind in "iu"
    for size in (1, 2, 4, 8)
}
_PLAIN = frozenset(b" -_.,:;+=()[]abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")


def text(value: str) -> str:
    """Octal escapes end after three digits, and leave no trigraph, comment or line to go wrong."""
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in value.encode()) + '"'


def real(value: float | np.floating) -> str:
    """In hexadecimal, which no compiler can round differently."""
    digits, _, exponent = float(np.float32(value)).hex().partition("p")
    return f"{digits.rstrip('0')}p{exponent}f"


def fields(values: Mapping[str, object]) -> str:
    lines = (
        f"    .{name} = {int(v) if isinstance(v, bool) else v},\n" for name, v in values.items()
    )
    return "{\n" + "".join(lines) + "}"


class Constants:
    """Arrays for one C file, and a checksum of them all."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def add(self, name: str, array: np.ndarray | None) -> str:
        """Returns what points to it."""
        if array is None or not array.size:
            return "NULL"
        self.arrays[name] = array.astype(array.dtype.newbyteorder("<")).ravel()
        return name

    @property
    def bytes(self) -> int:
        return sum(array.nbytes + 16 for array in self.arrays.values())

    @property
    def checksum(self) -> int:
        return zlib.crc32(b"".join(array.tobytes() for array in self.arrays.values()))

    def source(self) -> str:
        """The arrays, and `constants`, which lists them."""
        listed = "".join(f"    {{{name}, sizeof {name}}},\n" for name in self.arrays)
        table = f"static const es_constant constants[] = {{\n{listed}    {{NULL, 0}},\n}};\n"
        return "\n".join([*map(_array, self.arrays, self.arrays.values()), table])


def _array(name: str, array: np.ndarray) -> str:
    spellings: dict[str, Callable[[Any], str]] = {"f": real, "u": hex, "i": str}
    spell = spellings[array.dtype.kind]
    words, step = [*map(spell, array.tolist())], 16 // max(array.itemsize // 2, 1)
    rows = "".join(f"    {', '.join(words[n : n + step])},\n" for n in range(0, len(words), step))
    return f"static const {_TYPES[array.dtype.str[1:]]} {name}[] = {{\n{rows}}};\n"
