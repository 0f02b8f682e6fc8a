import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import event_files
import numpy as np
import pytest
import soundfile
import torch
from samples import drawing, drawings, everspike, refusal, succeed, tune, write_drawings

from everspike import InputError, load
from everspike.training import Recipe, checkpoint, loop, optimizers, run, train

QUICK = "--epochs", 3, "--batch-size", 16
TINY = "--epochs", 1, "--backbone", "tiny"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_drawings(tmp_path_factory.mktemp("base"), range(6), range(20))


@pytest.mark.parametrize("shape", [(16, 90), (40, 9)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape) * 1e-4
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ optimizers.orthogonalise(matrix) @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < inner.diag().min() < inner.diag().max() < 1.25


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--method", "safa", "--eta", 0.25, "--epochs", 6),
        ("--neuron", "lif", "--gradient", "surrogate"),
        ("--method", "means", "--backbone", "tiny", "--epochs", 6),
        ("--encoder", "rate"),
        ("--encoder", "latency"),
        ("--encoder", "phase"),
    ],
    ids=lambda options: "-".join(map(str, options[:2])),
)
def test_a_trained_model_learns_new_classes(base, tmp_path, options):
    model = tmp_path / "model.espk"
    assert "Held-out accuracy" in succeed("train", base, "-o", model, *QUICK, *options)
    succeed("learn", model, write_drawings(tmp_path / "new", range(6, 9)))
    test = write_drawings(tmp_path / "test", range(9), range(100, 110))
    result = json.loads(succeed("evaluate", model, test, "--json"))
    assert result["base_accuracy"] > 0.8
    assert result["new_accuracy"] > 0.6
    card = json.loads(succeed("info", model, "--json"))
    assert card["method"] == (options[1] if "--method" in options else "whitened")
    assert card["input"]["encoder"] == (options[1] if "--encoder" in options else "direct")
    assert not card["training"]["mirrored"]
    assert not list(tmp_path.glob("*checkpoint*"))


def write_sound(path, word, take):
    soundfile.write(path.with_suffix(".WAV"), tune(word, take), 16_000)


def write_events(path, way, take):
    bar = event_files.moving_bar(np.random.default_rng([way, take]), way, 800, (16, 12))
    event_files.write_dat(path.with_suffix(".dat"), bar, (16, 12))


@pytest.mark.parametrize(("kind", "write"), [("sound", write_sound), ("events", write_events)])
def test_train_recognises_the_kind_of_data_and_leaves_the_test_part_alone(kind, write, tmp_path):
    for part, takes in (("train", range(16)), ("val", range(20, 23)), ("test", range(30, 35))):
        for label in range(4):
            (folder := tmp_path / "data" / part / str(label)).mkdir(parents=True)
            for take in takes:
                write(folder / str(take), label, take)
    model = tmp_path / "model.espk"
    assert "on 12 samples" in succeed("train", tmp_path / "data", "-o", model, *QUICK)
    card = json.loads(succeed("info", model, "--json"))
    assert (card["input"]["kind"], card["examples"]) == (kind, dict.fromkeys("0123", 16))
    result = json.loads(succeed("evaluate", model, tmp_path / "data", "--json"))
    assert result["samples"] == 20
    assert result["accuracy"] > 0.8


def test_too_few_examples_are_called_that(base, tmp_path):
    few = write_drawings(tmp_path / "few", range(3), range(3))
    assert "too few examples" in refusal("train", few, "-o", tmp_path / "model.espk")
    one = write_drawings(tmp_path / "one", [0], range(9))
    assert "too few classes" in refusal("train", one, "-o", tmp_path / "model.espk")
    outcome = everspike("train", base, "-o", tmp_path / "model.espk", "--epochs", 1)
    assert "warning: 120 examples are too few" in outcome.err


@pytest.mark.parametrize(
    "options",
    [
        ("--backbone", "vgg99"),
        ("--minutes", "nan"),
        ("--minutes", 1, "--epochs", 1),
        ("--sensor", "big"),
        ("--alpha", 2),
        ("--device", "tpu"),
        ("--method", "best"),
        ("--background", "."),
    ],
)
def test_bad_settings_are_refused_before_any_work(base, tmp_path, options):
    outcome = everspike("train", base, "-o", tmp_path / "model.espk", *options)
    assert outcome.code == 1 and options[0][2:] in outcome.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_few_photos_are_pointed_to_a_pretrained_network(tmp_path, caplog):
    photos = np.random.default_rng(0).integers(256, size=(2, 3, 16, 16, 3), dtype=np.uint8)
    with pytest.raises(InputError, match="too few examples"):
        train(dict(enumerate(photos)), tmp_path / "model")
    assert "--from mobilenet" in caplog.text


