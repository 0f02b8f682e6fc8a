"""The plasticity benchmark: its command, its environments, and its tasks at a small size."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from event_files import moving_bar, write_atis
from gymnasium.utils.env_checker import check_env
from samples import refusal, succeed, tune

from everspike.bench.plasticity import tasks
from everspike.bench.plasticity.mazes import TMaze, WaterMaze
from everspike.bench.plasticity.task import Setup
from everspike.bench.plasticity.tasks import distal, t_maze

TASKS = [name for name in tasks.names() if name != "shd"]
RESULTS = Path(__file__).parents[2] / "results/plasticity"
LOWER_IS_BETTER = "acrobot", "evidence", "homeostasis", "pattern", "surprise", "water-maze"


def write_data(name, folder):
    random = np.random.default_rng(0)
    for part in ("Train", "Test") if name == "nmnist" else ("train", "val", "test"):
        for label, take in np.ndindex(2, 2):
            path = folder / part / str(label) / str(take)
            path.parent.mkdir(parents=True, exist_ok=True)
            if name == "nmnist":
                write_atis(path.with_suffix(".bin"), moving_bar(random, label))
            else:
                soundfile.write(path.with_suffix(".wav"), tune(label, take), 16_000)
    return folder


@pytest.mark.parametrize("name", TASKS)
def test_a_seeds_result_does_not_depend_on_the_others(name, tmp_path):
    task = tasks.find(name)
    data = write_data(name, tmp_path) if task.data else None
    alone, among = (task.run(Setup(seeds, True, data)) for seeds in ([5], [4, 5]))
    for arm in {arm for claim in task.claims for arm in claim[:2] if arm}:
        assert alone.scores[arm][0] == pytest.approx(among.scores[arm][1])
        assert alone.curves[arm][0] == pytest.approx(among.curves[arm][1])
    # These are the first seed's.
    pairs = [
        (alone.raster, among.raster),
        *((alone.weights[k], w) for k, w in among.weights.items()),
    ]
    assert not all(np.array_equal(*pair) for pair in pairs)


@pytest.mark.parametrize("name", TASKS)
def test_in_the_recorded_full_runs_each_rule_beats_its_control(name):
    result = json.loads((RESULTS / f"{name}.json").read_text())
    assert len(result["settings"]["seeds"]) >= 3 and not result["settings"]["tiny"]
    for rule, control, *_ in tasks.find(name).claims:
        if control:
            lead = np.mean(result["scores"][rule]) - np.mean(result["scores"][control])
            assert lead < 0 if name in LOWER_IS_BETTER else lead > 0


def test_the_actor_critic_learns_the_t_maze_and_its_control_does_not():
    name = "TD actor-critic"
    arena = replace(
        t_maze.ARENA, agents={name: t_maze.ARENA.agents[name]}, decisions=1200, tests=10
    )
    scores = arena.run(Setup([0, 1])).scores
    assert scores[name].mean() > 0.9 and scores[f"{name}, shuffled"].mean() < 0.7


def test_a_pairing_earns_one_late_reward_and_the_control_a_later_one():
    experiment = distal.Experiment(Setup([0]))
    experiment.state.voltage[..., :2] = -20, -45  # the source fires, and then the target
    experiment.second(0)
    (due, rewarded), (later, control) = sorted(experiment.due.items())
    assert 1000 <= due < 3020 and later == due + 30_000
    assert (rewarded, control) == ([(0, 0)], [(1, 0)])


@pytest.mark.parametrize("maze", [WaterMaze, TMaze])
def test_the_mazes_keep_gymnasiums_contract(maze):
    check_env(maze(), skip_render_check=True)


def test_the_mazes_reward_their_goals():
    maze = TMaze()
    light = maze.reset(seed=0)[0][2]
    steps = [maze.step(move) for move in (1, 0, 0, 0, 0, 1, 1)]
    assert [step[1:3] for step in steps] == [(0, False)] * 6 + [(light, True)]
    pool = WaterMaze()
    place, _ = pool.reset(seed=0)
    assert [pool.step(9 * place)[1] for _ in range(3)][-1] == -0.1
    swim = (pool.step(99 * (pool.platform - pool.place))[1:3] for _ in range(20))
    assert (1, True) in swim


def test_the_command_writes_a_result_and_a_report(tmp_path):
    assert "water-maze" in succeed("bench", "plasticity")
    shown = succeed("bench", "plasticity", "homeostasis", "--tiny", "--seed", 5, "--out", tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["settings"]["seeds"] == [5, 6, 7]
    assert f"{np.mean(result['scores']['Synaptic scaling']):.1f} ±" in shown
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["pong"], "choose from acrobot"),
        (["keywords"], "needs --data"),
        (["xor", "--data", RESULTS], "takes no --data"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(tmp_path, options, cause):
    assert cause in refusal("bench", "plasticity", *options, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
