"""Where a picture's edges run, which a fixed camera shows the same in any light.

A network pools its features over the whole picture, and so hardly sees that a camera was turned, or that a thin gate
has swung. The layout keeps just that: for each cell of a grid, how much more the picture bends in each of four
directions than in all of them. benchmarks/sensor.py shows what it adds.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from edge_pad._engine import averaging, unit_length
from edge_pad._format import Input

SIDE = 32  # of the thumbnail; at this size, sensor noise and rain average out
CELL = 4  # of the thumbnail's pixels: an edge may move this far and stay in its cell
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
LAYOUT_SIZE = (SIDE // CELL) ** 2 * len(DIRECTIONS)
# A cell's edges are divided by its own strength, so that the light drops out. These two are added to that strength, so
# that the noise in a flat cell stays small: a part of the picture's mean strength, and some grey levels.
PART_OF_MEAN, GREY_LEVELS = 0.3, 6.0
SHARED = 0.5  # the part that is taken away of a direction's mean over all cells, since many scenes share it
FAINT = 0.07**2 * LAYOUT_SIZE  # the squared length below which a layout shrinks, so that a blur resembles nothing
NO_LAYOUT = np.zeros(0, np.float32)

_FURTHEST = 5  # cells; at a greater shift too little overlaps
_SWAYED = 0.9  # what a fit at a shift of one cell, as wind makes, counts as one in place


def _neighbours() -> np.ndarray:
    """Positions in the thumbnail: (cells, directions, a cell's pixels, 3) for each pixel between its neighbours."""
    grid = np.pad(np.arange(SIDE * SIDE).reshape(SIDE, SIDE), 1, mode="edge")
    shifted = [[np.roll(grid, (s * down, s * across), (0, 1)) for s in (-1, 0, 1)] for down, across in DIRECTIONS]
    cells = np.array(shifted)[..., 1:-1, 1:-1].reshape(len(DIRECTIONS), 3, SIDE // CELL, CELL, SIDE // CELL, CELL)
    return cells.transpose(2, 4, 0, 3, 5, 1).reshape(-1, len(DIRECTIONS), CELL * CELL, 3)


NEIGHBOURS = _neighbours()
BEND = np.array([-1, 2, -1], np.float32)
PER_PIXEL = (1 / np.hypot(*np.transpose(DIRECTIONS)) / CELL**2).astype(np.float32)  # a diagonal step is longer


class LayoutReader:
    """The thumbnail of a picture is rows @ picture @ columns.T, over the channels' weighted sum."""

    def __init__(self, spec: Input) -> None:
        height, width, channels = (*spec.shape, 1)[:3]
        grey = np.broadcast_to(spec.pixels.std if spec.pixels else 1.0, channels) / channels
        self.rows, self.columns, self.grey = averaging(SIDE, height), averaging(SIDE, width), grey.astype(np.float32)
        self._across = np.kron(self.columns, self.grey).T

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        """Of length 1 at most."""
        thumbnail = self.rows @ raw.reshape(self.rows.shape[1], -1).astype(np.float32) @ self._across
        edges = np.abs(thumbnail.ravel()[NEIGHBOURS].reshape(-1, 3) @ BEND).reshape(NEIGHBOURS.shape[:3]).sum(2)
        edges *= PER_PIXEL
        strength = edges.mean(1, keepdims=True)
        layout = (edges - strength) / (strength + PART_OF_MEAN * strength.mean() + GREY_LEVELS)
        layout = (layout - SHARED * layout.mean(0)).ravel()
        return (layout / np.sqrt(layout @ layout + FAINT)).astype(np.float32)


class Viewpoint:
    """Does a picture fit the lessons better somewhere else than where they were taken?

    Bad light or an unusual state weakens the fit at every shift alike. A turn moves the best fit, or leaves only
    chance fits, of which nearly all lie at some shift. So this needs no threshold on how good a fit must be.
    """

    def __init__(self, layouts_by_label: Sequence[np.ndarray]) -> None:
        cells, shifts = SIDE // CELL, range(-_FURTHEST, _FURTHEST + 1)
        by_distance: list[list[np.ndarray]] = [list(np.vstack(layouts_by_label)), [], []]  # 0, 1, and more cells
        for layouts in layouts_by_label:
            grid = np.pad(layouts.mean(0).reshape(cells, cells, -1), [(_FURTHEST, _FURTHEST)] * 2 + [(0, 0)])
            for down, across in itertools.product(shifts, shifts):
                moved = grid[_FURTHEST + down :, _FURTHEST + across :][:cells, :cells].ravel()
                by_distance[min(max(abs(down), abs(across)), 2)].append(moved)
        still, swayed, self.shifted = (unit_length(np.array(rows), LAYOUT_SIZE) for rows in by_distance)
        self.in_place = np.vstack([still, _SWAYED * swayed])

    def lead_of_shifted(self, layout: np.ndarray) -> float:
        return float((self.shifted @ layout).max() - (self.in_place @ layout).max())