def test_an_existing_model_is_replaced_only_when_asked(base, model_file):
    original = model_file.read_bytes()
    assert "--force" in refusal("train", base, "-o", model_file)
    assert "--force" in refusal("train", base, "-o", model_file, "--resume")
    assert model_file.read_bytes() == original
    succeed("train", base, "-o", model_file, "--epochs", 1, "--force")
    assert len(load(model_file).classes) == 6


@pytest.mark.parametrize("method", ["whitened", "safa"])
def test_an_interrupted_run_resumes_to_the_same_model(base, tmp_path, monkeypatch, method):
    whole, broken = tmp_path / "whole.espk", tmp_path / "broken.espk"
    options = "--epochs", 2, "--batch-size", 32, "--method", method
    succeed("train", base, "-o", whole, *options)

    def interrupt_late(*arguments, learn_batch=loop.learn_batch):
        if arguments[-1] > 0.6:
            raise KeyboardInterrupt
        return learn_batch(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "learn_batch", interrupt_late)
        assert everspike("train", base, "-o", broken, *options).code != 0
    assert not broken.exists()
    assert "--resume" in refusal("train", base, "-o", broken, *options)
    assert "epochs = 2" in refusal("train", base, "-o", broken, "--resume", "--epochs", 5)
    other = write_drawings(tmp_path / "other", range(6), range(1, 21))
    assert "other data" in everspike("train", other, "-o", broken, "--resume").err
    assert "Resuming at 67%" in everspike("train", base, "-o", broken, "--resume").err
    assert broken.read_bytes() == whole.read_bytes()


def test_the_schedule_ends_inside_the_minutes_given(tmp_path, monkeypatch):
    # A made-up clock: a step takes one second at first, and later three.
    now, progresses = [0.0], []

    def step(*arguments):
        progresses.append(arguments[-1])
        now[0] += 1 if now[0] < 30 else 3
        return 1.0

    for module in (loop, run):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(run.Finisher, "seconds_needed", lambda self: 10)
    monkeypatch.setattr(loop, "learn_batch", step)
    train({str(n): drawings(n) for n in range(2)}, tmp_path / "model.espk", Recipe(minutes=2))
    assert 100 < now[0] <= 110
    assert progresses == sorted(progresses)
    assert progresses[-1] > 0.95


def test_compiling_in_the_first_step_is_not_charged_to_the_learning_rate(monkeypatch):
    now, progresses = [0.0], []

    def step(number, progress):
        progresses.append(progress)
        now[0] += 1 if number else 90
        return 1.0

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now[0]))
    loop.fit(step, loop.Position(), loop.Schedule(10**6, 100, 0, seconds=60), lambda: None)
    assert len(progresses) == 61 and progresses[1] < 0.01


def test_each_seed_and_each_step_draws_its_own_numbers():
    def draws(seed):
        found = []

        def step(number, progress):
            found.append(float(torch.rand(())))
            return 1.0

        loop.fit(step, loop.Position(), loop.Schedule(3, 3, seed), lambda: None)
        return found

    assert draws(1) == draws(1)
    assert len({*draws(0), *draws(1), *draws(2**32 - 1)}) == 9


def takes(word, numbers):
    return np.concatenate([np.pad(tune(word, take), (0, 8000)) for take in numbers]), 16_000


def test_a_recording_gives_its_takes_and_they_stay_on_one_side(tmp_path):
    for word, files in enumerate((3, 2, 1)):
        (folder := tmp_path / "data" / str(word)).mkdir(parents=True)
        for number in range(files):
            soundfile.write(
                folder / f"{number}.wav", *takes(word, range(6 * number, 6 * number + 6))
            )
    shown = succeed("train", tmp_path / "data", "-o", tmp_path / "model", *TINY)
    assert "on 12 samples" in shown and "`known` is off" in shown
    model = load(tmp_path / "model")
    assert model.info()["examples"] == {"0": 12, "1": 6, "2": 6}
    # Only the takes of the held-out file are new to learn.
    assert model.learn_classes(tmp_path / "data") == {"0": 6, "1": 6, "2": 0}


