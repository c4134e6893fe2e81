"""The rule for states: from the readings of every frame to changes of state, and near misses.

With a `Follower`, it never misses what the whole model says for `hold` plus `max_age` seconds, whatever the shortcuts
say. The whole model answers some frame that is shown within the first `max_age` of that time. While that answer
dissents from the state, the vote doubts every shortcut that contradicts it, and so it has all of the vote after `hold`.
"""

import dataclasses
import math
from typing import Any, NamedTuple

from edge_pad._rules.ballot import CLEAR, TICK, Ballot, Value
from edge_pad._rules.rule import Readings, Reason, Report
from edge_pad._tasks import UNKNOWN, Reading

_LOOKS_IN_A_HOLD = 4  # whole runs while a change is under way; with fewer, reuse could draw a blip out into an event
_QUIET = 2.0  # seconds without a sign of it, after which a near miss is over
_LONGEST_MISS = 10.0  # seconds; one that goes on, such as a car parked outside the zone, is told once, after this long


class Change(NamedTuple):
    time: float
    subject: str | None
    value: Value
    previous: Value | None  # None at first
    confidence: float
    frame: Any  # one that shows the value, as it was given to `see`

    def report(self) -> Report:
        return Report(_event(self, str(self.value), self.previous), is_state=True)


class NearMiss(NamedTuple):
    """Something that was seen, or nearly, and changed no state."""

    time: float  # when it began
    subject: str | None
    value: Value
    reason: Reason
    confidence: float  # the highest
    seconds: float
    frame: Any  # the one with that confidence

    def report(self) -> Report:
        return Report(_event(self, self.subject or self.frame.answer.label), reason=self.reason, seconds=self.seconds)


def _event(found: Change | NearMiss, label: str, previous: Value | None = None) -> dict[str, Any]:
    count = found.value if found.subject else None
    return {"label": found.subject or label, "count": count, "previous": previous, "confidence": found.confidence}


@dataclasses.dataclass(slots=True)
class _Episode:
    """A spell of frames that spoke for something other than the state."""

    best: NearMiss
    last_seen: float
    against: Value  # the state; before there is one, a count of 0, or the first label
    doubt: Reason = "unsteady"  # what kept it from winning, if it turns out to last longer than the hold
    told: bool = False  # as a near miss, or by a change of state


