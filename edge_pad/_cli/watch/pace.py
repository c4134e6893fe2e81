"""--max-fps and --max-cpu."""

import contextlib
import time
from collections.abc import Generator

from edge_pad._sources import Frame, Outage, Source

_MOST_CREDIT = 0.05  # CPU seconds that an idle spell may save up
_EARLY = 1e-6  # frame times are rounded


class CpuAllowance:
    """Counts all of the process's CPU time, decoding included, against a share of one core."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._debt = 0.0
        self._cpu, self._clock = time.process_time(), time.monotonic()

    def rest_needed(self) -> float:
        cpu, clock = time.process_time(), time.monotonic()
        self._debt = max(self._debt + (cpu - self._cpu) - self._share * (clock - self._clock), -_MOST_CREDIT)
        self._cpu, self._clock = cpu, clock
        return max(self._debt / self._share, 0.0)


def paced(source: Source, max_fps: float | None, max_cpu: float | None) -> Generator[Frame | Outage, None, None]:
    """A camera is left alone between frames. A file is thinned by its own times, and only `max_cpu` slows it."""
    gap = 1 / max_fps if max_fps else 0.0
    allowance = CpuAllowance(max_cpu) if max_cpu else None
    due = float("-inf")
    with contextlib.closing(iter(source)) as frames:
        for frame in frames:
            if isinstance(frame, Outage):
                yield frame
                continue
            now = time.monotonic() if source.live else frame.time
            if source.live or now + _EARLY >= due:
                due = due + gap if now < due + gap else now + gap  # keep the beat, unless one was missed
                yield frame
            rest = due - time.monotonic() if source.live else 0.0
            if allowance:
                rest = max(rest, allowance.rest_needed())
            if rest > 0:
                source.rest(rest)
