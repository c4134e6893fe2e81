"""When a camera's clips begin and end. The sinks that keep them turn them into files."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs

from edge_pad._config import SensorSettings
from edge_pad._sinks import Clip, Notice, WarnOnce
from edge_pad._sources import MOST_TAPE_BYTES, Frame, Tape

_MARGIN = 5.0  # seconds before something comes, and after a crossing or a classifier's change
_LONGEST = 60.0  # seconds after the event
_LONGEST_WAIT = 10.0  # seconds of `hold`, and of `max_age`, that the tape reaches back for


class _Span(NamedTuple):
    notice: Notice
    start: float  # on the tape's clock
    end: float
    limit: float


class ClipRecorder:
    """Only the camera's thread may show it frames and events."""

    def __init__(self, camera: str, send: Callable[[Clip], None]) -> None:
        self.tape, self._send = Tape(), send
        self._spans: dict[tuple[str, str], _Span] = {}  # under way, by sensor and class
        self._now = self._offset = 0.0  # the tape's time at the newest frame, and its lead over that frame's
        self._complaint = WarnOnce(f"A clip of {camera} is missing")

    def set_sensors(self, sensors: Iterable[SensorSettings]) -> None:
        """An event may be found up to `max_age` after its frame, and a second more while the model runs."""
        reaches = (_lead(one) + min(one.max_age, _LONGEST_WAIT) + 1 for one in sensors if one.clips)
        self.tape.seconds = max(reaches, default=0.0)

    def see(self, frame: Frame) -> None:
        """As the source gives it, before any sensor does."""
        if frame.starts:
            self.interrupt(self._now)
        self._now, self._offset = self.tape.time, self.tape.time - frame.time
        if self._spans:
            is_full = self.tape.bytes > MOST_TAPE_BYTES / 2
            self._finish([key for key, span in self._spans.items() if is_full or self._now >= span.end], self._now)

    def note(self, notice: Notice) -> None:
        """An arrival's clip lasts until its class is gone. Further events draw out a clip that is under way."""
        if not (notice.settings.clips and notice.shot) or notice.reason or notice.shot.frame.still:
            return
        event, now = notice.event, notice.shot.frame.time + self._offset
        key = notice.sensor, "" if event.count is None else event.label
        if notice.is_news:
            new = _Span(structs.replace(notice, shot=None), now - _lead(notice.settings), now, now + _LONGEST)
            span, end = self._spans.get(key, new), now + _MARGIN if event.direction or not event.count else math.inf
            self._spans[key] = span._replace(end=min(max(span.end, end), span.limit))
            self.tape.keep_from = min(self.tape.keep_from, span.start)
        elif event.count == 0 and key in self._spans:
            self._finish([key], self._now)

    def interrupt(self, end: float = math.inf) -> None:
        """What comes after `end` does not follow from what came before."""
        self._finish(list(self._spans), end)
        self.tape.forget(end)

    def _finish(self, keys: list[tuple[str, str]], end: float) -> None:
        for span in map(self._spans.pop, keys):
            if parts := self.tape.cut(span.start, end):
                self._send(Clip(span.notice, parts))
            else:
                self._complaint.make("clips are copied from H.264 or H.265, and the source gave none.")
        self.tape.keep_from = min((span.start for span in self._spans.values()), default=math.inf)


def _lead(settings: SensorSettings) -> float:
    """An event comes `hold` after its cause."""
    return _MARGIN + min(settings.holds[0], _LONGEST_WAIT)
