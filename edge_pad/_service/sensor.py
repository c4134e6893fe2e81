"""A sensor: a model, a region and a rule for states. Frames go in, and events come out; it never prints or sleeps."""

import time
from typing import Any

from edge_pad._base import EdgePadError, log
from edge_pad._config import SensorSettings
from edge_pad._model import Model
from edge_pad._rules import TICK, Change, Follower, NearMiss, Shot
from edge_pad._service.meter import Meter
from edge_pad._service.models import ModelSlot
from edge_pad._service.placement import Placement, Size, stream_for
from edge_pad._service.scene_alarm import SceneAlarm
from edge_pad._service.state_file import StateFile
from edge_pad._sinks import Event, Notice, SensorStatus
from edge_pad._sources import Frame, Region
from edge_pad._stream import FrameStream, StreamReport, is_whole
from edge_pad._tasks import UNKNOWN

_WARM_UP = 2  # answers that are not timed, since they load the kernels
_REPORT_EVERY = 0.5  # seconds between two looks at the stream's figures


class Sensor:
    """One thread at a time may feed it. Any may read `model`, `answer`, `region` and `status()`."""

    def __init__(self, camera: str, name: str, settings: SensorSettings, slot: ModelSlot, careful: bool = True) -> None:
        self.camera, self.name, self.settings, self.slot = camera, name, settings, slot
        self.given = settings
        self.model: Model | None = None
        self.answer: Any = None  # the newest
        self.region: Region | None = None  # in the newest frame's pixels
        self.frames: int | None = None  # that its source will give, if that is known
        self.available = False
        self._careful = careful
        self._follower: Follower | None = None
        self._state_file: StateFile | None = None
        self._question: object = None  # what the stream was made for
        self._offered: Model | None = None  # the slot's model, when it was last looked at
        self._first_size: Size | None = None
        self._size: Size | None = None
        self._due = float("-inf")
        self._last_events: dict[str | None, Notice] = {}
        self._undecided, self._answers = False, 0
        self._meter, self._alarm = Meter(), SceneAlarm()
        self._changed = self._budget = self._reported_at = 0.0

    @property
    def urgent(self) -> bool:
        """Is something happening?"""
        return self._follower is not None and (self._follower.vote.deciding or self._follower.stream.stirring)

    def start(self) -> None:
        """Take up the slot's model, and refuse settings that do not suit it. `see` does this too."""
        if self.settings.state and not self._state_file:
            self._state_file = StateFile(self.settings.state)
        if not self._follower and (model := self.slot.model):
            self._ask(model, 0)
            self._offered = model

    def wants(self, frame: Frame) -> bool:
        """Call it once for each frame. It keeps the beat of `max_fps`, unless one was missed."""
        if self.slot.model is None or frame.time + TICK < self._due:
            return False
        if self.settings.max_fps:
            gap = 1 / self.settings.max_fps
            self._due = (self._due if frame.time < self._due + gap else frame.time) + gap
        return True

    def see(self, frame: Frame) -> list[Notice]:
        self.start()
        if self.slot.model is not self._offered:
            self._try_new_model(frame)
        if frame.picture.size != self._size:
            self._place(self.model, frame)
        assert self._follower is not None
        began, cpu = time.perf_counter(), time.thread_time()
        answer, news = self._follower.see(frame.within(self.region))
        self.answer = answer
        self._time(time.perf_counter() - began, time.thread_time() - cpu, is_whole(answer))
        if news or began - self._reported_at > _REPORT_EVERY:
            self._note_figures()
        self.available = self._follower.vote.confirmed
        if self._alarm.see(frame.time, getattr(answer, "unknown", False)):
            whose = f" of {self.camera}" if self.name else ""
            log.warning(f"Nearly every frame{whose} is unlike those that the model knows. Was the camera moved?")
        return [self._notice(item, frame.time) for item in news]

    def pause(self, ended: bool) -> list[Notice]:
        """The frames have stopped, at a recording's end or for an outage."""
        self.answer, self._due, follower = None, float("-inf"), self._follower
        news = [] if follower is None else follower.end() if ended else follower.interrupt()
        self.available = False
        self._note_figures()
        return [self._notice(item) for item in news]

    def save(self) -> None:
        if self._state_file and self._follower and self._follower.stream.report().frames:
            self._state_file.save(self._follower.stream)

    def close(self) -> None:
        self.save()
        if self._state_file:
            self._state_file.close()

    def report(self) -> StreamReport | None:
        return self._follower.stream.report() if self._follower else None

    def status(self, error: str | None = None) -> SensorStatus:
        model, follower, told = self.model, self._follower, dict(self._last_events)
        if model is None or follower is None:
            error = error or self.slot.error
            return SensorStatus(loading=not error, error=error)
        names = tuple(name for name in follower.stream.task.subjects if name is not None)
        state: Any = {name: told[name].event.count if name in told else None for name in names}
        since: Any = {name: told[name].at if name in told else None for name in names}
        if not names:
            state, since = (told[None].event.label, told[None].at) if None in told else (None, None)
        return SensorStatus(
            available=self.available and not error,
            error=error or self.slot.error,
            state=state,
            since=since,
            undecided=self._undecided,
            labels=names or model.labels,
            counts=self.settings.count,
            speed_up=self._meter.speed_up(),
            changed=self._changed,
            budget=self._budget,
            load=self._meter.rates()[1],
        )

    def _note_figures(self) -> None:
        """For `status`, which would otherwise wait for the run of the model that the stream is in."""
        if report := self.report():
            self._changed, self._budget, self._reported_at = report.changed, report.budget, time.perf_counter()

    def _time(self, seconds: float, cpu: float, whole: bool) -> None:
        """Where this thread does all the work, its own time is the truer one: it leaves out the waiting for others."""
        settings = self.settings
        is_all_here = settings.threads == 1 and settings.delegate is None and settings.provider == "cpu"
        self._answers += 1
        if self._answers > _WARM_UP:
            self._meter.count(cpu if is_all_here else seconds, cpu, whole)

    def _try_new_model(self, frame: Frame) -> None:
        self._offered = self.slot.model
        try:
            self._place(self._offered, frame)
        except EdgePadError as error:
            log.warning(f"{self.settings.model} has changed, but the earlier model goes on. {error}")

    def _place(self, model: Model | None, frame: Frame) -> None:
        """For a new model, and for a new size of frame."""
        assert model is not None
        size = frame.picture.size
        first_size = self._first_size or size
        placement = Placement(size, first_size, self.settings, model)
        placement.tell(self._ask(model, frame.number))
        self.region, self._first_size, self._size = placement.region, first_size, size

    def _ask(self, model: Model, seen: int) -> FrameStream:
        """This model's stream. In a new one, the states and what the gate has learned go on, so there is no gap."""
        settings, before = self.settings, self._follower
        if before and self._question == (model, self.frames):
            return before.stream
        frames = None if seen or settings.max_fps else self.frames  # a file's budget is given in advance only once
        stream = stream_for(model, settings, frames)
        if before:
            stream.take_over(before.stream)
        elif self._state_file:
            self._state_file.restore(stream)
        if before and before.stream.task.subjects == stream.task.subjects:
            before.stream = stream
        else:
            self._follower = Follower(stream, settings.hold, settings.max_age, self._careful)
            self._last_events = {}
        self._note_figures()
        self.model, self._question = model, (model, self.frames)
        return stream

    def _notice(self, item: Change | NearMiss, now: float | None = None) -> Notice:
        shot: Shot = item.frame
        about: dict[str, Any] = {"camera": self.camera, "sensor": self.name, "settings": self.settings}
        about["subjects"] = len(self._follower.stream.task.subjects) if self._follower else 1
        if isinstance(item, NearMiss):
            ago = item.seconds if now is None else now - item.time
            event = _event(item, item.subject or shot.answer.label, None)
            return Notice(
                **about, at=time.time() - ago, event=event, shot=shot, reason=item.reason, seconds=item.seconds
            )
        event = _event(item, item.subject or str(item.value), item.previous)
        self._last_events[item.subject] = Notice(**about, at=time.time(), event=event, shot=None)
        self._undecided = item.value == UNKNOWN and not self._is_class(shot.answer)
        is_blank = item.value == 0 and item.previous is None
        return Notice(**about, at=time.time(), event=event, shot=None if is_blank else shot)

    def _is_class(self, answer: Any) -> bool:
        """A model may have a class that is itself named "unknown"."""
        is_sure = answer.confidence >= self.settings.min_confidence and not (answer.unknown or answer.abstained)
        return bool(is_sure and answer.label == UNKNOWN)


def _event(item: Change | NearMiss, label: str, previous: str | int | None) -> Event:
    frame: Frame = item.frame.frame
    seconds, number = item.time, frame.number
    if frame.still and not frame.starts:
        seconds = frame.time
    elif frame.clip is not None:
        seconds = 0.0 if frame.still else round(item.time - frame.time + frame.clip_time, 6)
        number = frame.clip_frame
    count = None if isinstance(item.value, str) else item.value
    return Event(seconds, number, label, previous, item.confidence, count, frame.clip, frame.taken)
