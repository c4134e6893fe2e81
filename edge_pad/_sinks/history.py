"""The history: a sink that keeps events, near misses and gaps, each with its picture, and answers questions on them."""

import collections
import io
import json
import time
from pathlib import Path
from typing import Any

from PIL import Image

from edge_pad._sinks.history_store import HistoryStore
from edge_pad._sinks.messages import CameraStatus, Clip, Notice
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.pictures import marks_of
from edge_pad._sources import Frame, mp4_of

_LONGEST_SIDE = 1280  # pixels of a kept picture
_LEAST_REGION = 224  # pixels that a region keeps, so that the picture is still a good lesson
# For one sensor, label and reason: one in 30 seconds, after a burst of twenty. A waving branch would fill the history.
_NEAR_MISS_EVERY, _NEAR_MISS_BURST = 30.0, 20
# A sensor that flickers all day may write a picture every 20 seconds, after a burst of a hundred: about 400 MB a day.
_PICTURE_EVERY, _PICTURE_BURST = 20.0, 100
_END_OF_JPEG = b"\xff\xd9"  # SQLite does not notice damage to a picture's last block
_STOPPED = "edge-pad was not running"
_NOTE_RUNNING_EVERY = 25.0  # seconds; a camera's status comes every 30
_LEAST_JUMP = 5.0  # seconds by which the clock must be set, to count as a gap
_MOST_REASONS = 5  # for one outage; their wording may change with each attempt
_ONE_SENSOR = "(:camera IS NULL OR camera = :camera) AND (:sensor IS NULL OR sensor = :sensor)"

Key = tuple[str, str]  # a camera's name and a sensor's


