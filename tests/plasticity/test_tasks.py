"""The plasticity benchmark: its command, its environments, and its tasks at a small size."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from samples import succeed

from everspike.bench.plasticity import harness
from everspike.bench.plasticity.mazes import TMaze, WaterMaze
from everspike.bench.plasticity.task import Setup
from everspike.bench.plasticity.tasks import distal, t_maze
from everspike.errors import InputError

FAMILIES = "unsupervised", "reward", "control"
TASKS = [name for name in harness.names() if harness.find(name).family in FAMILIES]
RESULTS = Path(__file__).parents[2] / "results/plasticity"


@pytest.mark.parametrize("name", TASKS)
def test_a_task_scores_each_rule_and_control_for_each_seed(name):
    task = harness.find(name)
    outcome = task.run(Setup([4, 5], tiny=True))
    for arm in {arm for claim in task.claims for arm in claim[:2]}:
        assert np.isfinite(outcome.scores[arm]).sum() == len(outcome.curves[arm]) == 2
    assert np.isin(outcome.raster, (0, 1)).all() and np.ndim(outcome.raster) == 2


@pytest.mark.parametrize("name", TASKS)
def test_stored_results_are_full_runs(name):
    settings = json.loads((RESULTS / f"{name}.json").read_text())["settings"]
    assert len(settings["seeds"]) >= 3 and not settings["tiny"]


def test_a_seeds_result_does_not_depend_on_the_others():
    run = harness.find("homeostasis").run
    alone, among = (
        run(Setup(seeds, tiny=True)).curves["Synaptic scaling"] for seeds in ([7], [1, 7])
    )
    assert alone[0] == pytest.approx(among[1]) and alone.any()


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
    ("name", "setup", "cause"),
    [
        ("pong", Setup(range(3)), "choose from acrobot"),
        ("xor", Setup([1, 1, 2]), "three seeds"),
        ("xor", Setup(range(3), data=RESULTS), "takes no --data"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(tmp_path, name, setup, cause):
    with pytest.raises(InputError, match=cause):
        harness.run(name, setup, tmp_path / "out")
    assert not (tmp_path / "out").exists()
