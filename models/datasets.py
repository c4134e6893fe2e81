"""The training sets as arrays: `x` holds uint8 images (N, H, W, C) and `y` class numbers."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")  # where Debian's dataset-fashion-mnist puts it
FASHION_LABELS = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")

Labelled = tuple[np.ndarray, np.ndarray]


def fashion(split: str, folder: Path = FASHION_FOLDER) -> Labelled:
    """Fashion-MNIST; `val` and `test` are the first and second halves of the official test set."""
    prefix = "train" if split == "train" else "t10k"

    def read(kind: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((folder / f"{prefix}-{kind}-ubyte.gz").read_bytes()), np.uint8)[header:]

    part = {"train": slice(None), "val": slice(5000), "test": slice(5000, None)}[split]
    return read("images-idx3", 16).reshape(-1, 28, 28, 1)[part], read("labels-idx1", 8)[part].astype(np.int64)


def load(name: str, split: str, data: Path) -> Labelled:
    """A split of `fashion`, or from the folder `data`: `mnist`, `cifar10` or `cifar5` (its first five classes)."""
    if name == "fashion":
        return fashion(split)
    if name == "mnist":
        with np.load(data / name / f"{split}.npz") as arrays:
            return arrays["x"].reshape(-1, 28, 28, 1), arrays["y"].astype(np.int64)
    classes = sorted((data / "cifar10" / split).iterdir())[: 5 if name == "cifar5" else None]
    files = [(file, index) for index, folder in enumerate(classes) for file in sorted(folder.iterdir())]
    return np.stack([np.asarray(Image.open(file)) for file, _ in files]), np.array([index for _, index in files])