class History(Sink):
    def __init__(self, path: Path, megabytes: float | None) -> None:
        self.store = HistoryStore(path, megabytes)
        self.changes = 0  # rises with each entry
        self._paid: dict[object, float] = collections.defaultdict(float)  # until when, for each thing with a rate
        self._running: set[Key] = set()  # the sensors whose last entry is no gap
        self._confirmed: set[Key] = set()  # those whose states have been noted since
        self._reasons: dict[Key, set[str]] = collections.defaultdict(set)  # of each sensor's present outage
        self._renamed: dict[Key, Key] = {}
        self._clock_offset = time.time() - time.monotonic()

    def start(self) -> None:
        """This may meet damage, and mending a large file must hold up no camera."""
        last = "SELECT camera, sensor, kind, max(id) FROM entries WHERE kind != 'near_miss' GROUP BY camera, sensor"
        alive = "max((SELECT time FROM entries ORDER BY id DESC), coalesce((SELECT time FROM last_run), 0))"
        for row in self.store.rows(f"SELECT *, {alive} AS alive FROM ({last})"):
            if row["kind"] != "gap":  # the process was killed
                self._add((row["camera"], row["sensor"]), [{"time": row["alive"], "kind": "gap", "reason": _STOPPED}])

    @property
    def error(self) -> str | None:
        return self.store.error

    def event(self, notice: Notice) -> None:
        if not notice.is_blank:
            self._check_clock()
            self._running.add(key := (notice.camera, notice.sensor))
            self._add(key, [_entry(notice, "crossing" if notice.event.direction else "event")], notice)

    def near_miss(self, notice: Notice) -> None:
        kind = (notice.camera, notice.sensor, notice.event.label, notice.reason)
        if self._may_write(kind, _NEAR_MISS_EVERY, _NEAR_MISS_BURST):
            self._add((notice.camera, notice.sensor), [_entry(notice, "near_miss")], notice)

    def clip(self, clip: Clip) -> None:
        notice = clip.notice
        query = """SELECT id FROM entries WHERE (camera, sensor, time, label) = (?, ?, ?, ?)
            AND kind NOT IN ('near_miss', 'state') LIMIT 1"""
        for row in self.store.rows(query, [notice.camera, notice.sensor, notice.at, notice.event.label]):
            self.store.add_clip(row["id"], mp4_of(clip.parts))
            self.changes += 1

    def camera(self, status: CameraStatus) -> None:
        self._check_clock()
        if self._running and self._may_write("running", _NOTE_RUNNING_EVERY, 1):
            self.store.note_running()
        for key in {*self._running, *self._renamed.copy()}:
            if key[0] == status.name and key[1] not in status.sensors:
                self._leave(key)
        for name, sensor in status.sensors.items():
            key, fault = (status.name, name), status.error or sensor.error
            if sensor.available:
                self._confirm(key, sensor.state)
            elif fault or key in self._confirmed:
                self._interrupt(key, fault or "its settings or its model changed")

    def close(self) -> None:
        for key in list(self._running):
            self._interrupt(key, _STOPPED)

    def entries(self, count: int, **wanted: Any) -> list[dict[str, Any]]:
        """The newest first. `wanted` may hold camera, sensor, kind, until (a time) and before (an id)."""
        query = f"""
            SELECT entries.*, pictures.id IS NOT NULL AS has_picture, CASE kind WHEN 'gap' THEN (
                SELECT time FROM entries AS later WHERE (camera, sensor) = (entries.camera, entries.sensor)
                AND time >= entries.time AND id > entries.id ORDER BY time
            ) END AS ended, EXISTS (SELECT 1 FROM clips WHERE clips.id = entries.id AND part = 0) AS has_clip
            FROM entries LEFT JOIN pictures USING (id)
            WHERE {_ONE_SENSOR} AND kind = coalesce(:kind, kind) AND kind != 'state'
            AND time <= coalesce(:until, time) AND id < coalesce(:before, 1e18) ORDER BY id DESC LIMIT :count"""
        nothing = dict.fromkeys(("camera", "sensor", "kind", "until", "before"))
        rows = self.store.rows(query, nothing | wanted | {"count": count})
        return [row | {"marks": json.loads(row["marks"]) if row["has_picture"] else None} for row in rows]

    def crossings(self, camera: str | None, sensor: str | None, start: float, end: float) -> list[dict[str, Any]]:
        """Counted for each quarter of an hour, since the reader's hours may begin at any of those."""
        query = """
            SELECT CAST(time / 900 AS INTEGER) * 900 AS quarter, label, reason AS direction, count(*) AS count
            FROM entries WHERE camera = ? AND sensor = ? AND +kind = 'crossing' AND time BETWEEN ? AND ?
            GROUP BY 1, 2, 3"""
        return self.store.rows(query, [camera, sensor, start, end])

    def picture(self, entry: int) -> bytes | None:
        rows = self.store.rows("SELECT jpeg FROM pictures WHERE id = ?", [entry])
        return next((row["jpeg"] for row in rows if row["jpeg"].endswith(_END_OF_JPEG)), None)

    def mp4(self, entry: int) -> bytes | None:
        rows = self.store.rows("SELECT part, mp4 FROM clips WHERE id = ? ORDER BY part", [entry])
        return b"".join(row["mp4"] for row in rows) if rows and not rows[0]["part"] else None

    def frame_size(self, camera: str) -> tuple[int, int] | None:
        """That of the camera's newest frame here."""
        query = "SELECT marks FROM entries WHERE camera = ? AND marks IS NOT NULL ORDER BY id DESC LIMIT 1"
        return next((tuple(json.loads(row["marks"])["size"]) for row in self.store.rows(query, [camera])), None)

    def rename(self, old: Key, new: Key) -> None:
        """Call it before the service drops the old name. The entries move when the last under that name are in."""
        self._renamed[old] = new

    def _leave(self, key: Key) -> None:
        new = self._renamed.pop(key, None)
        if key in self._running:
            self._interrupt(key, "it was renamed" if new else "the sensor was removed")
        self._reasons.pop(key, None)
        if new:
            self.store.rows("UPDATE entries SET camera = ?, sensor = ? WHERE camera = ? AND sensor = ?", [*new, *key])

    def _check_clock(self) -> None:
        """No state is known for a time that the clock skips, as when a board with no battery first learns the date."""
        before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
        if abs(jump := self._clock_offset - before) > _LEAST_JUMP:
            for key in list(self._running):
                self._interrupt(key, f"the clock was set {'forward' if jump > 0 else 'back'}", ago=max(jump, 0))

    def _interrupt(self, key: Key, reason: str, ago: float = 0.0) -> None:
        self._confirmed.discard(key)
        if key in self._running:
            self._running.remove(key)
            self._reasons[key].clear()
        if reason not in self._reasons[key] and len(self._reasons[key]) < _MOST_REASONS:
            self._reasons[key].add(reason)
            self._add(key, [{"time": time.time() - ago, "kind": "gap", "reason": reason}])

    def _confirm(self, key: Key, state: str | dict[str, int | None] | None) -> None:
        """States that outlast a gap give no event, but the timeline needs them."""
        if key not in self._confirmed:
            self._confirmed.add(key)
            self._running.add(key)
            counts = state if state and isinstance(state, dict) else {state or None: None}  # a line alone has none
            note = {"time": time.time(), "kind": "state"}
            self._add(key, [note | {"label": label, "count": count} for label, count in counts.items()])

    def _add(self, key: Key, entries: list[dict[str, Any]], notice: Notice | None = None) -> None:
        jpeg, entries = None, [entry | {"camera": key[0], "sensor": key[1]} for entry in entries]
        burst = _PICTURE_BURST / (2 if notice and notice.reason else 1)  # near misses never cost an event its picture
        if notice and notice.shot and self._may_write(key, _PICTURE_EVERY, burst):
            frame, answer = notice.shot
            jpeg, entries[-1]["marks"] = _jpeg(frame), json.dumps(marks_of(frame, answer, notice.settings))
        self.store.add(entries, jpeg)
        self.changes += 1

    def _may_write(self, what: object, every: float, burst: float) -> bool:
        """A token bucket: a `burst` at once, and then one in `every` seconds."""
        now = time.monotonic()
        if self._paid[what] - now > every * (burst - 1):
            return False
        self._paid[what] = max(self._paid[what], now) + every
        return True


def _entry(notice: Notice, kind: str) -> dict[str, Any]:
    told = {name: getattr(notice.event, name) for name in ("label", "count", "previous", "confidence")}
    reason = notice.reason or notice.event.direction
    return told | {"time": notice.at, "kind": kind, "reason": reason, "seconds": notice.seconds}


def _jpeg(frame: Frame) -> bytes:
    """The whole picture, with nothing drawn on it, so that it can become a lesson."""
    image = Image.fromarray(frame.picture.rgb())
    scale = max(_LONGEST_SIDE / max(image.size), _LEAST_REGION / min(frame.size))
    if scale < 1:
        image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