def test_one_recording_a_class_trains_with_nothing_held_out(tmp_path):
    for word in range(2):
        (folder := tmp_path / "data" / str(word)).mkdir(parents=True)
        soundfile.write(folder / "takes.wav", *takes(word, range(5)))
    assert "unmeasured" in succeed("train", tmp_path / "data", "-o", tmp_path / "model", *TINY)
    assert load(tmp_path / "model").info()["examples"] == {"0": 5, "1": 5}


def test_going_on_from_a_private_model_says_what_goes_and_stays_private(
    base, tmp_path, monkeypatch
):
    start, after, modes = tmp_path / "start", tmp_path / "after", []
    succeed("train", base, "-o", start, *TINY)
    succeed("learn", start, write_drawings(tmp_path / "taught", [8]))
    start.chmod(0o600)

    def watch(path, *others, write=checkpoint.write, **parts):
        write(path, *others, **parts)
        modes.append(path.stat().st_mode & 0o777)

    monkeypatch.setattr(checkpoint, "write", watch)
    fewer = write_drawings(tmp_path / "fewer", range(2), range(9))
    outcome = everspike("train", fewer, "-o", after, "--from", start, "--epochs", 1)
    assert "loses what was taught to 'shape 8' and 4 of its base classes" in outcome.err
    assert {*modes, after.stat().st_mode & 0o777} == {0o600} and modes
    assert "--force" in refusal("train", fewer, "-o", start, "--from", start)


def test_a_rate_penalty_trains_from_scratch(base, tmp_path):
    plain, sparse = (
        train(
            base,
            tmp_path / str(n),
            Recipe(backbone="tiny", epochs=8, batch_size=16, rate_penalty=n),
        )
        for n in (0, 40)
    )
    spikes = [sum(cost.spikes for cost in model.state.base_costs) for model in (plain, sparse)]
    assert spikes[1] < 0.8 * spikes[0]
    assert sparse.state.training["held_out_accuracy"] > 0.9


def test_fine_tuning_under_a_rate_penalty_fires_less(base, tmp_path):
    recipe = Recipe(epochs=3, batch_size=8)
    train(base, tmp_path / "start.espk", replace(recipe, backbone="tiny", seed=3))
    plain, sparse = (
        train(
            base,
            tmp_path / f"{weight}.espk",
            replace(recipe, rate_penalty=weight),
            start=tmp_path / "start.espk",
        )
        for weight in (0, 40)
    )
    spikes = [sum(cost.spikes for cost in model.state.base_costs) for model in (plain, sparse)]
    assert spikes[1] < 0.9 * spikes[0]
    assert {"backbone": "tiny", "seed": 3}.items() <= sparse.state.training["recipe"].items()
    probes = [drawing(shape, 100) for shape in range(6)]
    assert [prediction.label for prediction in sparse.predict(probes)] == sparse.classes


def test_two_processes_take_the_step_that_one_takes(tmp_path):
    # 16 samples are left to train on, so this is a single step with sampled gradients.
    data = write_drawings(tmp_path / "data", range(2), range(9))
    arguments = ["train", data, "--epochs", "1", "--batch-size", "16", "--gradient", "zeroth-order"]
    succeed(*arguments, "-o", tmp_path / "one.espk")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    subprocess.run(
        [
            sys.executable,
            "-m",
            "torch.distributed.run",
            *launch,
            "-m",
            "everspike",
            *arguments,
            "-o",
            tmp_path / "two.espk",
        ],
        env={
            **os.environ,
            "CUDA_VISIBLE_DEVICES": "",
            "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
        },
        check=True,
        timeout=300,
    )
    succeed(*arguments, "-o", tmp_path / "other.espk", "--gradient", "surrogate")
    one, two, other = (
        [node for node in load(tmp_path / f"{name}.espk").state.network.nodes if node.TAG == "conv"]
        for name in ("one", "two", "other")
    )
    for ours, theirs, control in zip(one, two, other, strict=True):
        assert np.mean(ours.weight != theirs.weight) < 0.1 * np.mean(ours.weight != control.weight)
        np.testing.assert_allclose(ours.scale, theirs.scale, rtol=5e-3)
        np.testing.assert_allclose(ours.bias, theirs.bias, atol=5e-3)


def test_the_demo_teaches_four_digits_and_draws_them(tmp_path):
    shown = succeed("demo", "--out", tmp_path, "--epochs", 2).splitlines()
    before, after = ([float(cell[:-1]) for cell in line.split()[2:]] for line in shown[2:4])
    assert before[0] > 90
    assert before[1] == 0
    assert min(after) > 70
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")
    assert load(tmp_path / "digits.espk").classes == list("0123456789")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "--force" in refusal("demo", "--out", tmp_path)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
