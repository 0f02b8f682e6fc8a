"""The server, through Flask's test client."""

import base64
import io
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from samples import drawing, drawings, refusal, succeed, tune, untrained_model, write_drawings
from sounds import ENDED

import everspike
from everspike.bank import digest
from everspike.engine import reference
from everspike.export import export
from everspike.studio import guard, listeners
from everspike.studio.routes import create_app


def frame(picture):
    rgba = np.asarray(Image.fromarray(picture).convert("RGBA"))
    return rgba.tobytes(), "blob", f"sensor/pixels; width={rgba.shape[1]}"


def heard(samples, rate=16_000):
    return samples.astype("<f4").tobytes(), "blob", f"sensor/sound; rate={rate}"


def png(picture, name="picture.png"):
    Image.fromarray(picture).save(file := io.BytesIO(), "png")
    return file.getvalue(), name, "image/png"


class Tab:
    def __init__(self, app):
        self.client = app.test_client()

    def post(self, path, parts=(), status=200, **query):
        query = {key: "true" if value is True else value for key, value in query.items()}
        data = {"sample": [(io.BytesIO(content), *rest) for content, *rest in parts]}
        response = self.client.post(f"/api/{path}", query_string=query, data=data)
        assert response.status_code == status, response.json
        return response.json

    def classes(self):
        return {each["name"]: each for each in self.client.get("/api/model").json["classes"]}


@pytest.fixture
def tab(model_file):
    return Tab(create_app(model_file))


@pytest.fixture
def word_file(tmp_path):
    model = untrained_model(form=ENDED)
    model.learn_classes({f"word {n}": [(tune(n, t), 16_000) for t in range(3)] for n in (0, 1)})
    model.calibrate(threshold=0.5)
    model.save(tmp_path / "words.espk")
    return tmp_path / "words.espk"


def test_frames_and_files_teach_what_the_command_line_does(tab, model, model_file, tmp_path):
    tab.post("learn", [*map(frame, drawings(5, range(3))), png(drawing(5, 3))], name="shape 5")
    model.save(other := tmp_path / "other.espk")
    succeed("learn", other, write_drawings(tmp_path / "data", [5], range(4)))
    assert model_file.read_bytes() == other.read_bytes()


def test_an_answer_is_the_models_with_the_spikes_of_the_reference(tab, model):
    (answer,) = tab.post("predict", [frame(drawing(1, 7))], metered=True)["answers"]
    (expected,) = model.predict([drawing(1, 7)], top=3)
    assert (answer["label"], answer["score"], answer["known"]) == ("shape 1", expected.score, True)
    assert [*map(tuple, answer["others"])] == [*expected.others]

    frames = model.state.format.prepare(drawing(1, 7))
    spikes = reference.run(model.state.running, frames[None]).spikes[0]
    layers, cost = answer["activity"]["layers"], answer["activity"]["cost"]
    assert [layer["spikes"] for layer in layers] == [spikes[:12].sum(), spikes[12:].sum()]
    fired = model.extractor.engine.trace(frames)[0].any((0, 3))
    assert [*map(bool, base64.b64decode(layers[0]["shades"]))] == fired.ravel().tolist()
    measured = model.evaluate({"shape 1": [drawing(1, 7)]})["energy"]["prediction"]
    assert cost["accumulates"] == measured["accumulates"]


def test_a_model_without_classes_shows_spikes_and_no_label(tmp_path):
    succeed("new", "symbols", "-o", tmp_path / "m.espk")
    tab = Tab(create_app(tmp_path / "m.espk"))
    (answer,) = tab.post("predict", [frame(drawing(0, 0))], metered=True)["answers"]
    assert answer["label"] == ""
    assert answer["activity"]["cost"]["spikes"] > 0


def test_removing_each_example_undoes_learning(tab, model_file):
    before = model_file.read_bytes()
    pictures = dict(tab.post("learn", map(frame, drawings(5, range(2))), name="new")["pictures"])
    first, second = pictures
    assert tab.classes()["new"]["examples"] == sorted(pictures)
    tab.post("forget-example", name="new", example=first)
    assert tab.classes()["new"]["examples"] == [second]
    assert "not taught" in tab.post("forget-example", (), 422, name="new", example=first)["error"]
    tab.post("forget-example", name="new", example=second)
    assert model_file.read_bytes() == before


