"""Files in the order of their times. Those that follow each other without a gap are one recording."""

import bisect
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from edge_pad._sources.stills import UNTIMED_GAP
from edge_pad._sources.times import recording_times, seconds_of
from edge_pad._sources.video import Extent

STILL = "still"  # the form of a single picture
LEAST_GAP = 0.001  # seconds, where a file's own time lies within the file before it

_CLOCK_SLACK = 1.5  # seconds; names and file systems state whole seconds, and a recorder cuts at the next key frame
_STAMP_SLACK = 0.25  # seconds


class Part(NamedTuple):
    """A file, and its place."""

    path: str
    taken: datetime | None
    extent: Extent
    start: float  # in seconds on the timeline, which never runs backwards
    continues: bool  # it is of one recording with the part before

    @property
    def end(self) -> float:
        return self.start + self.extent.seconds


class Timeline:
    """`paths` are absolute, and in the order of their names. A file is measured only when iteration comes near it.

    A recording is followed to its end before the next begins, so the files of several cameras are not mixed.
    """

    def __init__(self, paths: Sequence[str], extent: Callable[[str], Extent]) -> None:
        dates = recording_times(paths, lambda path: extent(path).seconds)
        times = [seconds_of(date.taken) if date.taken else None for date in dates]
        # A file that states no time stays behind the one whose name comes before its own.
        first = next(filter(None, times), 0.0)
        places = list(itertools.accumulate(times, lambda before, time: time or before, initial=first))[1:]
        order = sorted(range(len(paths)), key=lambda index: places[index] or first)
        self._paths, self._dates = [paths[index] for index in order], [dates[index] for index in order]
        self._times, self._extent = [places[index] or first for index in order], extent
        self.untimed = times.count(None)

    def __iter__(self) -> Iterator[Part]:
        last: Part | None = None
        origin: float | None = None  # the camera's clock at our time 0
        in_second = Counter(date.taken for date in self._dates)
        for index, continues in self._in_order():
            path, taken = self._paths[index], self._dates[index].taken
            extent, start = self._extent(path), last.end if last else 0.0
            if last and last.extent.form == STILL:
                continues = extent.form == STILL
                is_burst = taken and self._dates[index].on_clock == last.taken  # most cameras state only the second
                start += 1 / in_second[taken] if is_burst else LEAST_GAP if origin and taken else UNTIMED_GAP
            if taken and (extent.form == STILL or not continues):
                origin = origin or seconds_of(taken) - start
                start = max(start, seconds_of(taken) - origin)
            last = Part(path, self._dates[index].on_clock, extent, round(start, 6), continues)
            yield last

    def _in_order(self) -> Iterator[tuple[int, bool]]:
        """Each file's index, and whether it continues the one before."""
        given: set[int] = set()
        for first in range(len(self._paths)):
            index: int | None = first
            while index is not None and index not in given:
                given.add(index)
                yield index, index != first
                index = next((one for one in self._successors(index) if one not in given), None)

    def _successors(self, index: int) -> Iterator[int]:
        """The files that may continue this one, the likeliest first."""
        own, (taken, rest, _) = self._extent(self._paths[index]), self._dates[index]
        if not own.seconds or not own.form:
            return
        if taken:
            end = self._times[index] + own.seconds
            near = range(*(bisect.bisect(self._times, end + side * _CLOCK_SLACK, index + 1) for side in (-1, 1)))
            others = [one for one in near if self._dates[one].taken and _place(self._dates[one].rest) == _place(rest)]
            others.sort(key=lambda one: -len(os.path.commonprefix([rest, self._dates[one].rest])))  # noqa: RUF071
        else:
            others = [index + 1] if index + 1 < len(self._paths) and self._runs_into_next(index) else []
        yield from (one for one in others if self._extent(self._paths[one]).form == own.form)

    def _runs_into_next(self, index: int) -> bool:
        """Without times in names: do the stamps go on, or was the next file finished as much later as it is long?"""
        paths = self._paths[index : index + 2]
        own, other = map(self._extent, paths)
        if own.first_stamp is not None and other.first_stamp and other.first_stamp > own.first_stamp:
            return math.isclose(other.first_stamp, own.first_stamp + own.seconds, abs_tol=_STAMP_SLACK)
        if other.seconds < 2 * _CLOCK_SLACK or not all(map(os.path.exists, paths)):
            return False
        return abs(os.path.getmtime(paths[1]) - os.path.getmtime(paths[0]) - other.seconds) < _CLOCK_SLACK


def _place(rest: str) -> list[str]:
    """The folders that have words for names, such as a camera's."""
    return [folder for folder in rest.split("/")[:-1] if re.search(r"[^\W\d_]{3}", folder)]
