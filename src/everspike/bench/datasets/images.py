"""CIFAR-100, Mini-ImageNet, Omniglot, MNIST and Fashion-MNIST."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from everspike.bench.datasets.dataset import Classes, Dataset, grouped, without_last
from everspike.bench.datasets.fetching import Published, fetched, root, unpacked
from everspike.bench.datasets.files import read_idx, read_pickle, reading
from everspike.decoders.folders import find_classes
from everspike.decoders.tables import read_table
from everspike.errors import InputError

CIFAR100 = Published(
    "cifar-100-python.tar.gz",
    "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
    "eb9058c3a382ffc7106e4002c42a8d85",
)
OMNIGLOT_URL = "https://raw.githubusercontent.com/brendenlake/omniglot/master/python/"
OMNIGLOT_MD5 = {
    "images_background": "68d2efa1b9178cc56df9314c21c6e718",
    "images_evaluation": "6b91aef0f799c5bb55b94e3f2daec811",
}
OMNIGLOT_TEST_DRAWINGS = 6
MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5 = {
    "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
}
FASHION_URL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"
FASHION_MD5 = {
    "train-images-idx3-ubyte": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "train-labels-idx1-ubyte": "25c81989df183df01b3e8a0aad5dffbe",
    "t10k-images-idx3-ubyte": "bef4ecab320f06d8554ea6380940ec79",
    "t10k-labels-idx1-ubyte": "bb300cfdad3c16e7a12a480ee83cd310",
}
GARMENTS = "T-shirt,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"


def _labelled(pictures: Sequence[np.ndarray], labels: list[int], names: list[str]) -> Classes:
    by_number = dict(enumerate(names))
    return grouped(zip((by_number[label] for label in labels), pictures, strict=True), names)


def cifar100(folder: Path) -> Dataset:
    folder = root(folder, "cifar-100-python", CIFAR100, "meta")
    with reading(folder / "meta", "CIFAR-100's list of classes"):
        names = read_pickle(folder / "meta")["fine_label_names"]

    def part(path: Path) -> tuple[Classes, list[np.ndarray]]:
        with reading(path, "a part of CIFAR-100"):
            record = read_pickle(path)
            planes = record["data"].reshape(-1, 3, 32, 32)
            pictures = list(np.stack([planes[:, colour] for colour in range(3)], axis=-1))
            return _labelled(pictures, record["fine_labels"], names), pictures

    train, numbered = part(folder / "train")
    return Dataset("cifar100", "image", train, {}, part(folder / "test")[0], numbered)


def mini_imagenet(folder: Path) -> Dataset:
    folder = root(folder, "miniimagenet", Published("miniimagenet.tar"), "split")

    def part(table: Path, names: Sequence[str] = ()) -> Classes:
        rows = read_table(table, "label", "filename")
        pairs = [(label, folder / "images" / name) for _, (label, name) in rows]
        if missing := next((path for _, path in pairs if not path.is_file()), None):
            raise InputError(f"{missing}: is missing, though {table.name} lists it")
        return grouped(pairs, names)

    train = part(folder / "split" / "train.csv")
    return Dataset("mini-imagenet", "image", train, {}, part(folder / "split/test.csv", [*train]))


def omniglot(folder: Path) -> Dataset:
    """The background characters, then the evaluation ones. The last six drawers are the test."""
    classes: Classes = {}
    for name, md5 in OMNIGLOT_MD5.items():
        archive = Published(f"{name}.zip", f"{OMNIGLOT_URL}{name}.zip", md5)
        classes |= find_classes(unpacked(folder, name, archive), "image").files
    train, test = without_last(classes, lambda _: OMNIGLOT_TEST_DRAWINGS)
    return Dataset("omniglot", "image", train, {}, test)


def _idx_set(name: str, folder: Path, url: str, md5: dict[str, str], names: list[str]) -> Dataset:
    def find(stem: str) -> Path:
        if (folder / stem).is_file():
            return folder / stem
        return fetched(folder, Published(f"{stem}.gz", f"{url}{stem}.gz", md5[stem]))

    def part(prefix: str) -> Classes:
        pictures, labels = find(f"{prefix}-images-idx3-ubyte"), find(f"{prefix}-labels-idx1-ubyte")
        with reading(labels, f"the labels of {pictures.name}"):
            grey = list(read_idx(pictures, 3)[..., None])
            return _labelled(grey, read_idx(labels, 1).tolist(), names)

    return Dataset(name, "image", part("train"), {}, part("t10k"))


def mnist(folder: Path) -> Dataset:
    return _idx_set("mnist", folder, MNIST_URL, MNIST_MD5, list("0123456789"))


def fashion_mnist(folder: Path) -> Dataset:
    return _idx_set("fashion-mnist", folder, FASHION_URL, FASHION_MD5, GARMENTS.split(","))
