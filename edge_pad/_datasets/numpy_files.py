"""Samples from .npy and .npz files, read a row at a time so that a large file stays out of memory."""

import math
import os
import weakref
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from edge_pad._base import EdgePadError, some
from edge_pad._datasets.arrays import from_arrays, from_rows, is_one_sample
from edge_pad._datasets.samples import Samples
from edge_pad._datasets.spool import MAX_UNPACKED_BYTES, nameless_file, write_all

_SAMPLE_NAMES = ("x", "images", "data", "features", "samples", "inputs")
_LABEL_NAMES = ("y", "labels", "label", "targets", "target")


class _Rows:
    """An open .npy file, which it closes."""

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


def _samples(rows: _Rows, y: Any, shape: tuple[int, ...], name: str) -> Samples:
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
    return _samples(rows, labels, shape, str(path))


def from_numpy_file(path: Path, shape: tuple[int, ...]) -> Samples:
    try:
        if path.suffix.lower() == ".npy":
            return _samples(_Rows(path.open("rb")), None, shape, str(path))
        return _from_archive(path, shape)
    except EdgePadError:
        raise
    except Exception as error:  # a damaged header can fail anywhere in Python's parser, and a damaged zip in zlib
        raise EdgePadError(f"{path} cannot be read ({error}). Save plain numeric arrays with NumPy.") from error
