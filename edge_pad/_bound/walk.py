"""The walk along a path of thresholds, from cautious to bold."""

from collections.abc import Callable, Iterable

import numpy as np

from edge_pad._format import Metric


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
