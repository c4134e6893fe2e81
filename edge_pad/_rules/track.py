"""One object over time: where it will be, what it is, and whether it has moved."""

import math
from collections import defaultdict

import numpy as np

from edge_pad._tasks import DetectedObject, has_shifted, size_of

_LOST = 0.8  # seconds for which an object may go unseen and still be there
_REMEMBERED = 120.0  # seconds for which an unseen object that stood still keeps its place, so that it is never new
_AT_REST = 1.0  # seconds without a step, after which an object is expected to stay where it is
_PARKED = 10.0  # seconds without a step, after which it no longer counts as moving
_NEW_SPEED = 0.7  # the weight of the latest look in the speed
# How far from its predicted place an object may be found, in its own sizes.
_REACH_AT_REST, _REACH_IN_MOTION, _REACH_AT_FIRST = 0.4, 0.9, 1.6


class Track:
    """Boxes are arrays of left, top, right and bottom. A step is a shift of the whole box, by more than its jitter."""

    def __init__(self, time: float, found: DetectedObject) -> None:
        self.box, self.confidence = np.array(found.box), found.confidence  # the last box, and the highest score
        self.velocity = np.zeros(2)  # pixels a second
        self.looks = 1  # that have shown it
        self._seen_at = self._stepped_at = self._looked_at = time
        self._missed_at = math.inf  # the first look since then that did not show it
        self._moved_at = -math.inf
        self._steps = [self.box]  # where it was after each of the last two
        self._scores = defaultdict(float, {found.label: found.confidence})

    @property
    def label(self) -> str:
        """The class with the highest sum of scores, so a car that is called a truck for a moment stays a car."""
        return max(self._scores, key=self._scores.__getitem__)

    @property
    def size(self) -> float:
        return size_of(self.box)

    def box_at(self, time: float) -> np.ndarray:
        x, y = self.velocity * (0.0 if self.is_at_rest else min(time - self._seen_at, _AT_REST))
        return np.asarray(np.add(self.box, (x, y, x, y)))

    @property
    def reach(self) -> float:
        if self.is_at_rest:
            return _REACH_AT_REST
        return _REACH_AT_FIRST if self.looks == 1 else _REACH_IN_MOTION

    @property
    def is_at_rest(self) -> bool:
        """As of the last look, however long ago that was."""
        return self._looked_at - self._stepped_at > _AT_REST

    @property
    def is_missing(self) -> bool:
        return self._missed_at < math.inf

    def is_moving(self, time: float) -> bool:
        return time - self._moved_at < _PARKED

    def is_there(self, time: float) -> bool:
        return time - self._missed_at < _LOST

    def is_over(self, time: float) -> bool:
        was_under_way = self._seen_at - self._moved_at < _AT_REST
        return time - self._missed_at > (_LOST if was_under_way else _REMEMBERED)

    def miss(self, time: float) -> None:
        self._missed_at, self._looked_at = min(self._missed_at, time), time

    def see(self, time: float, found: DetectedObject) -> None:
        box = np.array(found.box)
        if time > self._seen_at:
            velocity = (foot_of(box) - foot_of(self.box)) / (time - self._seen_at)
            self.velocity += (1.0 if self.looks == 1 else _NEW_SPEED) * (velocity - self.velocity)
        self.confidence = max(found.confidence, self.confidence if self.is_there(time) else 0.0)
        self.box, self._missed_at = box, math.inf
        self._seen_at = self._looked_at = time
        self.looks += 1
        self._scores[found.label] += found.confidence
        if has_shifted(self._steps[-1], box):
            self._step(time)

    def _step(self, time: float) -> None:
        """To move takes a second step that leads further. One alone may be a jump to another box of the same object."""
        first, last = self._steps[0], self._steps[-1]
        goes_on = np.dot(last - first, self.box - last) > 0 and time - self._stepped_at < _PARKED
        if goes_on or self.is_moving(time):
            self._moved_at = time
        self._steps, self._stepped_at = [last, self.box], time


def foot_of(boxes: np.ndarray) -> np.ndarray:
    """The middle of the bottom edge, of one box or of each."""
    return np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], axis=-1)
