"""The task of a detector whose objects are tracked: has any of them come, gone or moved?"""

import math
from collections.abc import Sequence
from typing import Any

from edge_pad._base import log_odds
from edge_pad._tasks.detect import ObjectTask
from edge_pad._tasks.detections import DetectedObject, Detections

_JITTER = 0.15  # of a box's size; the edges of an object that stands still move by less


def size_of(box: Any) -> float:
    """The side of a square with the same area."""
    return math.sqrt(max((box[2] - box[0]) * (box[3] - box[1]), 1.0))


def has_shifted(before: Any, after: Any, edges: Any = min) -> bool:
    """Two opposite edges must have moved, as a passer-by who hides a part moves only one. With `max`, one will do."""
    left, top, right, bottom = (abs(new - old) for old, new in zip(before, after, strict=True))
    return bool(max(edges(left, right), edges(top, bottom)) > _JITTER * size_of(before))


class MotionTask(ObjectTask):
    """An answer is changed if one of the two has an object where the other has no box, of any score or class.

    So a parked car whose score flickers around the threshold changes nothing.
    """

    def loss(self, given: Detections, whole: Detections) -> float:
        return float(max(_best_new(whole.objects, given), _best_new(given.objects, whole)) > 0)

    def margin(self, given: Detections, computed: Detections) -> float:
        best = max(_best_new(computed._candidates, given), _best_new(given.objects, computed))
        return log_odds(self.threshold) - log_odds(best, floor=self._lowest / 10)


def _best_new(objects: Sequence[DetectedObject], other: Detections) -> float:
    """The highest score among those of `objects` that are not in `other`."""
    new = (one for one in objects if all(has_shifted(known.box, one.box) for known in other._candidates))
    return next((one.confidence for one in new), 0.0)
