"""Sound files to blocks of samples."""

import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from everspike.decoders.opening import open_sample
from everspike.errors import InputError, require

Chunk = tuple[np.ndarray, int]
"""Samples, as (time,) or (time, channels), and their rate."""

# Only containers that hold their own sound, and no protocol: a playlist reaches nothing.
_CONFINED = {
    "format_whitelist": "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
_BLOCK_VALUES = 1 << 17
# Recorders that write to a pipe cannot know the length, and declare 0 or about 2 or 4 GiB.
_UNKNOWN_BYTES = 0x7E00_0000
# Whole files miss their stated length by a miscounted header, or by a lossy codec's padding.
_EXACT_SLACK, _LOSSY_SLACK = 0.02, 0.2


class _Wav(NamedTuple):
    encoding: int
    channels: int
    rate: int
    bytes_a_second: int
    bytes_a_frame: int
    bits: int
    size: int


class _Source:
    """A damaged file sends FFmpeg to places that do not exist. If seeking raised there, PyAV would
    print a traceback for each."""

    def __init__(self, file: BinaryIO) -> None:
        self.name, self.read, self.tell, self._seek = file.name, file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._seek(offset, whence)
        except OSError:
            return -1


def read_sound(path: str | os.PathLike[str]) -> Iterator[Chunk]:
    """Read a file of any length to its end, as (time, channels) blocks of float or integer."""
    with open_sample(path, "sound") as file:
        wav = _wav_header(file, path)
        # Importing PyAV and opening a file with it cost many times a whole prediction.
        if wav and (wav.encoding, wav.bits, wav.bytes_a_frame) == (1, 16, 2 * wav.channels):
            yield from _plain_samples(file, wav)
            return
        _check_last_ogg_page(file, path)
        file.seek(0)
        av, source = require("av", "sound"), _Source(file)
        try:
            with av.open(source, container_options=_CONFINED) as opened:
                yield from _decoded(opened, path, length_checked=wav is not None)
        except (av.FFmpegError, OSError) as error:
            cause = str(error.strerror).lower()
            raise InputError(f"{path}: is not a readable sound, or is damaged ({cause})") from error


def _wav_header(file: BinaryIO, path: object) -> _Wav | None:
    """Move to the samples of a WAV. FFmpeg would hide a cut by correcting the stated size."""
    if (head := file.read(12))[:4] + head[8:] != b"RIFFWAVE":
        return None
    layout = None
    while len(head := file.read(8)) == 8:
        start, size = file.tell(), int.from_bytes(head[4:], "little")
        if head[:4] == b"fmt " and len(fields := file.read(16)) == 16:
            layout = struct.unpack("<HHIIHH", fields)
        if head[:4] == b"data" and layout and all(layout[:5]):
            present = os.fstat(file.fileno()).st_size - start
            wav = _Wav._make([*layout, size if 0 < size < _UNKNOWN_BYTES else present])
            if wav.size - present > _EXACT_SLACK * wav.bytes_a_second:
                raise InputError(f"{path}: is cut short: {present} of {size} bytes of sound")
            return wav._replace(size=min(wav.size, present))
        file.seek(start + size + size % 2)
    return None


def _plain_samples(file: BinaryIO, wav: _Wav) -> Iterator[Chunk]:
    frames, most = wav.size // wav.bytes_a_frame, _BLOCK_VALUES // wav.channels
    for done in range(0, frames, most):
        data = file.read(min(most, frames - done) * wav.bytes_a_frame)
        yield np.frombuffer(data, "<i2").reshape(-1, wav.channels), wav.rate


def _check_last_ogg_page(file: BinaryIO, path: object) -> None:
    """Ogg states no length, and FFmpeg drops a page that is cut without a word."""
    file.seek(0)
    if file.read(4) == b"OggS":
        file.seek(max(file.seek(0, os.SEEK_END) - (1 << 16), 0))
        page = file.read().rpartition(b"OggS\0")[2]
        if len(page) < 22 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]]):
            raise InputError(f"{path}: is cut short")


def _decoded(container: Any, path: object, length_checked: bool) -> Iterator[Chunk]:
    if not container.streams.audio:
        raise InputError(f"{path}: holds no sound")
    stream = container.streams.best("audio")
    if stream is None or stream.codec_context is None:
        raise InputError(f"{path}: is not a readable sound, or is damaged (unknown codec)")
    stated = None if length_checked else _stated_seconds(container, stream)
    # Packets are small, so they are joined. This also interleaves the channels, as floats.
    joiner = require("av", "sound").AudioResampler("flt", frame_size=1 << 15)
    seconds, torn = 0.0, False
    for packet in container.demux(stream):
        torn |= packet.is_corrupt
        for frame in _frames(packet, container):
            seconds = max(seconds, frame.time or 0) + frame.samples / frame.sample_rate
            yield from _blocks(joiner, frame, path)
    yield from _blocks(joiner, None, path)
    slack = _EXACT_SLACK if stream.codec_context.codec.lossless else _LOSSY_SLACK
    # For these two, FFmpeg shortens the stated length to fit the file.
    torn &= container.format.name in ("caf", "w64")
    if stated is not None and (torn or seconds + slack < stated):
        raise InputError(f"{path}: is cut short after {seconds:.2f} s")


def _frames(packet: Any, container: Any) -> list[Any]:
    try:
        return packet.decode()
    except require("av", "sound").InvalidDataError:
        # MP3 has no container, so tags and padding lie among its frames.
        if container.format.name != "mp3":
            raise
        return []


def _blocks(joiner: Any, frame: Any, path: object) -> Iterator[Chunk]:
    try:
        blocks = joiner.resample(frame)
    except ValueError as error:
        raise InputError(f"{path}: its sample rate or its channels change midway") from error
    for block in blocks:
        yield block.to_ndarray().reshape(block.samples, -1), block.sample_rate


def _stated_seconds(container: Any, stream: Any) -> float | None:
    """The length that the file itself gives, and none where FFmpeg only estimates one."""
    if stream.duration is not None:
        seconds = float(stream.duration * stream.time_base)
    elif container.duration is not None and len(container.streams) == 1:
        seconds = container.duration / 1e6
    else:
        return None
    size = seconds * (stream.codec_context.bit_rate or 0) / 8
    # An estimate comes from the file's size and a bit rate, so it never needs a larger file.
    if container.format.name in ("aac", "amr", "asf", "mp3") and size <= 1.01 * container.size:
        return None
    return seconds if size < _UNKNOWN_BYTES else None
