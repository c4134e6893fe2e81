"""The running service: cameras, their sensors and the sinks, kept equal to the settings."""

import atexit
import collections
import ctypes
import gc
import itertools
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct, structs

from edge_pad._base import EdgePadError
from edge_pad._config import CameraSettings, SensorSettings, Settings
from edge_pad._service.camera import Camera, CameraContext
from edge_pad._service.models import ModelFile, Models, Opener
from edge_pad._service.sensor import Sensor
from edge_pad._sinks import (
    CameraStatus,
    Commands,
    HomeAssistant,
    Message,
    Notifier,
    Outlet,
    Sink,
    SinkOutlet,
    Snapshots,
    WarnOnce,
    reason_for,
)
from edge_pad._sources import Frame

_TIDY_EVERY, _TELL_EVERY, _SAVE_EVERY = 10, 30, 300  # seconds; model files are looked at every second
_LONGEST_CHORE = 10.0  # seconds that closing waits for a model that is being loaded
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_MMAP_THRESHOLD, _FRAME_BYTES = -3, 2 << 20  # glibc's number for that option; a frame of 1080p is larger


class Status(Struct, frozen=True):
    cameras: dict[str, CameraStatus]
    mqtt_connected: bool
    mqtt_error: str | None
    sink_errors: list[str]  # of notifications and commands


