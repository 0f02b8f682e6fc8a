"""Rounds of federated averaging on Flower's simulation, with nothing sent off this machine."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch

from everspike.errors import EverspikeError, require
from everspike.progress import bar

Arrays = list[np.ndarray]
Train = Callable[[Arrays, int, int], tuple[Arrays, int]]
"""From the shared arrays, a round and a client: its own arrays, and its number of samples."""

_ENVIRONMENT = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_LOG_LEVEL": "ERROR",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, Ray then keeps to the loopback
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
}


def average(start: Arrays, train: Train, turns: Sequence[Sequence[int]], clients: int) -> Arrays:
    """The shared arrays after a round for each list of clients in `turns`."""
    os.environ.update(_ENVIRONMENT)
    require("flwr.simulation", "federated")
    from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.clientapp import ClientApp
    from flwr.serverapp import Grid, ServerApp
    from flwr.serverapp.strategy import FedAvg
    from flwr.simulation import run_simulation
    from flwr.supercore import telemetry

    telemetry.FLWR_TELEMETRY_ENABLED = "0"  # in case Flower was imported, and read it, earlier
    client_app, server_app, results = ClientApp(), ServerApp(), []

    @client_app.train()
    def reply(message: Message, _: object) -> Message:
        asked: Any = message.content
        number, client = asked["config"]["round"], asked["config"]["client"]
        arrays, samples = train(asked["arrays"].to_numpy_ndarrays(), number, client)
        metrics = MetricRecord({"num-examples": samples, "client": client})
        content = RecordDict({"arrays": ArrayRecord(arrays), "metrics": metrics})
        return Message(content, reply_to=message)

    class Seeded(FedAvg):
        """Flower would draw the clients unseeded, and average whichever of them answered."""

        def configure_train(
            self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
        ) -> Iterable[Message]:
            nodes, number = sorted(grid.get_node_ids()), server_round - 1
            while len(nodes) < clients:
                nodes = sorted(grid.get_node_ids())
            show(number, "")
            for client in turns[number]:
                config = ConfigRecord({"round": number, "client": client})
                yield Message(
                    RecordDict({"arrays": arrays, "config": config}), nodes[client], "train"
                )

        def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> Any:
            replies = list(replies)
            reasons = [each.error.reason for each in replies if each.has_error()]
            if reasons or len(replies) < len(turns[server_round - 1]):
                raise EverspikeError(f"a client failed: {[*reasons, 'no answer'][0]}")
            replies.sort(key=lambda each: each.content.metric_records["metrics"]["client"])
            return super().aggregate_train(server_round, replies)

    @server_app.main()
    def serve(grid: Grid, _: object) -> None:
        strategy = Seeded(fraction_evaluate=0)
        results.append(strategy.start(grid, ArrayRecord(start), len(turns)).arrays)

    threads = torch.get_num_threads()
    ray = {"address": "local", "num_cpus": threads, "log_to_driver": False, "logging_level": 40}
    backend: Any = {"init_args": ray, "client_resources": {"num_cpus": 1}}
    with bar("Rounds", len(turns)) as show:
        run_simulation(server_app, client_app, clients, backend_config=backend)
    return results[0].to_numpy_ndarrays()
