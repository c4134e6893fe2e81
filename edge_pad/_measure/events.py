"""Comparing the events of a stream with those of the whole model on every frame."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from edge_pad._rules import Change

LATE = 0.3  # seconds; about what a person notices


class HeldState(NamedTuple):
    """It lasts from its event to the subject's next one."""

    subject: str | None
    value: str | int
    start: float
    end: float


class EventComparison(NamedTuple):
    events: int  # the whole model's
    missed: list[HeldState]  # of the whole model's
    extra: list[HeldState]  # of the stream's
    late: list[HeldState]  # from the whole model's event to the stream's

    def as_dict(self) -> dict[str, Any]:
        """Each event has the `label` and `count` of `watch`."""

        def plain(state: HeldState) -> dict[str, Any]:
            what = {"label": state.subject, "count": state.value} if state.subject else {"label": state.value}
            return {"time": state.start, **what}

        return {
            "whole_model": self.events,
            "missed": [plain(state) for state in self.missed],
            "extra": [plain(state) for state in self.extra],
            "late": [{**plain(state), "seconds": round(state.end - state.start, 3)} for state in self.late],
        }


def states_of(changes: Iterable[Change]) -> list[HeldState]:
    states, next_at = [], defaultdict[str | None, float](lambda: math.inf)
    for change in reversed(list(changes)):
        states.append(HeldState(change.subject, change.value, change.time, next_at[change.subject]))
        next_at[change.subject] = change.time
    return states[::-1]


def compare_events(whole: Iterable[Change], given: Iterable[Change]) -> EventComparison:
    """Two events match if they start the same state, and the states overlap in time. Each has one match at most.

    So if the stream lets two visits run into one, it has missed both a departure and an arrival.
    """
    waiting = defaultdict[tuple[str | None, str | int], list[HeldState]](list)  # the stream's, latest first
    for state in reversed(states_of(given)):
        waiting[state[:2]].append(state)
    wanted, missed, extra, late = states_of(whole), [], [], []
    for state in wanted:
        same = waiting[state[:2]]
        while same and same[-1].end + LATE <= state.start:
            extra.append(same.pop())
        if not same or same[-1].start >= state.end + LATE:
            missed.append(state)
        elif (seen_at := same.pop().start) - state.start > LATE + 1e-3:
            late.append(state._replace(end=seen_at))
    extra += [state for same in waiting.values() for state in same]
    return EventComparison(len(wanted), missed, sorted(extra, key=lambda state: state.start), late)
