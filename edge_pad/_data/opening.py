"""Samples as users keep them. Nothing is decoded until it is used, so memory does not grow with the data."""

import os
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._data.arrays import from_arrays, from_file, from_iterable
from edge_pad._data.folders import IMAGE_SUFFIXES, from_folder
from edge_pad._data.samples import Samples
from edge_pad._data.tabular import from_csv


def open_samples(data: Any, shape: tuple[int, ...]) -> Samples:
    """`data` is a path, an array, a pair (x, y), an iterable or a tf.data set; `shape` is that of one model input."""
    if isinstance(data, str | os.PathLike):
        samples = _from_path(Path(data), shape)
    elif hasattr(data, "__array__"):
        samples = from_arrays(data, None, shape)
    elif isinstance(data, tuple) and len(data) == 2:
        samples = from_arrays(data[0], data[1], shape)
    else:
        samples = from_iterable(data, shape)
    if not len(samples):
        raise EdgePadError(f"There are no samples in {data if isinstance(data, str | os.PathLike) else 'the data'}.")
    return samples


def _from_path(path: Path, shape: tuple[int, ...]) -> Samples:
    suffix = path.suffix.lower()
    if path.is_dir():
        return from_folder(path)
    if not path.exists():
        raise EdgePadError(f"{path} does not exist. Check the path.")
    if suffix in (".npz", ".npy"):
        return from_file(path, shape)
    if suffix in (".csv", ".tsv", ".txt"):
        return from_csv(path, shape)
    if suffix in IMAGE_SUFFIXES:
        return Samples(1, lambda _: path, lambda _: str(path))
    raise EdgePadError(f"{path} is not data that edge-pad reads. Give a folder, an image, or .npz, .npy or .csv.")
