"""`edge-pad eval` on a recording: what `watch` would say, against the whole model on every frame."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._model import Model
from edge_pad._rules import Change, Finding, Totals
from edge_pad._service import FieldOfView, follower_for
from edge_pad._sources import Frame, Recording
from edge_pad._stream import PacketGate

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


class Playback:
    """A sensor's work on the frames of a recording, or on the first `most` of them."""

    def __init__(self, model: Model, recording: Recording, settings: SensorSettings, most: int | None = None) -> None:
        first = next(iter(recording), None)
        if first is None:
            raise EdgePadError("The video gives no frames. Check that it is a whole video file.")
        self.totals: Totals = {}
        frames = min(recording.count, most or recording.count)
        self._follower = follower_for(model, settings, frames, totals=self.totals)
        self.stream, self._model, self._recording, self._most = self._follower.stream, model, recording, most
        self._aim(settings, first)
        self._changes: list[Change] = []

    def frames(self) -> Iterator[Frame]:
        """Each must be answered before the next is asked for."""
        gate = PacketGate()
        for frame in islice(self._recording, self._most):
            yield from gate.admit(frame, [self._follower], self._view.settings.max_age)
        yield from gate.release()

    def _aim(self, settings: SensorSettings, frame: Frame) -> None:
        self._view = FieldOfView(settings, self._model, frame.picture.size)
        self._follower.aim(self._view.zone, self._view.line)

    def placed(self, frame: Frame) -> Frame:
        """The part that the model sees. A folder's files may differ in size."""
        if frame.picture.size != self._view.size:
            self._aim(self._view.settings, frame)
        return frame.within(self._view.region) if self._view.region else frame

    def answer(self, frame: Frame) -> Any:
        answer, news = self._follower.see(self.placed(frame))
        if news:
            self._keep(news)
        return answer

    def differs_from(self, whole: "Playback") -> bool:
        """Is the last frame's answer changed, in the way that the budget counts?"""
        own = self._follower
        return not own.is_resting and self.stream.task.loss(own.given, whole._follower.given) > 0

    def end(self) -> list[Change]:
        """All the changes of state."""
        self._keep(self._follower.end())
        return self._changes

    def _keep(self, news: Sequence[Finding]) -> None:
        self._changes += [item._replace(frame=None) for item in news if isinstance(item, Change)]


@dataclasses.dataclass(frozen=True)
class Timeline:
    """Each array has a row for each frame."""

    subjects: tuple[str | None, ...]
    events: EventComparison
    times: np.ndarray
    whole: np.ndarray  # what the whole model says, with a column for each subject
    given: np.ndarray  # what the stream says
    changed: np.ndarray  # they differ, in the way that the stream's budget counts
    reused: np.ndarray
    approximate: np.ndarray  # an early exit or a smaller picture answered


def evaluate_stream(model: Model, recording: Recording, settings: SensorSettings) -> tuple[dict[str, Any], Timeline]:
    ours = Playback(model, recording, settings)
    reference = Playback(model, recording, structs.replace(settings, max_age=0.0))
    task, rows, oldest = ours.stream.task, [], 0
    for frame in ours.frames():
        given, whole = ours.answer(frame), reference.answer(frame)
        values = ([reading.value for reading in task.readings(answer).values()] for answer in (whole, given))
        approximate = given.exit is not None and not given.reused
        rows.append((frame.time, *values, ours.differs_from(reference), given.reused, approximate))
        oldest = max(oldest, given.age)
    columns = zip(zip(*rows, strict=True), (float, object, object, bool, bool, bool), strict=True)
    events, own = compare_events(reference.end(), ours.end()), ours.stream.report()
    timeline = Timeline(task.subjects, events, *(np.array(column, kind) for column, kind in columns))
    return {
        "frames": own.frames,
        "shares": own.shares,
        "budget": own.budget,
        "forgive_ties": settings.forgive_ties,
        "changed": float(timeline.changed.mean()),
        "disagreement": float((timeline.whole != timeline.given).any(1).mean()),
        "audits": own.audits,
        "estimate": own.changed,
        "estimate_interval": list(own.changed_interval),
        "oldest": oldest,
        "whole_model_flicker": float((timeline.whole[1:] != timeline.whole[:-1]).any(1).sum() / max(own.frames - 1, 1)),
        "events": events.as_dict(),
        **({"crossings": {"stream": ours.totals, "whole_model": reference.totals}} if settings.line else {}),
    }, timeline
