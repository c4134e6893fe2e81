"""The requests of teaching. A picture is named `live`, `history:ID`, `recent:NAME` or `lesson:NAME`."""

import secrets
import threading

from flask import Flask, Response

from edge_pad._service import Sensor
from edge_pad._web.exchange import Who, body, jpeg_reply, query, reply
from edge_pad._web.lease import Lease
from edge_pad._web.pictures import THUMBNAIL, decoded, encoded, image_of
from edge_pad._web.site import NotThere, Site
from edge_pad._web.taught_files import lesson_name
from edge_pad._web.teaching import Teaching
from edge_pad._web.teaching_session import LessonChange

_SUGGESTED = 6
_MOST_RECENT, _MOST_FROM_HISTORY = 30, 40  # pictures to suggest from; each costs a run of the model
_KEEP_RECENT = 300.0  # seconds after the page is closed
_KEEP_OFFERED = 7 * 86400.0  # seconds; a page that shows them may be open, and a hidden one does not say so
_MOST_UNDOS = 10
_LESSON_QUALITY = 90


class _Picture(Who):
    picture: str = ""


class _Labelled(_Picture, forbid_unknown_fields=True):
    label: str = ""
    was: str = ""  # where a state is renamed, its label so far
    own_states: bool = True  # for a first lesson: do the taught states replace the model's classes?


class _Forgetting(Who):
    lesson: str = ""


class _Recent:
    """The last few pictures of all cameras, for `seconds` after the newest."""

    def __init__(self, seconds: float) -> None:
        self._lease: Lease[dict[str, tuple[str, bytes]]] = Lease(seconds)
        self._lock = threading.Lock()

    def add(self, camera: str, jpeg: bytes) -> str:
        with self._lock:
            name = f"recent:{lesson_name(jpeg)}"
            pictures = (self._lease.get() or {}) | {name: (camera, jpeg)}
            self._lease.keep(dict(list(pictures.items())[-_MOST_RECENT:]))
            return name

    def of(self, camera: str) -> dict[str, bytes]:
        return {name: jpeg for name, (owner, jpeg) in (self._lease.get() or {}).items() if owner == camera}


def add_teach_routes(app: Flask, site: Site, teaching: Teaching) -> None:
    glimpses, offered = _Recent(_KEEP_RECENT), _Recent(_KEEP_OFFERED)  # glimpses must not displace what is shown
    undos: dict[str, tuple[Who, LessonChange]] = {}

    def changed(who: Who, undo: LessonChange, **more: str) -> Response:
        """It names what undoes the change, if there was one, and the labels of the lessons that have gone."""
        token = secrets.token_hex(8) if undo.add or undo.remove else None
        if token:
            undos[token] = who, undo
        for old in list(undos)[:-_MOST_UNDOS]:
            undos.pop(old, None)
        return reply({"undo": token, "replaced": [label for _, label in undo.add], **more})

    def sensor_of(who: Who) -> Sensor:
        return site.sensor(who.camera, who.sensor)

    def jpeg_of(asked: _Picture) -> bytes:
        kind, _, name = asked.picture.partition(":")
        if kind == "live":
            return encoded(image_of(site.frame(asked.camera)), quality=_LESSON_QUALITY)
        if kind == "lesson":
            return teaching.picture(sensor_of(asked), name)
        is_entry = kind == "history" and name.isdecimal() and len(name) < 18
        jpeg = site.history.picture(int(name)) if is_entry else offered.of(asked.camera).get(asked.picture)
        if jpeg is None:
            raise NotThere("That picture is no longer kept.")
        return jpeg

    @app.get("/api/teaching")
    def summary() -> Response:
        return reply(teaching.summary(sensor_of(query(Who))))

    @app.get("/api/teaching/picture")
    def teaching_picture() -> Response:
        asked = query(_Picture)
        sensor = sensor_of(asked)
        view = teaching.view(sensor) or getattr(sensor.slot.model, "view", None)
        return jpeg_reply(encoded(decoded(jpeg_of(asked), view), THUMBNAIL))

    @app.post("/api/glimpse")
    def glimpse() -> Response:
        camera = body(Who).camera
        glimpses.add(camera, jpeg_of(_Picture(camera, picture="live")))
        return reply({})

    @app.get("/api/suggestions")
    def suggestions() -> Response:
        who = query(Who)
        entries = site.history.entries(_MOST_FROM_HISTORY, camera=who.camera)
        kept = [jpeg for entry in entries if (jpeg := site.history.picture(entry["id"]))]
        jpegs = [*glimpses.of(who.camera).values(), *kept]
        picked = teaching.suggest(sensor_of(who), jpegs, _SUGGESTED)
        return reply({"pictures": [offered.add(who.camera, jpeg) for jpeg in picked]})

    @app.post("/api/lesson")
    def teach() -> Response:
        lesson = body(_Labelled)
        jpeg = jpeg_of(lesson)
        undo = teaching.teach(sensor_of(lesson), jpeg, lesson.label, lesson.own_states)
        return changed(lesson, undo, lesson=lesson_name(jpeg))

    @app.delete("/api/lesson")
    def forget() -> Response:
        asked = body(_Forgetting)
        return changed(asked, teaching.change(sensor_of(asked), LessonChange(remove=[asked.lesson])))

    @app.put("/api/state")
    def rename() -> Response:
        asked = body(_Labelled)
        return changed(asked, teaching.rename(sensor_of(asked), asked.was, asked.label))

    @app.post("/api/undo/<token>")
    def undo(token: str) -> Response:
        if (found := undos.get(token)) is None:
            raise NotThere("That can no longer be undone.")
        teaching.change(sensor_of(found[0]), found[1])
        undos.pop(token, None)
        return reply({})
