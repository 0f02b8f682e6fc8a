"""The exported C learns and answers as Python does, on this computer and under QEMU."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from event_files import moving_bar, random_events
from firmware import TOOLS, asking, built, check_answers, learning, need
from samples import changed, drawings, tune, untrained_model, write_drawings
from sounds import LATE

import everspike
from everspike.adaptation.regulation import Adaptation
from everspike.bank import Calibration
from everspike.bank.head import directions
from everspike.bench.experiments._boards import parsed, sizes
from everspike.export import export
from everspike.export.firmware.commands import command, values
from everspike.inputs import EventFormat, ImageFormat

CAMERA = EventFormat(34, 34, 17, 17, duration_us=100_000, typical_events=2000)


def said(word, take):
    return np.rint(tune(word, take) * 32768).astype(np.int16), 16_000


def bars(direction, takes):
    return [moving_bar(np.random.default_rng([direction, take]), direction) for take in takes]


def errors(session):
    return [reply.error for reply in session.replies]


def detections(reply):
    rows = (line.split(" ", 5) for line in reply.lines)
    return [(int(at) / 1000, name, known == "known", float(s)) for _, at, _, known, s, name in rows]


def check_detections(reply, expected, soonest, latest):
    found = detections(reply)
    assert [each[1:3] for each in found] == [(each.label, bool(each.known)) for each in expected]
    for (at, *_, score), answer in zip(found, expected, strict=True):
        assert abs(score - answer.score) < 1e-6
        assert soonest <= at - answer.end <= latest


@pytest.mark.parametrize("board", TOOLS)
def test_words_are_taught_and_then_heard(board, tmp_path):
    model = changed(untrained_model(form=LATE, burst=4), calibration=Calibration(0.02, 0.9))
    model.learn("word 0", [said(0, 9)])
    firmware = built(model, tmp_path / "c", board)
    taught = {f"word {word}": [said(word, take) for take in range(2)] for word in range(3)}
    hiss = np.random.default_rng(0).normal(0, 900, 22_000).astype(np.int16)
    hiss[3000:][: len(said(2, 3)[0])] += said(2, 3)[0] // 2
    taught["word 2"].append((hiss, 16_000))
    assert (LATE.cleaned(noisy := LATE.prepare((hiss, 16_000)))[0] != noisy).mean() > 0.3
    queries = [said(word, 5) for word in range(4)]
    talk = np.concatenate([said(word, 6)[0] for word in (1, 3, 0)])
    silence, endless = np.ones(8000, np.int16), np.tile(talk, 2)
    faults = [command("predict", each) for each in (silence, talk[:100], endless, talk[:0])]
    commands = [*faults, *learning(model, taught), command("listen", talk), *asking(model, queries)]
    session = firmware.run(commands)

    model.learn_classes(taught)
    check_answers(model, queries, session.replies)
    nothing = "the sample is empty, incomplete or silent"
    assert errors(session)[:5] == [nothing, nothing, "the sample is too long", nothing, None]
    expected = [*model.stream([(talk, 16_000)])]
    assert expected
    check_detections(session.replies[-2 * len(queries) - 1], expected, 0, 1.7)


@pytest.mark.parametrize("board", ["host", "m4"])
def test_events_are_taught_and_followed_across_a_wrap_of_the_clock(board, tmp_path):
    model = changed(untrained_model(form=CAMERA), calibration=Calibration(0.02, 0.8))
    firmware, random = built(model, tmp_path / "c", board), np.random.default_rng(0)
    taught = {f"way {n}": bars(n, range(2)) for n in range(3)}
    queries = [bar for n in range(4) for bar in bars(n, [7])]
    queries[0][[100, 101]] = queries[0][[101, 100]]
    starts = 2**32 - 50_000, 2**32 + 400_000, 2**32 + 3_000_000_000
    stream = np.concatenate([moving_bar(random, n, start=start) for n, start in enumerate(starts)])
    outside, flood = values(CAMERA, queries[1]), values(CAMERA, random_events(random, 6000))
    outside["x"][-1] = 34
    faults = [command("listen", outside), command("predict", outside), command("predict", flood)]
    streams = [command("listen", each) for each in (outside, flood, values(CAMERA, stream))]
    session = firmware.run([*faults, *learning(model, taught), *streams, *asking(model, queries)])

    model.learn_classes(taught)
    check_answers(model, queries, session.replies)
    off, long = "an event lies outside the sensor", "the sample is too long"
    assert errors(session)[:3] == ["there is no such class", off, long]
    assert errors(session)[-11:-8] == [off, long, None]
    expected = [*model.stream([stream])]
    assert len(expected) == 3
    check_detections(session.replies[-9], expected, -0.001, 0)


def elaborate_model():
    """With everything that can bear on a score."""
    model = untrained_model(form=ImageFormat(16, 16, 1, True, background="#f0e0d0", mirror=True))
    random, network = np.random.default_rng(0), model.state.network
    axes = np.linalg.qr(random.normal(size=(48, 5)))[0].T
    head = model.state.bank.head.damped(axes, np.linspace(0.8, 0.2, 5))
    head = replace(head, rivals=directions(random.normal(size=(7, 48))))
    factors = random.uniform(0.8, 1.2, network.thresholds.shape).astype(np.float32)
    adaptation = Adaptation(1.25, factors, random.integers(-50, 50, 48), 10)
    calibration = Calibration(0.3, 0.7, rival_weight=0.4)
    model = changed(model, head=head, calibration=calibration, adaptation=adaptation)
    model.learn("shape 3", drawings(3, range(2)))
    model.feedback(drawings(4, [9]), "shape 3", right=False)
    return model


def test_exported_classes_gain_examples_or_are_forgotten_and_stay_so(tmp_path):
    model = elaborate_model()
    firmware = built(model, tmp_path / "c", classes=5)
    taught = {f"shape {n}": drawings(n, range(1, 4)) for n in (0, 3, 4, 5)}
    again = {"shape 1": drawings(6, range(2)), "shape 4": drawings(4, [1, 8])}
    queries = [each for n in range(7) for each in drawings(n, [20])]
    commands = learning(model, taught)
    commands += [b"forget shape 1\n", b"forget shape 5\n", b"forget shape 2\n", b"forget shape 2\n"]
    commands += [
        *learning(model, again),
        *learning(model, {"sixth": queries[:1], "x" * 64: queries[:1]}),
    ]
    session = firmware.run([*commands, b"forget nothing\n", *asking(model, queries)])
    assert [each for each in errors(session) if each] == [
        "the class has that example already",
        "there is no such class",
        "the class has that example already",
        "there is no room for more classes or examples",
        "the name is empty or too long",
        "there is no such class",
    ]

    model.learn_classes(taught)
    model.forget("shape 1", "shape 2", "shape 5", base=True)
    model.learn_classes(again)
    check_answers(model, queries, session.replies)
    check_answers(model, queries, firmware.run(asking(model, queries)).replies)
    erased = firmware.run([b"erase\n", *asking(model, queries)])
    check_answers(elaborate_model(), queries, erased.replies)
    assert len(firmware.run([b"classes\n"]).replies[0].classes()) == 4


def test_the_guide_teaches_over_the_serial_port_within_the_printed_memory(tmp_path):
    need(*TOOLS["m4"])
    model, folder = untrained_model(), tmp_path / "c"
    model.save(path := tmp_path / "model.espk")
    needs, data = (
        export(model, folder, target="c"),
        write_drawings(tmp_path / "data", [5], range(2)),
    )
    script = [sys.executable, "-m", "everspike.export.firmware", path, "--learn", data]
    commands = subprocess.check_output([*script, "--predict", data])

    def run(given):
        output = subprocess.check_output(["make", "-sC", folder, "run"], input=given, timeout=120)
        return parsed(output.decode())

    session = run(commands)
    assert [reply.lines[0].split(" ", 2)[2] for reply in session.replies[3:5]] == ["shape 5"] * 2
    assert run(b"classes\nquit\n").replies[0].classes()["shape 5"][0] == 2
    assert everspike.merge([path, folder / "store.bin"]).state.bank["shape 5"].count == 2
    found = sizes(folder)
    assert 0.7 * needs.flash < found["flash"] <= needs.flash
    assert 0.9 * needs.ram < found["ram"] <= needs.ram
    assert 0 < session.stack_bytes < 2000


def test_the_library_builds_with_make_and_cmake_and_needs_no_heap(tmp_path):
    need(*TOOLS["m4"], "cmake")
    export(untrained_model(form=CAMERA), folder := tmp_path / "c", target="c")
    tools = "CC=arm-none-eabi-gcc", "AR=arm-none-eabi-ar"
    flags = "CFLAGS=-O0 -mcpu=cortex-m33 -mthumb -mfloat-abi=soft"
    subprocess.run(["make", "-sC", folder, *tools, flags], check=True)
    symbols = subprocess.check_output(
        ["arm-none-eabi-nm", "-u", folder / "libeverspike.a"], text=True
    )
    wanted = {line.split()[1] for line in symbols.splitlines() if " U " in line}
    assert {name for name in wanted if not name.startswith(("es_", "everspike_", "__aeabi_"))} <= {
        *("memcpy", "memmove", "memset", "memcmp", "strcmp", "strcpy")
    }
    subprocess.run(["cmake", "-S", folder, "-B", tmp_path / "build"], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
    assert (tmp_path / "build" / "libeverspike.a").exists()
