"""A camera: one source, decoded once, for any number of sensors, on a thread of its own."""

import contextlib
import dataclasses
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from edge_pad._base import EdgePadError, Size, log
from edge_pad._config import CameraSettings
from edge_pad._service.allowance import CpuAllowance
from edge_pad._service.clips import ClipRecorder
from edge_pad._service.meter import Meter
from edge_pad._service.sensor import Sensor
from edge_pad._sinks import CameraStatus, Message, Notice, WarnOnce, reason_for
from edge_pad._sources import SOURCE_PASSWORD, Frame, Outage, Source
from edge_pad._stream import PacketGate

_EVENT_FPS = 10.0  # a camera's events need no more, and each look costs a wake-up
_RETRY = 5.0  # seconds after which a source or a sensor that failed is tried again
_LEAVING = 5.0  # seconds that stopping waits for the frame in hand
_MOST_DELAY = 1.0  # seconds by which dozing may delay a live camera's event
_AIM = 0.7  # of the time between two promised looks, a camera may rest for this share; the rest is for delays


@dataclasses.dataclass(frozen=True)
class CameraContext:
    """What the cameras of one process have in common."""

    send: Callable[[Message, bool], None]  # to every sink; and whether to wait for those that are full
    fail_fast: bool = False  # as `watch` runs: an error ends the camera, and the usual password variable holds
    every_frame: bool = False
    allowance: CpuAllowance = dataclasses.field(default_factory=CpuAllowance)


