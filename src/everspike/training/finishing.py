"""From a trained backbone to a model. `assemble` measures it on the int8 engine."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from everspike import assemble, fewshot
from everspike.assemble.base import METERED_SAMPLES, WHITENING_SAMPLES
from everspike.engine import Engine
from everspike.graph import Network
from everspike.inputs import Encoder
from everspike.modelfile.state import State, network_input
from everspike.nn import Backbone
from everspike.training import lowering
from everspike.training.data import Data
from everspike.training.feed import as_activity
from everspike.training.rounding import for_first_layer


@dataclass(frozen=True)
class Finisher:
    """A method that whitens puts its own readout in the place of the backbone's linear layer."""

    backbone: Backbone
    data: Data
    encoder: Encoder
    method: fewshot.Method

    def seconds_needed(self) -> float:
        """An estimate with a margin, from timing each stage on a few samples."""
        training, held_out = self.data.training, len(self.data.held_out)
        frames = training.read(training.spread(32))
        engine = Engine(self._lowered(linear=True), threads=torch.get_num_threads())
        again = sum(min(len(training), most) for most in (WHITENING_SAMPLES, METERED_SAMPLES))
        inputs = np.stack([self.encoder.encode(sample) for sample in frames])
        stages: list[tuple[int, Callable[[], object]]] = [
            (len(training) + held_out + again, lambda: engine.run(inputs, count=True)),
            (held_out, lambda: self._float_counts(frames)),
        ]
        seconds = sum(
            count * min(timeit.repeat(call, number=1, repeat=2)) for count, call in stages
        )
        decomposing = 0.3 * (self._float_counts(frames).shape[1] / 1024) ** 3
        return 1.3 * seconds / len(frames) + decomposing + 1

    def finish(self, record: dict[str, Any]) -> State:
        """`record` describes the run. The held-out accuracies are added to it."""
        data, threads = self.data, torch.get_num_threads()
        network = self._lowered(linear=not self.method.whitens)
        if self._earlier is not None:
            network = lowering.with_earlier_layer(self.backbone, network, self._earlier)
        if self.method.whitens:
            features = self.backbone.linear.out_features
            network = assemble.whitened(network, self.encoder, data.training, features, threads)
        parts = data.format, self.encoder, network, data.names, data.training, data.held_out
        state = assemble.assemble(*parts, record, self.method, threads)
        accuracy = {"held_out_float_accuracy": self._float_accuracy(state)}
        return replace(state, training=state.training | accuracy)

    @property
    def _earlier(self) -> int | None:
        """The layer that the readout reads beside the last."""
        suits = self.method.whitens and self.data.format.takes_photos
        return self.backbone.earlier if suits else None

    def _lowered(self, linear: bool) -> Network:
        form, training = self.data.format, self.data.training
        first = for_first_layer(form, self.encoder, lambda n: training.read(training.spread(n)))
        return lowering.lower(self.backbone, network_input(form, self.encoder), linear, first)

    @torch.no_grad()
    def _float_counts(self, frames: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(frames).to(self.backbone.linear.weight)
        spikes = self.backbone.eval().spikes(as_activity(batch, self.encoder))
        return lowering.readout_counts(self.backbone, spikes, self._earlier)

    def _float_accuracy(self, state: State) -> float | None:
        """With PyTorch's convolutions in place of the engine's."""
        held_out, readout = self.data.held_out, state.network.readout
        if not len(held_out):
            return None
        totals = np.concatenate([self._float_counts(frames) for frames, _ in held_out.batches(64)])
        products = np.rint(totals @ np.asarray(readout.weight, np.float64)).astype(np.int64)
        labels = [prediction.label for prediction in state.bank.decide(products)]
        return float(np.mean(np.array(labels) == np.array(self.data.names)[held_out.labels]))