class Vote:
    """A `Rule`. It takes each frame's readings in order of time. With `go`, that is the hold for a count to fall."""

    def __init__(self, hold: float, go: float | None = None) -> None:
        self._holds = hold, hold if go is None else go
        self._hold = min(self._holds)  # of the change that is under way
        self.is_deciding = True  # the last frame dissents from a state, or one did a moment ago
        self._ballots: dict[str | None, Ballot] = {}
        self._told: dict[str | None, Value] = {}
        self._episodes: dict[str | None, _Episode] = {}
        self._last: tuple[float, Readings, Any] | None = None
        self._gap = self._dissent_at = 0.0

    @property
    def confirmed(self) -> bool:
        return self._last is not None and all(ballot.state is not None for ballot in self._ballots.values())

    @property
    def patience(self) -> float:
        return self._hold / _LOOKS_IN_A_HOLD if self.is_deciding else math.inf

    def doubts(self, readings: Readings) -> bool:
        before = self._last[1] if self._last and self.is_deciding else {}
        return any(readings[subject].value != reading.value for subject, reading in before.items())

    def see(self, time: float, readings: Readings, frame: Any = None) -> list[Change | NearMiss]:
        """`frame` is anything that stands for this frame, such as its number. It comes back in the findings."""
        findings: list[Change | NearMiss] = []
        if self._last:
            self._gap = time - self._last[0]
            findings += self._count_until(time, readings, frame)
        self._last, dissents = (time, readings, frame), []
        for subject, reading in readings.items():
            ballot = self._ballots.get(subject) or self._ballots.setdefault(subject, Ballot(*self._holds))
            ballot.show(time, reading, frame)
            if not ballot.hold_for(reading.value):
                findings += self._count(subject, time, reading, frame)
            if reading.value != ballot.state:
                dissents.append(ballot.hold_for(reading.value))
            if reading.near_miss or reading.value != ballot.state:
                self._note(subject, ballot, time, reading, frame)
        if dissents:
            self._dissent_at, self._hold = time, min(dissents)
        # A dissent may go on after a break of up to this long, and still win.
        self.is_deciding = bool(dissents) or time - self._dissent_at < (1 - CLEAR) * self._hold
        return [*findings, *self._near_misses(time)] if self._episodes else findings

    def end(self, still: bool = False) -> list[Change | NearMiss]:
        """The last frame counts as long as the one before it, and a still for a whole `hold`.

        A recording that was too short to give a state gets the value that it showed longest.
        """
        changes = []
        if self._last:
            time = self._last[0]
            changes = self._count_until(time + max(max(self._holds) if still else self._gap, TICK), {}, None)
            for subject, ballot in self._ballots.items():
                if subject not in self._told:
                    reading, frame = ballot.examples[ballot.leader()]
                    changes.append(Change(time, subject, reading.value, None, reading.confidence, frame))
        misses = self.interrupt()
        self._told, self._gap, self._dissent_at = {}, 0.0, 0.0
        return [*changes, *misses]

    def interrupt(self) -> list[NearMiss]:
        """The gap counts for nothing. Each state has to be confirmed again."""
        self._last, self.is_deciding = None, True
        self._ballots.clear()
        return self._near_misses(math.inf)

    def _count_until(self, now: float, readings: Readings, frame: Any) -> list[Change]:
        """Count the last frame. A change gets the present one instead, if that comes just then and says the same."""
        assert self._last is not None
        shown_at, shown, shown_frame = self._last
        changes = []
        for subject, reading in shown.items():
            ballot = self._ballots[subject]
            if reading.value != ballot.state:
                present = readings.get(subject)
                enough = shown_at + ballot.hold_for(reading.value)  # after that long, one frame has won on its own
                if now > enough + TICK:
                    changes += self._count(subject, enough, reading, shown_frame)
                elif present and present.value == reading.value:
                    changes += self._count(subject, now, present, frame)
                else:
                    changes += self._count(subject, now, reading, shown_frame)
            if reading.value == ballot.state:
                ballot.count_until(now)
        return changes

    def _count(self, subject: str | None, time: float, reading: Reading, frame: Any) -> list[Change]:
        ballot = self._ballots[subject]
        previous = self._told.get(subject)
        if not ballot.count_until(time) or ballot.state is None or ballot.state == previous:
            return []
        self._told[subject] = ballot.state
        if episode := self._episodes.get(subject):
            episode.told |= ballot.state != episode.against
        if reading.value != ballot.state:  # the median of the counts may be none that this frame shows
            reading, frame = ballot.examples.get(ballot.state, (reading, frame))
        return [Change(round(time, 6), subject, ballot.state, previous, reading.confidence, frame)]

    def _note(self, subject: str | None, ballot: Ballot, time: float, reading: Reading, frame: Any) -> None:
        value: Any = reading.value
        state: Any = self._told.get(subject, next(iter(ballot.examples)) if isinstance(value, str) else 0)
        if isinstance(value, str):
            reason = None if value == state else reading.near_miss if value == UNKNOWN else "short"
        else:  # an object that goes unseen for a moment is no near miss
            reason = "short" if value > state else None if state else reading.near_miss
        if reason is None:
            return
        miss = NearMiss(time, subject, value, reason, reading.confidence, 0.0, frame)
        episode = self._episodes.setdefault(subject, _Episode(miss, time, state))
        episode.last_seen, best = time, episode.best
        if reason != "short":
            episode.doubt = reason
        if (reason == "short", miss.confidence) > (best.reason == "short", best.confidence):
            episode.best = miss._replace(time=best.time)

    def _near_misses(self, now: float) -> list[NearMiss]:
        misses = []
        for subject, episode in list(self._episodes.items()):
            seconds = episode.last_seen - episode.best.time
            is_over = now - episode.last_seen > _QUIET
            if not episode.told and (is_over or seconds > _LONGEST_MISS + 2 * self._holds[0]):
                reason = episode.doubt if seconds > self._holds[0] else episode.best.reason
                misses.append(episode.best._replace(reason=reason, seconds=round(seconds + min(self._gap, _QUIET), 3)))
                episode.told = True
            if is_over:
                del self._episodes[subject]
        return misses
