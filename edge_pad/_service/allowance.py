"""Sharing the processor with other programs, by --max-cpu."""

import threading
import time

_MOST_CREDIT = 0.05  # CPU seconds that an idle spell may save up
_OVERDRAFT = 4.0  # seconds' worth of the share, which looks that are due may borrow


class CpuAllowance:
    """Counts all of the process's CPU time, decoding included, against a share of one core."""

    def __init__(self) -> None:
        self.share: float | None = None
        self._lock, self._debt = threading.Lock(), 0.0
        self._counted: tuple[float, float] | None = None  # CPU time and clock

    def rest_needed(self, due_in: float) -> float:
        """Before a camera's next look. Only one that is due may borrow, so all of those come before any other."""
        share = self.share
        if share is None:
            self._counted = None
            return 0.0
        with self._lock:
            cpu, clock = now = time.process_time(), time.monotonic()
            cpu_before, clock_before = self._counted or now
            self._debt = max(self._debt + (cpu - cpu_before) - share * (clock - clock_before), -_MOST_CREDIT)
            self._counted = now
            repaid_in = self._debt / share
        return max(min(repaid_in, due_in), repaid_in - _OVERDRAFT, 0.0)
