"""Comparing the events of a stream with those of the whole model on every frame."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from edge_pad._rules import Change

LATE = 0.3  # seconds; about what a person notices


class Spell(NamedTuple):
    """A state, from its event to the next one."""

    subject: str | None
    value: str | int
    start: float
    end: float


class EventComparison(NamedTuple):
    events: int  # the whole model's
    missed: list[Spell]  # of the whole model's
    extra: list[Spell]  # of the stream's
    late: list[Spell]  # from the whole model's event to the stream's

    def as_dict(self) -> dict[str, Any]:
        """Each event has the `label` and `count` of `watch`."""

        def plain(spell: Spell) -> dict[str, Any]:
            what = {"label": spell.subject, "count": spell.value} if spell.subject else {"label": spell.value}
            return {"time": spell.start, **what}

        return {
            "whole_model": self.events,
            "missed": [plain(spell) for spell in self.missed],
            "extra": [plain(spell) for spell in self.extra],
            "late": [{**plain(spell), "seconds": round(spell.end - spell.start, 3)} for spell in self.late],
        }


def spells_of(changes: Iterable[Change]) -> list[Spell]:
    spells, next_at = [], defaultdict[str | None, float](lambda: math.inf)
    for change in reversed(list(changes)):
        spells.append(Spell(change.subject, change.value, change.time, next_at[change.subject]))
        next_at[change.subject] = change.time
    return spells[::-1]


def compare_events(whole: Iterable[Change], given: Iterable[Change]) -> EventComparison:
    """Two events match if they start the same state, and the states overlap in time. Each has one match at most.

    So if the stream lets two visits run into one, it has missed both a departure and an arrival.
    """
    waiting = defaultdict[tuple[str | None, str | int], list[Spell]](list)  # the stream's, latest first
    for spell in reversed(spells_of(given)):
        waiting[spell[:2]].append(spell)
    wanted, missed, extra, late = spells_of(whole), [], [], []
    for spell in wanted:
        same = waiting[spell[:2]]
        while same and same[-1].end + LATE <= spell.start:
            extra.append(same.pop())
        if not same or same[-1].start >= spell.end + LATE:
            missed.append(spell)
        elif (seen_at := same.pop().start) - spell.start > LATE + 1e-3:
            late.append(spell._replace(end=seen_at))
    extra += [spell for same in waiting.values() for spell in same]
    return EventComparison(len(wanted), missed, sorted(extra, key=lambda spell: spell.start), late)
