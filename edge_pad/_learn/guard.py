"""An exit's guard, which refers whatever might be a taught label to the whole model.

It is a linear discriminant for each pair of the exit's answer and a taught label: how far do the features lie from the
answer's centre towards the label's samples? The exit's novelty tables give the centres and the covariance, so nothing
is fitted. Distances are in standard deviations of the answer's class.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine import unit_length
from edge_pad._format import Manifest, Tables
from edge_pad._learn.head import TaughtHead
from edge_pad._learn.lessons import Sighting

_REFERRED = 0.025  # the share of a class that all taught labels together refer, at most, for lying near them
_PART = 0.2  # of the way to a label's samples, where that is further
_FURTHEST = 4.0
_NEVER = 1e6
# Where teaching moves a whole class, no direction tells the moved samples apart. So the less room that the class's
# centre has at the model's end (first row), the nearer the limit (second row), down to referring all of the class.
_BY_ROOM = ((0.7, 1.15, 2.0, 3.0, 4.0), (-10.0, 0.0, 1.3, 2.5, _FURTHEST))


@dataclass(frozen=True)
class Guard:
    """Refer where (toward[g] - away[answer]) @ unit > limits[answer, g] for any g."""

    toward: np.ndarray  # (taught labels, width)
    away: np.ndarray  # (classes, width)
    limits: np.ndarray  # (classes, taught labels)

    def bound_to(self, features: np.ndarray) -> Callable[[int], bool]:
        """A function from the exit's best row to whether `features` are referred."""
        work = np.zeros(self.away.shape[1], np.float32)
        return bind_kernel(_refers, self.toward, self.away, self.limits, work, features, then=(0,))


def _refers_numpy(
    toward: np.ndarray, away: np.ndarray, limits: np.ndarray, work: np.ndarray, features: np.ndarray, row: int
) -> bool:
    unit = unit_length(features, len(work))
    return bool((toward @ unit - away[row] @ unit > limits[row]).any())


@kernel(_refers_numpy)
def _refers(
    toward: np.ndarray, away: np.ndarray, limits: np.ndarray, work: np.ndarray, features: np.ndarray, row: int
) -> bool:
    width, own = len(work), away[row]
    work[:] = 0
    for start in range(0, len(features), width):
        cell = features[start : start + width]
        for i in range(width):
            work[i] += cell[i]
    squares = np.float32(1e-12)
    for i in range(width):
        squares += work[i] * work[i]
    for label in range(len(toward)):
        line, total = toward[label], np.float32(0)
        for i in range(width):
            total += (line[i] - own[i]) * work[i]
        if total > limits[row, label] * np.sqrt(squares):
            return True
    return False


def _times_precision(tables: Tables, rows: np.ndarray) -> np.ndarray:
    white = rows.astype(np.float64) * tables["scale"]
    return (white - white @ tables["basis"].T @ tables["basis"]) * tables["scale"]


def _boldest(manifest: Manifest, exit: int) -> float:
    """The exit's lowest threshold. A lesson that could leave there is always referred."""
    thresholds = [
        setting.thresholds[plan.exits.index(exit)]
        for plan in manifest.plans
        for setting in [*plan.settings, plan.uncertified]
        if setting and exit in plan.exits
    ]
    return min((threshold for threshold in thresholds if threshold is not None), default=-np.inf)


def fit_guard(head: TaughtHead, exit: int) -> Guard | None:
    """For the bundle's exit of this index. None where every lesson only confirmed the model."""
    changed, room = {}, {}
    for row, (position, lessons) in enumerate(zip(head.positions.tolist(), head.by_label.values(), strict=True)):
        if seen := [lesson.sightings[exit] for lesson in lessons if lesson.seen.answer != position]:
            changed[position] = seen
            lead = head.lifts[row] * head.weights[row + 1] - head.weights[0]
            room[position] = head.basis.table_space.room_before(lead)
    manifest, tables = head.basis.bundle.manifest, head.basis.novelty_tables(f"exits/{exit}")
    return _discriminants(tables, manifest.classes, changed, room, _boldest(manifest, exit)) if changed else None


def _discriminants(
    tables: Tables,
    classes: Sequence[int],
    changed: Mapping[int, Sequence[Sighting]],
    room: Mapping[int, np.ndarray],
    boldest: float,
) -> Guard:
    """From an exit's novelty tables, whose rows are `classes`.

    Args:
        changed: For each taught label's class, the lessons of it that the model had answered otherwise.
        room: For each such class: how far each of `classes` lies, at the model's end, from being answered as it.
    """
    middle = tables["centre"][-1]  # offsets from it keep the products small, and so exact enough in float32
    centres = tables["centre"][:-1] - middle
    means = np.stack([np.mean([sighting.unit for sighting in seen], 0) for seen in changed.values()]) - middle
    toward, away = _times_precision(tables, means), _times_precision(tables, centres)
    at_centres = centres @ toward.T - (centres * away).sum(1, keepdims=True)
    at_means = (means * toward).sum(1) - away @ means.T
    apart = np.sqrt(np.maximum(at_means - at_centres, 1e-6))
    at_centres += toward @ middle - (away @ middle)[:, None]
    nearest = NormalDist().inv_cdf(1 - _REFERRED / len(means))
    steps = np.clip(_PART * apart, nearest, max(_FURTHEST, nearest))
    row_of = {answer: row for row, answer in enumerate(classes)}
    for column, (label, seen) in enumerate(changed.items()):
        steps[:, column] = np.minimum(steps[:, column], np.interp(room[label], *_BY_ROOM))
        for sighting in seen:
            if sighting.certainty >= boldest and (row := row_of.get(sighting.answer)) is not None:
                along = (toward[column] - away[row]) @ sighting.unit - at_centres[row, column]
                steps[row, column] = min(steps[row, column], along / apart[row, column] - 0.1)
        if label in row_of:
            steps[row_of[label], column] = _NEVER
    limits = at_centres + steps * np.maximum(apart, 1.0 * (np.abs(steps) >= 10))
    toward, away, limits = (np.ascontiguousarray(array, np.float32) for array in (toward, away, limits))
    return Guard(toward, away, limits)
