import io
import json
import subprocess
import sys
import types
from itertools import islice

import numpy as np
import pytest
from samples import changed, everspike, refusal, succeed, tune, untrained_model
from sounds import ENDED

from everspike import InputError, load
from everspike.bank import Calibration

soundfile = pytest.importorskip("soundfile")

SAID = [0, 1, 1, 0]
SOUND = np.concatenate([np.tile(tune(word, 0), 2) * np.repeat([1, 0], 16_000) for word in SAID])
RAW = np.rint(SOUND * 32767).astype("<i2")


@pytest.fixture
def voice(tmp_path):
    """An untrained network knows only the very windows that it was taught, and has no threshold."""
    model = changed(untrained_model(form=ENDED), calibration=Calibration())
    model.learn_classes({f"word {n}": [(tune(n, 0), 16_000)] for n in (0, 1)})
    model.save(tmp_path / "voice.espk")
    return tmp_path / "voice.espk"


def heard(voice, samples=RAW, rate=16_000):
    return [(word.label, word.end) for word in load(voice).stream([(samples, rate)])]


def printed(text):
    return [(row["label"], row["end"]) for row in map(json.loads, text.splitlines())]


def pipe_in(monkeypatch, data):
    """A pipe hands over any number of bytes, even half a sample."""
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BufferedReader(data, 999)))


def test_a_pipe_gets_each_label_before_it_closes(voice):
    command = [sys.executable, "-m", "everspike", "listen", voice, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(RAW[:32_000].tobytes())
        process.stdin.flush()
        first = process.stdout.readline()
        rest, notes = process.communicate(RAW[32_000:].tobytes())
    assert [label for label, _ in heard(voice)] == [f"word {n}" for n in SAID]
    assert printed(first + rest) == heard(voice)
    assert notes.count(b"`known` is off") == 1


def test_the_layout_comes_from_options_or_from_a_wav_header(voice, monkeypatch):
    stereo = np.repeat(RAW, 4).reshape(-1, 2)
    soundfile.write(wav := io.BytesIO(), stereo, 32_000, format="WAV")
    for data, options in ((stereo, ("--rate", 32_000, "--channels", 2)), (wav.getvalue(), ())):
        pipe_in(monkeypatch, io.BytesIO(bytes(data)))
        found = printed(succeed("listen", voice, "-", "--json", *options))
        assert found == heard(voice, stereo, 32_000)


def test_unknown_sounds_are_printed_only_on_request(voice, monkeypatch):
    for options, lines in (((), 0), (("--unknown",), len(SAID))):
        pipe_in(monkeypatch, io.BytesIO(RAW.tobytes()))
        assert len(succeed("listen", voice, "-", "--threshold", 2, *options).splitlines()) == lines


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "no sound"), (b"fLaC" * 9, "predict"), (b"RIFF" * 9, "16-bit")]
)
def test_what_is_not_raw_sound_is_refused(voice, monkeypatch, data, cause):
    pipe_in(monkeypatch, io.BytesIO(data))
    assert cause in refusal("listen", voice, "-", "--threshold", 0.5)


def test_other_models_and_files_are_refused(voice, model_file):
    assert "takes sounds" in refusal("listen", model_file)
    assert "use predict" in refusal("listen", voice, "room.wav")


@pytest.fixture
def sounddevice(monkeypatch):
    """One microphone, which offers only 32 kHz. Its user presses Ctrl-C after the last word."""

    class PortAudioError(Exception):
        pass

    class InputStream(io.BytesIO):
        def __init__(self, samplerate, device, channels, dtype):
            assert (samplerate, channels) == (32_000, 1)
            super().__init__(np.repeat(SOUND, 2).astype(dtype).tobytes())

        def read(self, frames):
            if not (data := super().read(4 * frames)):
                raise KeyboardInterrupt
            return np.frombuffer(data, np.float32)[:, None], False

    def query_devices(device, kind):
        if device not in (None, 0):
            raise ValueError(f"No input device matching {device!r}")
        return {"default_samplerate": 32_000.0}

    def check_input_settings(*_, samplerate):
        raise PortAudioError("Invalid sample rate")

    parts = PortAudioError, InputStream, query_devices, check_input_settings
    module = types.SimpleNamespace(**{part.__name__: part for part in parts})
    monkeypatch.setitem(sys.modules, "sounddevice", module)


def test_the_microphone_is_heard_at_its_own_rate(voice, sounddevice):
    expected = heard(voice, np.repeat(SOUND, 2), 32_000)
    assert printed(everspike("listen", voice, "--device", 0, "--json").out) == expected
    assert [(word.label, word.end) for word in islice(load(voice).listen(), 4)] == expected
    with pytest.raises(InputError, match="matching 'USB'"):
        next(load(voice).listen("USB"))


def test_evaluate_scores_a_recording_against_its_labels(voice, tmp_path):
    soundfile.write(tmp_path / "room.wav", RAW, 16_000)
    (tmp_path / "room.txt").write_text("".join(f"{n}\t{n + 0.9}\tword 0\n" for n in (0, 2, 6)))
    result = json.loads(succeed("evaluate", voice, tmp_path / "room.wav", "--json"))
    assert (result["words"], result["hits"], result["false_triggers_per_hour"]) == (3, 2, 900)
    moved = (tmp_path / "room.txt").rename(tmp_path / "Label Track.txt")
    assert "66.7% of 3 words" in succeed(
        "evaluate", voice, tmp_path / "room.wav", "--labels", moved
    )