def test_samples_are_stored_only_when_asked_for(tab, model, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    tab.post("learn", [png(drawing(5, 0))], name="new")
    tab.post("learn", [png(drawing(5, 1))], name="new", keep=True)
    assert not [*scratch.iterdir()]
    plain, kept = (model.state.format.prepare(drawing(5, take)) for take in (0, 1))

    def picture(frames):
        return tab.client.get(f"/api/kept?name=new&example={digest(frames).hex()}")

    assert picture(plain).status_code == 404
    assert np.array_equal(Image.open(io.BytesIO(picture(kept).data)), kept[0, :, :, 0])
    assert tab.post("forget-kept")["removed"] == 1
    assert picture(kept).status_code == 404


def test_verdicts_renaming_forgetting_and_calibrating_are_the_models(tab, model, model_file):
    strangers = [drawing(shape, 0) for shape in range(10, 40)]
    for name, shape in (("a", 5), ("b", 6)):
        tab.post("learn", map(frame, drawings(shape)), name=name)
        model.learn(name, drawings(shape))
    tab.post("feedback", [frame(drawing(6, 9))], name="a")
    tab.post("feedback", [frame(drawing(0, 9))], name="shape 0", right=True)
    tab.post("rename", name="a", to="c")
    tab.post("forget", name="b")
    outlook = tab.post("calibrate", map(frame, strangers))
    model.feedback([drawing(6, 9)], "a", right=False)
    model.feedback([drawing(0, 9)], "shape 0", right=True)
    model.rename("a", "c")
    model.forget("b")
    assert outlook["threshold"] == model.calibrate(strangers).threshold
    assert np.array_equal(everspike.load(model_file).scores(strangers), model.scores(strangers))
    assert tab.post("reset-feedback", name="c")["removed"] == 1
    assert "base class" in tab.post("forget", (), 422, name="shape 1")["error"]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ((b"no picture", "holiday <b>.jpg", "image/jpeg"), "holiday <b>.jpg: "),
        ((b"", "empty.png", "image/png"), "empty.png: the file is empty"),
        ((b"RIFF", "../up/word.wav", "audio/wav"), "../up/word.wav: is a sound"),
        ((b"abc", "blob", "sensor/pixels; width=2"), "what the sensor sent is malformed"),
        ((b"abcd", "blob", "sensor/pixels"), "what the sensor sent is malformed"),
    ],
)
def test_a_bad_sample_is_named_and_nothing_is_learned(tab, model_file, part, message):
    before = model_file.read_bytes()
    error = tab.post("learn", [png(drawing(5, 0)), part], 422, name="new")["error"]
    assert error.startswith(message)
    assert model_file.read_bytes() == before


def test_warnings_reach_the_page_with_the_users_file_names(tab):
    tab.post("learn", [png(drawing(5, 0))], name="cow")
    notes = tab.post("learn", [png(drawing(5, 0), "Daisy.png")], name="Cow")["notes"]
    assert "differ only in case" in notes[0]
    assert notes[1].startswith("Daisy.png: taught under several names")


def test_the_page_notices_the_command_line(tab, model_file):
    revision = tab.client.get("/api/model").json["revision"]
    assert tab.client.get(f"/api/model?revision={revision}").json == {}
    succeed("rename", model_file, "shape 0", "zigzag")
    assert tab.client.get(f"/api/model?revision={revision}").json["revision"] != revision
    assert tab.post("predict", [frame(drawing(0, 0))])["answers"][0]["label"] == "zigzag"
    model_file.unlink()
    assert "no such model file" in tab.post("learn", [png(drawing(5, 0))], 422, name="a")["error"]
    assert not model_file.exists()


def test_two_tabs_and_a_simultaneous_learn_lose_nothing(model_file, tmp_path):
    app, data = create_app(model_file), write_drawings(tmp_path / "data", [7, 8])
    command = subprocess.Popen([sys.executable, "-m", "everspike", "learn", model_file, data])

    def teach(shape):
        """For as long as the command runs, so that they do overlap."""
        tab, takes = Tab(app), 0
        while takes < 5 or command.poll() is None:
            takes += tab.post("learn", [frame(drawing(shape, takes))], name="both")["added"]
        return takes

    with ThreadPoolExecutor(2) as pool:
        taught = sum(pool.map(teach, (5, 6)))
    assert command.returncode == 0
    counts = everspike.load(model_file).info()["examples"]
    assert (counts["both"], counts["shape 7"], counts["shape 8"]) == (taught, 5, 5)


