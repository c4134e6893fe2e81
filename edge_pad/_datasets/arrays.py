"""Samples from arrays, iterables and tf.data, and from .npy and .npz files."""

import math
import os
import weakref
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, some
from edge_pad._datasets.samples import MAX_SAMPLES, Samples
from edge_pad._datasets.spool import MAX_UNPACKED_BYTES, Spool, nameless_file, write_all
from edge_pad._datasets.tags import Tag, single_tags, tags_of
from edge_pad._input import Unreadable, as_array, in_mode, loaded_picture, squeezed

Reader = Callable[[], Any]  # gives one sample

_SAMPLE_NAMES = ("x", "images", "data", "features", "samples", "inputs")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target")


def is_one_sample(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    if squeezed(found) == squeezed(shape):
        return True
    has_channels_first = shape[2:] == (3,) and found == (3, *shape[:2])
    return len(shape) == len(found) == 3 and (has_channels_first or found[-1] in (1, 3, 4))


def from_rows(count: int, row: Callable[[int], Any], y: Any, name: str) -> Samples:
    samples = Samples(count, row, lambda position: f"{name}[{position}]")
    return samples if y is None else replace(samples, tags=single_tags(tags_of(y, count), samples.name))


def from_arrays(x: Any, y: Any, shape: tuple[int, ...], name: str = "data") -> Samples:
    if not hasattr(x, "__array__") or (name == "data" and np.asarray(x).dtype.kind in "OU"):
        samples = from_iterable(x, shape)  # a list, or a column of paths
        return from_rows(samples.count, samples.get, y, name)
    array = np.asarray(x)
    if array.ndim < 2 or (y is None and is_one_sample(array.shape, shape)):
        array = array[None]
    return from_rows(len(array), array.__getitem__, y, name)


def _items(data: Any) -> Iterator[Any]:
    if hasattr(data, "as_numpy_iterator"):
        if int(data.cardinality()) == -1:
            raise EdgePadError("The tf.data set repeats without end. Remove .repeat(), or add .take(count).")
        return data.as_numpy_iterator()
    try:
        return iter(data)
    except TypeError as error:
        raise EdgePadError(f"Data is a path, arrays or an iterable, not {type(data).__name__}.") from error


def _spooled(spool: Spool, array: np.ndarray, restore: Callable[[np.ndarray], Any] = np.asarray) -> Reader:
    position = spool.put(array)
    return lambda: restore(spool.get(position))


def _refuse(problem: str) -> NoReturn:
    raise Unreadable(problem)


def _readers(x: Any, name: str, shape: tuple[int, ...], spool: Spool) -> tuple[list[Reader], bool]:
    """For each sample in `x`, a function that gives it back in the form in which it came; and whether it is a batch."""
    if isinstance(x, str | os.PathLike):
        return [partial(Path, x)], False
    if isinstance(x, bytes | bytearray):
        return [_spooled(spool, np.frombuffer(x, np.uint8), np.ndarray.tobytes)], False
    if isinstance(x, Image.Image):
        try:
            picture = loaded_picture(x)
            pixels = picture[..., 0] if isinstance(picture, np.ndarray) else np.asarray(in_mode(picture, "RGB"))
        except Unreadable as error:
            return [partial(_refuse, f"{name}: {error}")], False
        return [_spooled(spool, pixels, Image.fromarray)], False
    array = as_array(x, name)
    is_batch = array.ndim > len(shape) or (array.ndim == 3 and not is_one_sample(array.shape, shape))
    return [_spooled(spool, row) for row in (array if is_batch else [array])], is_batch


def from_iterable(data: Any, shape: tuple[int, ...]) -> Samples:
    """Items are samples or batches, alone or in (x, y) pairs. The iterable is read once."""
    spool, entries, marks = Spool(), list[Reader](), list[Tag | None]()
    for item in _items(data):
        x, y = item[:2] if isinstance(item, tuple) and len(item) in (2, 3) else (item, None)
        readers, is_batch = _readers(x, f"data[{len(entries)}]", shape, spool)
        entries += readers
        if y is not None:
            marks += tags_of(y if is_batch else [y], len(readers))
        if len(entries) > MAX_SAMPLES:
            raise EdgePadError(f"The data yields more than {MAX_SAMPLES} samples. Give an iterable that ends.")
    if marks and len(marks) != len(entries):
        raise EdgePadError(f"Only {len(marks)} of the {len(entries)} samples have a label. Label all of them, or none.")
    tags, names = single_tags(marks, "data[{}]".format), getattr(data, "class_names", None) or ()
    if tags and names:
        tags = [names[int(tag)] for tag in tags]
    return Samples(len(entries), lambda n: entries[n](), "data[{}]".format, tags or None, class_order=names)


class _Rows:
    """An open .npy file, which it closes. It is read a row at a time, so that a large file stays out of memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        weakref.finalize(self, file.close)

    def read_header(self) -> None:
        file, npy = self.file, np.lib.format
        file.seek(0)
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        self.shape, self.by_columns, self._dtype = read_header(file)
        self._start = file.tell()
        if self._dtype.kind not in "fiub":
            raise ValueError(f"it holds the type {self._dtype}")
        if not 0 <= math.prod(self.shape) * self._dtype.itemsize <= file.seek(0, os.SEEK_END) - self._start:
            raise ValueError("it is cut short")

    def whole(self) -> np.ndarray:
        self.file.seek(0)
        return np.lib.format.read_array(self.file, allow_pickle=False)

    def row(self, position: int) -> np.ndarray:
        row = np.empty(self.shape[1:], self._dtype)
        self.file.seek(self._start + position * row.nbytes)
        self.file.readinto(row.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
        return row


def _from_npy(rows: _Rows, y: Any, shape: tuple[int, ...], name: str) -> Samples:
    rows.read_header()
    if len(rows.shape) < 2 or rows.by_columns or is_one_sample(rows.shape, shape):
        return from_arrays(rows.whole(), y, shape, name)
    return from_rows(rows.shape[0], rows.row, y, name)


def _choose(members: list[zipfile.ZipInfo], path: Path) -> tuple[zipfile.ZipInfo, zipfile.ZipInfo | None]:
    named = {member.filename.removesuffix(".npy").lower(): member for member in members}
    x, y = (next((named[n] for n in names if n in named), None) for names in (_SAMPLE_NAMES, _LABEL_NAMES))
    if len(members) in (1, 2):
        x = x or max((member for member in members if member is not y), key=lambda m: m.file_size, default=None)
        y = y or next((member for member in members if member is not x), None)
    if x is None:
        raise EdgePadError(f"{path} holds {some(named)}. Save the samples as x, and their labels, if any, as y.")
    return x, y


def _from_archive(path: Path, shape: tuple[int, ...]) -> Samples:
    with zipfile.ZipFile(path) as archive:
        x, y = _choose(archive.infolist(), path)
        if x.file_size > MAX_UNPACKED_BYTES or (y and y.file_size > 1 << 30):
            raise EdgePadError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB, or its labels to 1 GB.")
        labels = y and np.lib.format.read_array(archive.open(y), allow_pickle=False)
        rows = _Rows(nameless_file())
        with archive.open(x) as source:
            while block := source.read(1 << 20):
                write_all(rows.file, block)
    return _from_npy(rows, labels, shape, str(path))


def from_numpy_file(path: Path, shape: tuple[int, ...]) -> Samples:
    try:
        if path.suffix.lower() == ".npy":
            return _from_npy(_Rows(path.open("rb")), None, shape, str(path))
        return _from_archive(path, shape)
    except EdgePadError:
        raise
    except Exception as error:  # a damaged header can fail anywhere in Python's parser, and a damaged zip in zlib
        raise EdgePadError(f"{path} cannot be read ({error}). Save plain numeric arrays with NumPy.") from error
