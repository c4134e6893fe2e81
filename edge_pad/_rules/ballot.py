"""The state of one subject: a vote over the last seconds, in which a frame counts for as long as it is shown.

A new value wins in one of two ways:

- It was there `hold` ago, or just before, and has three quarters of the time since. So a clean change takes exactly
  `hold`, and a few dissenting frames cost nothing.
- It has over three fifths of the last two `hold`s. A model that is right on two frames in three still gets there.

A state with no more than a fifth of the last two `hold`s ends even if nothing wins: as "unknown", or for a count as the
median. Between those shares the state stays, which keeps it from flapping. All counts above the state vote together,
and so do all below it.

A count may have one hold to come and another to go. A return to the state that lasts for the shorter of them ends the
vote, so two short visits do not add up to a long one.
"""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any

from edge_pad._tasks import UNKNOWN, Reading

Value = str | int  # a label, or a count

CLEAR, _MAJORITY, _LOST = 0.75, 0.6, 0.2  # the shares above
TICK = 1e-4  # seconds; frame times are rounded, so ten frames at 10 a second may come to just under a second


@dataclasses.dataclass(slots=True)
class _Run:
    """A time for which one value was shown."""

    value: Value
    start: float
    end: float


class Ballot:
    def __init__(self, come: float, go: float) -> None:
        self.state: Value | None = None
        self.examples: dict[Value, tuple[Reading, Any]] = {}  # the last frame of each value that is in the running
        self._come, self._go = come, go
        self._runs: collections.deque[_Run] = collections.deque()  # since the state began, at most two holds back

    def hold_for(self, value: Any) -> float:
        return self._come if isinstance(value, str) or value > (self.state or 0) else self._go  # type: ignore[operator]

    def show(self, time: float, reading: Reading, frame: Any) -> None:
        runs, value = self._runs, reading.value
        self.examples[value] = reading, frame
        if not runs or runs[-1].value != value:
            runs.append(_Run(value, time, time))

    def count_until(self, time: float) -> bool:
        """The last value was shown until `time`. Does that change the state?"""
        runs = self._runs
        shown = runs[-1]
        shown.end = time
        is_settled = shown.value == self.state and time - shown.start >= min(self._come, self._go)
        while len(runs) > 1 and (is_settled or runs[0].end <= time - 2 * max(self._come, self._go)):
            runs.popleft()
            self.examples = {run.value: self.examples[run.value] for run in runs}
        if shown.value == self.state:
            return False
        winner = self._winner(time)
        if winner is None or winner == self.state:
            return False
        self.state = winner
        self._runs = collections.deque([shown])  # votes for the old state must not bring it back
        self.examples = {value: self.examples[value] for value in (shown.value, winner) if value in self.examples}
        return True

    def leader(self) -> Value:
        return self._typical(self._seconds(self._runs, float("-inf")))

    def _winner(self, now: float) -> Value | None:
        shown = self._runs[-1].value
        hold = self.hold_for(shown)
        if not hold:
            return shown
        against = [run for run in self._runs if run.value != self.state]
        allies = [run for run in against if self._same_side(run.value, shown)]
        lately, longer = self._seconds(allies, now - hold), self._seconds(allies, now - 2 * hold)
        opening = now - hold + TICK
        was_there = any(run.start <= opening <= run.end + (1 - CLEAR) * hold for run in allies)
        if was_there and sum(lately.values()) >= CLEAR * hold - TICK:
            return self._typical(lately)
        if sum(longer.values()) > _MAJORITY * 2 * hold + TICK:
            return self._typical(longer)
        dissent = self._seconds(against, now - 2 * hold)
        if sum(dissent.values()) < (1 - _LOST) * 2 * hold - TICK:
            return None
        return UNKNOWN if isinstance(shown, str) else self._typical(dissent)

    def _same_side(self, one: Any, other: Any) -> bool:
        if isinstance(one, str):
            return bool(one == other)
        return bool((one > (self.state or 0)) == (other > (self.state or 0)))

    @staticmethod
    def _seconds(runs: Iterable[_Run], since: float) -> dict[Any, float]:
        seconds: dict[Any, float] = collections.defaultdict(float)
        for run in runs:
            if run.end > since:
                seconds[run.value] += run.end - max(run.start, since)
        return seconds

    @staticmethod
    def _typical(seconds: dict[Any, float]) -> Value:
        """The label that was shown longest, or the median of the counts."""
        if any(isinstance(value, str) for value in seconds):
            return max(seconds, key=seconds.__getitem__)
        to_middle = sum(seconds.values()) / 2
        for count in sorted(seconds):
            to_middle -= seconds[count]
            if to_middle <= TICK:
                break
        return int(count)