def test_sound_in_many_requests_gives_the_words_of_one_stream(word_file):
    quiet = np.random.default_rng(0).normal(0, 0.0005, 40_000).astype(np.float32)
    sound = np.concatenate([quiet, tune(1, 8), quiet, tune(0, 9), quiet, quiet])
    expected = [*everspike.load(word_file).stream([(sound, 16_000)])]
    tab, words = Tab(create_app(word_file)), []
    for n, chunk in enumerate(np.array_split(sound, 37)):
        words += tab.post("listen", [heard(chunk)], stream="a", first=n == 0)["answers"]
    known = [(each["label"], each["start"], each["score"]) for each in words if each["known"]]
    assert known == [(each.label, each.start, each.score) for each in expected if each.known]
    assert {label for label, _, _ in known} == {"word 0", "word 1"}
    assert all(word["activity"]["layers"] for word in words)


def test_a_stream_ends_when_it_is_idle_or_faulty(word_file, monkeypatch):
    app = create_app(word_file)
    tab, chunk = Tab(app), heard(tune(0, 0))
    tab.post("listen", [chunk], stream="a", first=True)
    assert "NaN" in tab.post("listen", [heard(np.full(9, np.nan))], 422, stream="a")["error"]
    tab.post("listen", [chunk], 410, stream="a")
    monkeypatch.setattr(listeners, "IDLE_SECONDS", 0.001)
    idle = listeners.Listener(app.extensions["model"])
    idle.thread.join()
    for _ in range(2):
        with pytest.raises(listeners.Gone):
            idle.hear((tune(0, 0), 16_000))


def test_a_recording_teaches_each_take_and_silence_is_refused(word_file):
    tab, takes = Tab(create_app(word_file)), np.concatenate([tune(2, take) for take in range(5)])
    assert tab.post("learn", [heard(takes)], name="word 2")["added"] == 5
    error = tab.post("learn", [heard(np.zeros(16_000))], 422, name="word 3")["error"]
    assert error == "the recording is silent"


def test_downloads_are_the_file_and_its_export_or_the_reason(tab, model_file, tmp_path):
    assert tab.client.get("/api/download/model").data == model_file.read_bytes()
    export(everspike.load(model_file), folder := tmp_path / "firmware", target="c")
    files = [path for path in folder.rglob("*") if path.is_file()]
    with zipfile.ZipFile(io.BytesIO(tab.client.get("/api/download/firmware").data)) as archive:
        packed = {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}
    assert packed == {str(path.relative_to(tmp_path)): path.read_bytes() for path in files}
    untrained_model("safa").save(model_file, force=True)
    assert "cannot be exported as C" in tab.client.get("/api/download/firmware").json["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "studio.example"},
        {"Host": "localhost.example:8765", "Origin": "http://localhost.example:8765"},
        {"Origin": "http://studio.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_host_or_origin_is_refused(tab, model_file, headers):
    before = model_file.read_bytes()
    for path in ("/", "/api/model", "/api/download/model"):
        assert tab.client.get(path, headers=headers).status_code == 403
    assert tab.client.post("/api/rename?name=shape 0&to=x", headers=headers).status_code == 403
    assert model_file.read_bytes() == before


def test_a_link_from_elsewhere_opens_the_page_and_nothing_else(tab):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    with tab.client.get("/", headers=link) as page:
        assert page.status_code == 200
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert tab.client.get("/api/download/model", headers=link).status_code == 403


def test_an_oversized_upload_is_refused_unread(tab):
    body = io.BytesIO(b"unread")
    too_long = {"CONTENT_LENGTH": str(guard.MOST_BYTES + 1)}
    response = tab.client.post("/api/learn?name=a", input_stream=body, environ_overrides=too_long)
    assert (response.status_code, body.tell()) == (413, 0)
    assert response.json["error"] == "one upload may hold at most 200 MB and 1,000 files"
    assert "1,000 files" in tab.post("learn", [png(drawing(5, 0))] * 1001, 413, name="a")["error"]


def test_the_command_refuses_a_missing_model(tmp_path):
    assert "no such model file" in refusal("studio", tmp_path / "none.espk")
