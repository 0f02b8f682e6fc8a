import numpy as np
import pytest

from everspike.decoders.folders import find_classes, find_files
from everspike.decoders.kinds import expect, kind_of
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
    names = ["a.JPG", "b.c.Flac", "a.aedat4", "a.txt", "wav"]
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
        ("a/1.png, test/a/1.png", {}, "holds test/ beside a/"),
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
