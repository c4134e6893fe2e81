"""Samples from arrays, .npy and .npz files, iterables and tf.data."""

import math
import os
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from edge_pad._base import EdgePadError, some
from edge_pad._data.labels import Tag
from edge_pad._data.samples import MAX_SAMPLES, Samples

MAX_UNPACKED_BYTES = 64 << 30

_SAMPLE_NAMES = ("x", "images", "data", "features", "samples", "inputs")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target")


class Spool:
    """Arrays kept in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the samples do)
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        if offset > MAX_UNPACKED_BYTES:
            raise EdgePadError(f"The data holds more than {MAX_UNPACKED_BYTES >> 30} GB. Give a part of it.")
        np.save(self._file, array, allow_pickle=False)
        return offset

    def get(self, offset: int) -> np.ndarray:
        self._file.seek(offset)
        return np.load(self._file, allow_pickle=False)


def _is_one_sample(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    if [n for n in found if n != 1] == [n for n in shape if n != 1]:
        return True
    batch_of_grey = shape[2:] == (1,) and found[-1:] not in ((1,), (3,), (4,))
    return len(shape) == 3 and (len(found) == 3 and not batch_of_grey and found[-1] in (1, 3, 4))


def _tags(y: Any, count: int) -> list[Tag]:
    labels = np.asarray(y)
    if labels.shape[:1] != (count,) or labels.ndim > 2:
        raise EdgePadError(f"There are {count} samples, but the labels have the shape {labels.shape}.")
    if labels.ndim == 2:
        labels = labels[:, 0] if labels.shape[1] == 1 else labels.argmax(1)
    if labels.dtype.kind in "OSU":
        return [tag.decode(errors="replace") if isinstance(tag, bytes) else str(tag) for tag in labels.tolist()]
    if not np.isfinite(labels).all() or (labels != np.round(labels.astype(np.float64))).any():
        raise EdgePadError("Labels must be class numbers, names or one-hot rows, but these hold fractions or NaN.")
    return labels.astype(np.int64).tolist()


def _samples(found: tuple[int, ...], row: Callable[[int], Any], y: Any, shape: tuple[int, ...], name: str) -> Samples:
    if found[0] > MAX_SAMPLES:
        raise EdgePadError(f"{name} holds {found[0]} samples; the limit is {MAX_SAMPLES}. Give a part of them.")
    flat = found[1:] == (math.prod(shape),)
    get = (lambda position: np.reshape(row(position), shape)) if flat else row
    return Samples(found[0], get, lambda position: f"{name}[{position}]", None if y is None else _tags(y, found[0]))


def from_arrays(x: Any, y: Any, shape: tuple[int, ...], name: str = "data") -> Samples:
    if not hasattr(x, "__array__"):
        samples = from_iterable(x, shape)
        return Samples(samples.count, samples.get, samples.name, None if y is None else _tags(y, samples.count))
    array = np.asarray(x)
    if array.ndim < 2 or (y is None and _is_one_sample(array.shape, shape)):
        array = array[None]
    return _samples(array.shape, array.__getitem__, y, shape, name)


def _from_npy(path: str, y: Any, shape: tuple[int, ...], name: str, owner: object = None) -> Samples:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    if mapped.ndim < 2 or not mapped.flags.c_contiguous or _is_one_sample(mapped.shape, shape):
        return from_arrays(np.array(mapped), y, shape, name)
    dtype, offset, each = mapped.dtype, mapped.offset, mapped.shape[1:]
    size = math.prod(each)

    def row(position: int, owner: object = owner) -> np.ndarray:
        # Reading, unlike mapping, keeps the pages of a large file out of this process's memory.
        return np.fromfile(path, dtype, size, offset=offset + position * size * dtype.itemsize).reshape(each)

    return _samples(mapped.shape, row, y, shape, name)


def _choose(members: list[zipfile.ZipInfo], path: Path) -> tuple[zipfile.ZipInfo, zipfile.ZipInfo | None]:
    named = {member.filename.removesuffix(".npy").lower(): member for member in members}
    x, y = (next((named[n] for n in names if n in named), None) for names in (_SAMPLE_NAMES, _LABEL_NAMES))
    if len(members) in (1, 2):
        x = x or max((member for member in members if member is not y), key=lambda m: m.file_size, default=None)
        y = y or next((member for member in members if member is not x), None)
    if x is None:
        raise EdgePadError(f"{path} holds {some(named)}. Save the samples as x, and their labels, if any, as y.")
    return x, y


def from_file(path: Path, shape: tuple[int, ...]) -> Samples:
    try:
        if path.suffix.lower() == ".npy":
            return _from_npy(str(path), None, shape, str(path))
        with zipfile.ZipFile(path) as archive:
            x, y = _choose(archive.infolist(), path)
            if x.file_size > MAX_UNPACKED_BYTES or (y and y.file_size > 1 << 30):
                raise EdgePadError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, or its labels to 1 GB.")
            labels = y and np.lib.format.read_array(archive.open(y), allow_pickle=False)
            folder = tempfile.TemporaryDirectory()
            unpacked = os.path.join(folder.name, "x.npy")
            with archive.open(x) as source, open(unpacked, "wb") as target:
                shutil.copyfileobj(source, target)
        return _from_npy(unpacked, labels, shape, str(path), folder)
    except EdgePadError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise EdgePadError(f"{path} cannot be read ({error}). Save plain numeric arrays with NumPy.") from error


def from_iterable(data: Any, shape: tuple[int, ...]) -> Samples:
    """Items are samples or batches, alone or in (x, y) pairs. The iterable is read once."""
    if hasattr(data, "as_numpy_iterator"):
        if int(data.cardinality()) == -1:
            raise EdgePadError("The tf.data set repeats without end. Remove .repeat(), or add .take(count).")
        names, items = getattr(data, "class_names", None), data.as_numpy_iterator()
    else:
        try:
            names, items = None, iter(data)
        except TypeError as error:
            raise EdgePadError(f"Data is a path, arrays or an iterable, not {type(data).__name__}.") from error
    spool = Spool()
    entries: list[Any] = []
    batch: list[Any]
    tags: list[Tag] = []
    for item in items:
        x, y = item[:2] if isinstance(item, tuple) and len(item) in (2, 3) else (item, None)
        if isinstance(x, str | os.PathLike):
            batch, labels = [Path(x)], [y]
        else:
            array = np.asarray((ImageOps.exif_transpose(x) or x).convert("RGB") if isinstance(x, Image.Image) else x)
            if array.dtype.kind not in "fiub":
                raise EdgePadError(f"Sample {len(entries)} is {type(x).__name__}, not numbers, an image or a path.")
            single = array.ndim <= len(shape) and not (array.ndim == 3 and not _is_one_sample(array.shape, shape))
            batch, labels = ([spool.put(array)], [y]) if single else ([spool.put(row) for row in array], y)
        entries += batch
        if y is not None:
            tags += _tags(labels, len(batch))
        if len(entries) > MAX_SAMPLES:
            raise EdgePadError(f"The data yields more than {MAX_SAMPLES} samples. Give an iterable that ends.")
    if tags and len(tags) != len(entries):
        raise EdgePadError(f"Only {len(tags)} of the {len(entries)} samples have a label. Label all of them, or none.")
    return Samples(
        len(entries),
        lambda position: entry if isinstance(entry := entries[position], Path) else spool.get(entry),
        lambda position: f"data[{position}]",
        ([names[tag] for tag in tags] if names else tags) or None,
    )
