"""Merging is a union: of examples, verdicts and retirements."""

from dataclasses import replace

import numpy as np
import pytest
from samples import changed, drawing, drawings, everspike, refusal, saved, succeed, untrained_model

from everspike import Model, ModelError, load, merge
from everspike.adaptation.regulation import Adaptation
from everspike.bank import Lessons, Tally

START = untrained_model().state
PROBES = [drawing(shape, 50) for shape in range(8)]


def device(**classes):
    model = Model(START)
    model.learn_classes(classes)
    return model


def summed(model):
    """As release 0.2.0 would have stored what it was taught."""
    classes = {
        name: Lessons(sums=(Tally(each.total(), each.count, frozenset(each.examples)),))
        for name, each in model.state.bank.classes.items()
        if each.examples
    }
    return Model(model.state.with_bank(model.state.bank.with_classes(classes)))


def files(folder, *models):
    for number, model in enumerate(models):
        model.save(folder / f"{number}.espk")
    return [folder / f"{number}.espk" for number in range(len(models))]


@pytest.mark.parametrize("seed", range(8))
def test_any_split_merges_to_the_one_device_that_was_taught_all(seed, tmp_path):
    random = np.random.default_rng(seed)
    names = ["shape 0", "a", "b", "c"]
    examples = [(name, picture) for n, name in enumerate(names) for picture in drawings(10 + n)]
    single, devices = Model(START), [Model(START) for _ in range(random.integers(2, 7))]
    for name, picture in examples:
        single.learn(name, [picture])
        for index in random.integers(len(devices), size=random.integers(1, 4)):
            devices[index].learn(name, [picture])
    pile = [*devices, devices[0]]
    while len(pile) > 1:
        pile = [pile[index] for index in random.permutation(len(pile))]
        size = random.integers(2, len(pile) + 1)
        pile = [merge(pile[:size]), *pile[size:]]
    np.testing.assert_array_equal(pile[0].scores(PROBES), single.scores(PROBES))
    assert saved(pile[0], tmp_path) == saved(single, tmp_path)

    gone, never = random.integers(len(examples)), Model(START)
    for name, picture in examples[:gone] + examples[gone + 1 :]:
        never.learn(name, [picture])
    assert pile[0].forget_examples([examples[gone][1]]) == {examples[gone][0]: 1}
    np.testing.assert_array_equal(pile[0].scores(PROBES), never.scores(PROBES))
    assert saved(pile[0], tmp_path) == saved(never, tmp_path)


def test_verdicts_negatives_and_calibrations_merge_in_any_order(tmp_path):
    models = [device(a=drawings(5)), device(a=drawings(5), b=drawings(6)), device(a=drawings(7))]
    for number, model in enumerate(models):
        model.feedback(drawings(8, range(number + 2)), "a", right=True)
        model.calibrate(drawings(9, range(10 * number, 20 + 11 * number)))
    models[0].feedback(drawings(8, [0]), "a", right=False)
    first = merge(models)
    assert saved(first, tmp_path) == saved(merge([models[2], merge(models[1::-1])]), tmp_path)
    assert (first.info()["feedback"], first.info()["negatives"]) == ({"a": 4}, 42)
    assert sorted(each.right for each in first.state.bank["a"].verdicts.values()) == [0, 1, 1, 1]
    assert first.info()["threshold"] == models[1].info()["threshold"]


def test_the_command_says_what_each_file_added_and_what_has_two_names(tmp_path):
    lemons, mangoes = drawings(5), [*drawings(6), drawing(5, 0)]
    paths = files(tmp_path, device(lemon=lemons), device(lemon=lemons[:2], mango=mangoes))
    outcome = everspike("merge", *paths, paths[0], "-o", tmp_path / "all.espk")
    added = [line.partition(": ")[2] for line in outcome.out.splitlines()[:3]]
    assert added == [
        "added 4 classes, 5 examples",
        "added 1 class, 6 examples",
        "added nothing new",
    ]
    assert "1 example taught under several names: 'lemon', 'mango'" in outcome.err


def test_what_is_retired_stays_out(tmp_path):
    stale, office = device(a=drawings(5), b=drawings(6)), device(a=drawings(5, [0]), b=drawings(6))
    office.forget("a", retire=True)
    office.forget_examples(drawings(6, [1]), retire=True)
    merged = load(*files(tmp_path, merge([stale, office])))
    for model in (merged, merge([stale, merged])):
        assert (model.info()["new_classes"], model.info()["examples"]["b"]) == (["b"], 4)
    for name, pictures in (("a", drawings(7)), ("b", drawings(6))):
        with pytest.raises(ModelError, match="retired"):
            merged.learn(name, pictures)


def test_an_adaptation_stays_on_its_device(tmp_path):
    repair = replace(Adaptation.neutral(START.network, 50), gain=2.0)
    mine, theirs = files(
        tmp_path, changed(device(a=drawings(5)), adaptation=repair), device(b=drawings(6))
    )
    succeed("merge", mine, theirs, "-o", tmp_path / "all.espk")
    succeed("merge", mine, theirs, "-o", theirs)
    succeed("merge", theirs, mine, "-o", mine)
    cards = [load(path).info() for path in (tmp_path / "all.espk", theirs, mine)]
    assert [card["adaptation"] and card["adaptation"]["gain"] for card in cards] == [None, None, 2]
    assert [card["new_classes"] for card in cards] == [["a", "b"]] * 3


def test_sums_merge_when_they_are_apart_or_one_holds_the_other():
    parts = [summed(device(a=drawings(5, takes))) for takes in ([0], [0, 1, 2], [3, 4])]
    merged = merge([*parts, device(a=drawings(5, [2, 5]))])
    whole = device(a=drawings(5, range(6)))
    np.testing.assert_array_equal(merged.scores(PROBES), whole.scores(PROBES))
    with pytest.raises(ModelError, match="cannot be split"):
        merged.forget_examples(drawings(5, [3]))


def test_a_refused_merge_says_what_to_do_and_leaves_every_file(tmp_path):
    moved = untrained_model("safa")
    moved.learn("a", drawings(5))
    overlapping = [summed(device(a=drawings(5, takes))) for takes in ([0, 1], [1, 2])]
    paths = files(tmp_path, *overlapping, untrained_model(seed=1), moved, untrained_model("safa"))
    (tmp_path / "damaged.espk").write_bytes(paths[0].read_bytes()[:-1])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for pair, remedy in [
        (paths[:2], "teach it there again"),
        (paths[1:3], "rebase"),
        (paths[3:], "teach all the examples to one model"),
        ((paths[0], tmp_path / "damaged.espk"), "damaged.espk"),
    ]:
        for output in (pair[0], tmp_path / "all.espk"):
            outcome = everspike("merge", *pair, "-o", output)
            assert (outcome.code, remedy in outcome.err) == (1, True)
    assert "no such" in refusal("merge", tmp_path / "gone", "-o", tmp_path / "all.espk").lower()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
