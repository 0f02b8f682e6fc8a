import http.server
import io
import subprocess
import sys
import threading

import numpy as np
import pytest
from sounds import CENTRED, word

from everspike.decoders.sound import read_sound
from everspike.errors import InputError

av = pytest.importorskip("av")
soundfile = pytest.importorskip("soundfile")

NOISE = np.random.default_rng(2).normal(0, 0.1, 64_000)


def written(samples, kind, rate=16_000, **options):
    """A file as libsndfile writes it or, for CONTAINER:CODEC, as FFmpeg does."""
    file = io.BytesIO()
    if ":" not in kind:
        soundfile.write(file, samples, rate, format=kind, **options)
        return file.getvalue()
    kind, codec = kind.split(":")
    with av.open(file, "w", kind, options) as container:
        stream = container.add_stream(codec, rate, layout="mono")
        stream.codec_context.bit_rate = 64_000
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


@pytest.fixture
def stored(tmp_path):
    def store(data, name="sound"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return store


def decoded(path):
    samples = np.concatenate([samples for samples, _ in read_sound(path)])
    return samples / (32768 if samples.dtype == np.int16 else 1)


def patched(data, place, value):
    return data[:place] + value + data[place + len(value) :]


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        *(
            ("WAV", subtype)
            for subtype in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT", "DOUBLE", "ULAW")
        ),
        *((kind, "PCM_16") for kind in ("WAVEX", "RF64", "W64", "AIFF", "AU", "CAF")),
        ("FLAC", "PCM_24"),
    ],
)
@pytest.mark.parametrize("channels", [1, 2, 8])
def test_lossless_files_give_what_libsndfile_reads(stored, kind, subtype, channels):
    path = stored(written(NOISE[: 4001 * channels].reshape(-1, channels), kind, subtype=subtype))
    np.testing.assert_allclose(decoded(path), soundfile.read(path, always_2d=True)[0], atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mp4:aac", {}),
        ("mp4:aac", {"movflags": "frag_keyframe+empty_moov"}),
        ("mp4:alac", {}),
        ("adts:aac", {}),
        ("webm:libopus", {}),
        ("webm:libopus", {"live": "1"}),
        ("ogg:libopus", {}),
        ("asf:wmav2", {}),
        ("wv:wavpack", {}),
    ],
)
def test_what_phones_and_browsers_save_gives_the_clean_picture(stored, kind, options):
    picture = CENTRED.prepare(stored(written(word(48_000), kind, 48_000, **options)))
    assert np.abs(picture.astype(int) - CENTRED.prepare((word(), 16_000))).mean() < 2


def test_a_variable_rate_mp3_that_states_no_length_is_read_to_its_end(stored):
    samples = np.concatenate([NOISE[:16_000], np.zeros(64_000)])
    data = written(samples, "MP3", bitrate_mode="VARIABLE", compression_level=0.1)
    for order in (data, written(samples[::-1], "MP3", bitrate_mode="VARIABLE")):
        assert b"Xing" in order
        assert len(decoded(stored(order.replace(b"Xing", bytes(4))))) >= len(samples)


def test_a_title_that_is_not_utf8_changes_nothing(stored):
    plain, tag = written(NOISE, "WAV", subtype="PCM_24"), b"LIST\x10\0\0\0INFOINAM\4\0\0\0caf\xe9"
    titled = plain.replace(b"data", tag + b"data", 1)
    assert np.array_equal(decoded(stored(titled, "titled")), decoded(stored(plain)))


@pytest.mark.parametrize("kind", ["MP3", "FLAC", "OGG", "WAV", "CAF"])
def test_a_tag_after_the_sound_is_not_damage(stored, kind, capfd):
    padding = bytes(3000 * (kind == "MP3"))
    assert len(decoded(stored(written(NOISE, kind) + padding + b"TAG" * 43))) >= len(NOISE)
    assert capfd.readouterr().err == ""


