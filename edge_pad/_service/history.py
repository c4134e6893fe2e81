"""The history: a sink that keeps events, near misses and gaps, each with its picture, and answers questions on them."""

import collections
import io
import json
import sqlite3
import time
from pathlib import Path
from typing import Any

from PIL import Image

from edge_pad._base import log
from edge_pad._service.history_store import HistoryStore
from edge_pad._service.marks import marks_of
from edge_pad._service.messages import CameraStatus, Notice
from edge_pad._service.sinks import Sink
from edge_pad._sources import Frame

_LONGEST_SIDE = 1280  # pixels of a kept picture
_LEAST_REGION = 224  # pixels that a region keeps, so that the picture is still a good lesson
_NEAR_MISS_EVERY = 30.0  # seconds, for one sensor, label and reason; a waving branch would fill the history
# A sensor that flickers all day may write a picture every 20 seconds, after a burst of a hundred: about 400 MB a day.
_PICTURE_EVERY, _PICTURE_BURST = 20.0, 100
_STOPPED = "edge-pad was not running"
_ONE_SENSOR = "(:camera IS NULL OR camera = :camera) AND (:sensor IS NULL OR sensor = :sensor)"

Key = tuple[str, str]  # a camera's name and a sensor's


class History(Sink):
    def __init__(self, path: Path, megabytes: float) -> None:
        self.store = HistoryStore(path, megabytes * 1e6)
        self.changes = 0  # rises with each entry
        self._failure: str | None = None
        self._near_misses: dict[tuple[Any, ...], float] = {}  # when each kind was last kept
        self._pictures_paid: dict[Key, float] = collections.defaultdict(float)  # until when
        self._running: set[Key] = set()  # the sensors whose last entry is no gap
        self._told: dict[Key, dict[str | None, dict[str, Any]]] = {}  # the newest event of each state
        last = "SELECT camera, sensor, kind, max(id) FROM entries WHERE kind != 'near_miss' GROUP BY camera, sensor"
        [newest] = self.store.rows("SELECT max(time) AS time FROM entries")
        for row in self.store.rows(last):
            if row["kind"] != "gap":  # the process was killed, and nobody knows how long its states lasted
                self._add((row["camera"], row["sensor"]), {"time": newest["time"], "kind": "gap", "reason": _STOPPED})

    @property
    def error(self) -> str | None:
        return self.store.error or self._failure

    def event(self, notice: Notice) -> None:
        key, event = (notice.camera, notice.sensor), notice.event
        is_blank = event.count == 0 and event.previous is None  # most of a detector's 80 classes never come
        entry = _entry(notice, "state" if is_blank else "event")
        self._told.setdefault(key, {})[None if event.count is None else event.label] = entry
        self._running.add(key)
        self._add(key, entry, notice)

    def near_miss(self, notice: Notice) -> None:
        now = time.monotonic()
        self._near_misses = {kind: at for kind, at in self._near_misses.items() if now - at < _NEAR_MISS_EVERY}
        kind = (notice.camera, notice.sensor, notice.event.label, notice.reason)
        if kind not in self._near_misses:
            self._near_misses[kind] = now
            self._add((notice.camera, notice.sensor), _entry(notice, "near_miss"), notice)

    def camera(self, status: CameraStatus) -> None:
        for key in [key for key in self._told if key[0] == status.name]:
            sensor = status.sensors.get(key[1])
            if sensor and sensor.available:
                self._resume(key)
            elif sensor is None:
                self._interrupt(key, "the sensor was removed")
                del self._told[key]
            elif not status.online or sensor.error or sensor.loading:
                self._interrupt(key, status.error or sensor.error or "its settings were changed")

    def close(self) -> None:
        for key in list(self._running):
            self._interrupt(key, _STOPPED)

    def entries(self, count: int, **wanted: Any) -> list[dict[str, Any]]:
        """The newest first. `wanted` may hold camera, sensor, kind, until (a time) and before (an id)."""
        query = f"""
            SELECT entries.*, pictures.id IS NOT NULL AS has_picture FROM entries LEFT JOIN pictures USING (id)
            WHERE {_ONE_SENSOR} AND kind = coalesce(:kind, kind) AND kind != 'state'
            AND time <= coalesce(:until, time) AND id < coalesce(:before, 1e18) ORDER BY id DESC LIMIT :count"""
        nothing = dict.fromkeys(("camera", "sensor", "kind", "until", "before"))
        rows = self.store.rows(query, nothing | wanted | {"count": count})
        return [row | {"marks": json.loads(row["marks"]) if row["has_picture"] else None} for row in rows]

    def picture(self, entry: int) -> bytes | None:
        return next((row["jpeg"] for row in self.store.rows("SELECT jpeg FROM pictures WHERE id = ?", [entry])), None)

    def rename(self, camera: str, sensor: str | None, name: str) -> None:
        """Of the sensor, or without one, of the camera."""
        query = f"UPDATE entries SET {'sensor' if sensor else 'camera'} = :name WHERE {_ONE_SENSOR}"
        self.store.rows(query, {"camera": camera, "sensor": sensor, "name": name})

    def _interrupt(self, key: Key, reason: str) -> None:
        if key in self._running:
            self._running.remove(key)
            self._add(key, {"time": time.time(), "kind": "gap", "reason": reason})

    def _resume(self, key: Key) -> None:
        """States that outlast a gap give no event, but the timeline needs them."""
        if key not in self._running:
            self._running.add(key)
            for entry in self._told[key].values():
                self._add(key, entry | {"time": time.time(), "kind": "state"})

    def _add(self, key: Key, entry: dict[str, Any], notice: Notice | None = None) -> None:
        jpeg, entry = None, entry | {"camera": key[0], "sensor": key[1]}
        if notice and notice.shot and self._may_write_picture(key):
            frame, answer = notice.shot
            jpeg, entry["marks"] = _jpeg(frame), json.dumps(marks_of(frame, answer, notice.settings))
        try:
            self.store.add(entry, jpeg)
            self._failure = None
        except sqlite3.Error as error:
            if not self._failure:
                log.warning(f"The history is not being kept: {error}.")
            self._failure = f"The history is not being kept: {error}."
        self.changes += 1

    def _may_write_picture(self, key: Key) -> bool:
        now = time.monotonic()
        paid = max(self._pictures_paid[key], now) + _PICTURE_EVERY
        if paid > now + _PICTURE_EVERY * _PICTURE_BURST:
            return False
        self._pictures_paid[key] = paid
        return True


def _entry(notice: Notice, kind: str) -> dict[str, Any]:
    told = {name: getattr(notice.event, name) for name in ("label", "count", "previous", "confidence")}
    return told | {"time": notice.at, "kind": kind, "reason": notice.reason, "seconds": notice.seconds}


def _jpeg(frame: Frame) -> bytes:
    """The whole picture, with nothing drawn on it, so that it can become a lesson."""
    image = Image.fromarray(frame.picture.rgb())
    scale = max(_LONGEST_SIDE / max(image.size), _LEAST_REGION / min(frame.size))
    if scale < 1:
        image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
