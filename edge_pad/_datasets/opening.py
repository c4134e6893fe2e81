"""Samples as users keep them: as a data set, or as one stream with every frame of each file, folder and camera.

Nothing is decoded until it is used, so memory does not grow with the data.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.arrays import from_arrays, from_iterable, from_numpy_file
from edge_pad._datasets.csv_files import CSV_SUFFIXES
from edge_pad._datasets.csv_samples import from_csv
from edge_pad._datasets.folders import FolderContents, from_folder, mention_others
from edge_pad._datasets.footage import from_files
from edge_pad._datasets.listing import from_listing
from edge_pad._datasets.samples import SAMPLE_SUFFIXES, Samples
from edge_pad._format import Input
from edge_pad._input import as_pixels
from edge_pad._sources import entries, has_pages, is_source, is_video, named_frames

Use = Literal["train", "val", "test", "lessons", "all"]

_PREFERRED = {"val": ("val", "test", "train"), "test": ("test", "val", "train")}
_FOR_FITTING = ("train", "val", "test")
_SPLIT_NAMES = {"train": "train(ing)?", "val": "val(id(ation)?)?|dev|holdout", "test": "test(ing)?"}
_SPLIT_FILES = (".npz", ".npy", ".csv", ".tsv")  # in the order in which they are preferred, after a folder

Named = Iterator[tuple[str, np.ndarray]]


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
        return from_listing(path, math.prod(shape)) or from_csv([str(path)], shape)
    if suffix in SAMPLE_SUFFIXES or is_video(path):
        return from_files([str(path)])
    raise EdgePadError(f"{path} cannot be read as data. Give a folder, an image, a video, .npz, .npy or .csv.")


def _split_of(name: str) -> str | None:
    for split, spelling in _SPLIT_NAMES.items():
        if re.fullmatch(rf"([a-z0-9]+[ _-])?({spelling})([ _-]?(set|data|images|\d{{1,4}}))?", name.lower()):
            return split
    return None


def _holds_classes(folder: Path) -> bool:
    return any(entry.is_dir() or entry.name.lower().endswith(".csv") for entry in entries(folder))


def splits_of(folder: Path) -> dict[str, Path]:
    """Its train, val and test. Empty for any other folder, such as one with a class of pictures called "train"."""
    splits: dict[str, Path] = {}
    folders = [Path(entry.path) for entry in entries(folder) if entry.is_dir()]
    files = [Path(entry.path) for end in _SPLIT_FILES for entry in entries(folder) if entry.name.lower().endswith(end)]
    for path in folders + files:
        if split := _split_of(path.name if path in folders else os.path.splitext(path.name)[0]):
            splits.setdefault(split, path)
    others = [path for path in folders if path not in splits.values()]
    if len(splits) > 1 and not others:
        return splits
    train = splits.get("train")
    is_a_split = train is not None and train.is_dir() and _holds_classes(train)
    return splits if is_a_split and (len(splits) > 1 or not others) else {}


def named_samples(inputs: Sequence[str], spec: Input, bgr: bool = False, resized: bool = True) -> Named:
    """Samples in RGB order. `bgr` describes pictures that are stored as arrays.

    Frames keep their own size, and so do all other pictures if `resized` is off.
    """
    spec = spec.in_rgb()

    def read(samples: Samples) -> Named:
        if resized:
            return ((samples.name(position), raw) for position, raw in samples.read(spec, bgr=bgr))
        names = map(samples.name, range(len(samples)))
        return ((name, as_pixels(samples.get(position), bgr, name)) for position, name in enumerate(names))

    for name in inputs:
        yield from _in_folder(name, spec, read) if os.path.isdir(name) else _in_file(name, spec, read)


def _in_file(name: str, spec: Input, read: Callable[[Samples], Named]) -> Named:
    if has_pages(name) or not is_source(name):
        return read(open_samples(name, spec.shape, "all"))
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video.")
    return named_frames(name)


def _in_folder(folder: str, spec: Input, read: Callable[[Samples], Named]) -> Named:
    """A file that cannot be used is named and skipped, unless it is a table that merely lies beside the samples."""
    contents = FolderContents.of(Path(folder))
    wanted, tables = {*contents.samples, *contents.videos, *contents.archives}, set(contents.tables)
    used, skipped = list[str](), 0
    for file in (file for file in contents.files if file in wanted or file in tables):
        try:
            yield from read(from_csv([file], spec.shape)) if file in tables else _in_file(file, spec, read)
            used.append(file)
        except EdgePadError as error:
            if file in wanted or contents.are_recordings:
                log.warning(f"Skipped: {error}")
                skipped += 1
    if not used:
        raise EdgePadError(f"None of the files in {folder} can be used." if skipped else f"{folder} holds no samples.")
    if skipped > 1:
        log.warning(f"Skipped {skipped} files in all.")
    mention_others(Path(folder), contents.files, [*wanted, *used])
