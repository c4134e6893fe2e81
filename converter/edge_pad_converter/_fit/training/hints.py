"""What the model's inner layers hold at each place in a sample, for a student to predict from its own.

A few logits say little about a sample. With hints, a student learns as much in a fraction of the steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._engine import as_grid
from edge_pad_converter._fit.training.students import Student, grid_cuts
from edge_pad_converter._graph import MAX_CHANNELS, Cut, Graph, Shape, shapes_in, work_of, work_to

# For the student's last grid, and the one before it: a share of the model's work, and the directions kept there.
_TAPS = ((1.0, 64), (0.68, 32))
_NEAR = 0.25  # of the model's work. A cut that is further from its place holds something else, such as pixels.
_LARGEST = 1e3  # standard deviations, which float16 can hold


@dataclass(frozen=True)
class Hint:
    value: int  # of the student
    wanted: np.ndarray  # float16 (views, rows, columns, directions)


def _averaging(cells: int, given: int) -> np.ndarray:
    """The matrix that takes `given` places along a side to `cells`, by their overlap."""
    edges, places = np.linspace(0, given, cells + 1)[:, None], np.arange(given)
    overlap = np.minimum(edges[1:], places + 1) - np.maximum(edges[:-1], places)
    return (np.maximum(overlap, 0) * cells / given).astype(np.float32)


@dataclass(frozen=True)
class Tap:
    """A cut of the model, and the value of the student that is to resemble it."""

    cut: Cut
    value: int
    shape: Shape  # of its hint for one view

    @cached_property
    def _sides(self) -> list[np.ndarray]:
        return [_averaging(*side) for side in zip(self.shape[:2], as_grid(self.cut.shape), strict=False)]

    def cells(self, activation: np.ndarray) -> np.ndarray:
        """The cut's tensor on the student's grid."""
        down, across = self._sides
        lines = down @ activation.reshape(down.shape[1], -1)
        return across @ lines.reshape(len(down), across.shape[1], -1)


def taps_for(graph: Graph, student: Student) -> list[Tap]:
    """Only cuts that keep a sample's axes will do, so a vision transformer has none.

    A copy gets only the last, since its inner layers are the model's already.
    """
    cuts = [cut for cut in graph.cuts if len(cut.shape) == len(student.sample) + 1 and not cut.relabels]
    cuts = [cut for cut in cuts if cut.shape[-1] < cut.size and cut.shape[-1] <= MAX_CHANNELS]
    depths, shapes = work_to(graph, cuts) / work_of(graph), shapes_in(student.layers, student.sample)
    last_of = {shapes[value][:2]: value for value in grid_cuts(student.layers, shapes)}
    ends, taps = sorted(last_of.values(), reverse=True), []
    for value, (depth, directions) in zip(ends[: 1 if student.is_copy else None], _TAPS, strict=False):
        if (distances := np.abs(depths - depth)).min(initial=1) < _NEAR:
            cut = cuts[distances.argmin()]
            taps.append(Tap(cut, value, (*shapes[value][:2], min(directions, cut.shape[-1]))))
    return taps


class MainDirections:
    """Those of `vectors`. A call gives other vectors along them, at the scale that gives these a variance of 1."""

    def __init__(self, vectors: np.ndarray, count: int) -> None:
        rows = vectors.reshape(-1, vectors.shape[-1])
        self._centre = rows.mean(0)
        rows = rows - self._centre
        directions = np.linalg.eigh(rows.T @ rows)[1][:, -count:]
        self._directions = directions / ((rows @ directions).std() + np.float32(1e-9))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return np.clip((vectors - self._centre) @ self._directions, -_LARGEST, _LARGEST)
