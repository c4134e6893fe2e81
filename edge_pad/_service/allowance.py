"""Sharing the processor with other programs, by --max-cpu."""

import threading
import time

_MOST_CREDIT = 0.05  # CPU seconds that an idle spell may save up
_OVERDRAFT = 10.0  # seconds' worth of the share, which looks that are due may borrow


class CpuAllowance:
    """Counts all of the process's CPU time, decoding included, against a share of one core."""

    def __init__(self) -> None:
        self.share: float | None = None
        self._lock, self._debt = threading.Lock(), 0.0
        self._counted: tuple[float, float] | None = None  # CPU time and clock
        self._look = 0.0  # the usual CPU seconds from one look to the next, of any camera
        self._resting: list[float] = []  # when each camera that rests will look again

    def rest_needed(self, due_in: float) -> float:
        """Before a camera's next look. One that is due may borrow; any other waits its turn for what is left over."""
        share = self.share
        if share is None:
            self._counted = None
            return 0.0
        with self._lock:
            cpu, clock = now = time.process_time(), time.monotonic()
            cpu_before, clock_before = self._counted or now
            self._debt = max(self._debt + (cpu - cpu_before) - share * (clock - clock_before), -_MOST_CREDIT)
            self._counted, self._look = now, 0.8 * self._look + 0.2 * (cpu - cpu_before)
            self._resting = [wakes for wakes in self._resting if wakes > clock]
            repaid_in = max(self._debt / share, 0.0)
            turn_in = repaid_in and repaid_in + len(self._resting) * self._look / share
            rest = max(min(turn_in, due_in), repaid_in - _OVERDRAFT, 0.0)
            self._resting.append(clock + rest)
            return rest
