"""A sensor: a model, a field of view and a rule. Frames go in, and events come out; it never prints or sleeps."""

import math
import time
from concurrent.futures import Future
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, Literal

from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._config import SensorSettings
from edge_pad._model import DetectorModel, Model
from edge_pad._rules import TICK, Crossing, Finding, Follower, Shot, Totals
from edge_pad._service.field_of_view import FieldOfView
from edge_pad._service.meter import Meter
from edge_pad._service.model_queue import ModelQueue, Ticket
from edge_pad._service.models import ModelSlot
from edge_pad._service.question import follower_for
from edge_pad._service.scene_alarm import SceneAlarm
from edge_pad._service.state_file import StateFile, totals_path
from edge_pad._sinks import Answered, Event, Notice, SensorStatus, WarnOnce
from edge_pad._sources import Frame, Region
from edge_pad._stream import StreamReport, is_whole, shrinking
from edge_pad._tasks import UNKNOWN, DetectedObject

_WARM_UP = 2  # answers that are not timed, since they load the kernels
_REPORT_EVERY = 0.5  # seconds between two looks at the stream's figures
_SHORTEST_PROMISE = 1.0  # seconds; a `max_age` of 0 asks for the whole model, and not for endlessly many frames
_RECOVERY = 15.0  # seconds without a late look, after which an overload is over
_TILES_HELP = 3.0  # a frame that is this many times the size of the model's input hides far objects
_OVERLOADED = (
    "The processor cannot give it a look every {:g} s, so it may miss things. Raise max_cpu or max_age, or use a "
    "substream, a smaller model or fewer cameras."
)


