import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from samples import drawing, drawings, untrained_model, write_drawings

from everspike.inputs import EventFormat, SoundFormat
from everspike.model import charts, page

HOSTILE = '"><script>alert(1)</script> & <b>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def pictures(self):
        sources = (found["src"].partition(",")[2] for tag, found in self.tags if tag == "img")
        return [np.array(Image.open(io.BytesIO(base64.b64decode(each)))) for each in sources]


@pytest.fixture
def model():
    model = untrained_model()
    model.learn_classes({HOSTILE: drawings(0), "plain": drawings(1)})
    return model


def test_it_shows_each_mistake_keeps_names_as_text_and_needs_no_other_file(model):
    classes = {HOSTILE: drawings(0), "plain": [*drawings(1), drawing(0, 2)]}
    model.calibrate(threshold=0.5)
    found = model.evaluate(classes, drawings(2, range(20)))
    shown = Page(page.evaluation_page(found, model.state.format, classes, HOSTILE))
    assert {"script", "link", "iframe"}.isdisjoint(tag for tag, _ in shown.tags)
    assert all(each["src"].startswith("data:") for _, each in shown.tags if "src" in each)
    assert {HOSTILE, "90.9%", f"plain taken for {HOSTILE}: 1 of 6"} <= {*shown.texts}
    (picture,) = shown.pictures()
    np.testing.assert_array_equal(picture, model.state.format.prepare(drawing(0, 2)).squeeze())


def test_mistakes_beyond_the_pictures_are_listed_and_a_vanished_file_is_no_error(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(page, "PICTURES_A_CONFUSION", 2)
    files = sorted(write_drawings(tmp_path, [0]).rglob("*.png"))
    found = model.evaluate({"plain": files})
    for file in files:
        file.unlink()
    shown = Page(page.evaluation_page(found, model.state.format))
    assert shown.texts.count("No picture") == 2
    assert len({*map(str, files)} & {*shown.texts}) == 3


def test_a_matrix_of_many_classes_grows_with_its_mistakes_alone():
    counts = {(f"{n}", f"{n}"): 3 for n in range(900)} | {("1", "2"): 1}
    assert charts.matrix(counts, str).count("<rect") == 901


def test_sound_has_its_pitch_upwards_and_events_a_colour_for_each_polarity():
    def shown(frames, form):
        return np.array(Image.open(io.BytesIO(charts.picture(np.uint8(frames), form)[0])))

    low_tone = [[[[9], [9]], [[0], [0]]]]
    assert shown(low_tone, SoundFormat).tolist() == [[0, 0], [255, 255]]
    events = [[[[1, 0], [0, 0]]], [[[0, 0], [0, 1]]]]
    assert shown(events, EventFormat).tolist() == [[*map(list, charts.POLARITIES)]]
