import numpy as np
import pytest
import torch
from sounds import word

from everspike.engine import Engine
from everspike.graph import Input
from everspike.recipes.words import pictures, scenes
from everspike.recipes.words.finishing import finish, heard
from everspike.recipes.words.fitting import Fitting, Lesson, spellings
from everspike.recipes.words.networks import DESIGNS, WordNetwork
from everspike.recipes.words.takes import Take, trimmed
from everspike.recipes.words.vocabulary import _entries


@pytest.fixture(scope="module")
def reels():
    random = np.random.default_rng(0)
    takes = [Take(0, trimmed(word())), Take(1, trimmed(word()[::-1]))]
    words = pictures.reel(pictures.isolated(takes, 8, 0.5, random))
    hiss = pictures.reel([(random.uniform(0.5, 1, (200, pictures.BANDS)), [])])
    return {**dict.fromkeys([*scenes.USUAL.voices, "talk"], words), "noise": hiss}


def test_words_lie_where_the_front_end_puts_them(reels):
    def middle(picture):
        weights = np.maximum(picture.max(0) - 215.0, 0)
        return weights @ np.arange(pictures.WIDTH) / weights.sum()

    batch = scenes.Scenes(reels, np.random.default_rng(0)).batch(200)
    heard = pictures.FORMAT.prepare((word(), 16_000))[0, :, :, 0]
    assert np.median([*map(middle, batch.pictures)]) == pytest.approx(middle(heard), abs=4)
    assert (batch.pictures.max((1, 2)) == 255).all()


def test_entries_share_traits_as_far_as_they_sound_alike():
    first, rhyme, other, nothing = (
        {*row.tolist()} - {0} for row in spellings(["kat", "bat", "lu"])
    )
    assert len(first & rhyme) == 8 and first != rhyme
    assert not first & other and not first & nothing


def test_measured_words_and_their_homophones_stay_out_of_the_vocabulary(monkeypatch):
    class Speller:
        def choose(self, voice): ...
        def phonemes(self, text):
            return {"know": "n\u02c8o\u02d0", "meet": "meat"}.get(text, text)

    monkeypatch.setattr("everspike.recipes.words.vocabulary.espeak", Speller)
    texts = iter(["stop", "stopped", "know", "meat", "meet", "yes", "ship", "cats", "boat"])
    entries = _entries("en-us", texts, 3, {"no"}, np.random.default_rng(0))
    assert [entry.text for entry in entries] == ["meat", "ship", "boat"]


@pytest.mark.parametrize("name", DESIGNS)
def test_the_engine_gives_the_features_that_were_trained(name, reels):
    torch.manual_seed(0)
    network, made = WordNetwork(DESIGNS[name]), scenes.Scenes(reels, np.random.default_rng(0))
    shown = made.batch(24).pictures
    with torch.no_grad():
        for block in network.blocks:  # An untrained network magnifies any rounding of its weights.
            unit = block.weight.abs().amax((1, 2, 3), keepdim=True) / 127
            block.weight.div_(unit).round_().mul_(unit)
        network(torch.from_numpy(shown))
        wanted = network.eval()(torch.from_numpy(shown))[0].numpy()
    lowered = network.lowered(Input(*pictures.FORMAT.shape))
    products = Engine(lowered).run(shown[:, None, :, :, None]).products
    last = lowered.readout.features(products)[:, : network.linear.in_features]
    by_place = last.reshape(24, 2, 3, -1).swapaxes(1, 2)
    with torch.no_grad():
        found = network.norm(network.linear(torch.tensor(by_place).float().flatten(1))).numpy()
    assert np.median(np.abs(np.diff(found - wanted, axis=0))) < 1e-3 * wanted.std()


def test_a_run_resumes_and_ends_in_a_model_that_learns(reels, tmp_path, monkeypatch):
    monkeypatch.setattr("everspike.recipes.words.fitting.BATCH", 16)
    monkeypatch.setattr("everspike.recipes.words.finishing.WHITENING_SAMPLES", 256)
    directions = np.eye(2, 8, dtype=np.float32)
    lesson, checkpoint = Lesson(["a", "b"], directions, directions), tmp_path / "checkpoint.pt"
    first, second = Fitting(lesson), Fitting(lesson)
    for fitting in first, second:
        fitting.run(reels, 3, np.inf, checkpoint)
    networks = [each.pupils["words-tiny"].network for each in (first, second)]
    assert second.steps == 3 and torch.equal(*(each.linear.weight for each in networks))
    model = finish("words-tiny", networks[1], heard(reels), {})
    takes = [(word(), 16_000), (word()[::-1], 16_000)]
    model.learn_classes({"up": takes[:1], "down": takes[1:]})
    assert [each.label for each in model.predict(takes)] == ["up", "down"]
