import gzip
import hashlib
import http.server
import io
import os
import pickle
import shutil
import struct
import tarfile
import threading
import zipfile
from functools import partial

import numpy as np
import pooch
import pytest
from dataset_files import (
    write_caltech,
    write_cifar10_dvs,
    write_cifar100,
    write_gestures,
    write_idx,
    write_mini_imagenet,
    write_nmnist,
)
from samples import write_drawings

from everspike import InputError
from everspike.bench.datasets import events, images, protocols, read
from everspike.bench.datasets.fetching import Published, unpacked
from everspike.inputs import EventFormat, ImageFormat
from everspike.inputs.events import read_events


@pytest.fixture(autouse=True)
def only_the_local_server(monkeypatch):
    retrieve = pooch.retrieve

    def local(url, *arguments):
        assert url.startswith("http://127.0.0.1:")
        return retrieve(url, *arguments)

    monkeypatch.setattr(pooch, "retrieve", local)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def served(tmp_path):
    """A folder, and the address that serves it."""
    (folder := tmp_path / "served").mkdir()
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def pack(folder, name, archive):
    """Move a folder into an archive."""
    stem, _, suffix = str(archive).rpartition(".tar" if ".tar" in archive.name else ".zip")
    form = "zip" if archive.suffix == ".zip" else "gztar" if suffix else "tar"
    shutil.make_archive(stem, form, folder, name)
    shutil.rmtree(folder / name)
    return archive


def test_cifar_pictures_keep_their_planes_labels_and_class_order(data):
    rows = write_cifar100(data)
    for folder in (data, data / "cifar-100-python"):
        found = read("cifar100", folder)
        assert list(found.train) == list(found.test) == [f"class {n}" for n in range(100)]
        picture = found.train["class 98"][1]  # The labels count down, so this is row 101.
        assert picture[2, 5].tolist() == [rows[101, plane * 1024 + 69] for plane in range(3)]
        assert np.array_equal(ImageFormat().prepare(picture)[0], picture)


