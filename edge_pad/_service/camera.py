"""A camera: one source, decoded once, for any number of sensors, on a thread of its own."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from edge_pad._base import EdgePadError, log
from edge_pad._config import CameraSettings
from edge_pad._service.meter import Meter
from edge_pad._service.processor import Account, CpuAllowance, Turns
from edge_pad._service.sensor import Sensor
from edge_pad._sinks import Answered, CameraStatus, Message, Notice, WarnOnce, reason_for
from edge_pad._sources import SOURCE_PASSWORD, Frame, Outage, Source

_EVENT_FPS = 10.0  # a camera's events need no more, and each look costs a wake-up
_RETRY = 5.0  # seconds after which a source or a sensor that failed is tried again
_LEAVING = 5.0  # seconds that stopping waits for the frame in hand


@dataclasses.dataclass(frozen=True)
class Shared:
    """What the cameras of one process have in common."""

    send: Callable[[Message, bool], None]  # to every sink; and whether to wait for those that are full
    alone: bool = False  # as `watch` runs: an error ends the camera, and the usual password variable holds
    every_frame: bool = False
    turns: Turns = dataclasses.field(default_factory=Turns)
    allowance: CpuAllowance = dataclasses.field(default_factory=CpuAllowance)


@dataclasses.dataclass
class _Seat:
    sensor: Sensor
    complaint: WarnOnce
    retry_at: float = 0.0


class Camera:
    def __init__(self, name: str, settings: CameraSettings, shared: Shared) -> None:
        self.name, self.settings, self._shared = name, settings, shared
        self.frame: Frame | None = None  # the newest, while it is online
        self.failure: Exception | None = None  # what ended it, if it runs alone
        self.source: Source | None = None
        self._seats: dict[str, _Seat] = {}
        self._error: str | None = None
        self._meter, self._account = Meter(), Account()
        self._feeding, self._telling = threading.RLock(), threading.Lock()
        self._stopping, self._closed = threading.Event(), False
        self._thread: threading.Thread | None = None

    @property
    def sensors(self) -> dict[str, Sensor]:
        return {name: seat.sensor for name, seat in self._seats.items()}

    def set_sensors(self, sensors: Sequence[Sensor]) -> None:
        """Those that it has already go on undisturbed."""
        with self._feeding:
            kept = {name: seat for name, seat in self._seats.items() if seat.sensor in sensors}
            for name in self._seats.keys() - kept.keys():
                self._seats[name].sensor.close()
            self._seats = {
                sensor.name: kept.get(sensor.name)
                or _Seat(sensor, WarnOnce(f"The sensor {sensor.name} of {self.name}"))
                for sensor in sensors
            }

    def start_sensors(self) -> None:
        """Those whose models have just been loaded, so that a mistake shows even while the camera is down."""
        for seat in self._seats.values():
            if seat.sensor.slot.model and not seat.sensor.model and not seat.complaint.reason:
                with self._feeding:
                    try:
                        if seat in self._seats.values():
                            seat.sensor.start()
                    except Exception as error:
                        seat.complaint.make(reason_for(error))
                self.tell()

    def open(self) -> Source:
        """Check the source's name. Nothing is connected to yet."""
        settings, alone = self.settings, self._shared.alone
        password = os.environ.get(settings.password_env or "")
        if settings.password_env and not password:
            raise EdgePadError("The environment variable that password_env names is not set.")
        self.source = source = Source(
            settings.source,
            password=password,
            password_variable=SOURCE_PASSWORD if alone else None,
            certificate=settings.certificate,
            insecure=settings.insecure,
            loop=settings.loop,
            forever=not alone,
        )
        self.set_max_fps(settings.max_fps)
        return source

    def set_max_fps(self, max_fps: float | None) -> None:
        if source := self.source:
            source.max_fps = max_fps or (_EVENT_FPS if source.live and not self._shared.every_frame else None)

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
            sensors={name: seat.sensor.status(seat.complaint.reason) for name, seat in self._seats.items()},
        )

    def tell(self) -> None:
        """Send the status to the sinks."""
        with self._telling:
            if not self._closed:
                self._shared.send(self.status(), False)

    def _run(self, when_over: Callable[[], None]) -> None:
        complaint = WarnOnce(f"The camera {self.name} is tried again")
        try:
            while not self._stopping.is_set():
                try:
                    self._play(self.source or self.open())
                    return
                except Exception as error:
                    if self.frame:
                        complaint.withdraw()
                    self.source = None
                    self._pause(reason_for(error))
                    if self._shared.alone:
                        self.failure = error
                        return
                    complaint.make(reason_for(error))
                self._stopping.wait(_RETRY)
        finally:
            when_over()

    def _play(self, source: Source) -> None:
        with contextlib.closing(iter(source)) as frames:
            while not self._stopping.is_set() and (frame := next(frames, None)) is not None:
                if isinstance(frame, Outage):
                    log.warning(f"{self._called(source)} is unavailable: {frame.reason}. Reconnecting.")
                    self._pause(frame.reason)
                    continue
                if not source.live and frame.number == 0:
                    self._start_recording(source)
                self._see(source, frame)
                if rest := self._shared.allowance.rest_needed():
                    source.rest(rest)
        stopped = self._stopping.is_set()
        self._pause("it was stopped" if stopped else "the recording is over", ended=not stopped)

    def _start_recording(self, source: Source) -> None:
        """At its first frame, since only then is an http:// address known to be a file's."""
        self.set_max_fps(self.settings.max_fps)
        for sensor in self.sensors.values():
            sensor.frames = source.count
        while any(sensor.status().loading for sensor in self.sensors.values()):
            if self._stopping.wait(0.1):  # a file would be over before its models are there
                return

    def _see(self, source: Source, frame: Frame) -> None:
        if self.frame is None and source.live:
            width, height = frame.picture.size
            log.info(f"{self._called(source)} is {'back' if self._error else 'connected'}, at {width}x{height}.")
        messages: list[Message] = []
        before = self._outline()
        urgent = any(seat.sensor.urgent for seat in self._seats.values())
        with self._shared.turns.turn(self._account, urgent), self._feeding:
            self.frame = frame = source.newest(frame)
            for seat in self._seats.values():
                if seat.retry_at <= time.monotonic() and seat.sensor.wants(frame):
                    messages += self._feed(seat, frame)
        self._meter.count()
        for message in messages:
            self._shared.send(message, not source.live)
        if before != self._outline() or any(isinstance(message, Notice) for message in messages):
            self.tell()

    def _feed(self, seat: _Seat, frame: Frame) -> Iterator[Message]:
        try:
            notices = seat.sensor.see(frame)
        except Exception as error:
            if self._shared.alone:
                raise
            seat.complaint.make(reason_for(error))
            seat.retry_at = time.monotonic() + _RETRY
            yield from seat.sensor.pause(ended=False)
            return
        seat.complaint.withdraw()
        if self._shared.every_frame:
            in_clip = frame.clip is not None and (frame.starts or not frame.still)
            place = (frame.clip_time, frame.clip_frame) if in_clip else (frame.time, frame.number)
            task = seat.sensor._follower.stream.task
            answer = task.in_zone(seat.sensor.answer)
            yield Answered(*place, frame.clip, answer, task.summary(answer), seat.sensor.region)
        yield from notices

    def _pause(self, reason: str, ended: bool = False) -> None:
        with self._feeding:
            self.frame, self._error = None, reason
            notices = [notice for sensor in self.sensors.values() for notice in sensor.pause(ended)]
        for notice in notices:
            self._shared.send(notice, ended)
        self.tell()

    def _outline(self) -> object:
        """Whatever the sinks must hear of at once, when it changes."""
        seats = self._seats.values()
        return self.frame is None, [(seat.sensor.available, seat.sensor.model, seat.complaint.reason) for seat in seats]

    def _called(self, source: Source) -> str:
        return source.name if self._shared.alone else f"The camera {self.name}"
