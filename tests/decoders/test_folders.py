import json
import os
import subprocess
import sys

import numpy as np
import pytest

from everspike.decoders.folders import find_classes, find_files
from everspike.decoders.kinds import expect, kind_of
from everspike.decoders.names import class_name, class_name_of_path
from everspike.errors import InputError


def tree(root, names):
    """Make the files, and the folders that end in a slash, in a comma-separated list."""
    for name in names.split(","):
        path = root / name.strip()
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        path.touch()
    return root


def listed(root, **options):
    files = find_classes(root, **options).files
    return {name: [path.name for path in paths] for name, paths in files.items()}


def test_kinds_go_by_suffix():
    names = ["a.JPG", "b.c.Flac", "a.aedat4", "a.md", "wav"]
    assert list(map(kind_of, names)) == ["image", "sound", "events", None, None]
    expect("a.xyz", "image")
    with pytest.raises(InputError, match=r"^a\.wav: is a sound, but this model takes images$"):
        expect("a.wav", "image")


def test_classes_are_named_by_path_and_clutter_is_skipped(tmp_path):
    tree(tmp_path, "big cat/b.JPG, big cat/a.png, Greek/λ/a.png, cafe\u0301/a.heic, README.md")
    tree(tmp_path, "big cat/._a.png, big cat/Thumbs.db, big cat/notes.txt, .git/a.png, train.csv")
    tree(tmp_path, "__MACOSX/big cat/a.png, Greek/.DS_Store")
    assert list(listed(tmp_path).items()) == [
        ("Greek/λ", ["a.png"]),
        ("big cat", ["a.png", "b.JPG"]),
        ("caf\u00e9", ["a.heic"]),
    ]


@pytest.mark.parametrize(
    ("names", "kind", "samples"),
    [
        ("a/1.wav, a/cover.jpg, a/notes.csv, a/takes.csv, logo.png", "sound", ["1.wav"]),
        ("a/1.csv, a/2.csv, a/notes.csv, a/preview.png", "events", ["1.csv", "2.csv"]),
        ("a/1.aedat, a/1_labels.csv", "events", ["1.aedat"]),
        ("a/1.png, a/1.csv", "image", ["1.png"]),
    ],
)
def test_strays_do_not_confuse_the_kind(tmp_path, names, kind, samples):
    assert find_classes(tree(tmp_path, names)).kind == kind
    assert listed(tmp_path) == listed(tmp_path, kind=kind) == {"a": samples}


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("notes.txt", {}, "holds no images, sounds or event recordings"),
        ("a/", {"kind": "sound"}, "holds no sounds"),
        ("a/1.png, b/Thumbs.db", {}, "b: this class folder holds no images"),
        ("1.png, a/1.png", {}, "learn --name"),
        ("train/1.png, test/1.png", {}, "learn --name"),
        ("a/1.png, a/2.png, b/1.wav", {}, "1.wav: is a sound among images"),
        ("a/1.png, a/2.png, a/3.png, a/4.wav", {}, "4.wav: is a sound among images"),
        ("a/1.png, a/2.wav", {"kind": "image"}, "2.wav: is a sound, but this model takes images"),
        ("a/1.png", {"kind": "sound"}, "1.png: is an image, but this model takes sounds"),
        ("train/a/1.png", {"split": "test"}, "has no test part, only train"),
        ("test/a/1.png", {}, "has no train part, only test"),
        ("train/a/1.png, test/a/1.png, extra/a/1.png", {}, "beside extra/"),
        ("images/a/1.png, test/a/1.png", {}, "holds test/ beside images/"),
        ("training/Shot at 10.15.03.png", {}, "learn --name"),
    ],
)
def test_bad_folders_are_refused(tmp_path, names, options, message):
    with pytest.raises(InputError, match=message):
        find_classes(tree(tmp_path, names), **options)


def test_a_missing_folder_and_a_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        find_classes(tmp_path / "a")
    with pytest.raises(InputError, match="is a file"):
        find_classes(tree(tmp_path, "a.png") / "a.png")