def test_a_pickle_that_would_run_code_is_refused(data, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_cifar100(data)
    for content in (pickle.dumps({"data": Code()}), pickle.dumps([1]), b"\x80\x02}q"):
        (data / "cifar-100-python/test").write_bytes(content)
        with pytest.raises(InputError, match="test: is damaged, or is not a pickle of plain data"):
            read("cifar100", data)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("packed", [False, True])
def test_idx_files_are_read_plain_or_gzipped(data, packed):
    pictures = write_idx(data, packed)
    found = read("fashion-mnist", data)
    assert list(found.train)[::9] == ["T-shirt", "Ankle boot"]
    assert np.array_equal(found.train["Trouser"], pictures[[1, 11], ..., None])
    assert len(read("mnist", data).test["7"]) == 2


def test_damaged_idx_files_are_refused_by_name(data):
    write_idx(data, packed=False)
    path = data / "t10k-labels-idx1-ubyte"
    whole = path.read_bytes()
    fewer = struct.pack(">2I", 0x801, 19) + whole[9:]
    for content in (whole[:-1], b"", whole[:-1] + b"\x0a", fewer, gzip.compress(whole)[:-9]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="t10k-labels-idx1-ubyte: is damaged"):
            read("mnist", data)


def test_mini_imagenet_follows_its_tables_and_lists(data, tmp_path):
    write_mini_imagenet(data / "miniimagenet", tmp_path / "lists")
    pack(data, "miniimagenet", data / "miniimagenet.tar")
    protocol = protocols.load("mini-imagenet", data, tmp_path / "lists")
    assert list(protocol.base) == [f"n{99 - number:02}" for number in range(60)]
    assert [path.name for path in protocol.draw(0)["n39"]] == [f"n39{n}.jpg" for n in range(5)]
    assert ImageFormat().prepare(protocol.test["n00"][0]).shape == (1, 32, 32, 3)
    (data / "miniimagenet/images/n505.jpg").unlink()
    with pytest.raises(InputError, match=r"n505\.jpg: is missing, though test\.csv lists it"):
        read("mini-imagenet", data / "miniimagenet")


def first_frames(protocol):
    samples = [samples[0] for samples in protocol.base.values()][:3]
    return EventFormat.fit(
        samples, **{k: v for k, v in protocol.recipe.items() if k != "steps"}
    ).prepare(samples[0])


def test_cifar10_dvs_tests_the_last_tenth_by_number(data):
    write_cifar10_dvs(data, 56)
    pack(data, "dog", data / "dog.zip")
    protocol = protocols.load("cifar10-dvs", data)
    assert [path.stem for path in protocol.test["dog"]] == [
        f"cifar10_dog_{number}" for number in range(50, 56)
    ]
    assert protocol.increments == [["frog"], ["horse"], ["ship"], ["truck"]]
    assert len(protocol.draw(0)["ship"]) == 50
    assert first_frames(protocol).shape == (4, 48, 48, 2)


def test_n_caltech101_and_nmnist_come_out_of_their_archives(data):
    write_caltech(data / "Caltech101")
    write_nmnist(data)
    for name in ("Caltech101", "Train", "Test"):
        pack(data, name, data / f"{name}.zip")
    protocol = protocols.load("n-caltech101", data)
    assert (len(protocol.base), len(protocol.increments), protocol.most_shots) == (61, 8, 5)
    assert [path.name for path in protocol.test["accordion"]] == ["image_0006.bin"]
    assert first_frames(protocol).shape == (4, 36, 48, 2)
    assert protocols.load("nmnist", data).increments == [["6"], ["7"], ["8"], ["9"]]


def test_gestures_are_cut_by_their_tables_and_an_interrupted_cut_is_redone(data, monkeypatch):
    recording = write_gestures(data / "DvsGesture")
    pack(data, "DvsGesture", data / "DvsGesture.tar.gz")
    cut = events._cut

    def interrupted(*arguments):
        cut(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(events, "_cut", interrupted)
        read("dvs128-gesture", data)
    protocol = protocols.load("dvs128-gesture", data)
    assert protocol.increments[2] == ["arm roll"] and [*protocol.base][2] == "other gestures"
    assert (len(protocol.pool["arm roll"]), protocol.shots) == (4, 1)  # two a recording
    (path,) = protocol.test["right hand wave"]
    assert path.name.startswith("user24_led")
    expected = recording[(recording["t"] >= 50_002_000) & (recording["t"] < 50_003_000)]
    expected["t"] -= 50_002_000
    assert np.array_equal(read_events(path).events, expected)
    assert first_frames(protocol).any()


def test_a_download_is_checked_unpacked_and_not_repeated(data, served, monkeypatch):
    folder, address = served
    write_cifar100(folder)
    archive = pack(folder, "cifar-100-python", folder / "cifar-100-python.tar.gz")
    right = Published(archive.name, address + archive.name, md5(archive))
    for wrong, cause in [
        (right._replace(md5="0" * 32), "checksum is wrong"),
        (right._replace(url=address + "gone"), "download failed"),
    ]:
        monkeypatch.setattr(images, "CIFAR100", wrong)
        with pytest.raises(InputError, match=f"{cause}; fetch {wrong.url} by hand"):
            read("cifar100", data)
        assert visible(data) == []
    monkeypatch.setattr(images, "CIFAR100", right)
    assert len(read("cifar100", data).train) == 100
    archive.unlink()
    (data / archive.name).unlink()
    assert len(read("cifar100", data).test) == 100


def test_only_missing_idx_files_are_downloaded(data, served, monkeypatch):
    folder, address = served
    write_idx(data, packed=True)
    moved = (data / "t10k-images-idx3-ubyte.gz").rename(folder / "t10k-images-idx3-ubyte.gz")
    monkeypatch.setattr(images, "MNIST_URL", address)
    monkeypatch.setitem(images.MNIST_MD5, moved.stem, md5(moved))
    assert len(read("mnist", data).test) == 10


def test_an_interrupted_or_damaged_extraction_leaves_nothing_that_looks_whole(data, monkeypatch):
    write_nmnist(data)
    files = len(list(data.glob("Train/*/*")))
    whole = pack(data, "Train", data / "Train.zip").read_bytes()

    def interrupted(archive, target):
        archive.extract(archive.namelist()[-1], target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(zipfile.ZipFile, "extractall", interrupted)
        read("nmnist", data)
    (data / "Train.zip").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"Train\.zip: is damaged or cut short"):
        read("nmnist", data)
    assert visible(data) == ["Test", "Train.zip"]
    (data / "Train.zip").write_bytes(whole)
    (data / ".Train.partial/Train/left by a killed process").mkdir(parents=True)
    assert sum(map(len, read("nmnist", data).train.values())) == files


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("set/../../outside", tarfile.REGTYPE),
        ("{data}/outside", tarfile.REGTYPE),
        ("set/link", tarfile.SYMTYPE),
        ("set/link", tarfile.LNKTYPE),
        ("set/pipe", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_gives_only_plain_files_inside_its_folder(data, name, kind):
    member = tarfile.TarInfo(name.format(data=data))
    member.type, member.linkname = kind, str(data)
    with tarfile.open(data / "set.tar", "w") as archive:
        archive.addfile(member)
    with pytest.raises(InputError, match="not a plain file inside"):
        unpacked(data, "set", Published("set.tar"))
    assert visible(data) == ["set.tar"]


def test_a_tar_archive_is_unpacked_without_the_filters_of_later_pythons(data, monkeypatch):
    for method in ("extract", "extractall"):
        monkeypatch.delattr(tarfile.TarFile, method)
    member = tarfile.TarInfo("./set/inner/file")
    member.size, member.mode = 3, 0o4777
    with tarfile.open(data / "set.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO(b"abc"))
    path = unpacked(data, "set", Published("set.tar.gz")) / "inner/file"
    assert path.read_bytes() == b"abc" and not path.stat().st_mode & 0o4111


def test_what_is_missing_is_named(data):
    for name, folder, cause in [
        ("imagenet", data, "unknown data set 'imagenet'"),
        ("cifar100", data / "typo", "typo: no such folder"),
        ("dvs128-gesture", data, "neither DvsGesture/ nor DvsGesture.tar.gz"),
        ("grocery", write_drawings(data, range(2), range(1)), "has no train/ and test/"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(name, folder)


def test_a_folder_without_parts_is_divided_by_the_seed(data):
    write_drawings(data, range(3), range(10))
    found, again, other = (read("folder", data, seed) for seed in (0, 0, 1))
    assert found.test == again.test != other.test
    for name, tested in found.test.items():
        assert len(tested) == 2
        assert sorted(tested + found.train[name]) == sorted((data / name).iterdir())


def test_a_folder_keeps_its_own_parts_without_copies_of_test_samples(data, caplog):
    write_drawings(data / "train", range(2), range(4))
    write_drawings(data / "val", range(2), [10])
    assert read("folder", data).test["shape 1"] == [data / "val/shape 1/10.png"]
    write_drawings(data / "test", range(2), [3, 20])
    found = read("folder", data)
    assert [path.stem for path in found.train["shape 0"]] == ["0", "1", "2"]
    assert (len(found.validation["shape 0"]), len(found.test["shape 0"])) == (1, 2)
    assert "Left out 2 copies of test samples" in caplog.text
    (data / "test/empty").mkdir()
    with pytest.raises(InputError, match="empty: this class folder holds no images"):
        read("folder", data)
