"""The page's requests, each a call or two of `Model`. Samples are a request's files, and all
else is in its query."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, Flask, Response, current_app, jsonify, request, send_file
from werkzeug.exceptions import HTTPException, NotFound, RequestEntityTooLarge

from everspike.bank import digest
from everspike.errors import EverspikeError, InputError
from everspike.model import charts
from everspike.studio import downloads, guard, thumbnails, uploads, wording
from everspike.studio.answering import Answerer
from everspike.studio.listeners import Listeners
from everspike.studio.overview import overview
from everspike.studio.shared_model import SharedModel

Reply = dict[str, Any]

api = Blueprint("api", __name__, url_prefix="/api")


def _shared() -> SharedModel:
    return current_app.extensions["model"]


def _flag(name: str) -> bool:
    return request.args.get(name) == "true"


def _digest() -> bytes:
    try:
        return bytes.fromhex(request.args["example"])
    except ValueError:
        raise InputError("an example is named by its digest, in hexadecimal") from None


def _done(**facts: Any) -> Reply:
    return {**facts, "notes": wording.notes()}


@api.get("/model")
def model() -> Reply:
    """Nothing, if the file is still at the `revision` that the page has."""
    loaded = _shared().current()
    if loaded.revision == request.args.get("revision"):
        return {}
    limits = {"bytes": guard.MOST_BYTES, "files": guard.MOST_FILES, "words": guard.TOO_MUCH}
    own = {"file": _shared().path.name, "revision": loaded.revision, "limits": limits}
    return own | overview(loaded.model.state)


@api.get("/kept")
def kept() -> Response:
    state = _shared().current().model.state
    if (frames := state.bank[request.args["name"]].kept.get(_digest())) is None:
        raise NotFound("that sample is not kept")
    content, media_type = charts.picture(frames, state.format)
    return Response(content, mimetype=media_type)


@api.post("/predict")
def predict() -> Reply:
    with uploads.sample() as sample:
        return Answerer(_shared()).answers(sample, _flag("metered"), _flag("pictured"))


@api.post("/listen")
def listen() -> Reply:
    listeners: Listeners = current_app.extensions["listeners"]
    with uploads.sample() as chunk:
        return {"answers": listeners.hear(request.args["stream"], _flag("first"), chunk)}


@api.post("/learn")
def learn() -> Reply:
    """The pictures go only to the tab that sent the samples."""
    name, form = request.args["name"], _shared().current().model.state.format
    with uploads.samples() as samples:
        examples = (frames for sample in samples for frames in form.examples(sample))
        pictures = {digest(each).hex(): thumbnails.inline(each, form) for each in examples}
        with _shared().changing() as model:
            added = model.learn(name, samples, keep=_flag("keep"))
    return _done(added=added, pictures=[*pictures.items()])


@api.post("/feedback")
def feedback() -> Reply:
    with uploads.samples() as samples, _shared().changing() as model:
        return _done(added=model.feedback(samples, request.args["name"], right=_flag("right")))


@api.post("/reset-feedback")
def reset_feedback() -> Reply:
    with _shared().changing() as model:
        return _done(removed=model.reset_feedback(request.args["name"]))


@api.post("/rename")
def rename() -> Reply:
    with _shared().changing() as model:
        model.rename(request.args["name"], request.args["to"])
    return _done()


@api.post("/forget")
def forget() -> Reply:
    with _shared().changing() as model:
        model.forget(request.args["name"], base=_flag("base"), taught_only=_flag("taught_only"))
    return _done()


@api.post("/forget-example")
def forget_example() -> Reply:
    with _shared().changing() as model:
        model.forget_examples([_digest()], request.args["name"])
    return _done()


@api.post("/forget-kept")
def forget_kept() -> Reply:
    with _shared().changing() as model:
        return _done(removed=model.forget_kept())


@api.post("/calibrate")
def calibrate() -> Reply:
    per_hour = request.args.get("per_hour", type=float)
    with uploads.samples() as samples, _shared().changing() as model:
        return _done(**asdict(model.calibrate(samples, per_hour=per_hour)))


@api.get("/download/model")
def download_model() -> Response:
    _shared().current()  # Refuses a file that is no longer a model.
    return Response(_shared().path.read_bytes(), mimetype="application/octet-stream")


@api.get("/download/firmware")
def download_firmware() -> Response:
    archive = downloads.firmware(_shared().current().model)
    return send_file(archive, "application/zip")


def _refusal(error: Exception) -> tuple[Response, int]:
    if isinstance(error, HTTPException):
        too_much = isinstance(error, RequestEntityTooLarge)
        return jsonify(error=guard.TOO_MUCH if too_much else error.description), error.code or 500
    if isinstance(error, OSError):
        return jsonify(error=f"{error.filename or 'the studio'}: {error.strerror}"), 500
    return jsonify(error=wording.reworded(str(error))), 422


def create_app(path: Path, threads: int = 1) -> Flask:
    app, shared = Flask(__name__), SharedModel(path, threads)
    app.extensions.update(model=shared, listeners=Listeners(shared))
    app.config.update(MAX_CONTENT_LENGTH=guard.MOST_BYTES, MAX_FORM_PARTS=guard.MOST_FILES)
    app.before_request(guard.check_request)
    app.after_request(guard.restricted)
    for kind in (EverspikeError, HTTPException, OSError):
        app.register_error_handler(kind, _refusal)
    app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    app.register_blueprint(api)
    wording.take_notes()
    return app
