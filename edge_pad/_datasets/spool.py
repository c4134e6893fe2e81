"""Arrays kept in a temporary file. The file has no name, so nothing is left however the process ends."""

import io
import os
import tempfile
import weakref
from typing import IO

import numpy as np

from edge_pad._base import EdgePadError, temporary_writes

MAX_UNPACKED_BYTES = 64 << 30


def nameless_file() -> IO[bytes]:
    with temporary_writes():
        return tempfile.TemporaryFile(buffering=0)


def write_all(file: IO[bytes], content: bytes) -> None:
    rest = memoryview(content)
    with temporary_writes():
        while rest:
            rest = rest[file.write(rest) :]


class Spool:
    def __init__(self) -> None:
        self._file, self._offsets = nameless_file(), list[int]()
        weakref.finalize(self, self._file.close)

    def put(self, array: np.ndarray) -> int:
        """Returns the array's position among those that were put, counting from 0."""
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        if self._offsets[-1] > MAX_UNPACKED_BYTES:
            raise EdgePadError(f"The data holds more than {MAX_UNPACKED_BYTES >> 30} GB. Give a part of it.")
        content = io.BytesIO()
        np.save(content, array, allow_pickle=False)
        write_all(self._file, content.getvalue())
        return len(self._offsets) - 1

    def get(self, position: int) -> np.ndarray:
        self._file.seek(self._offsets[position])
        return np.load(self._file, allow_pickle=False)
