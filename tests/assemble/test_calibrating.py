"""On made-up features, so that the true rates can be measured on as many samples as needed."""

import numpy as np
import pytest

from everspike.assemble import heads
from everspike.assemble.calibrating import Aim, fit, from_held_out
from everspike.assemble.validation import threshold_for
from everspike.bank import Bank, Lessons, digest
from everspike.errors import InputError
from everspike.graph import Readout
from everspike.inputs import ImageFormat, SoundFormat

SIZE = 96
ONES = np.ones(SIZE, np.float32)
RAW = Readout((0,), ((1, 1),), ONES / 100, 0 * ONES)
TRAINED = Readout((0,), ((1, 1),), ONES / 100, 0 * ONES, np.eye(SIZE, dtype=np.int8))


class World:
    """Things come in families, and the light changes all of a sample's features at once."""

    def __init__(self, seed, light=3.0, noise=0.9):
        self.random, self.noise = np.random.default_rng(seed), noise
        self.light = light * self.random.normal(size=(2, SIZE))
        self.families = self.random.normal(size=(12, SIZE))

    def things(self, count, family=None):
        families = self.random.integers(12, size=count) if family is None else [family] * count
        return self.families[families] + 0.6 * self.random.normal(size=(count, SIZE))

    def samples(self, thing, count):
        values = thing + self.noise * self.random.normal(size=(count, SIZE))
        return np.rint(100 * (values + self.random.normal(size=(count, 2)) @ self.light)).astype(
            int
        )

    def records(self, thing, count=5):
        return {digest(row): row for row in self.samples(thing, count)}

    def bank(self, taught, negatives=(), flat=False):
        classes = {f"{n:03}": Lessons(examples=self.records(each)) for n, each in enumerate(taught)}
        groups = {f"other {n}": self.records(each) for n, each in enumerate(negatives)}
        if flat:
            groups = {"": {mark: row for each in groups.values() for mark, row in each.items()}}
        return Bank(heads.plain(RAW), classes, negatives=groups)

    def asked(self, bank, things, count=10):
        return bank.decide(np.concatenate([self.samples(each, count) for each in things]))

    def hits(self, bank, taught):
        answers = enumerate(self.asked(bank, taught, 20))
        return np.mean([each.known and int(each.label) == n // 20 for n, each in answers])

    def passing(self, bank, things):
        return np.mean([each.known for each in self.asked(bank, things)])


def test_a_threshold_lets_at_most_so_many_through():
    scores = np.array([0.1, 0.5, 0.5, 0.9, 0.3], np.float32)
    assert [int((scores >= threshold_for(scores, n)).sum()) for n in (0, 1, 2, 3.9)] == [0, 1, 1, 3]


@pytest.mark.parametrize(("negatives", "flat"), [(0, False), (30, False), (30, True)])
def test_the_rates_hold_for_samples_and_things_that_it_never_saw(negatives, flat):
    found = []
    for world in map(World, range(5)):
        taught = world.things(15)
        bank, outlook = fit(world.bank(taught, world.things(negatives), flat), RAW, Aim(0.1))
        assert outlook.refitted
        assert outlook.false_accepts <= 0.1
        rates = world.passing(bank, world.things(100)), world.hits(bank, taught)
        found.append((*rates, outlook.hit_rate))
    passing, hits, expected = np.mean(found, 0)
    assert 0.02 < passing < 0.15
    assert hits > 0.7
    assert hits == pytest.approx(expected, abs=0.1)


def test_negatives_of_one_kind_do_not_open_the_door_to_the_classes_kind():
    world = World(0)
    taught = world.things(15, family=0)
    bank, outlook = fit(world.bank(taught, world.things(15, family=1)), RAW, Aim())
    assert outlook.loosest < outlook.threshold
    assert world.passing(bank, world.things(100, family=0)) < 0.35


def test_nothing_is_found_in_noise():
    world = World(0)
    assert fit(world.bank(np.zeros((20, SIZE))), RAW, Aim(0.9))[1].hit_rate < 0.15


def test_a_trained_head_is_replaced_only_where_that_helps():
    for light, refitted in ((0, False), (3, True)):
        world = World(0, light, noise=0.3)
        things = world.random.normal(size=(12, SIZE))
        assert fit(world.bank(things), TRAINED, Aim())[1].refitted == refitted


def test_rivals_are_kept_where_untaught_things_resemble_the_classes():
    world = World(1, noise=1.5)
    bank, _ = fit(world.bank(world.things(30), world.things(100)), RAW, Aim())
    assert (bank.calibration.rival_weight, len(bank.head.rivals)) == (0.5, heads.MOST_RIVALS)


def test_calibrating_again_or_at_its_own_threshold_changes_nothing():
    world = World(0)
    bank, first = fit(world.bank(world.things(10), world.things(10)), RAW, Aim())
    asked = world.samples(world.things(1)[0], 5)
    for aim in (Aim(), Aim(threshold=first.threshold)):
        again, outlook = fit(bank, RAW, aim)
        assert again.decide(asked) == bank.decide(asked)
        assert (outlook.hit_rate, outlook.refitted) == (first.hit_rate, False)


def test_a_rate_that_so_few_samples_cannot_show_is_refused():
    world = World(0)
    with pytest.raises(InputError, match="at least 20 samples"):
        fit(world.bank(world.things(3)), RAW, Aim())
    assert (
        fit(world.bank(world.things(1), world.things(4), flat=True), RAW, Aim())[1].negatives == 20
    )


def test_examples_that_flatter_lower_the_threshold_that_they_set():
    world = World(0)
    bank = world.bank(world.things(8))
    plain, sober = (fit(bank, RAW, Aim(), flattery=each)[1] for each in (1, 1.25))
    assert sober.threshold == pytest.approx(plain.threshold / 1.25)
    assert sober.hit_rate == plain.hit_rate
    given = fit(bank, RAW, Aim(threshold=plain.threshold), flattery=1.25)[1]
    assert given.hit_rate < plain.hit_rate


def test_only_photos_expect_new_classes_to_be_noisier():
    world = World(0)
    bank = world.bank(things := world.things(4))
    features = np.concatenate([world.samples(thing, 10) for thing in things])
    columns = np.repeat(range(4), 10)
    means = bank.head(np.array([bank[name].total() / 5 for name in bank.names]))
    scatter = np.square(bank.head(features) - means[columns]).mean() / np.square(means).mean()
    forms = ImageFormat(32, 32), ImageFormat(32, 32, plain=True), SoundFormat()
    found = [from_held_out(form, bank, features, columns).noise for form in forms]
    assert found == pytest.approx([1.7 * scatter, scatter, scatter])