def test_a_flac_that_states_no_length_is_whole(stored):
    data = written(NOISE, "FLAC")
    whole = decoded(stored(data))
    np.testing.assert_array_equal(decoded(stored(patched(data, 22, bytes(4)))), whole)


def crc(data, polynomial, bits):
    value = 0
    for bit in np.unpackbits(np.frombuffer(data, np.uint8)).tolist():
        value = (value << 1) % 2**bits ^ polynomial * (value >> bits - 1 ^ bit)
    return value.to_bytes(bits // 8)


def test_a_flac_of_20_bits_is_read(stored):
    """No encoder here writes one, so this is one verbatim frame, laid out by RFC 9639."""
    values = (NOISE[:256] * 2**19).astype(int).tolist()
    info = b"\1\0\1\0" + bytes(6) + (16_000 << 44 | 19 << 36 | 256).to_bytes(8) + bytes(16)
    head = bytes([0xFF, 0xF8, 0x85, 0x0A, 0])
    body = int("".join(f"{value % 2**20:020b}" for value in values), 2).to_bytes(640)
    frame = head + crc(head, 0x07, 8) + b"\2" + body
    path = stored(b"fLaC\x80\0\0\x22" + info + frame + crc(frame, 0x8005, 16))
    assert (decoded(path)[:, 0] * 2**19).tolist() == values


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("stated", [0, 0x7FFFFFFF, 0xFFFFFFFF, "a header too many"])
def test_a_whole_wav_with_a_wrong_length_is_read(stored, subtype, stated):
    data = written(word(), "WAV", subtype=subtype)
    whole, place = decoded(stored(data)), data.index(b"data") + 4
    size = stated if isinstance(stated, int) else len(data)
    wrong = patched(data, place, size.to_bytes(4, "little"))
    np.testing.assert_array_equal(decoded(stored(wrong)), whole)


def test_a_chunk_after_the_samples_is_not_sound(stored):
    assert len(decoded(stored(written(word(), "WAV") + b"LIST\4\0\0\0INFO"))) == 16_000


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "FLAC", "OGG", "MP3")),
        *((kind, {}) for kind in ("mp4:aac", "webm:libopus", "ogg:libopus")),
        ("WAV", {"subtype": "FLOAT"}),
    ],
)
def test_a_cut_file_is_refused(stored, kind, options):
    whole = written(NOISE, kind, **options)
    for share in (0.001, 0.31, 0.9):
        with pytest.raises(InputError, match=r"cut short|damaged|empty|no sound"):
            CENTRED.prepare(stored(whole[: int(share * len(whole))]))


def test_damaged_headers_raise_nothing_but_input_errors(stored):
    rng, refused = np.random.default_rng(0), 0
    for kind in ("WAV", "AIFF", "FLAC", "OGG", "mp4:aac", "webm:libopus"):
        data = written(NOISE[:4000], kind)
        for place in rng.integers(0, 60, 25):
            try:
                CENTRED.prepare(stored(patched(data, place, rng.bytes(2))))
            except InputError:
                refused += 1
    assert refused > 30


def test_a_playlist_reaches_neither_a_server_nor_another_file(stored):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    other = stored(written(NOISE, "MP3"), "other.mp3")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for target in (f"http://127.0.0.1:{server.server_port}/a.mp3", other, other.name):
            for playlist in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{target}'\n",
            ):
                for name in ("list.mp3", "list.m3u8", "list.ffconcat"):
                    with pytest.raises(InputError, match="not a readable sound"):
                        decoded(stored(playlist.encode(), name))
        server.shutdown()
    assert requests == []


def test_a_plain_wav_needs_no_extra(stored):
    program = (
        "import sys; sys.modules.update(av=None, soxr=None)\n"
        "from everspike.inputs import SoundFormat; SoundFormat().prepare(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", program, stored(written(word(), "WAV"))], check=True)