@pytest.mark.parametrize("seed", range(20))
def test_splits_at_any_depth_stay_apart(tmp_path, seed):
    rng = np.random.default_rng(seed)
    spellings = {
        "train": ["train", "Train", "TRAINING"],
        "val": ["val", "valid", "Validation"],
        "test": ["test", "TEST", "testing"],
    }
    classes, depth = ["x/a", "x/b", "y/a"], rng.integers(3)
    for split, choices in spellings.items():
        spelling = rng.choice(choices)
        for parts in (name.split("/") for name in classes):
            tree(tmp_path, "/".join([*parts[:depth], spelling, *parts[depth:], f"{split}.png"]))
    for split in spellings:
        assert listed(tmp_path, split=split) == {name: [f"{split}.png"] for name in classes}


def test_an_undivided_folder_is_whole_and_has_no_val(tmp_path):
    tree(tmp_path, "a/1.png")
    assert listed(tmp_path) == listed(tmp_path, split="test") == {"a": ["1.png"]}
    assert listed(tmp_path, split="val") == {}


def test_a_class_may_be_called_train(tmp_path):
    tree(tmp_path, "train/bus/1.png, train/train/2.png, test/bus/3.png, test/train/4.png")
    assert listed(tmp_path) == listed(tmp_path / "train") == {"bus": ["1.png"], "train": ["2.png"]}
    assert listed(tmp_path, split="test") == {"bus": ["3.png"], "train": ["4.png"]}


def test_links_are_followed_without_looping(tmp_path):
    data = tree(tmp_path, "data/a/1.png, elsewhere/2.png") / "data"
    (data / "b").symlink_to(tmp_path / "elsewhere")
    (data / "a" / "up").symlink_to(tmp_path)
    (data / "b" / "back").symlink_to(data)
    assert listed(data) == {"a": ["1.png"], "b": ["2.png"]}
    assert [path.name for path in find_files([data], "image")] == ["1.png", "2.png"]
    (data / "c").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="c: is a link to something that is missing"):
        find_classes(data)


def test_find_files_reports_faults_and_goes_on(tmp_path):
    tree(tmp_path, "d/c.png, d/b/z.png, d/a.png, d/e.wav, d/.f.png, d/notes.txt, empty/, odd.xyz")
    items = find_files((tmp_path / name for name in ["gone", "d", "empty", "odd.xyz"]), "image")
    assert [(isinstance(item, InputError), str(item)) for item in items] == [
        (True, f"{tmp_path / 'gone'}: no such file or folder"),
        (False, str(tmp_path / "d/a.png")),
        (False, str(tmp_path / "d/b/z.png")),
        (False, str(tmp_path / "d/c.png")),
        (True, f"{tmp_path / 'd/e.wav'}: is a sound, but this model takes images"),
        (True, f"{tmp_path / 'empty'}: holds no images"),
        (False, str(tmp_path / "odd.xyz")),
    ]


def test_find_files_is_lazy(tmp_path):
    items = find_files([tree(tmp_path, "a/1.png, b/")], "image")
    assert next(items).name == "1.png"
    tree(tmp_path, "b/2.png")
    assert next(items).name == "2.png"


EVENTS = "0.000057 6 18 0\n0.000066 8 19 1\n"


