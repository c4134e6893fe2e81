"""Samples as users keep them. Nothing is decoded until it is used, so memory does not grow with the data."""

import math
import os
from pathlib import Path
from typing import Any, Literal

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.arrays import from_arrays, from_iterable
from edge_pad._datasets.csv_rows import CSV_SUFFIXES
from edge_pad._datasets.folders import from_folder
from edge_pad._datasets.footage import from_files
from edge_pad._datasets.listing import from_listing, open_listing
from edge_pad._datasets.numpy_files import from_numpy_file
from edge_pad._datasets.samples import SAMPLE_SUFFIXES, Samples
from edge_pad._datasets.splits import splits_of
from edge_pad._datasets.tabular import from_csv
from edge_pad._sources import is_video

Use = Literal["train", "val", "test", "lessons", "all"]

_PREFERRED = {"val": ("val", "test", "train"), "test": ("test", "val", "train")}
_FOR_FITTING = ("train", "val", "test")


def open_samples(data: Any, shape: tuple[int, ...], use: Use = "test") -> Samples:
    """`data` is a path, an array, a pair (x, y), an iterable or a tf.data set; `shape` is that of one model input.

    `use` is the split to take from a folder that holds several. "all" takes a folder's every file, without labels.
    "lessons" is "train", but takes the class folders however many files still lie unsorted beside them.
    """
    if isinstance(data, str | os.PathLike):
        samples = _from_path(Path(data), shape, use)
    elif hasattr(data, "__array__"):
        samples = from_arrays(data, None, shape)
    elif isinstance(data, tuple) and len(data) == 2:
        samples = from_arrays(data[0], data[1], shape)
    else:
        samples = from_iterable(data, shape)
    if not len(samples):
        raise EdgePadError(f"There are no samples in {data if isinstance(data, str | os.PathLike) else 'the data'}.")
    return samples


def _from_table(path: Path, shape: tuple[int, ...]) -> Samples:
    listing = open_listing(path, math.prod(shape))
    listed = None if listing is None else from_listing(listing, math.prod(shape))
    return from_csv(path, shape) if listed is None else listed


def _from_path(path: Path, shape: tuple[int, ...], use: Use) -> Samples:
    suffix = path.suffix.lower()
    if os.path.isdir(path):
        splits = {} if use == "all" else splits_of(path)
        if not splits:
            return from_folder(path, shape, with_labels=use != "all", needs_labels=use == "lessons")
        chosen = next(splits[split] for split in _PREFERRED.get(use, _FOR_FITTING) if split in splits)
        log.info(f"{path} holds splits; using {chosen.name}")
        return _from_path(chosen, shape, use)
    if not os.path.exists(path):
        raise EdgePadError(f"{path} does not exist. Check the path.")
    if not os.path.isfile(path):
        raise EdgePadError(f"{path} is not a regular file. Save the samples to a file first.")
    if suffix in (".npz", ".npy"):
        return from_numpy_file(path, shape)
    if suffix in CSV_SUFFIXES:
        return _from_table(path, shape)
    if suffix in SAMPLE_SUFFIXES or is_video(path):
        return from_files([str(path)])
    raise EdgePadError(
        f"{path} is not data that edge-pad reads. Give a folder, an image, a video, or .npz, .npy or .csv."
    )
