"""Notifications: which events and outages a person is told of, and in what words."""

import collections
import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from datetime import datetime

from edge_pad._base import printable
from edge_pad._config import CameraSettings, SensorSettings, is_between
from edge_pad._sinks.courier import Courier, Notification
from edge_pad._sinks.messages import CameraStatus, Notice
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.pictures import as_jpeg

_QUIET = 60.0  # seconds after a message, in which its sensor sends no other about that class
_LONG_OUTAGE = 300.0  # seconds
_PICTURE_WIDTH = 1280


@dataclasses.dataclass
class _Downtime:
    since: float  # on the monotonic clock
    began: datetime
    ended: datetime | None = None
    is_told: bool = False


class Notifier(Sink):
    """For the sensors that name an address. `cameras` gives the present settings."""

    farewell = 15.0

    def __init__(self, cameras: Callable[[], Mapping[str, CameraSettings]]) -> None:
        self._cameras = cameras
        self._couriers: dict[str, Courier] = {}  # by address
        self._sent_at: dict[tuple[str, str, str], float] = {}  # by camera, sensor and class
        self._left_out = collections.Counter[tuple[str, str, str]]()
        self._downtimes: dict[tuple[str, str], _Downtime] = {}  # by address, and what is down

    @property
    def errors(self) -> list[str]:
        return [text for courier in self._couriers.values() if (text := courier.complaint.text)]

    def event(self, notice: Notice) -> None:
        settings, key = notice.settings, (notice.camera, notice.sensor, notice.event.label)
        if not (settings.notify and notice.is_news and is_between(settings.between, notice.event.at)):
            return
        if abs(notice.at - self._sent_at.get(key, -math.inf)) < _QUIET:
            self._left_out[key] += 1
            return
        self._sent_at[key] = notice.at
        message = _worded(notice, self._left_out.pop(key, 0))
        for address in self._couriers.keys() & settings.notify:
            self._couriers[address].post(message)

    def camera(self, status: CameraStatus) -> None:
        cameras = self._cameras()
        wanted = {one for camera in cameras.values() for sensor in camera.sensors.values() for one in sensor.notify}
        for address in self._couriers.keys() - wanted:
            self._couriers[address].close()
        self._couriers = {address: self._couriers.get(address) or Courier(address) for address in wanted}
        for name, settings in cameras[status.name].sensors.items() if status.name in cameras else ():
            if sensor := status.sensors.get(name):
                camera_fault = None if status.online else status.error or "it gives no picture"
                self._follow(f"The camera {status.name}", camera_fault, settings)
                fault = sensor.error or "it has no steady answer" if status.online and not sensor.available else None
                self._follow(f"The sensor {name}".strip() + f" on {status.name}", fault, settings, status.online)

    def close(self) -> None:
        for courier in self._couriers.values():
            courier.close()
        for courier in self._couriers.values():
            courier.join()

    def _follow(self, subject: str, fault: str | None, settings: SensorSettings, may_tell: bool = True) -> None:
        """Outside the sensor's hours, the news waits."""
        now = datetime.now().astimezone()
        may_tell = may_tell and is_between(settings.between, now)
        for address in settings.notify:
            down = self._downtimes.pop((address, subject), None) or _Downtime(time.monotonic(), now)
            down.ended, message = None if fault else down.ended or now, None
            if may_tell and fault and not down.is_told and time.monotonic() - down.since >= _LONG_OUTAGE:
                message = f"{subject} is unavailable", f"Since {_clock(down.began)}: {fault.rstrip('.')}."
                down.is_told = True
            elif may_tell and down.ended and down.is_told:
                message = f"{subject} is back", f"It was away from {_clock(down.began)} to {_clock(down.ended)}."
                down.is_told = False
            if message:
                self._couriers[address].post(Notification(printable(message[0]), printable(message[1])))
            if fault or down.is_told:
                self._downtimes[address, subject] = down


def _worded(notice: Notice, left_out: int) -> Notification:
    event = notice.event
    if event.direction:
        what = f"{event.label} crossed {event.direction}"
    else:
        what = f"{event.label} ({event.count})" if event.count and notice.settings.count else event.label
    title = f"{notice.camera}, {notice.sensor}: {what}" if notice.sensor else f"{notice.camera}: {what}"
    was = f", was {event.previous}" if event.count is None else ""
    body = f"{title} at {_clock(event.at)} ({event.confidence:.0%}{was})."
    if left_out:
        body += f" {left_out} more {'was' if left_out == 1 else 'were'} left out since the last message."
    return Notification(printable(title), printable(body), notice.shot and as_jpeg(notice.shot, _PICTURE_WIDTH))


def _clock(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