def test_what_browsers_and_phones_record_counts_as_sound(tmp_path):
    tree(tmp_path, "word/0.wav, word/1.webm, word/2.m4a, word/3.MP4, word/4.3gp")
    assert listed(tmp_path) == {"word": ["0.wav", "1.webm", "2.m4a", "3.MP4", "4.3gp"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_files_of_events_count_and_prose_does_not(tmp_path, caplog, encoding):
    tree(tmp_path, "bar/README.txt, bar/b.npz, bar/c.h5")
    (tmp_path / "bar/a.txt").write_text("t x y p\n" + EVENTS, encoding)
    assert find_classes(tmp_path).kind == "events"
    assert listed(tmp_path) == {"bar": ["a.txt", "b.npz", "c.h5"]}
    assert not caplog.text
    (tmp_path / "bar/setup.txt").write_text("Lens 8 mm, 2 lamps\n")
    (tmp_path / "bar/piano_notes.txt").write_text(EVENTS, encoding)
    assert listed(tmp_path) == {"bar": ["a.txt", "b.npz", "c.h5"]}
    assert "piano_notes.txt and 1 more" in caplog.text


@pytest.mark.parametrize(("sample", "kind"), [("1.wav", "sound"), ("1.jpg", "image")])
def test_text_beside_sounds_and_pictures_is_left_in_silence(tmp_path, caplog, sample, kind):
    tree(tmp_path, f"a/{sample}, a/README.txt, a/LICENSE, a/1.json, testing_list.txt, a/x.tsv")
    (tmp_path / "a/1.txt").write_text("0.52\t1.10\tyes\n")
    (tmp_path / "a/boxes.txt").write_text("0 0.5 0.5 0.2 0.3\n")
    assert listed(tmp_path, kind=kind) == {"a": [sample]}
    assert [path.name for path in find_files([tmp_path], kind)] == [sample]
    (tmp_path / "a/x.tsv").unlink()
    assert find_classes(tmp_path).kind == kind
    assert not caplog.text


@pytest.mark.parametrize("odd", ["IMG_1.MOV", "scan.pdf", "IMG_2", "a.tga", "a.npz"])
def test_a_file_that_could_be_a_sample_is_named_when_skipped(tmp_path, caplog, odd):
    tree(tmp_path, f"a/IMG_1.HEIC, a/{odd}")
    assert listed(tmp_path) == {"a": ["IMG_1.HEIC"]}
    assert [path.name for path in find_files([tmp_path], "image")] == ["IMG_1.HEIC"]
    assert caplog.messages == [f"skipped {tmp_path / 'a' / odd}: not recognised as images"] * 2


def test_classes_beside_a_test_part_that_repeats_them_are_training_data(tmp_path):
    tree(tmp_path, "wake/1.wav, not-wake/2.wav, test/wake/3.wav, test/not-wake/4.wav")
    assert listed(tmp_path) == {"not-wake": ["2.wav"], "wake": ["1.wav"]}
    assert listed(tmp_path, split="test") == {"not-wake": ["4.wav"], "wake": ["3.wav"]}


def index(folder, *rows):
    files = [
        {"path": path, "category": part, "label": {"type": "label", "label": label}}
        for path, part, label in rows
    ]
    (folder / "info.labels").write_text(json.dumps({"version": 1, "files": files}))


def test_an_edge_impulse_export_is_labelled_by_its_index_or_else_by_names(tmp_path):
    tree(tmp_path, "training/on.1.wav, training/off.2a.s1.wav, testing/on.3.wav")
    assert listed(tmp_path) == {"off": ["off.2a.s1.wav"], "on": ["on.1.wav"]}
    assert listed(tmp_path, split="test") == {"on": ["on.3.wav"]}
    index(tmp_path, ("training/on.1.wav", "training", "up"))
    with pytest.raises(InputError, match=r"gives no single label for off\.2a"):
        find_classes(tmp_path)
    (tmp_path / "training/off.2a.s1.wav").unlink()
    assert listed(tmp_path) == listed(tmp_path / "training") == {"up": ["on.1.wav"]}
    (tmp_path / "info.labels").write_text("[]")
    with pytest.raises(InputError, match=r"info\.labels: is not a list"):
        find_classes(tmp_path)


def test_an_index_keeps_test_samples_out_of_training(tmp_path):
    index(tree(tmp_path, "1.wav, 2.wav"), ("1.wav", "training", "a"), ("2.wav", "testing", "a"))
    assert listed(tmp_path) == {"a": ["1.wav"]}
    assert listed(tmp_path, split="test") == {"a": ["2.wav"]}


def test_padding_and_escapes_make_no_new_class(tmp_path):
    assert {class_name(name) for name in ["cow", "cow ", "cow\r", "\ufeffcow\xa0"]} == {"cow"}
    assert class_name("caf\udcc3\udca9") == class_name("cafe\u0301") == "caf\u00e9"
    for name in [" ", "\udcc2\udca0", "caf\udce9", None]:
        with pytest.raises(InputError, match="name"):
            class_name(name)
    for place, name in enumerate(["cow", "cow ", "cow\r"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{place}.png").touch()
    assert {name: sorted(files) for name, files in listed(tmp_path).items()} == {
        "cow": ["0.png", "1.png", "2.png"]
    }


def test_class_names_do_not_depend_on_the_locale(tmp_path, monkeypatch):
    tree(tmp_path, "voilà/1.png, λ/1.png")
    program = "import sys, everspike.decoders.folders as f\n"
    program += "print(ascii([*f.find_classes(sys.argv[1]).files]))"
    plain_c = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], env=plain_c)
    assert printed.decode().strip() == ascii(["voilà", "λ"])
    # Under Latin-1, the last byte of "à" is listed as a no-break space.
    monkeypatch.setattr(os, "fsencode", lambda name: name.encode("latin-1"))
    assert class_name_of_path(["voil\xc3\xa0"]) == "voilà"
