"""The history: a sink that keeps events, near misses and gaps, each with its picture, and answers questions on them."""

import collections
import io
import json
import time
from pathlib import Path
from typing import Any

from PIL import Image

from edge_pad._sinks.history_store import HistoryStore
from edge_pad._sinks.messages import CameraStatus, Notice
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.pictures import marks_of
from edge_pad._sources import Frame

_LONGEST_SIDE = 1280  # pixels of a kept picture
_LEAST_REGION = 224  # pixels that a region keeps, so that the picture is still a good lesson
_NEAR_MISS_EVERY = 30.0  # seconds, for one sensor, label and reason; a waving branch would fill the history
# A sensor that flickers all day may write a picture every 20 seconds, after a burst of a hundred: about 400 MB a day.
_PICTURE_EVERY, _PICTURE_BURST = 20.0, 100
_END_OF_JPEG = b"\xff\xd9"  # SQLite does not notice damage to a picture's last block
_STOPPED = "edge-pad was not running"
_ONE_SENSOR = "(:camera IS NULL OR camera = :camera) AND (:sensor IS NULL OR sensor = :sensor)"

Key = tuple[str, str]  # a camera's name and a sensor's


class History(Sink):
    def __init__(self, path: Path, megabytes: float | None) -> None:
        self.store = HistoryStore(path, megabytes)
        self.changes = 0  # rises with each entry
        self._near_misses: dict[tuple[Any, ...], float] = {}  # when each kind was last kept
        self._pictures_paid: dict[Key, float] = collections.defaultdict(float)  # until when
        self._running: set[Key] = set()  # the sensors whose last entry is no gap
        self._confirmed: set[Key] = set()  # those whose states have been noted since
        last = "SELECT camera, sensor, kind, max(id) FROM entries WHERE kind != 'near_miss' GROUP BY camera, sensor"
        for row in self.store.rows(f"SELECT *, (SELECT max(time) FROM entries) AS newest FROM ({last})"):
            if row["kind"] != "gap":  # the process was killed, and nobody knows how long its states lasted
                self._add((row["camera"], row["sensor"]), [{"time": row["newest"], "kind": "gap", "reason": _STOPPED}])

    @property
    def error(self) -> str | None:
        return self.store.error

    def event(self, notice: Notice) -> None:
        if notice.event.count != 0 or notice.event.previous is not None:  # most of a detector's 80 classes never come
            self._running.add(key := (notice.camera, notice.sensor))
            self._add(key, [_entry(notice, "event")], notice)

    def near_miss(self, notice: Notice) -> None:
        now = time.monotonic()
        self._near_misses = {kind: at for kind, at in self._near_misses.items() if now - at < _NEAR_MISS_EVERY}
        kind = (notice.camera, notice.sensor, notice.event.label, notice.reason)
        if kind not in self._near_misses:
            self._near_misses[kind] = now
            self._add((notice.camera, notice.sensor), [_entry(notice, "near_miss")], notice)

    def camera(self, status: CameraStatus) -> None:
        for name in dict.fromkeys(
            [*status.sensors, *(name for camera, name in self._running if camera == status.name)]
        ):
            key, sensor = (status.name, name), status.sensors.get(name)
            if sensor is None:
                self._interrupt(key, "the sensor was removed")
            elif sensor.available:
                self._confirm(key, sensor.state)
            elif not status.online or sensor.error or key in self._confirmed:
                self._interrupt(key, status.error or sensor.error or "its settings or its model changed")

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
        rows = self.store.rows("SELECT jpeg FROM pictures WHERE id = ?", [entry])
        return next((row["jpeg"] for row in rows if row["jpeg"].endswith(_END_OF_JPEG)), None)

    def frame_size(self, camera: str) -> tuple[int, int] | None:
        """That of the camera's newest frame here."""
        query = "SELECT marks FROM entries WHERE camera = ? AND marks IS NOT NULL ORDER BY id DESC LIMIT 1"
        return next((tuple(json.loads(row["marks"])["size"]) for row in self.store.rows(query, [camera])), None)

    def rename(self, camera: str, sensor: str | None, name: str) -> None:
        """Of the sensor, or without one, of the camera."""
        query = f"UPDATE entries SET {'sensor' if sensor else 'camera'} = :name WHERE {_ONE_SENSOR}"
        self.store.rows(query, {"camera": camera, "sensor": sensor, "name": name})

    def _interrupt(self, key: Key, reason: str) -> None:
        self._confirmed.discard(key)
        if key in self._running:
            self._running.remove(key)
            self._add(key, [{"time": time.time(), "kind": "gap", "reason": reason}])

    def _confirm(self, key: Key, state: str | dict[str, int | None] | None) -> None:
        """States that outlast a gap give no event, but the timeline needs them."""
        if state and key not in self._confirmed:
            self._confirmed.add(key)
            self._running.add(key)
            counts = state if isinstance(state, dict) else {state: None}
            note = {"time": time.time(), "kind": "state"}
            self._add(key, [note | {"label": label, "count": count} for label, count in counts.items()])

    def _add(self, key: Key, entries: list[dict[str, Any]], notice: Notice | None = None) -> None:
        jpeg, entries = None, [entry | {"camera": key[0], "sensor": key[1]} for entry in entries]
        if notice and notice.shot and self._may_write_picture(key, is_event=not notice.reason):
            frame, answer = notice.shot
            jpeg, entries[-1]["marks"] = _jpeg(frame), json.dumps(marks_of(frame, answer, notice.settings))
        self.store.add(entries, jpeg)
        self.changes += 1

    def _may_write_picture(self, key: Key, is_event: bool) -> bool:
        """Near misses get only half of the burst, so that they never cost an event its picture."""
        now, burst = time.monotonic(), _PICTURE_BURST if is_event else _PICTURE_BURST / 2
        paid = max(self._pictures_paid[key], now) + _PICTURE_EVERY
        if paid > now + _PICTURE_EVERY * burst:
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
