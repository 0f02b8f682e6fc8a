"""Time reward-modulated STDP beside BindsNET.

BindsNET needs its own environment: pip install ".[bench]" bindsnet. Both sides get the same 1,000
recurrent LIF neurons, weights, input currents and rewards, and take turns in one process on one
thread. Every step has a reward, and weights are unbounded, which spares BindsNET a pass over them.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from everspike.bench.report import Result, Table
from everspike.bench.store import Store
from everspike.errors import MissingExtraError
from everspike.plasticity import LIF, Pairing
from everspike.plasticity.synapses import EventSynapses

NEURONS, STEPS, ROUNDS, TAU, RATE, SEEDS = 1000, 50, 3, 25, 1e-4, (0, 1, 2)
CASES = [("MSTDPET", 1000, 0.092), ("MSTDPET", 1000, 0.112), ("MSTDPET", 100, 0.092)]
CASES += [("MSTDP", 1000, 0.092)]
"""The rule, each neuron's synapses, and the largest input current."""


class Side(NamedTuple):
    run: Callable[[np.ndarray, float], np.ndarray]
    weights: Callable[[], np.ndarray]


def ours(rule: str, targets: np.ndarray, weights: np.ndarray) -> Side:
    tau = TAU * (rule == "MSTDPET")
    synapses, neuron = EventSynapses(targets, weights, Pairing(), tau), LIF(reset_to_zero=True)
    state = neuron.rest((NEURONS,))

    def run(drive: np.ndarray, reward: float) -> np.ndarray:
        nonlocal state
        spikes = []
        for current in drive:
            sent = synapses.step(state.spikes, RATE * reward / (tau or 1))
            state = neuron.step(state, sent + current)
            spikes.append(state.spikes)
        return np.array(spikes, bool)

    return Side(run, lambda: synapses.weights)


def theirs(rule: str, targets: np.ndarray, weights: np.ndarray) -> Side:
    try:
        import torch
        from bindsnet import learning
        from bindsnet.network import Network
        from bindsnet.network.monitors import Monitor
        from bindsnet.network.nodes import LIFNodes
        from bindsnet.network.topology import Connection
    except ModuleNotFoundError as error:
        raise MissingExtraError("this needs BindsNET: run pip install bindsnet") from error

    torch.set_num_threads(1)
    dense = np.zeros((NEURONS, NEURONS), np.float32)
    np.put_along_axis(dense, targets, weights, 1)
    masks = {("all", "all"): torch.tensor(dense == 0)} if targets.shape[1] < NEURONS else {}
    network = Network()
    layer = LIFNodes(NEURONS, thresh=1.0, rest=0.0, reset=0.0, refrac=0, tc_decay=20.0)
    connection = Connection(
        layer, layer, w=torch.tensor(dense), update_rule=getattr(learning, rule), nu=RATE
    )
    network.add_layer(layer, "all")
    network.add_connection(connection, "all", "all")
    network.add_monitor(monitor := Monitor(layer, ["s"], time=STEPS), "spikes")

    @torch.no_grad()
    def run(drive: np.ndarray, reward: float) -> np.ndarray:
        network.run({"all": torch.tensor(drive)}, STEPS, reward=reward, masks=masks)
        return monitor.get("s")[:, 0].numpy()

    return Side(run, lambda: np.take_along_axis(connection.w.detach().numpy(), targets, 1))


def trial(rule: str, fan: int, most: float, seed: int) -> dict[str, list[float] | float]:
    """Pairs of figures are ours, then BindsNET's. A first round warms up and is not timed."""
    generator = np.random.default_rng(seed)
    targets = np.sort(generator.random((NEURONS, NEURONS)).argsort(1)[:, :fan])
    weights = generator.normal(0, 0.3 / fan**0.5, targets.shape).astype(np.float32)
    sides = [make(rule, targets, weights) for make in (ours, theirs)]
    seconds, spikes = np.zeros((2, 1 + ROUNDS)), np.zeros((2, 1 + ROUNDS, STEPS, NEURONS), bool)
    for turn in range(1 + ROUNDS):
        drive = most * generator.random((STEPS, NEURONS), np.float32)
        for index, side in enumerate(sides):
            start = time.process_time()
            spikes[index, turn] = side.run(drive, (-1.0) ** turn)
            seconds[index, turn] = time.process_time() - start
    changes = [(side.weights() - weights).ravel() for side in sides]
    return {
        "microseconds": (1e6 * seconds[:, 1:].mean(1) / STEPS).round().tolist(),
        "hz": (1000 * spikes[:, 1:].mean((1, 2, 3))).round(2).tolist(),
        "same_spikes": round(float(spikes.all(0).sum() / spikes.any(0).sum()), 4),
        "weight_change_correlation": round(float(np.corrcoef(*changes)[0, 1]), 4),
    }


def measure(store: Store) -> Result:
    runs = []
    for rule, fan, most in CASES:
        found = [store.once("trial", trial, rule=rule, fan=fan, most=most, seed=s) for s in SEEDS]
        runs.append({"rule": rule, "synapses_each": fan, "largest_current": most, "seeds": found})
    settings = {"seeds": SEEDS, "steps": ROUNDS * STEPS, "threads": 1, "clock": "CPU time"}
    return {"settings": settings, "runs": runs}


def tables(result: Result) -> dict[str, Table]:
    heading = ["Rule", "Synapses", "Hz, ours", "Hz, BindsNET", "Same spikes"]
    rows = [[*heading, "µs a step, ours", "µs, BindsNET", "Times as fast"]]
    for run in result["runs"]:
        middle = {
            key: np.median([each[key] for each in run["seeds"]], 0) for key in run["seeds"][0]
        }
        cost, synapses = middle["microseconds"], NEURONS * run["synapses_each"]
        row = [run["rule"], f"{synapses:,}", *(f"{hz:.1f}" for hz in middle["hz"])]
        row += [f"{middle['same_spikes']:.1%}", *(f"{each:,.0f}" for each in cost)]
        rows.append([*row, f"{cost[1] / cost[0]:.1f}"])
    return {"": Table("1,000 recurrent LIF neurons, one thread", rows, "Medians over seeds.")}
