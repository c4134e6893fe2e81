"""Running figures over the last half minute: frames a second, load and speed-up."""

import collections
import dataclasses
import statistics
import time

_WINDOW = 30  # seconds
_WHOLE_RUNS = 101  # enough for a steady median


@dataclasses.dataclass(slots=True)
class _Second:
    began: float
    frames: int = 0
    seconds: float = 0.0
    cpu: float = 0.0


class Meter:
    """One thread counts, and any may read."""

    def __init__(self) -> None:
        self._seconds: collections.deque[_Second] = collections.deque(maxlen=_WINDOW)
        self._whole: collections.deque[float] = collections.deque(maxlen=_WHOLE_RUNS)

    def count(self, seconds: float = 0.0, cpu: float = 0.0, is_whole: bool = False) -> None:
        now = time.monotonic()
        if not self._seconds or now - self._seconds[-1].began >= 1:
            self._seconds.append(_Second(now))
        second = self._seconds[-1]
        second.frames += 1
        second.seconds += seconds
        second.cpu += cpu
        if is_whole:
            self._whole.append(seconds)

    def rates(self) -> tuple[float, float]:
        """Frames a second, and the share of one core."""
        now = time.monotonic()
        recent = [second for second in self._seconds.copy() if now - second.began <= _WINDOW]
        span = max(now - recent[0].began, 1.0) if recent else 1.0
        return sum(second.frames for second in recent) / span, sum(second.cpu for second in recent) / span

    def speed_up(self) -> float:
        """The usual time of an answer from the whole model, over the mean time of all answers."""
        recent, whole = self._seconds.copy(), self._whole.copy()
        frames, seconds = sum(second.frames for second in recent), sum(second.seconds for second in recent)
        return statistics.median(whole) * frames / seconds if whole and seconds else 1.0
