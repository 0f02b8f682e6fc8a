from dataclasses import replace

import pytest
from dataset_files import copies, write_cifar100, write_list
from samples import write_drawings

from everspike import InputError
from everspike.bench.datasets import protocols
from everspike.training.recipe import Recipe


def ids(classes):
    return {name: [id(sample) for sample in samples] for name, samples in classes.items()}


def flat(classes):
    return {sample for samples in classes.values() for sample in samples}


@pytest.fixture
def cifar(tmp_path):
    """Row n has label 99 - n mod 100. The lists name each new class's last five rows."""
    write_cifar100(tmp_path, each=8)
    for number in range(8):
        labels = range(60 + 5 * number, 65 + 5 * number)
        rows = [100 * take + 99 - label for label in labels for take in range(3, 8)]
        write_list(tmp_path / f"lists/session_{number + 2}.txt", rows)
    return tmp_path


@pytest.fixture(scope="module")
def keywords(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keywords")
    parts = {"train": range(6), "val": [6], "test": [7]}
    paths = [
        folder / part / f"word {word:02}" / f"{speaker:08}_NO_{take}.wav"
        for part, speakers in parts.items()
        for speaker in speakers
        for word in range(40)
        for take in range(2)
    ]
    copies(b"", paths)
    return protocols.load("keywords", folder)


def test_the_first_draw_is_the_standard_list_and_the_others_are_seeded(cifar):
    protocol = protocols.load("cifar100", cifar, cifar / "lists")
    assert protocol.listed
    assert list(protocol.base) == [f"class {number}" for number in range(60)]
    assert protocol.increments[7] == [f"class {number}" for number in range(95, 100)]
    first_pixels = [picture[0, 0, 0] for picture in protocol.draw(0)["class 60"]]
    assert first_pixels == [row % 256 for row in (339, 439, 539, 639, 739)]
    assert ids(protocol.draw(1)) == ids(protocol.draw(1)) != ids(protocol.draw(2))
    assert ids(protocol.draw(1)) != ids(replace(protocol, seed=1).draw(1))
    more, fewer = ids(protocol.draw(0, 8)), ids(protocol.draw(0, 2))
    assert all(more[name][:2] == fewer[name] for name in more)
    assert all(sorted(more[name]) == sorted(pool) for name, pool in ids(protocol.pool).items())
    with pytest.raises(InputError, match="cannot draw 9 shots; 'class 60' allows 1 to 8"):
        protocol.draw(0, 9)
    assert not protocols.load("cifar100", cifar).listed


def test_the_summary_counts_each_increment(cifar):
    rows = protocols.load("cifar100", cifar).summary()
    assert rows[0][:5] == ["Increment", "Classes", "Examples", "Classes seen", "Test samples"]
    assert rows[1] == ["base", "60", "480", "60", "60", "class 0, class 1, ..., class 59"]
    assert rows[-1][:5] == ["8", "5", "25", "100", "100"]


def test_wrong_lists_are_refused(cifar):
    path = cifar / "lists/session_3.txt"
    rows = path.read_text().split()
    for entries, cause in [
        ([*rows[1:], 800], "lists '800', which cifar100 lacks"),
        ([*rows[1:], rows[1]], "should list 5 samples each of 5 new classes"),
        (path.with_stem("session_2").read_text().split(), "5 new classes"),
    ]:
        write_list(path, entries)
        with pytest.raises(InputError, match=f"session_3.txt: .*{cause}"):
            protocols.load("cifar100", cifar, cifar / "lists")
    with pytest.raises(InputError, match=r"session_2\.txt: cannot be read"):
        protocols.load("cifar100", cifar, cifar / "typo")


def test_omniglot_trains_on_the_drawings_outside_the_test_list(tmp_path, monkeypatch):
    def drawn(characters, takes):
        return [f"Runes{c // 3}/character{c}/{c}_{t:02}.png" for c in characters for t in takes]

    def listed(name, characters, takes):
        write_list(tmp_path / f"omniglot/{name}.txt", [f"'{d}'" for d in drawn(characters, takes)])

    for part, characters in (("background", range(3)), ("evaluation", range(3, 6))):
        copies(b"", [tmp_path / f"images_{part}" / d for d in drawn(characters, range(1, 21))])
    with pytest.raises(InputError, match="has 6 classes; omniglot has 1,623"):
        protocols.load("omniglot", tmp_path)
    plan = protocols.PLANS["omniglot"]._replace(classes=6, base=2, ways=2)
    monkeypatch.setitem(protocols.PLANS, "omniglot", plan)
    listed("query_batch_10", range(6), range(1, 7))
    for number, characters in enumerate([(4, 1), (5, 0), (3, 2)], 1):
        listed(f"support_batch_{number}", characters, range(16, 21))
    protocol = protocols.load("omniglot", tmp_path, tmp_path)
    assert list(protocol.base) == ["Runes1/character4", "Runes0/character1"]
    assert protocol.increments[0] == ["Runes1/character5", "Runes0/character0"]
    assert [p.stem for p in protocol.base["Runes0/character1"]] == [
        f"1_{take:02}" for take in range(7, 21)
    ]
    assert flat(protocol.draw(3, 14)).isdisjoint(flat(protocol.test))
    unlisted = protocols.load("omniglot", tmp_path)
    assert {path.stem[2:] for path in flat(unlisted.test)} == {"15", "16", "17", "18", "19", "20"}
    listed("support_batch_3", (3, 2), range(6, 11))
    with pytest.raises(InputError, match="character3' has a test sample in its training set"):
        protocols.load("omniglot", tmp_path, tmp_path)


def speakers(paths):
    return {path.name[:8] for path in paths}


def test_keyword_shots_come_from_different_speakers_while_there_are_enough(keywords):
    assert list(keywords.validation) == list(keywords.base)
    for shots in (5, 8):
        for paths in keywords.draw(1, shots).values():
            assert (len(set(paths)), len(speakers(paths))) == (shots, min(shots, 6))


def test_the_held_out_protocol_uses_base_training_data_alone(keywords):
    held = protocols.held_out(keywords)
    assert list(held.base) == list(keywords.base)[:14]
    assert held.increments == [[f"word {n}" for n in range(14, 19)], ["word 19"]]
    taught = flat(held.base) | flat(held.pool)
    assert taught | flat(held.test) == flat(keywords.base)
    assert speakers(taught).isdisjoint(speakers(flat(held.test)))
    assert held.validation == {}


def test_any_folder_makes_a_protocol(tmp_path):
    protocol = protocols.load("folder", write_drawings(tmp_path / "many", range(7), range(5)))
    assert (len(protocol.base), len(protocol.increments), protocol.shots) == (4, 3, 4)
    held = protocols.held_out(protocol)
    assert [len(paths) for paths in held.test.values()] == [1] * 4
    assert flat(held.draw(0)) | flat(held.test) <= flat(protocol.base)
    with pytest.raises(InputError, match="has 2 classes"):
        protocols.load("folder", write_drawings(tmp_path / "few", range(2)))
    write_drawings(tmp_path / "parts/train", range(4), range(2))
    write_drawings(tmp_path / "parts/test", range(3), [9])
    with pytest.raises(InputError, match="'shape 3' has no test samples"):
        protocols.load("folder", tmp_path / "parts")


def test_every_plan_uses_all_its_classes_and_suits_a_recipe():
    for plan in protocols.PLANS.values():
        assert (plan.classes - plan.base) % plan.ways == 0
        assert Recipe(**plan.recipe).sensor == plan.recipe.get("sensor")
