"""No writer loses a file, a class, or a file's privacy."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from samples import drawings, everspike, refusal, succeed, untrained_model, write_drawings

from everspike import ModelError, editing, load, storage

NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changes users")


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def writers(model, model_file, tmp_path):
    """Every command that writes a model from `model_file`, but for its -o."""
    folder = write_drawings(tmp_path / "new", [3])
    model.learn("old", drawings(5), keep=True)
    model.save(model_file)
    untrained_model(seed=1).save(tmp_path / "newer.espk")
    return [
        ("learn", model_file, folder),
        ("forget", model_file, "old"),
        ("rename", model_file, "old", "older"),
        ("adapt", model_file, "--reset"),
        ("feedback", model_file, folder, "--label", "old", "--wrong"),
        ("calibrate", model_file, "--threshold", 0.7),
        ("merge", model_file, model_file),
        ("rebase", model_file, "--onto", tmp_path / "newer.espk"),
    ]


def test_an_output_that_exists_needs_force(writers, model_file, tmp_path):
    photo, original = tmp_path / "photo.png", model_file.read_bytes()
    for command in [*writers, ("new", "symbols")]:
        photo.write_bytes(b"a photo")
        assert "photo.png: already exists; use --force" in refusal(*command, "-o", photo)
        assert photo.read_bytes() == b"a photo"
        succeed(*command, "-o", photo, "--force")
        assert load(photo).format_version == 5
    assert model_file.read_bytes() == original


def test_the_model_itself_needs_no_force(writers, model_file, tmp_path):
    original = model_file.read_bytes()
    (tmp_path / "link.espk").symlink_to(model_file)
    for command in writers:
        model_file.write_bytes(original)
        succeed(*command, "-o", tmp_path / "link.espk")
        assert (model_file.read_bytes() == original) == (command[0] in ("adapt", "merge"))


def test_a_file_made_from_a_private_model_is_private(writers, model_file, tmp_path):
    model_file.chmod(0o600)
    (shared := tmp_path / "shared.espk").touch()
    for command in writers:
        succeed(*command, "-o", tmp_path / f"{command[0]}.espk")
        shared.chmod(0o664)
        succeed(*command, "-o", shared, "--force")
        assert mode(tmp_path / f"{command[0]}.espk") == mode(shared) == 0o600


def test_replacing_a_taught_model_says_what_goes(model, model_file):
    model.learn_classes({"horse": drawings(5), "cow": drawings(6)})
    model.save(model_file)
    assert "2 classes: 'cow', 'horse'" in refusal("new", "symbols", "-o", model_file)
    assert (
        "2 classes: 'cow', 'horse'" in everspike("new", "symbols", "-o", model_file, "--force").err
    )
    assert everspike("new", "symbols", "-o", model_file, "--force").err == ""


def test_save_keeps_what_others_taught_since_load(model_file):
    with editing(model_file) as model:
        model.learn_classes({"both": drawings(4), "gone": drawings(5), "dropped": drawings(9)})
    mine = load(model_file)
    with editing(model_file) as theirs:
        theirs.learn_classes({"theirs": drawings(6), "both": drawings(4, [7])})
        theirs.forget("dropped")
        theirs.calibrate(threshold=0.7)
    mine.learn_classes({"mine": drawings(7), "both": drawings(4, [7, 8])})
    mine.forget("gone")
    mine.save(model_file)
    for each in (mine, load(model_file)):
        card = each.info()
        taught = {name: card["examples"][name] for name in card["new_classes"]}
        assert (taught, card["threshold"]) == ({"both": 7, "mine": 5, "theirs": 5}, 0.7)
    with editing(model_file) as theirs:
        theirs.learn("later", drawings(8))
    mine.save(model_file, force=True)
    assert "later" in load(model_file).classes


def test_save_replaces_no_other_model_unasked(model_file):
    mine, other = load(model_file), untrained_model(seed=1)
    mine.learn("mine", drawings(5))
    other.learn("theirs", drawings(6))
    with pytest.raises(ModelError, match="already exists"):
        other.save(model_file)
    other.save(model_file, force=True)
    with pytest.raises(ModelError, match="'theirs'"):
        mine.save(model_file)
    assert "theirs" in load(model_file).classes


def test_a_command_that_changes_nothing_leaves_the_file_alone(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures/format-2"
    file = Path(shutil.copy(fixtures / "symbol.espk", tmp_path))
    before = file.stat()
    succeed("learn", file, "--name", "taught", fixtures / "drawing.png")
    succeed("forget", file, "--kept-only")
    succeed("forget", file, "--negatives")
    succeed("adapt", file, "--reset")
    succeed("feedback", file, "--reset")
    succeed("rename", file, "taught", "taught")
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert [*tmp_path.iterdir()] == [file]


def test_a_lock_can_be_taken_again_by_its_holder(model, model_file):
    with storage.locked(model_file), editing(model_file) as edited:
        edited.learn("a", drawings(5))
        edited.save(model_file)
        edited.learn("b", drawings(6))
    assert load(model_file).classes[:2] == ["a", "b"]


@pytest.fixture
def home():
    """A folder that another user owns and can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        yield Path(folder)


def as_nobody(action):
    os.seteuid(NOBODY)
    try:
        action()
    finally:
        os.seteuid(0)


@as_root
def test_root_leaves_a_model_to_its_owner(model, home):
    model.save(file := home / "model.espk")
    os.chown(file, NOBODY, NOBODY)
    file.chmod(0o600)
    (home / ".model.espk.lock").touch(0o600)
    with editing(file) as edited:
        edited.learn("by root", drawings(5))
    assert (file.stat().st_uid, file.stat().st_gid, mode(file)) == (NOBODY, NOBODY, 0o600)
    as_nobody(lambda: succeed("forget", file, "by root"))
    assert len(load(file).classes) == 3


@as_root
def test_a_place_that_cannot_be_written_raises_a_model_error(model, home):
    (home / "closed").mkdir(0o755)
    (home / "hidden").mkdir(0o700)
    model.save(home / "read-only.espk")
    for path in ("closed/model.espk", "hidden/model.espk", "read-only.espk"):
        with pytest.raises(ModelError, match="cannot be written: Permission denied"):
            as_nobody(lambda path=path: model.save(home / path, force=True))
