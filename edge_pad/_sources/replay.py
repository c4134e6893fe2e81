"""A recording that stands in for a camera."""

import threading
import time
from collections.abc import Generator, Iterable

import msgspec

from edge_pad._sources.frame import Frame

_LONGEST_GAP = 2.0  # seconds; the hours between a folder's files are not sat through
_MOST_LAG = 0.5  # seconds; if even decoding alone falls this far behind, the recording plays more slowly


def replayed(recording: Iterable[Frame], closed: threading.Event) -> Generator[Frame, None, None]:
    """For ever, at its own pace. Frames that the reader is too late for are skipped, as a camera's are."""
    origin = due = time.monotonic()
    number, given_at, step = 0, origin, 0.0
    while True:
        before = None
        for frame in recording:
            if before is not None:
                step = min(frame.time - before, _LONGEST_GAP)
            due, before, number = due + step, frame.time, number + 1
            if closed.wait(max(due - time.monotonic(), 0)):
                return
            now = time.monotonic()
            if step and now > due + step:
                if now - given_at < _MOST_LAG:
                    continue
                due = now
            yield msgspec.structs.replace(frame, number=number - 1, time=round(due - origin, 3), at=time.time())
            given_at = time.monotonic()
        step = step or _LONGEST_GAP
