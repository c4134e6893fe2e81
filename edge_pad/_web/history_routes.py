"""The requests of the history: its entries, their pictures and clips, and the timeline."""

import io
import math
import time
from typing import Annotated, Literal

from flask import Flask, Response, send_file
from msgspec import Meta, Struct, structs

from edge_pad._sinks import lanes_of
from edge_pad._web.exchange import jpeg_reply, query, reply
from edge_pad._web.pictures import THUMBNAIL, decoded, encoded
from edge_pad._web.site import NotThere, Site

_PAGE = 30  # entries
Id = Annotated[int, Meta(ge=0, le=1 << 62)]


class _EntriesQuery(Struct):
    camera: str | None = None
    sensor: str | None = None
    kind: Literal["event", "crossing", "near_miss", "gap"] | None = None
    until: float | None = None  # seconds since 1970
    before: Id | None = None


class _PictureQuery(Struct):
    id: Id
    small: bool = False


class _TimelineQuery(Struct):
    camera: str | None = None
    sensor: str | None = None
    hours: Annotated[float, Meta(ge=0.01, le=24 * 366)] = 1.0
    end: Annotated[float, Meta(ge=0)] = math.inf
    columns: Annotated[int, Meta(ge=1, le=1000)] = 200


def add_history_routes(app: Flask, site: Site) -> None:
    @app.get("/api/history")
    def entries() -> Response:
        found = site.history.entries(_PAGE + 1, **structs.asdict(query(_EntriesQuery)))
        shown = [entry | {"reason": site.without_paths(entry["reason"])} for entry in found[:_PAGE]]
        return reply({"entries": shown, "more": len(found) > _PAGE})

    @app.get("/api/history/picture")
    def entry_picture() -> Response:
        asked = query(_PictureQuery)
        if (jpeg := site.history.picture(asked.id)) is None:
            raise NotThere("That picture has made room for newer ones.")
        return jpeg_reply(encoded(decoded(jpeg), THUMBNAIL) if asked.small else jpeg)

    @app.get("/api/history/clip")
    def entry_clip() -> Response:
        if (mp4 := site.history.mp4(query(_PictureQuery).id)) is None:
            raise NotThere("That clip has made room for newer ones.")
        return send_file(io.BytesIO(mp4), "video/mp4")  # it serves ranges, without which Safari plays nothing

    @app.get("/api/crossings")
    def crossings() -> Response:
        asked = query(_TimelineQuery)
        return reply(site.history.crossings(asked.camera, asked.sensor, asked.end - 3600 * asked.hours, asked.end))

    @app.get("/api/timeline")
    def timeline() -> Response:
        asked = query(_TimelineQuery)
        end = min(asked.end, time.time())
        start = end - 3600 * asked.hours
        lanes = [
            lane
            for camera, settings in site.config.settings.cameras.items()
            for sensor in settings.sensors
            if asked.camera in (None, camera) and asked.sensor in (None, sensor)
            for lane in lanes_of(site.history.store, camera, sensor, start, end, asked.columns)
        ]
        return reply({"start": start, "end": end, "lanes": lanes})
