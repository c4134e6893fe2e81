"""Finds the tracks whose feet cross a line."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from edge_pad._rules.rule import Report, Shot
from edge_pad._rules.track import Track

Direction = Literal["in", "out"]
Totals = dict[str, dict[Direction, int]]  # for each class

# How far past the line an object must be, in its own sizes. To come back takes more, so dithering counts once.
_PAST, _PAST_AGAIN = 0.08, 0.5


class Crossing(NamedTuple):
    time: float
    direction: Direction
    total: int  # so far, of this class in this direction
    frame: Shot  # with no object but the one that has crossed

    def report(self) -> Report:
        [(label, confidence, _)] = self.frame.objects
        counts = {"count": self.total, "previous": self.total - 1}
        return Report({"label": label, "direction": self.direction, "confidence": confidence, **counts})


@dataclasses.dataclass(slots=True)
class _Passage:
    place: complex  # of a track's foot, at the last look
    is_in: bool  # the side that it is taken to be on
    between_ends: bool = False  # where its foot last went over
    margin: float = _PAST


class Line:
    """A place's real part is along the line from its first end. Its imaginary part is to the right, the side "in"."""

    def __init__(self, ends: Sequence[tuple[float, float]]) -> None:
        self._start, end = (complex(*point) for point in ends)
        self._length, self._heading = abs(end - self._start), (end - self._start) / abs(end - self._start)
        self._passages = WeakKeyDictionary[Track, _Passage]()

    def crossed(self, tracks: Iterable[Track]) -> Iterator[tuple[Track, Direction]]:
        """Call it after each look. A crossing waits until its track is sure, and known to move."""
        for track in tracks:
            place = (track.foot - self._start) / self._heading
            passage = self._passages.setdefault(track, _Passage(place, is_in := place.imag > 0))
            before, passage.place = passage.place, place
            if is_in != (before.imag > 0):
                on_line = before + (place - before) * before.imag / (before.imag - place.imag)
                passage.between_ends = 0 <= on_line.real <= self._length
            if not passage.between_ends:
                passage.is_in = is_in
            if is_in != passage.is_in and abs(place.imag) >= passage.margin * track.size and track.is_under_way:
                passage.is_in, passage.margin = is_in, _PAST_AGAIN
                yield track, "in" if is_in else "out"

    def distance(self, track: Track) -> float:
        """From its foot to the nearest point between the ends, in its own sizes."""
        place = (track.foot - self._start) / self._heading
        return abs(place - min(max(place.real, 0), self._length)) / track.size
