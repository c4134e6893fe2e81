"""Counts the tracks whose feet cross a line."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from edge_pad._rules.rule import Report
from edge_pad._rules.track import Track, foot_of

Direction = Literal["in", "out"]
Totals = dict[str, dict[Direction, int]]  # for each class

# How far past the line an object must be, in its own sizes. To come back takes more, so dithering counts once.
_PAST, _PAST_AGAIN = 0.08, 0.5


class Crossing(NamedTuple):
    time: float
    label: str
    direction: Direction
    total: int  # so far, of this class in this direction
    confidence: float
    frame: Any

    def report(self) -> Report:
        counts = {"count": self.total, "previous": self.total - 1}
        return Report({"label": self.label, "direction": self.direction, "confidence": self.confidence, **counts})


@dataclasses.dataclass(slots=True)
class _Passage:
    """What the line knows of one track."""

    place: np.ndarray  # of its foot, as `Line._place` gives it
    is_in: bool  # the side that it is taken to be on
    between_ends: bool = False  # where its foot last went over
    margin: float = _PAST


class Line:
    """The side "in" is on the right of someone who walks from the first end to the second, as the screen shows it."""

    def __init__(self, ends: Sequence[tuple[float, float]]) -> None:
        self._start, self._length = np.array(ends[0]), math.dist(*ends)
        x, y = (ends[1] - self._start) / self._length
        self._axes = np.array([[x, y], [-y, x]])
        self._passages = WeakKeyDictionary[Track, _Passage]()

    def crossed(self, track: Track, counts: bool) -> Direction | None:
        """Call it after each look. A crossing waits until the track `counts`."""
        place = self._place(track)
        is_in = bool(place[1] > 0)
        passage = self._passages.setdefault(track, _Passage(place, is_in))
        before, passage.place = passage.place, place
        if is_in != (before[1] > 0):
            along = before[0] + (place[0] - before[0]) * before[1] / (before[1] - place[1])
            passage.between_ends = 0 <= along <= self._length
        if not passage.between_ends:
            passage.is_in = is_in
        if is_in == passage.is_in or abs(place[1]) < passage.margin * track.size or not counts:
            return None
        passage.is_in, passage.margin = is_in, _PAST_AGAIN
        return "in" if is_in else "out"

    def distance(self, track: Track) -> float:
        """From its foot to the nearest point between the ends, in its own sizes."""
        along, across = self._place(track)
        return math.hypot(max(-along, along - self._length, 0), across) / track.size

    def _place(self, track: Track) -> np.ndarray:
        """Pixels along the line from its first end, and from the line towards the side "in"."""
        return np.asarray(self._axes @ (foot_of(track.box) - self._start))