class Sensor:
    """One thread at a time may feed it. Any may read `model`, `answer`, `region` and `status()`."""

    def __init__(self, camera: str, name: str, settings: SensorSettings, slot: ModelSlot, careful: bool = True) -> None:
        self.camera, self.name, self.slot, self._careful = camera, name, slot, careful
        self.given = self.settings = settings  # from the first frame on, `settings` always has a `drawn_on`
        self.model: Model | None = None
        self.answer: Any = None  # the newest
        self.region: Region | None = None  # in the newest frame's pixels
        self.frames: int | None = None  # that its source will give, if that is known
        self.seconds = 0.0  # of video, up to the newest frame; still pictures have no length
        self.recording = "video"  # the name of its source, if that is a file or a folder
        self.progress: Literal["waiting", "seeing", "through"] = "waiting"  # in that recording, which it sees once
        self.look_every = max(settings.max_age, _SHORTEST_PROMISE, 1 / (settings.max_fps or math.inf))  # at least
        called = f"The sensor {name} of {camera}" if name else "The sensor"
        self.failure, self._overload = WarnOnce(called), WarnOnce(f"{called} is unavailable")
        self.next_look = self._late_at = -math.inf  # on the source's clock; on the monotonic one
        self.follower: Follower | None = None
        self.totals: Totals = {}  # of the crossings
        self.totals_folder: Path | None = None  # where they are kept, if the settings name no state file
        self._state_file: StateFile | None = None
        self._ticket: Ticket | None = None  # for the model in use
        self._offered: ModelQueue | None = None  # the slot's, when it was last looked at
        self._view: FieldOfView | None = None
        self._states: dict[str, Notice] = {}  # the last event of each class; a classifier's is under ""
        self._confirmed, self._undecided, self._answers = False, False, 0
        self._meter, self._alarm = Meter(), SceneAlarm()
        self._figures: dict[str, Any] = {}  # of the stream, for `status`
        self._reported_at = 0.0

    @property
    def outline(self) -> tuple[bool, Model | None, str | None]:
        """Whether it is available, its model, and what is wrong: all that the sinks must hear of at once."""
        problem = self.failure.reason or self._overload.reason
        return self._confirmed and not problem, self.model, problem

    def start(self) -> None:
        """Take up the slot's model, and refuse settings that do not suit it. `see` does this too."""
        path = self.settings.state
        if self.settings.line and self.totals_folder and not (path or self.follower):
            path = totals_path(self.totals_folder, self.camera, self.name)
        if path and not self._state_file:
            self._state_file = StateFile(path)
        if not self.follower and (queue := self.slot.queue):
            self._use(queue, None)
            self._offered = queue

    def wants(self, frame: Frame) -> bool:
        """Call it once for each frame. It keeps the beat of `max_fps`, unless one was missed or a clip begins."""
        is_early = frame.time + TICK < self.next_look
        # Of a dozing camera, it takes the frames that are decoded anyway, if they are far enough apart.
        is_cheap = not frame.unchanged and ((frame.next_decoded or 0) - frame.time) * (self.settings.max_fps or 0) >= 1
        if self.slot.queue is None or (is_early and not (frame.starts or is_cheap)):
            return False
        if self.settings.max_fps:
            gap = 1 / self.settings.max_fps
            self.next_look = (frame.time if is_early or frame.time >= self.next_look + gap else self.next_look) + gap
        return True

    def see(self, frame: Frame) -> list[Notice]:
        self.start()
        if self.slot.queue is not self._offered:
            self._offered = self.slot.queue
            try:
                self._aim(self._offered, frame)
            except EdgePadError as error:
                log.warning(f"{self.settings.model} has changed, but the earlier model goes on. {error}")
        if self._ticket and (self._view is None or frame.picture.size != self._view.size):
            self._aim(self._ticket.queue, frame)
        follower, ticket, began, cpu = self.follower, self._ticket, time.monotonic(), time.thread_time()
        assert follower and ticket
        ticket.due = began + self.look_every / 2  # the other half is for the runs that are due before it
        ticket.wanted = began + (0.0 if follower.stream.stirring else min(follower.rule.patience, self.look_every))
        self.answer, findings = follower.see(frame.within(self.region))
        self._time(time.monotonic() - began, time.thread_time() - cpu, is_whole(self.answer))
        if findings or began - self._reported_at > _REPORT_EVERY:
            self._note_figures()
        if any(isinstance(found, Crossing) for found in findings):
            self.save()  # before it is told: to Home Assistant, a total that falls has started again from 0
        self._confirmed = follower.rule.confirmed
        self.seconds = self.seconds if frame.still else frame.time
        if self._alarm.see(frame.time, getattr(self.answer, "unknown", False)):
            whose = f" of {self.camera}" if self.name else ""
            log.warning(f"Nearly every frame{whose} is unlike those that the model knows. Was the camera moved?")
        return [self._notice(found) for found in findings]

    def answered(self, frame: Frame) -> Answered:
        """The answer for the frame that it has just seen."""
        assert self.follower is not None
        task, in_clip = self.follower.stream.task, frame.clip is not None and (frame.starts or not frame.still)
        place = (frame.clip_time, frame.clip_frame) if in_clip else (frame.time, frame.number)
        answer = task.in_zone(self.answer)
        return Answered(*place, frame.clip, answer, task.summary(answer), self.region)

    def note_delay(self, seconds: float) -> None:
        """The processor has kept it from looking for this long. A sensor that is not looking is unavailable."""
        if seconds > self.look_every and self._answers >= _WARM_UP:
            self._late_at = time.monotonic()
            self._overload.make(_OVERLOADED.format(self.look_every))
        elif time.monotonic() - self._late_at > _RECOVERY:
            self._overload.withdraw()

    def pause(self, ended: bool) -> list[Notice]:
        """The frames have stopped, at a recording's end or for an outage."""
        self.answer, self.next_look, follower = None, -math.inf, self.follower
        findings = [] if follower is None else follower.end() if ended else follower.interrupt()
        self._confirmed = False
        self._note_figures()
        return [self._notice(found) for found in findings]

    def save(self) -> None:
        if self._state_file and self.follower and self.follower.stream.report().frames:
            self._state_file.save(self.follower.stream, self.totals)

    def close(self) -> None:
        self.save()
        if self._state_file:
            self._state_file.close()

    def report(self) -> StreamReport | None:
        return self.follower.stream.report() if self.follower else None

    def status(self) -> SensorStatus:
        (available, model, problem), follower, told = self.outline, self.follower, dict(self._states)
        error = problem or self.slot.error
        if model is None or follower is None:
            return SensorStatus(loading=not error, error=error)
        names = tuple(name for name in follower.stream.task.subjects if name is not None)
        state: Any = {name: told[name].event.count if name in told else None for name in names}
        since: Any = {name: told[name].at if name in told else None for name in names}
        if not names:
            state, since = (told[""].event.label, told[""].at) if told else (None, None)
        totals: Any = {name: {"in": 0, "out": 0} | self.totals.get(name, {}) for name in names if self.settings.line}
        return SensorStatus(
            available=available,
            error=error,
            state=state if self.settings.has_states else {},
            totals=totals,
            since=since,
            undecided=self._undecided,
            labels=names or model.labels,
            counts=self.settings.count,
            speed_up=self._meter.speed_up(),
            load=self._meter.rates()[1],
            **self._figures,
        )

    def _note_figures(self) -> None:
        """For `status`, which would otherwise wait for the run of the model that the stream is in."""
        if report := self.report():
            self._figures = {name: getattr(report, name) for name in ("changed", "budget", "model_share")}
            self._reported_at = time.monotonic()

    def _time(self, seconds: float, cpu: float, whole: bool) -> None:
        """Where this thread does all the work, its own time is the truer one: it leaves out the waiting for others."""
        settings = self.settings
        is_all_here = settings.threads == 1 and settings.delegate is None and settings.provider == "cpu"
        self._answers += 1
        if self._answers > _WARM_UP:
            self._meter.count(cpu if is_all_here else seconds, cpu, whole)

    def _aim(self, queue: ModelQueue | None, frame: Frame) -> None:
        """For a new model, and for a new size of frame."""
        assert queue and self.follower and self._ticket
        view = FieldOfView(self.settings, queue.model, frame.picture.size)
        # A file's budget is given in advance, but only once.
        frames = None if frame.number or self.settings.max_fps else self.frames
        if frames or queue is not self._ticket.queue:
            self._use(queue, frames)
        self.follower.aim(view.zone, view.line)
        times = shrinking(frame.within(view.region).size, queue.model.input)
        is_first_look = not (self._view or self.name)  # of `watch`, whose sensor has no name
        if is_first_look and times >= _TILES_HELP and isinstance(queue.model, DetectorModel) and not self.given.tiles:
            log.info(f"The model sees these frames at 1/{times:.0f} of their size. --tiles would find far objects too.")
        self._view, self.region, self.settings = view, view.region, view.settings

    def _use(self, queue: ModelQueue, frames: int | None) -> None:
        """In the new stream, the states and what the gate has learned go on, so there is no gap."""
        ticket, before = Ticket(queue), self.follower
        new = follower_for(queue.model, self.settings, frames, self._careful, ticket, self.totals)
        if before:
            new.stream.take_over(before.stream)
        elif self._state_file:
            self._state_file.restore(new.stream, self.totals)
        if before and before.stream.task.subjects == new.stream.task.subjects:
            before.stream = new.stream
        else:
            self.follower, self._states = new, {}
        self._note_figures()
        self.model, self._ticket = queue.model, ticket

    def _notice(self, found: Finding) -> Notice:
        assert self.follower is not None
        report, shot = found.report(), found.frame
        frame, lag = shot.frame, found.time - shot.frame.time
        at = time.time() - report.seconds if frame.at is None else frame.at + lag  # the frame may have been held back
        stated = frame.taken.timestamp() + (0.0 if frame.still else lag) if frame.taken and frame.at is None else None
        clock = datetime.fromtimestamp(stated or at, timezone.utc).astimezone()
        event = Event(**_place(found.time, frame), **report.event, at=clock, objects=self._counted(shot, report.event))
        is_blank = report.is_state and event.count == 0 and event.previous is None
        notice = Notice(
            camera=self.camera,
            sensor=self.name,
            settings=self.settings,
            at=at,
            event=event,
            shot=None if is_blank else shot,
            subjects=len(self.follower.stream.task.subjects),
            reason=report.reason,
            seconds=report.seconds,
            untimed=None if stated or frame.at else self.recording,
            snapshot=Future() if self.settings.snapshots else None,
        )
        if report.is_state:
            self._states["" if event.count is None else event.label] = structs.replace(notice, shot=None)
            self._undecided = event.count is None and event.label == UNKNOWN and not self._is_class(shot.answer)
        return notice

    def _counted(self, shot: Shot, event: dict[str, Any]) -> tuple[DetectedObject, ...]:
        """The objects of the event's class that stand in the zone."""
        assert self.follower is not None
        inside = self.follower.stream.task.in_zone(shot.answer).objects if event["count"] else ()
        sure = (one for one in inside if one.confidence >= self.settings.min_confidence)
        return tuple(_in_whole_frame(one, shot.frame.region) for one in sure if one.label == event["label"])

    def _is_class(self, answer: Any) -> bool:
        """A model may have a class that is itself named "unknown"."""
        is_sure = answer.confidence >= self.settings.min_confidence and not (answer.unknown or answer.abstained)
        return bool(is_sure and answer.label == UNKNOWN)


def _in_whole_frame(found: DetectedObject, region: Region | None) -> DetectedObject:
    if not (found.box and region):
        return found
    left, top, right, bottom = found.box
    return found._replace(box=(left + region.x, top + region.y, right + region.x, bottom + region.y))


def _place(seconds: float, frame: Frame) -> dict[str, Any]:
    """Where an event lies in its source. In a folder, each clip counts from its own start."""
    number = frame.number
    if frame.still and not frame.starts:
        seconds = frame.time
    elif frame.clip is not None:
        seconds = 0.0 if frame.still else round(seconds - frame.time + frame.clip_time, 6)
        number = frame.clip_frame
    return {"time": seconds, "frame": number, "clip": frame.clip, "taken": frame.taken}
