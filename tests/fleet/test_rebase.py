"""Classes move onto another network exactly, by a measured map, or not at all."""

from dataclasses import replace

import numpy as np
import pytest
from samples import (
    changed,
    drawing,
    drawings,
    everspike,
    saved,
    succeed,
    untrained_model,
    write_drawings,
)

from everspike import Model, ModelError, load, rebase
from everspike.inputs import ImageFormat, SoundFormat

SHAPES = range(10, 30)


def blank(**settings):
    return changed(untrained_model(**settings), classes={})


def lessons(shapes):
    return {f"shape {shape}": drawings(shape) for shape in shapes}


def test_kept_samples_give_the_file_that_teaching_afresh_gives(tmp_path):
    old, afresh = blank(), blank(seed=1)
    for model in (old, afresh):
        model.learn_classes(lessons(range(3)), keep=True)
    old.feedback(drawings(4), "shape 0", right=False)
    lines = []
    assert saved(rebase(old, blank(seed=1), report=lines.append), tmp_path) == saved(
        afresh, tmp_path
    )
    assert "5 verdicts" in lines[-1]


def test_kept_pictures_pass_to_a_front_end_of_another_size():
    old, afresh = blank(form=ImageFormat(16, 16, 1)), blank(form=ImageFormat(12, 12, 1))
    moved = Model(afresh.state)
    old.learn_classes(lessons(range(3)), keep=True)
    afresh.learn_classes(lessons(range(3)))
    np.testing.assert_array_equal(
        rebase(old, moved).scores(drawings(1)), afresh.scores(drawings(1))
    )


def test_supplied_samples_are_matched_to_the_examples(tmp_path):
    old, afresh = blank(), blank(seed=1)
    for model in (old, afresh):
        model.learn_classes(lessons(range(3)))
    old.save(tmp_path / "old.espk")
    blank(seed=1).save(tmp_path / "base.espk")
    folder = write_drawings(tmp_path / "data", range(4), range(8))
    command = "rebase", tmp_path / "old.espk", "--onto", tmp_path / "base.espk", "--old", folder
    assert "3 classes with every example" in succeed(*command, "-o", tmp_path / "new.espk")
    assert (tmp_path / "new.espk").read_bytes() == saved(afresh, tmp_path)


def test_a_class_that_cannot_be_carried_is_named_and_nothing_is_written(tmp_path):
    old = blank()
    old.learn("kept", drawings(1), keep=True)
    old.learn_classes({"horse": drawings(2), "cow": drawings(3)})
    old.learn("cow", drawings(3, [0]), keep=True)
    old.save(file := tmp_path / "old.espk")
    blank(seed=1).save(tmp_path / "base.espk")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = "rebase", file, "--onto", tmp_path / "base.espk", "-o"
    for output in (file, tmp_path / "new.espk"):
        outcome = everspike(*command, output)
        assert (outcome.code, "cannot carry 'cow', 'horse'" in outcome.err) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert "left behind: 'cow', 'horse'" in everspike(*command, tmp_path / "new.espk", "--drop").err
    assert load(tmp_path / "new.espk").classes == ["kept"]


def test_the_map_carries_a_class_only_where_it_is_measured_to_hold():
    old = blank()
    old.learn("no samples", drawings(5))
    samples = {str(shape): drawings(shape, range(10)) for shape in SHAPES}
    network = old.state.network
    alike = changed(blank(), network=network.with_thresholds(1.02 * network.thresholds))
    moved, afresh = rebase(old, alike, old=samples), Model(alike.state)
    afresh.learn("no samples", drawings(5))
    probes = [drawing(shape, 50) for shape in range(8)]
    np.testing.assert_allclose(moved.scores(probes), afresh.scores(probes), atol=0.03)

    deaf = replace(network.readout, weight=np.zeros_like(network.readout.weight))
    old = changed(blank(), network=replace(network, readout=deaf))
    old.learn("no samples", drawings(5))
    with pytest.raises(ModelError, match=r"would cost \d+% of accuracy"):
        rebase(old, blank(), old=samples)


def test_models_of_one_network_or_of_two_kinds_are_refused():
    for other, reason in ((blank(), "use merge"), (blank(form=SoundFormat()), "different kinds")):
        with pytest.raises(ModelError, match=reason):
            rebase(blank(), other)
