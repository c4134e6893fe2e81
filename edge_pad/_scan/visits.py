"""From what the workers saw to whole visits, across files and pieces."""

import bisect
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edge_pad._scan.pieces import Span
from edge_pad._scan.search import Sighting

_PAUSE = 2.0  # seconds for which an object may be gone within one visit; a track outlasts it by nearly one more


class Visit(Struct, frozen=True):
    """A time for which an object of one class was there, or for which a classifier gave one state."""

    label: str
    start: datetime | float  # on the recorder's clock, or else in seconds since the first recording began
    end: datetime | float
    seconds: float
    confidence: float  # the highest
    file: Path  # the recording in which it starts
    offset: float  # seconds into that file
    picture: Path | None = None
    clip: Path | None = None


def time_text(time: datetime | float) -> str:
    if isinstance(time, datetime):
        return f"{time + timedelta(seconds=0.05):%Y-%m-%d %H:%M:%S.%f}"[:-5]
    return f"{time:.1f}"


class Joiner:
    """Takes each span's sightings in order. It gives a visit, on the timeline, when no later span can add to it."""

    def __init__(self, lead_in: float) -> None:
        self.spans: list[Span] = []  # of the present recording, as far back as a visit or its clip may reach
        self._open: list[Sighting] = []
        self._delay = lead_in + _PAUSE

    def add(self, span: Span, sightings: list[Sighting]) -> Iterator[Sighting]:
        if self.spans and span.since != self.spans[-1].since:
            yield from self.close(float("inf"))
            self.spans = []
        self.spans.append(span)
        for new in (seen.shifted(span.start) for seen in sightings):
            pause = 0.0 if new.is_state else _PAUSE
            for old in [old for old in self._open if old.label == new.label]:
                if max(old.start, new.start) <= min(old.end, new.end) + pause:
                    best = max(old, new, key=lambda one: (one.picture is not None, one.confidence))
                    new = replace(best, start=min(old.start, new.start), end=max(old.end, new.end))
                    self._open.remove(old)
            self._open.append(new)
        unsettled = [span.start + seen.end for seen in sightings if seen.goes_on]
        yield from self.close(min([span.end - self._delay, *unsettled]))
        needed = min([span.start, *(one.start for one in self._open)]) - 2 * self._delay
        del self.spans[: bisect.bisect(self.spans, needed, key=lambda one: one.end, hi=max(len(self.spans) - 2, 0))]

    def close(self, before: float) -> list[Sighting]:
        over = sorted((one for one in self._open if one.end < before), key=lambda one: one.start)
        self._open = [one for one in self._open if one.end >= before]
        return over

    def visit(self, seen: Sighting) -> Visit:
        """Each end is timed by its own file's name, since a recorder's clock and its frames drift apart."""
        first, last = (
            next((span.part for span in reversed(self.spans) if span.start <= time), self.spans[0].part)
            for time in (seen.start, seen.end)
        )
        start, end = (
            part.taken + timedelta(seconds=time - part.start) if part.taken else round(time, 3)
            for part, time in ((first, seen.start), (last if first.taken and last.taken else first, seen.end))
        )
        seconds, offset = round(seen.end - seen.start, 3), round(seen.start - first.start, 3)
        return Visit(seen.label, start, end, seconds, seen.confidence, Path(first.path), offset)
