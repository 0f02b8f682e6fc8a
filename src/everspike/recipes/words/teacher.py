"""What the encoder of whisper-tiny (Radford et al. 2022) makes of a word."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from everspike.inputs.sound.format import RATE

FLOATS = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
"""The quickest type to multiply in. Emulated, bfloat16 takes several times as long."""
SEGMENTS = 3
_WINDOW, _HOP, _BANDS, _HEADS, _LAYERS = 400, 160, 80, 6, 4
_TOKEN = 2 * _HOP
_MARGIN = 3
"""Tokens of silence on each side of a clip."""


class Teacher:
    def __init__(self) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        weights = load_file(hf_hub_download("openai/whisper-tiny", "model.safetensors"))
        self._weights = {
            name.removeprefix("model.encoder."): values.to(FLOATS)
            for name, values in weights.items()
            if name.startswith("model.encoder.")
        }
        self._filters = torch.from_numpy(_slaney_filters()).float()

    @torch.no_grad()
    def describe(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """The last two layers, averaged over each third of each clip: (clip, number)."""
        alike = defaultdict(list)
        for number, clip in enumerate(clips):
            alike[-(-len(clip) // _TOKEN)].append(number)
        found = np.empty((len(clips), 2 * SEGMENTS * 384), np.float16)
        for tokens, numbers in alike.items():
            for batch in np.array_split(numbers, -(-len(numbers) // 24)):
                sound = np.zeros((len(batch), (tokens + 2 * _MARGIN) * _TOKEN), np.float32)
                for row, clip in zip(sound, (clips[number] for number in batch), strict=True):
                    row[_MARGIN * _TOKEN :][: len(clip)] = clip * (0.5 / np.abs(clip).max())
                states = self._encode(torch.from_numpy(sound))[:, _MARGIN - 1 : 1 - _MARGIN]
                pooled = functional.adaptive_avg_pool1d(states.float().mT, SEGMENTS)
                found[batch] = pooled.flatten(1).numpy()
        return found

    def _encode(self, sound: Tensor) -> Tensor:
        window = torch.hann_window(_WINDOW)
        spectra = torch.stft(sound, _WINDOW, _HOP, window=window, return_complex=True)[..., :-1]
        levels = (self._filters @ (spectra.real**2 + spectra.imag**2)).clamp(min=1e-10).log10()
        state = (levels.maximum(levels.amax((1, 2), keepdim=True) - 8) / 4 + 1).to(FLOATS)
        for name, stride in ("conv1", 1), ("conv2", 2):
            state = functional.gelu(functional.conv1d(state, *self._pair(name), stride, 1))
        state = state.mT + self._weights["embed_positions.weight"][: state.shape[2]]
        states = []
        for layer in range(_LAYERS):
            state = self._layer(state.contiguous(), f"layers.{layer}.")
            states.append(functional.layer_norm(state, state.shape[-1:]))
        return torch.cat(states[-2:], -1)

    def _layer(self, state: Tensor, prefix: str) -> Tensor:
        def linear(name: str, given: Tensor) -> Tensor:
            return functional.linear(given, *self._pair(prefix + name))

        def normed(name: str) -> Tensor:
            return functional.layer_norm(state, state.shape[-1:], *self._pair(prefix + name))

        given = normed("self_attn_layer_norm")
        query, key, value = (
            linear(f"self_attn.{name}_proj", given).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for name in "qkv"
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        state = state + linear("self_attn.out_proj", attended.transpose(1, 2).flatten(2))
        return state + linear("fc2", functional.gelu(linear("fc1", normed("final_layer_norm"))))

    def _pair(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._weights[name + ".weight"], self._weights.get(name + ".bias")


def _slaney_filters() -> np.ndarray:
    """Triangles of equal area, evenly spaced below 1 kHz and geometrically above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / growth, _BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    heights = 2 / (edges[2:] - edges[:-2])
    return np.array(
        [np.interp(hertz, edges[n : n + 3], (0, height, 0)) for n, height in enumerate(heights)]
    )
