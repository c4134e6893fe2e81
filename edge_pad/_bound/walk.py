"""The walk along a path of thresholds, from cautious to bold."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from edge_pad._format import Metric

_STORED_POINTS = 100


def first_taken(passes: np.ndarray) -> np.ndarray:
    """For (exits, samples) of whether an exit would answer: the exit that does; the number of exits if none does."""
    return np.vstack([passes, np.ones((1, passes.shape[1]), bool)]).argmax(0)


def losses_of(metric: Metric, said: np.ndarray, whole: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    if metric == "disagreement":
        return (said != whole).astype(np.int8)
    return (whole == truth).astype(np.int8) - (said == truth)


def last_certified(path: Iterable[np.ndarray], holds: Callable[[np.ndarray], bool]) -> int | None:
    """Fixed-sequence testing: the last point before the first failure, given each point's losses."""
    last, passed = None, None
    for index, losses in enumerate(path):
        if not (passed is not None and np.array_equal(losses, passed)) and not holds(losses):
            break
        last, passed = index, losses
    return last


def stored_path(path: np.ndarray) -> list[list[float | None]]:
    """For the manifest: at most about a hundred of the points, with few digits."""
    points = path[:: len(path) // _STORED_POINTS + 1]
    return [[float(f"{value:.5g}") if math.isfinite(value) else None for value in point] for point in points]


def path_from(stored: Sequence[Sequence[float | None]], exits: int) -> np.ndarray:
    points = [[math.inf if value is None else value for value in point] for point in stored]
    return np.array(points, float).reshape(len(points), exits)