class Service:
    """Any thread may call any method. What goes wrong with a camera or a sensor shows in its status.

    `identity` tells this service from others on the same broker, and should stay the same over restarts.
    """

    def __init__(
        self,
        opener: Opener,
        sinks: Iterable[Sink] = (),
        identity: str = "",
        fail_fast: bool = False,
        every_frame: bool = False,
    ) -> None:
        self.models = Models(opener)
        if _glibc and not fail_fast:  # or each camera's threads would keep room for the most frames that they have held
            _glibc.mallopt(_M_MMAP_THRESHOLD, _FRAME_BYTES)
        self.totals_folder: Path | None = None  # for the sensors that are made from here on
        self.cameras: dict[str, Camera] = {}
        self._notifier = Notifier(lambda: {name: camera.settings for name, camera in self.cameras.items()})
        self._commands = Commands()
        sinks = Snapshots(), *sinks, self._notifier, self._commands
        self.outlets: list[Outlet] = [SinkOutlet(sink) for sink in sinks]
        self.context = CameraContext(self._send, fail_fast, every_frame)
        self._home: HomeAssistant | None = None
        self._identity, self._mqtt = identity, WarnOnce("Nothing is sent to Home Assistant")
        self._applied, self._tidied = 0, (0, 0)
        self._mqtt_url: str | None = None
        self._mqtt_outlet: Outlet | None = None
        self._changing, self._wake, self._closed = threading.Lock(), threading.Event(), False
        self._housekeeper = threading.Thread(target=self._keep_house, name="edge-pad chores", daemon=True)
        self._housekeeper.start()
        atexit.register(self.close)  # later than that, the threads can no longer be ended in order

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def apply(self, settings: Settings) -> None:
        """Cameras and sensors whose settings are the same go on undisturbed. It waits for no camera and no model."""
        with self._changing:
            self._applied += 1
            before = self.cameras
            kept = {name: old for name, old in before.items() if _same_source(old.settings, settings.cameras.get(name))}
            self._close([camera for name, camera in before.items() if name not in kept])
            self.cameras = {
                name: kept.get(name) or Camera(name, own, self.context) for name, own in settings.cameras.items()
            }
            for name in before.keys() - self.cameras.keys():
                self._send(CameraStatus(name=name, removed=True), False)
            self.context.allowance.share = settings.max_cpu
            self._connect(settings.mqtt)
            for name, camera in self.cameras.items():
                camera.settings = own = settings.cameras[name]
                camera.set_sensors([self._sensor(camera, before.get(name), *named) for named in own.sensors.items()])
                camera.set_max_fps(own.max_fps)
                camera.tell()
                if name not in kept:
                    camera.start()
        self._wake.set()

    def status(self) -> Status:
        cameras, home = {name: camera.status() for name, camera in self.cameras.items()}, self._home
        errors = [text for text in (*self._notifier.errors, self._commands.complaint.text) if text]
        return Status(cameras, bool(home and home.connected), home.error if home else self._mqtt.reason, errors)

    def latest(self, camera: str) -> Frame | None:
        """None while it is down, or if there is no such camera."""
        found = self.cameras.get(camera)
        return found.frame if found else None

    def sensor(self, camera: str, name: str) -> Sensor | None:
        found = self.cameras.get(camera)
        return found.sensors.get(name) if found else None

    def refresh(self) -> None:
        """Take up rewritten model files at once, and not within a second."""
        self.models.refresh()

    def add(self, sink: Sink) -> Outlet:
        outlet = SinkOutlet(sink)
        self.outlets = [*self.outlets, outlet]
        return outlet

    def close(self) -> None:
        with self._changing:
            if self._closed:
                return
            self._closed = True
            self._wake.set()
            for outlet in self.outlets:
                outlet.stop_waiting()
            self._close(list(self.cameras.values()))
            for outlet in self.outlets:
                outlet.close()
        self._housekeeper.join(_LONGEST_CHORE)
        atexit.unregister(self.close)

    def _sensor(self, camera: Camera, before: Camera | None, name: str, settings: SensorSettings) -> Sensor:
        old = camera.sensors.get(name)
        if old and old.given == settings:
            return old
        sensor = Sensor(camera.name, name, settings, self.models.slot(ModelFile.of(settings)))
        sensor.totals_folder = self.totals_folder
        earlier = before and before.sensors.get(name)
        if earlier and _drawing(earlier.given) == _drawing(settings):  # the camera's frames may have another size now
            sensor.settings = structs.replace(settings, drawn_on=earlier.settings.drawn_on)
        return sensor

    def _connect(self, url: str | None) -> None:
        if url == self._mqtt_url:
            return
        if self._mqtt_outlet is not None:
            self.outlets = [outlet for outlet in self.outlets if outlet is not self._mqtt_outlet]
            self._mqtt_outlet.close()
        self._mqtt_url, self._mqtt_outlet, self._home = url, None, None
        self._mqtt.withdraw()
        if url:
            try:
                self._home = HomeAssistant.for_service(url, self._identity, self.cameras)
            except EdgePadError as error:
                self._mqtt.make(reason_for(error))
            else:
                self._mqtt_outlet = self.add(self._home)

    def _send(self, message: Message, wait: bool) -> None:
        for outlet in self.outlets:
            outlet.put(message, wait)

    def _keep_house(self) -> None:
        """A chore that fails is tried again when it is next due, and keeps no other from being done."""
        warnings = collections.defaultdict[str, WarnOnce](lambda: WarnOnce("Some housekeeping failed"))
        for second in itertools.count(1):
            self._wake.wait(1.0)
            self._wake.clear()
            for every, chore in self._chores():
                if self._closed:
                    return
                try:
                    if second % every == 0:
                        chore()
                except Exception as error:
                    warnings[chore.__name__].make(reason_for(error))

    def _chores(self) -> Iterator[tuple[int, Callable[[], None]]]:
        """Each with the seconds between two times that it is done."""
        yield from ((1, self.models.refresh), (1, self.models.resize_queues), (_TIDY_EVERY, self._give_back_memory))
        for camera in self.cameras.values():
            yield from ((1, camera.check_sensors), (_TELL_EVERY, camera.tell))
            yield from ((_SAVE_EVERY, sensor.save) for sensor in camera.sensors.values())

    def _give_back_memory(self) -> None:
        """A model that is dropped leaves its interpreters in cycles, which Python may not collect for hours."""
        if self._tidied != (changes := (self.models.loads, self._applied)):
            self._tidied = changes
            gc.collect()
        if _glibc:
            _glibc.malloc_trim(0)  # it keeps a pool for each thread

    @staticmethod
    def _close(cameras: list[Camera]) -> None:
        for camera in cameras:
            camera.stop()
        for camera in cameras:
            camera.close()


def _drawing(settings: SensorSettings) -> object:
    return settings.zone, settings.line, settings.region, settings.drawn_on


def _same_source(old: CameraSettings, new: CameraSettings | None) -> bool:
    return new is not None and structs.replace(old, sensors=new.sensors, max_fps=new.max_fps) == new
