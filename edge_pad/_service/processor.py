"""Sharing the processor: between cameras when it is short, and with other programs by --max-cpu."""

import contextlib
import heapq
import itertools
import os
import threading
import time
from collections.abc import Iterator

_URGENT_WEIGHT = 4  # a camera where something happens gets this many times the time of one where nothing does
_MOST_CREDIT = 0.05  # CPU seconds that an idle spell may save up


class Account:
    """One camera's place in the queue."""

    used = 0.0


class Turns:
    """Start-time fair queueing: whoever has used least goes next, and an idle camera saves nothing up.

    As many work at once as there are cores, and at least two, so that one slow model cannot hold up all the others.
    """

    def __init__(self, at_once: int | None = None) -> None:
        self._free = at_once or max(2, os.cpu_count() or 1)
        self._lock, self._order = threading.Lock(), itertools.count()
        self._waiting: list[tuple[float, bool, int, threading.Event]] = []
        self._clock = 0.0  # the `used` of whoever went last

    @contextlib.contextmanager
    def turn(self, account: Account, urgent: bool) -> Iterator[None]:
        with self._lock:
            start, called = max(account.used, self._clock), None
            if self._free:
                self._free, self._clock = self._free - 1, start
            else:
                called = threading.Event()
                heapq.heappush(self._waiting, (start, not urgent, next(self._order), called))
        if called:
            called.wait()
        began = time.perf_counter()
        try:
            yield
        finally:
            account.used = start + (time.perf_counter() - began) / (_URGENT_WEIGHT if urgent else 1)
            with self._lock:
                if self._waiting:
                    self._clock, _, _, called = heapq.heappop(self._waiting)
                    called.set()
                else:
                    self._free += 1


class CpuAllowance:
    """Counts all of the process's CPU time, decoding included, against a share of one core."""

    def __init__(self) -> None:
        self.share: float | None = None
        self._lock, self._debt = threading.Lock(), 0.0
        self._counted: tuple[float, float] | None = None  # CPU time and clock

    def rest_needed(self) -> float:
        share = self.share
        if share is None:
            self._counted = None
            return 0.0
        with self._lock:
            cpu, clock = now = time.process_time(), time.monotonic()
            cpu_before, clock_before = self._counted or now
            self._debt = max(self._debt + (cpu - cpu_before) - share * (clock - clock_before), -_MOST_CREDIT)
            self._counted = now
            return max(self._debt / share, 0.0)
