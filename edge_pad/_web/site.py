"""All that one settings file stands for: the running service, its history and the files beside it."""

import contextlib
import os
import re
import socket
import time
from collections.abc import Callable
from typing import NamedTuple

from edge_pad._base import EdgePadError
from edge_pad._config import ConfigFile, Draft, Settings
from edge_pad._service import Camera, Opener, Sensor, Service
from edge_pad._sinks import History, Sink
from edge_pad._sources import Frame
from edge_pad._web.folders import Folders

_FOLDERS_OF_A_PATH = r"(?<![^\s'\"(])/(?!dev/)(?:[^\s/]+/)+"


class NotThere(EdgePadError):
    pass


class Openers(NamedTuple):
    to_run: Opener
    to_replace: Opener  # for a model whose classes are to make way for taught ones


class Site:
    def __init__(self, config: ConfigFile, openers: Openers, *sinks: Sink) -> None:
        self.config, self.openers, self.folders = config, openers, Folders(config.path)
        self.history = History(config.path.with_suffix(".history.db"), config.settings.history_mb)
        identity = f"{socket.gethostname()}:{os.path.realpath(config.path)}"
        self.service = Service(openers.to_run, (self.history, *sinks), identity)
        self.service.totals_folder = config.path.with_suffix(".totals")
        self.load = 0.0  # the share of one core that the whole process takes
        self.chores: list[Callable[[], None]] = []  # done after each look at the settings file
        self._clocks = time.monotonic(), time.process_time()
        self._sensors: dict[tuple[str, str], object] = {}  # each one's source and settings
        config.apply = self._apply
        self._apply(config.settings)

    def keep_up(self) -> None:
        """Call it about twice a second."""
        before = self.service.cameras
        self.config.poll()
        for changed in (camera for name, camera in self.service.cameras.items() if before.get(name, camera) != camera):
            with contextlib.suppress(EdgePadError), self.config.changing() as draft:  # the file may be read-only
                keep_drawn_sizes(draft, changed.name, changed)
        for chore in self.chores:
            chore()
        (wall, cpu), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self.load += ((self._clocks[1] - cpu) / (self._clocks[0] - wall) - self.load) / 10  # over about ten calls

    def close(self) -> None:
        self.service.close()
        self.history.store.close()

    def frame(self, camera: str) -> Frame:
        if (frame := self.service.latest(camera)) is None:
            raise NotThere(f"There is no picture from {camera} at present.")
        return frame

    def sensor(self, camera: str, name: str) -> Sensor:
        if (sensor := self.service.sensor(camera, name)) is None:
            raise NotThere(f"There is no sensor named {name} on {camera}.")
        return sensor

    def without_paths(self, text: str | None) -> str | None:
        """A message names its files from the settings file's folder, and those elsewhere by their names alone."""
        own_folder = rf"(?<![\w/:]){re.escape(str(self.config.folder))}/"
        return text and re.sub(f"{own_folder}|{_FOLDERS_OF_A_PATH}", "", text)

    def _apply(self, settings: Settings) -> None:
        self._follow_renames(settings)
        self.service.apply(settings)
        self.history.store.set_cap(settings.history_mb)

    def _follow_renames(self, settings: Settings) -> None:
        """A sensor has a new name if it has gone, and its twin has come on the same source."""
        before, self._sensors = self._sensors, {}
        for name, camera in settings.cameras.items():
            self._sensors |= {(name, own): (camera.source, sensor) for own, sensor in camera.sensors.items()}
        gone = {twin: key for key, twin in before.items() if key not in self._sensors}
        for key, twin in self._sensors.items():
            if key not in before and twin in gone:
                self.history.rename(gone.pop(twin), key)


def keep_drawn_sizes(draft: Draft, name: str, camera: Camera | None) -> None:
    """A changed camera may have frames of another size, so drawings that name no size get the one they had."""
    for sensor in camera.sensors.values() if camera else ():
        own = sensor.settings
        if (own.zone or own.line or own.region) and own.drawn_on and not sensor.given.drawn_on:
            draft.set(["cameras", name, "sensors", sensor.name, "drawn_on"], list(own.drawn_on))
