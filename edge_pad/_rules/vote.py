"""From the readings of every frame to the few things that are worth saying: changes of state, and near misses."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from edge_pad._rules.ballot import CLEAR, TICK, Ballot, Value
from edge_pad._tasks import UNKNOWN, Reading

Reason = Literal["short", "threshold", "zone"]

_QUIET = 2.0  # seconds without a sign of it, after which a near miss is over
_LONGEST_MISS = 10.0  # seconds; one that goes on, such as a car parked outside the zone, is told once, after this long


class Change(NamedTuple):
    time: float
    subject: str | None
    value: Value
    previous: Value | None  # None at first
    confidence: float
    frame: Any  # as it was given to `see`


class NearMiss(NamedTuple):
    """Something that was seen, or nearly, and changed no state."""

    time: float  # when it began
    subject: str | None
    value: Value
    reason: Reason
    confidence: float  # the highest
    seconds: float
    frame: Any  # the one with that confidence


@dataclasses.dataclass(slots=True)
class _Episode:
    """A spell of frames that spoke for something other than the state."""

    best: NearMiss
    last_seen: float
    told: bool = False  # as a near miss, or by a change of state


class Vote:
    """Takes each frame's readings, in order of time, and gives the changes of state and the near misses."""

    def __init__(self, hold: float) -> None:
        self.deciding = True  # the last frame dissents from a state, or one did a moment ago
        self._hold = hold
        self._ballots: dict[str | None, Ballot] = {}
        self._told: dict[str | None, Value] = {}
        self._episodes: dict[str | None, _Episode] = {}
        self._last: tuple[float, Mapping[str | None, Reading], Any] | None = None
        self._gap = self._dissent_at = 0.0

    @property
    def states(self) -> dict[str | None, Value]:
        return dict(self._told)

    @property
    def confirmed(self) -> bool:
        """Has each state won a vote since the start, or since the last gap?"""
        return bool(self._ballots) and all(ballot.state is not None for ballot in self._ballots.values())

    def see(self, time: float, readings: Mapping[str | None, Reading], frame: Any = None) -> list[Change | NearMiss]:
        """`frame` is anything that stands for this frame, such as its number. It comes back in the results."""
        news: list[Change | NearMiss] = []
        if self._last:
            self._gap = time - self._last[0]
            news += self._count_until(time, readings, frame)
        self._last, dissents = (time, readings, frame), False
        for subject, reading in readings.items():
            ballot = self._ballots.get(subject) or self._ballots.setdefault(subject, Ballot(self._hold))
            ballot.show(time, reading.value)
            if not self._hold:
                news += self._count(subject, time, reading, frame)
            dissents |= reading.value != ballot.state
            if reading.near_miss or reading.value != ballot.state:
                self._note(subject, ballot.state, time, reading, frame)
        if dissents:
            self._dissent_at = time
        # A dissent may go on after a break of up to this long, and still win.
        self.deciding = dissents or time - self._dissent_at < (1 - CLEAR) * self._hold
        return news + self._near_misses(time) if self._episodes else news

    def end(self, last_counts: float | None = None) -> list[Change | NearMiss]:
        """A recording is over. Its last frame counts as long as the one before it, or for `last_counts` seconds.

        A recording that was too short to give a state gets the value that it showed longest.
        """
        if self._last is None:
            return []
        time, readings, frame = self._last
        end = time + max(self._gap if last_counts is None else last_counts, TICK)
        news: list[Change | NearMiss] = [*self._count_until(end, {}, None)]
        for subject, ballot in self._ballots.items():
            if subject not in self._told:
                self._told[subject] = leader = ballot.leader()
                news.append(Change(time, subject, leader, None, readings[subject].confidence, frame))
        return news + self.interrupt()

    def interrupt(self) -> list[Change | NearMiss]:
        """Frames are missing from here on, and the gap counts for nothing. Each state has to be confirmed again."""
        self._last, self.deciding = None, True
        self._ballots.clear()
        return self._near_misses(float("inf"))

    def _count_until(self, now: float, readings: Mapping[str | None, Reading], frame: Any) -> list[Change]:
        """Count the last frame. A change gets the present one instead, if that comes just then and says the same."""
        assert self._last is not None
        shown_at, shown, shown_frame = self._last
        enough = shown_at + self._hold  # after that long, one frame has won on its own
        changes = []
        for subject, reading in shown.items():
            ballot = self._ballots[subject]
            if reading.value != ballot.state:
                present = readings.get(subject)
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
            episode.told = True
        return [Change(round(time, 6), subject, ballot.state, previous, reading.confidence, frame)]

    def _note(self, subject: str | None, state: Any, time: float, reading: Reading, frame: Any) -> None:
        value: Any = reading.value
        if state is None:
            return
        if isinstance(value, str):
            reason = None if value == state else reading.near_miss if value == UNKNOWN else "short"
        else:  # an object that goes unseen for a moment is no near miss
            reason = "short" if value > state else None if state else reading.near_miss
        if reason is None:
            return
        miss = NearMiss(time, subject, value, reason, reading.confidence, 0.0, frame)
        episode = self._episodes.setdefault(subject, _Episode(miss, time))
        episode.last_seen, best = time, episode.best
        if (reason == "short", miss.confidence) > (best.reason == "short", best.confidence):
            episode.best = miss._replace(time=best.time)

    def _near_misses(self, now: float) -> list[Change | NearMiss]:
        misses: list[Change | NearMiss] = []
        for subject, episode in list(self._episodes.items()):
            seconds = episode.last_seen - episode.best.time
            is_over = now - episode.last_seen > _QUIET
            if not episode.told and (is_over or seconds > _LONGEST_MISS + 2 * self._hold):
                misses.append(episode.best._replace(seconds=round(seconds + min(self._gap, _QUIET), 3)))
                episode.told = True
            if is_over:
                del self._episodes[subject]
        return misses
