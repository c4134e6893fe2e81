"""One object over time: where it will be, what it is, and whether it has moved."""

import math
from collections import Counter
from typing import Any

import numpy as np

from edge_pad._tasks import DetectedObject, has_shifted, size_of

_LOST = 0.8  # seconds for which an object may go unseen and still be there
_REMEMBERED = 120.0  # seconds for which an unseen object that stood still keeps its place, so that it is never new
_AT_REST = 1.0  # seconds without a step, after which an object is expected to stay where it is
PARKED = 10.0  # seconds without a step, after which it no longer counts as moving
_NEW_SPEED = 0.7  # the weight of the latest look in the speed


class Track:
    """Points are complex: x + yj. A step is a shift of the whole box, by more than its jitter."""

    def __init__(self, time: float, found: DetectedObject, threshold: float) -> None:
        self.looks, self.confidence = 0, 0.0  # how many have shown it, and its highest score
        self.foot = self.velocity = 0j  # the middle of its last box's bottom edge; pixels a second
        self._seen_at = self._stepped_at = time
        self._moved_at, self._missed_at = -math.inf, math.inf  # the latter is the first look since it was seen
        self._steps = [np.array(found.box)]  # its boxes after the last two
        self._scores: Any = Counter()
        self._threshold = threshold
        self.see(time, found)

    def box_at(self, time: float) -> np.ndarray:
        shift = self.velocity * (0.0 if self.is_at_rest else min(time - self._seen_at, _AT_REST))
        return np.asarray(np.add(self._box, (shift.real, shift.imag, shift.real, shift.imag)))

    def is_moving(self, time: float, parked_after: float = PARKED) -> bool:
        return time - self._moved_at < parked_after

    def is_there(self, time: float) -> bool:
        return time - self._missed_at < _LOST

    def is_over(self, time: float) -> bool:
        was_under_way = self._seen_at - self._moved_at < _AT_REST
        return time - self._missed_at > (_LOST if was_under_way else _REMEMBERED)

    def see(self, time: float, found: DetectedObject | None, is_entering: bool = False) -> None:
        """Each look at the scene, with None if it did not show the object. The flags hold until the next."""
        if found:
            self._move(time, np.array(found.box), is_entering and not self.is_at_rest)
            self._scores[found.label] += found.confidence  # so a car that is called a truck for a moment stays a car
            self.label: str = self._scores.most_common(1)[0][0]
            self.confidence = max(found.confidence, self.confidence if self.is_there(time) else 0.0)
        self._missed_at = math.inf if found else min(self._missed_at, time)
        self.is_missing, self.is_sure = found is None, self.confidence > self._threshold
        self.is_at_rest: bool = time - self._stepped_at > _AT_REST
        self.is_under_way = self.is_sure and self.is_moving(time) and not self.is_at_rest

    def _move(self, time: float, box: np.ndarray, is_entering: bool) -> None:
        before, self.foot = self.foot, complex((box[0] + box[2]) / 2, box[3])
        if time > self._seen_at:
            velocity = (self.foot - before) / (time - self._seen_at)
            self.velocity += (1.0 if self.looks == 1 else _NEW_SPEED) * (velocity - self.velocity)
        self._box, self.size, self._seen_at = box, size_of(box), time
        self.looks += 1
        first, last = self._steps[0], self._steps[-1]
        if has_shifted(last, box, max if is_entering else min):  # the frame's border holds one of its edges
            # To move takes a second step that leads further. One alone may be a jump to another box of the same object.
            goes_on = np.dot(last - first, box - last) > 0 and time - self._stepped_at < PARKED
            if goes_on or self.is_moving(time):
                self._moved_at = time
            self._steps, self._stepped_at = [last, box], time
