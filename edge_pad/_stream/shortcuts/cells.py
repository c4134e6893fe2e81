"""A frame as a coarse grid of cells: the mean of each one, in each of the frame's planes and channels."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edge_pad._base import COMPILED, bind_kernel, kernel

if COMPILED:
    from edge_pad._stream.shortcuts.cell_sums import read_cells

CELLS = 900  # so that a visitor of 0.1% of the frame is about as large as one
_RUN, _SHORT_RUN = 16, 8  # pixels that are added in one step; the short run is for a colour plane of half the width
_MOST_RUNS = 64  # in one cell, or its 16-bit totals would overflow


def _any_plane() -> np.ndarray:
    """An example for `bind_kernel` that stands for every layout: crops, padded rows, read-only memory."""
    plane = np.zeros((4, 4), np.uint8)[::2, ::2]
    plane.flags.writeable = False
    return plane


# The rows of a cell that are read and the gap between them; its runs in a row, a run's pixels, and their channels.
_Cell = tuple[int, int, int, int, int]


def _read_numpy(
    tops: np.ndarray, lefts: np.ndarray, cell: _Cell, totals: np.ndarray, means: np.ndarray, plane: np.ndarray
) -> None:
    rows, gap, runs, run, channels = cell
    bands = plane[tops[:, None] + gap * np.arange(rows)].sum(1, dtype=np.int32).reshape(len(tops), -1, channels)
    sums = bands[:, lefts[:, None] + np.arange(runs * run)].sum(2)
    means[:] = sums.ravel().astype(np.float32) * np.float32(1 / (rows * runs * run))


@kernel(_read_numpy, exact=True)
def _read(
    tops: np.ndarray, lefts: np.ndarray, cell: _Cell, totals: np.ndarray, means: np.ndarray, plane: np.ndarray
) -> None:
    if cell[4] == 3:
        read_cells(tops, lefts, cell, totals, means, plane, _RUN, 3)
    elif cell[4] == 4:
        read_cells(tops, lefts, cell, totals, means, plane, _RUN, 4)
    elif cell[3] == _RUN:
        read_cells(tops, lefts, cell, totals, means, plane, _RUN, 1)
    else:
        read_cells(tops, lefts, cell, totals, means, plane, _SHORT_RUN, 1)


def _starts(length: int, size: int, seen: float) -> np.ndarray:
    """Of cells that cover the middle share `seen` of a side. They overlap a little where they do not fit evenly."""
    span = max(round(length * seen), size)
    return ((length - span) // 2 + np.linspace(0, span - size, math.ceil(span / size))).round().astype(np.intp)


def _as_rows(plane: np.ndarray) -> np.ndarray:
    """(height, bytes), without a copy wherever a row's bytes lie side by side. The channels' order may change."""
    if plane.ndim == 3:
        plane = (plane[..., ::-1] if plane.strides[2] < 0 else plane).reshape(len(plane), -1)
    return plane if plane.strides[1] == 1 else np.ascontiguousarray(plane)


class _PlaneGrid:
    """The cells of one plane. `side` is a cell's in this plane's pixels, and `seen` the shares of its two sides."""

    def __init__(self, shape: tuple[int, ...], side: float, seen: tuple[float, float], rows_read: int) -> None:
        height, width, channels = (*shape, 1)[:3]
        run = _SHORT_RUN if channels == 1 and side < 0.75 * _RUN else _RUN
        runs = min(max(round(side / run), 1), width // run, _MOST_RUNS)
        tall = min(max(round(side), 1), height)
        tops, lefts = _starts(height, tall, seen[0]), _starts(width, runs * run, seen[1])
        rows = min(max(round(rows_read / len(tops)), 1), tall, _MOST_RUNS // runs)
        gap = tall // rows
        self.size = len(tops) * len(lefts) * channels
        tops += (tall - 1 - gap * (rows - 1)) // 2
        self._layout = tops, lefts, (rows, gap, runs, run, channels), np.zeros(len(lefts) * run * channels, np.uint16)

    def writing_to(self, means: np.ndarray) -> Callable[[np.ndarray], None]:
        return bind_kernel(_read, *self._layout, means, then=(_any_plane(),))


def has_cells(planes: Sequence[np.ndarray]) -> bool:
    """Are these a picture's bytes, and wide enough for a cell?"""
    return all(
        plane.dtype == np.uint8
        and plane.ndim in (2, 3)
        and plane.shape[2:] in ((), (1,), (3,), (4,))
        and len(plane) > 0
        and plane.shape[1] >= _RUN
        for plane in planes
    )


class CellGrid:
    """`read` puts the cells of a frame's planes into `means`. Every frame must have the form of the first one.

    A cell is read across its whole width, on evenly spaced rows: about `rows_read` in the frame. With `aspect`
    (width / height), the grid covers only the middle part of that form, which is all that a cropping model sees.
    """

    def __init__(self, planes: Sequence[np.ndarray], rows_read: int, aspect: float | None = None) -> None:
        height, width = planes[0].shape[:2]
        seen = (1.0, 1.0) if aspect is None else (min(width / aspect / height, 1.0), min(height * aspect / width, 1.0))
        side = max(math.sqrt(height * seen[0] * width * seen[1] / CELLS), 2 * height * seen[0] / rows_read, _RUN)
        shares = [plane.shape[1] / width for plane in planes]
        grids = [_PlaneGrid(p.shape, side * s, seen, round(rows_read * s)) for p, s in zip(planes, shares, strict=True)]
        self.means = np.zeros(sum(grid.size for grid in grids), np.float32)
        parts = np.split(self.means, np.cumsum([grid.size for grid in grids])[:-1])
        self._readers = [grid.writing_to(part) for grid, part in zip(grids, parts, strict=True)]
        self.brightness = grids[0].size  # so many of the means come from the first plane

    def read(self, planes: Sequence[np.ndarray]) -> None:
        for read, plane in zip(self._readers, planes, strict=False):
            read(_as_rows(plane))