class Camera:
    def __init__(self, name: str, settings: CameraSettings, context: CameraContext) -> None:
        self.name, self.settings, self._context = name, settings, context
        self.frame: Frame | None = None  # the newest, while it is online
        self.failure: Exception | None = None  # what ended it, with `fail_fast`
        self.source: Source | None = None
        self.sensors: dict[str, Sensor] = {}
        self._error: str | None = None
        self._meter, self._gate = Meter(), PacketGate()
        self._send = lambda message: context.send(message, bool(self.source and not self.source.live))
        self._clips = ClipRecorder(name, self._send)
        self._busy_since = math.inf  # when it took a live frame, until it is ready for the next
        self._told: object = None  # the outline of the last status
        self._feeding, self._telling = threading.RLock(), threading.Lock()
        self._stopping, self._closed = threading.Event(), False
        self._thread: threading.Thread | None = None

    def set_sensors(self, sensors: Sequence[Sensor]) -> None:
        """Those that it has already go on undisturbed."""
        with self._feeding:
            for gone in set(self.sensors.values()) - set(sensors):
                gone.close()
            self.sensors = {sensor.name: sensor for sensor in sensors}
            self._clips.set_sensors(sensor.settings for sensor in sensors)

    def check_sensors(self) -> None:
        """Start those whose models have just been loaded, so that a mistake shows even while the camera is down.

        And tell them how long the camera has been held up, which its own thread cannot do meanwhile.
        """
        for sensor in self.sensors.values():
            if sensor.slot.model and not sensor.model and not sensor.failure.reason:
                with self._feeding:
                    try:
                        if sensor in self.sensors.values():
                            sensor.start()
                    except Exception as error:
                        sensor.failure.make(reason_for(error))
        self._note_delay(time.monotonic() - self._busy_since)
        self.tell(only_news=True)

    def _note_delay(self, seconds: float) -> None:
        seconds = max(seconds, source.skipped_after(self.frame)) if (source := self.source) else seconds
        is_asked_for = self.settings.max_fps and seconds < 1.5 / self.settings.max_fps
        for sensor in self.sensors.values():
            sensor.note_delay(0.0 if is_asked_for else seconds)

    def open(self) -> Source:
        """Check the source's name. Nothing is connected to yet."""
        settings, fail_fast = self.settings, self._context.fail_fast
        password = os.environ.get(settings.password_env or "")
        if settings.password_env and not password:
            raise EdgePadError("The environment variable that password_env names is not set.")
        self.source = source = Source(
            settings.source,
            password=password,
            password_variable=SOURCE_PASSWORD if fail_fast else None,
            certificate=settings.certificate,
            insecure=settings.insecure,
            loop=settings.loop,
            forever=not fail_fast,
            tape=self._clips.tape,
        )
        self.set_max_fps(settings.max_fps)
        return source

    def set_max_fps(self, max_fps: float | None) -> None:
        if source := self.source:
            source.max_fps = max_fps or (_EVENT_FPS if source.live and not self._context.every_frame else None)
            source.wake()  # it may be resting for a limit that no longer holds

    def start(self, when_over: Callable[[], None] = lambda: None) -> None:
        self._thread = threading.Thread(target=self._run, args=(when_over,), name=f"edge-pad {self.name}", daemon=True)
        self._thread.start()

    def stop(self, failure: Exception | None = None) -> None:
        self.failure = self.failure or failure
        self._stopping.set()
        if source := self.source:
            source.close()

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join(_LEAVING)
        for sensor in self.sensors.values():
            sensor.close()
        with self._telling:
            self._closed = True

    def status(self) -> CameraStatus:
        frame = self.frame
        return CameraStatus(
            name=self.name,
            online=frame is not None,
            error=None if frame else (self.source and self.source.down) or self._error,
            size=frame.picture.size if frame else None,
            fps=self._meter.rates()[0] if frame else 0.0,
            decoded=self._gate.decoded_share,
            sensors={name: sensor.status() for name, sensor in self.sensors.items()},
        )

    def tell(self, only_news: bool = False) -> None:
        """Send the status to the sinks."""
        with self._telling:
            outline = self.frame is None, [sensor.outline for sensor in self.sensors.values()]
            if not self._closed and not (only_news and outline == self._told):
                self._told = outline
                self._context.send(self.status(), False)

    def _run(self, when_over: Callable[[], None]) -> None:
        complaint = WarnOnce(f"The camera {self.name} is tried again")
        try:
            while not self._stopping.is_set():
                try:
                    self._play(self.source or self.open())
                    while not (self._context.fail_fast or self._stopping.wait(0.5)):
                        if any(one.slot.queue and one.progress == "waiting" for one in self.sensors.values()):
                            self._play(self.open())  # a recording again, for the sensors that came too late
                    return
                except Exception as error:
                    if self.frame:
                        complaint.withdraw()
                    self.source = None
                    self.failure = error if self._context.fail_fast else None
                    self._pause(reason_for(error))
                    if self.failure:
                        return
                    complaint.make(reason_for(error))
                self._stopping.wait(_RETRY)
        finally:
            when_over()

    def _play(self, source: Source) -> None:
        with contextlib.closing(iter(source)) as frames:
            taken, busy, self._gate = time.monotonic(), 0.0, PacketGate()
            while not self._stopping.is_set() and (frame := next(frames, None)) is not None:
                if isinstance(frame, Outage):
                    log.warning(f"{self._called(source)} is unavailable: {frame.reason}. Reconnecting.")
                    self._pause(frame.reason)
                    continue
                if not source.live and frame.number == 0:
                    self._start_recording(source)
                before, taken = taken, time.monotonic()
                if source.live:
                    self._busy_since = taken
                    self._note_delay(min(taken - before, 1.5 * busy))  # a slow camera is no overload
                self._see(source, frame)
                promised = min((sensor.look_every for sensor in self.sensors.values()), default=math.inf)
                due = taken + _AIM * promised if source.live else math.inf
                if rest := self._context.allowance.rest_needed(due - time.monotonic()):
                    source.rest(rest)
                busy, self._busy_since = time.monotonic() - taken, math.inf
        stopped = self._stopping.is_set()
        self._pause("it was stopped" if stopped else "the recording is over", ended=not stopped)

    def _start_recording(self, source: Source) -> None:
        """At its first frame, since only then is an http:// address known to be a file's."""
        self.set_max_fps(self.settings.max_fps)
        while any(sensor.status().loading for sensor in self.sensors.values()):
            if self._stopping.wait(0.1):  # a file would be over before its models are there
                return
        for sensor in (one for one in self.sensors.values() if one.slot.queue and one.progress == "waiting"):
            sensor.frames, sensor.recording, sensor.progress = source.count, Path(source.name).stem or "video", "seeing"

    def _see(self, source: Source, frame: Frame) -> None:
        if self.frame is None:
            state = "is back, at" if self._error else "is connected, at"
            log.info(f"{self._called(source)} {state if source.live else 'is'} {Size(*frame.picture.size)}.")
        self.frame = frame
        self._meter.count()
        if frame.starts:  # the last file's events come first, while its packets are still there for their clips
            self._conclude(ended=True)
        self._clips.see(frame)
        followers = [sensor.follower for sensor in self.sensors.values() if sensor.follower]
        self._show(self._gate.admit(frame, followers, self._longest_wait(source.live)))

    def _longest_wait(self, live: bool) -> float:
        """For which frames may be held back. An event is told `hold` after it began, so that much is no delay."""
        settings = [sensor.settings for sensor in self.sensors.values()]
        if live and self._context.every_frame:
            return 0.0
        delay = _MOST_DELAY if live else math.inf
        holds = (0.0 if one.line else min(one.holds) for one in settings)  # a crossing is told at once
        return min([*(one.max_age for one in settings), *(hold + delay for hold in holds)], default=0.0)

    def _show(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            with self._feeding:
                sensors = [sensor for sensor in self.sensors.values() if frame.at or sensor.progress == "seeing"]
                messages = [told for sensor in sensors if sensor.wants(frame) for told in self._feed(sensor, frame)]
            for message in messages:
                self._send(message)
                if isinstance(message, Notice):
                    self._clips.note(message)
            self.tell(only_news=not any(isinstance(message, Notice) for message in messages))

    def _feed(self, sensor: Sensor, frame: Frame) -> Sequence[Message]:
        try:
            notices = sensor.see(frame)
        except Exception as error:
            if self._context.fail_fast:
                raise
            sensor.failure.make(reason_for(error))
            notices = sensor.pause(ended=False)
            sensor.next_look = frame.time + _RETRY
            return notices
        sensor.failure.withdraw()
        return [sensor.answered(frame), *notices] if self._context.every_frame else notices

    def _conclude(self, ended: bool) -> None:
        self._show(self._gate.release())
        with self._feeding:
            notices = [notice for sensor in self.sensors.values() for notice in sensor.pause(ended)]
        for notice in notices:
            self._send(notice)
            self._clips.note(notice)

    def _pause(self, reason: str, ended: bool = False) -> None:
        self._conclude(ended)
        self.frame, self._error, self._busy_since = None, reason, math.inf
        for sensor in self.sensors.values():
            sensor.progress = "through" if ended and sensor.progress == "seeing" else sensor.progress
        self._clips.interrupt()
        self.tell()

    def _called(self, source: Source) -> str:
        return source.name if self._context.fail_fast else f"The camera {self.name}"
