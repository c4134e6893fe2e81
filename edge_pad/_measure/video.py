"""`edge-pad eval` on a recording: what `watch` would say, against the whole model on every frame."""

import dataclasses
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._measure.events import EventComparison, compare_events
from edge_pad._model import Model
from edge_pad._rules import Change, Follower
from edge_pad._service import Placement, stream_for
from edge_pad._sources import Frame, Recording, Region


class Playback:
    """A sensor's work on the frames of a recording, or on the first `most` of them."""

    def __init__(self, model: Model, recording: Recording, settings: SensorSettings, most: int | None = None) -> None:
        first = next(iter(recording), None)
        if first is None:
            raise EdgePadError("The video gives no frames. Check that it is a whole video file.")
        self.stream = stream_for(model, settings, min(recording.count, most or recording.count))
        self._model, self._settings, self._recording, self._most = model, settings, recording, most
        self._first_size = self._size = first.picture.size
        self._region = self._place()
        self._follower = Follower(self.stream, settings.hold, settings.max_age)
        self._changes: list[Change] = []

    def frames(self) -> Iterator[Frame]:
        return islice(self._recording, self._most)

    def _place(self) -> Region | None:
        placement = Placement(self._size, self._first_size, self._settings, self._model)
        placement.tell(self.stream)
        return placement.region

    def placed(self, frame: Frame) -> Frame:
        """The part that the model sees. A folder's files may differ in size."""
        if frame.picture.size != self._size:
            self._size = frame.picture.size
            self._region = self._place()
        return frame.within(self._region) if self._region else frame

    def answer(self, frame: Frame) -> Any:
        answer, news = self._follower.see(self.placed(frame))
        if news:
            self._keep(news)
        return answer

    def end(self) -> list[Change]:
        """All the changes of state."""
        self._keep(self._follower.end())
        return self._changes

    def _keep(self, news: list[Any]) -> None:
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
        rows.append((frame.time, *values, task.loss(given, whole) > 0, given.reused, approximate))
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
    }, timeline
