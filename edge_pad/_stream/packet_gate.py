"""The early exit before the decoder. While a camera is quiet, it dozes: its frames are held back, undecoded.

The next key frame shows whether the scene is still the same. If it is, the held frames go on marked as `unchanged`, and
each stream may answer them unseen, under its audits. If it is not, or as soon as a packet has an unusual size, they go
on as ordinary frames. Either way the streams get the frames in order, so an event keeps its true time and picture.
"""

import math
import statistics
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec.structs import replace

from edge_pad._sources import Frame, GroupSizes, HeldPicture
from edge_pad._stream.shortcuts.packets import SizeTable

_FEWEST_PIXELS = 600_000  # a smaller frame is decoded so quickly that dozing would gain little
_SETTLING = 1.0  # seconds for which it stays awake after anything has moved
_WATCHED = 5.0  # seconds for which it stays awake after someone else, such as a page, has asked for a held picture
_MOST_REORDERING = 4  # with B-frames, a packet is shown up to this many times the decoder's delay later
_CATCH_UP = 0.5  # seconds that a live camera may spend on the frames that it has held
_SLACK = 0.05  # seconds that a whole run is sure to cover, since its frame is shown until the next


class Watcher(Protocol):
    """Whoever the frames are for."""

    @property
    def is_busy(self) -> bool:
        """Is something moving, or about to be told?"""

    def sees_change(self, frame: Frame) -> bool: ...


class PacketGate:
    """One for each source. A frame that it yields must have reached the watchers before it is asked for the next."""

    def __init__(self) -> None:
        self._table = SizeTable()
        self._held: list[Frame] = []
        self._group: GroupSizes | None = None
        self._recent: deque[GroupSizes] = deque(maxlen=15)
        self._intervals: deque[float] = deque(maxlen=5)  # between the last key frames
        self._key_at = self._busy_at = self._watched_at = -math.inf
        self._suspect = 0  # the last place in the group that an unusual packet may show at
        self._look_by: float | None = None  # while it dozes: the time of the next frame that must be decoded

    def admit(self, frame: Frame, watchers: Sequence[Watcher], longest_wait: float) -> Iterator[Frame]:
        """The frames that go on now. None is held for longer than `longest_wait` seconds."""
        picture = frame.picture
        if not isinstance(picture, HeldPicture) or math.prod(picture.size) < _FEWEST_PIXELS or frame.starts:
            yield from self.release()
            yield frame
            return
        if not (watchers and longest_wait) or any(watcher.is_busy for watcher in watchers):
            self._busy_at = frame.time
        if self._held and getattr(self._held[-1].picture, "is_decoded", False):
            self._watched_at = frame.time
        if is_key := picture.group is not self._group:
            yield from self._end_group(frame, watchers)
            self._group, self._key_at, self._suspect = picture.group, frame.time, 0
        if self._table.is_unusual(picture.group.sizes, picture.packets):
            self._suspect = picture.place + _MOST_REORDERING * (picture.packets - 1 - picture.place)
        can_wait = not is_key and picture.place > self._suspect
        picture.group.dozing = self._table.is_ready and frame.time >= self._awake_until()
        if picture.group.dozing and can_wait and frame.time < (self._look_by or 0.0) - _SLACK:
            self._held.append(frame)
            return
        yield from self._let_go()
        self._look_by = self._next_look(frame.time, longest_wait) if picture.group.dozing else None
        yield replace(frame, next_decoded=self._expected_look(frame.time)) if self._look_by else frame

    @property
    def decoded_share(self) -> float:
        """Of the frames of the last few groups. Any thread may read it."""
        groups = self._recent.copy()
        return sum(group.decoded for group in groups) / sum(len(group.sizes) for group in groups) if groups else 1.0

    def release(self) -> Iterator[Frame]:
        """All that is held, at the end of the frames or at a gap in them."""
        self._group = self._look_by = None
        return self._let_go()

    def _awake_until(self) -> float:
        return max(self._busy_at + _SETTLING, self._watched_at + _WATCHED)

    def _let_go(self) -> Iterator[Frame]:
        """A slow processor skips some of a live camera's, evenly, as it would have if they had not been held."""
        held, self._held = deque(self._held), []
        began, count = time.monotonic(), len(held)
        while held:
            frame = held.popleft()  # so that a decoded picture is freed before the next is decoded
            if frame.at is None or time.monotonic() - began < _CATCH_UP * (1 - len(held) / count):
                yield frame

    def _end_group(self, key: Frame, watchers: Sequence[Watcher]) -> Iterator[Frame]:
        self._table.start_group()
        if self._group is None:
            return
        self._recent.append(self._group)
        self._intervals.append(key.time - self._key_at)
        if self._held and (key.size != self._held[0].size or any(watcher.sees_change(key) for watcher in watchers)):
            self._busy_at = key.time
        for frame in self._let_go():
            is_quiet = self._busy_at < frame.time
            yield replace(frame, unchanged=True, next_decoded=key.time) if is_quiet else frame
            if any(watcher.is_busy for watcher in watchers):  # an audit has found something
                self._busy_at = key.time
        if self._busy_at < self._key_at:
            self._table.learn(self._group.sizes)

    def _next_look(self, now: float, longest_wait: float) -> float:
        """Where key frames are too far apart, the looks between them come as early, and so as cheaply, as they can."""
        to_key = self._key_at + statistics.median(self._intervals) - now
        waits = math.ceil((to_key - _SLACK) / longest_wait)
        return now + (to_key - (waits - 1) * longest_wait if waits > 1 else longest_wait + 3 * _SLACK)

    def _expected_look(self, now: float) -> float | None:
        next_key = self._key_at + statistics.median(self._intervals)
        return min(next_key, self._look_by or math.inf) if next_key > now else self._look_by
