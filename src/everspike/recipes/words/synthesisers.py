"""Three speech synthesisers, each of which says a text in a manner drawn at random."""

import ctypes
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from everspike.inputs.sound.format import RATE

FLITE_VOICES = ("kal16", "awb", "rms", "slt")
PIPER_VOICES = ("ljspeech", "john")
"""Both were trained on public-domain recordings alone."""

_SPEED, _PITCH, _PITCH_RANGE = 1, 3, 4
_SYNCHRONOUS, _UTF8, _IPA = 2, 1, 2
_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
)


class Espeak:
    """Formant synthesis in many languages, from Debian's libespeak-ng1."""

    def __init__(self) -> None:
        self._library = library = ctypes.CDLL("libespeak-ng.so.1")
        self._rate = library.espeak_Initialize(_SYNCHRONOUS, 500, None, 0)
        self._parts: list[np.ndarray] = []
        self._callback = _Callback(self._keep)
        library.espeak_SetSynthCallback(self._callback)
        library.espeak_TextToPhonemes.restype = ctypes.c_char_p
        folder = ctypes.c_char_p()
        library.espeak_Info(ctypes.byref(folder))
        variants = Path((folder.value or b"").decode(), "voices", "!v").iterdir()
        unlike_people = ("robo", "anikarobot", "demonic", "announcer", "fast", "mr serious")
        self.variants = sorted(
            path.name for path in variants if not any(x in path.name.lower() for x in unlike_people)
        )

    def _keep(self, samples: Any, count: int, _: object) -> int:
        if count:
            self._parts.append(np.ctypeslib.as_array(samples, (count,)).copy())
        return 0

    def choose(self, voice: str) -> None:
        """A language, or `language+variant`. This is slow, so say many texts in each."""
        if self._library.espeak_SetVoiceByName(voice.encode()):
            raise ValueError(f"espeak-ng has no voice {voice}")

    def phonemes(self, text: str) -> str:
        pointer = ctypes.c_char_p(text.encode())
        found = self._library.espeak_TextToPhonemes(ctypes.byref(pointer), _UTF8, _IPA)
        return str(found.decode().strip())

    def say(self, text: str, random: np.random.Generator) -> np.ndarray:
        for parameter, low, high in (_SPEED, 125, 205), (_PITCH, 20, 85), (_PITCH_RANGE, 20, 90):
            self._library.espeak_SetParameter(parameter, int(random.integers(low, high)), 0)
        data = (text + random.choice([*"..!?,"])).encode()
        self._parts.clear()
        self._library.espeak_Synth(data, ctypes.c_size_t(len(data) + 1), 0, 1, 0, _UTF8, None, None)
        return _resampled(np.concatenate(self._parts), self._rate)


class _Wave(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_char_p),
        ("rate", ctypes.c_int),
        ("count", ctypes.c_int),
        ("channels", ctypes.c_int),
        ("samples", ctypes.POINTER(ctypes.c_short)),
    )


class Flite:
    """An English voice modelled on a real speaker, from Debian's libflite1."""

    def __init__(self, name: str) -> None:
        self._library = library = ctypes.CDLL("libflite.so.1", ctypes.RTLD_GLOBAL)
        library.flite_init()
        library.flite_text_to_wave.restype = ctypes.POINTER(_Wave)
        register = ctypes.CDLL(f"libflite_cmu_us_{name}.so.1")[f"register_cmu_us_{name}"]
        register.restype = ctypes.POINTER(ctypes.c_void_p)
        self._voice = register(None)

    def say(self, text: str, random: np.random.Generator) -> np.ndarray:
        features = ctypes.c_void_p(self._voice[1])
        for name, low, high in (b"duration_stretch", 0.8, 1.25), (b"f0_shift", 0.8, 1.4):
            value = ctypes.c_float(random.uniform(low, high))
            self._library.flite_feat_set_float(features, name, value)
        pointer = self._library.flite_text_to_wave(text.encode(), self._voice)
        wave = pointer.contents
        samples = _resampled(np.ctypeslib.as_array(wave.samples, (wave.count,)), wave.rate)
        self._library.delete_wave(pointer)
        return samples


class Piper:
    """A neural English voice from the hub. It reads espeak-ng's phonemes."""

    def __init__(self, name: str) -> None:
        import onnxruntime
        from huggingface_hub import hf_hub_download

        stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        settings = Path(hf_hub_download("rhasspy/piper-voices", stem + ".json")).read_text("utf-8")
        self._settings = json.loads(settings)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            hf_hub_download("rhasspy/piper-voices", stem), options
        )

    def say(self, phonemes: str, random: np.random.Generator) -> np.ndarray:
        numbers = self._settings["phoneme_id_map"]
        padded = "^_" + "_".join(phonemes + random.choice([*"..!?,"])) + "_$"
        ids = np.array([[numbers[each][0] for each in padded if each in numbers]])
        # How much the sound varies, how long it lasts, and how much its timing varies.
        scales = random.uniform((0.5, 0.9, 0.4), (0.8, 1.25, 0.9)).astype(np.float32)
        given = {"input": ids, "input_lengths": np.array([ids.size]), "scales": scales}
        samples = self._session.run(None, given)[0].ravel()
        return _resampled(samples, self._settings["audio"]["sample_rate"])


@cache
def espeak() -> Espeak:
    """The library keeps its state in globals, so there is one for the process."""
    return Espeak()


def _resampled(samples: np.ndarray, rate: int) -> np.ndarray:
    return np.asarray(soxr.resample(samples.astype(np.float32), rate, RATE, "MQ"))
