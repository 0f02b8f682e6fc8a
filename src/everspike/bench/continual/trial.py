"""One method, in one scenario, with one seed."""

import time
from typing import Any

import numpy as np
import torch

from everspike.bench.continual import energy, metrics
from everspike.bench.continual.curriculum import Curriculum
from everspike.bench.continual.stream import Stream
from everspike.continual import Learner, Task

METERED_SAMPLES = 200


def run(
    curriculum: Curriculum, stream: Stream, scenario: str, name: str, seed: int
) -> dict[str, Any]:
    def fresh() -> Learner:
        torch.manual_seed(seed)
        return Learner(
            stream.network().to(curriculum.device),
            curriculum.methods_of(name),
            scenario,
            epochs=curriculum.epochs,
            batch_size=curriculum.batch_size,
            rate=curriculum.rate,
            seed=seed,
            augment=stream.augment,
        )

    def accuracy(learner: Learner, number: int) -> float:
        # A task that has not come yet can be answered only where it shares the head.
        if number >= len(learner.tasks) and scenario != "domain":
            return np.nan
        given = learner.predict(tests[number].inputs, number if scenario == "task" else None)
        return float((given == tests[number].labels).double().mean())

    tasks, tests, untrained = stream.tasks(scenario, False), stream.tasks(scenario, True), None
    if scenario == "domain":
        (learner := fresh()).open(tasks[0].labels.unique().tolist(), tasks[0].inputs.shape[1:])
        untrained = np.array([accuracy(learner, number) for number in range(len(tests))])
    learner, rows, seconds, cpu_seconds, joules = fresh(), [], 0.0, 0.0, 0.0
    for task in tasks:
        began, cpu_began = time.perf_counter(), time.process_time()
        with energy.metered(training=True) as meter:
            learner.learn(task)
        seconds += time.perf_counter() - began
        cpu_seconds += time.process_time() - cpu_began
        joules += meter.joules
        rows.append([accuracy(learner, number) for number in range(len(tests))])
    sample = Task.join(tests).spread(METERED_SAMPLES)
    with energy.metered(training=False) as meter:
        learner.predict(sample.inputs, len(tasks) - 1 if scenario == "task" else None)
    figures = metrics.summarise(np.array(rows), untrained)
    return {
        **{key: None if value is None else round(value, 5) for key, value in figures.items()},
        "matrix": [[None if np.isnan(cell) else round(cell, 4) for cell in row] for row in rows],
        "stored_bytes": learner.stored_bytes(),
        "seconds": round(seconds, 2),
        "cpu_seconds": round(cpu_seconds, 2),
        "training_joules": float(f"{joules:.4g}"),
        "prediction_joules": float(f"{meter.joules / len(sample):.4g}"),
    }
