"""The requests of the overview: the status, each camera's newest picture, and what else a model sees in it."""

import collections
import json
import time
from typing import Annotated, Any

from flask import Flask, Response
from msgspec import Meta, Struct, structs

from edge_pad._base import file_stamp
from edge_pad._model import DetectorModel, Model
from edge_pad._service import ModelFile
from edge_pad._sinks import CameraStatus, marks_of
from edge_pad._web.exchange import Who, jpeg_reply, query, reply
from edge_pad._web.lease import Lease
from edge_pad._web.pictures import encoded, image_of
from edge_pad._web.site import Site
from edge_pad._web.teaching import can_be_taught

_WIDEST = 1280  # pixels; larger live pictures cost a small board too much
_MOST_BOXES = 30  # for each sensor, so that they fit in a header
_KEEP_OPEN = 60.0  # seconds for which a detector with all its classes stays in memory


class _PictureQuery(Struct):
    camera: str
    width: Annotated[int, Meta(ge=0)] = _WIDEST
    after: str = ""  # the X-Frame of the picture that the page has


def add_live_routes(app: Flask, site: Site, has_password: bool) -> None:
    in_use: dict[ModelFile, Lease[Model]] = collections.defaultdict(lambda: Lease(_KEEP_OPEN))

    @app.get("/api/status")
    def status() -> Response:
        now = site.service.status()
        mqtt_problem = now.mqtt_error and f"Nothing reaches the MQTT broker: {now.mqtt_error}"
        problems = site.config.error, site.history.error, mqtt_problem, *now.sink_errors
        return reply(
            {
                "cameras": {name: _camera_status(site, camera) for name, camera in now.cameras.items()},
                "mqtt": {"connected": now.mqtt_connected} if site.config.settings.mqtt else None,
                "problems": [site.without_paths(text) for text in problems if text],
                "load": site.load,
                "time": time.time(),
                "history_changes": site.history.changes,
                "has_password": has_password,
            }
        )

    @app.get("/api/picture")
    def picture() -> Response:
        """What is to be drawn on it comes in the same response, so that boxes never lag behind."""
        asked = query(_PictureQuery)
        frame, camera = site.frame(asked.camera), site.service.cameras.get(asked.camera)
        if (name := f"{frame.number}-{frame.time}") == asked.after:
            return Response(status=204)
        marks = {}
        for sensor in camera.sensors.values() if camera else ():
            marks[sensor.name] = own = marks_of(frame.within(sensor.region), sensor.answer, sensor.settings)
            del own["objects"][_MOST_BOXES:]
        response = jpeg_reply(encoded(image_of(frame), min(asked.width or _WIDEST, _WIDEST)))
        response.headers["X-Frame"] = name
        response.headers["X-Marks"] = json.dumps({"size": frame.picture.size, "sensors": marks})
        return response

    @app.get("/api/others")
    def others() -> Response:
        """What a detector sees in a sensor's region, of the classes that it does not watch."""
        asked = query(Who)
        sensor, frame = site.sensor(asked.camera, asked.sensor), site.frame(asked.camera)
        if not isinstance(sensor.model, DetectorModel):
            return reply({})
        file = ModelFile.of(sensor.settings).watching(())
        in_use[file].keep(model := site.service.models.get(file))
        watched, best = sensor.status().labels, dict[str, float]()
        for found in model.predict(frame.within(sensor.region).rgb()).objects:  # the most confident first
            if found.label not in watched:
                best.setdefault(found.label, found.confidence)
        return reply(best)


def _camera_status(site: Site, camera: CameraStatus) -> dict[str, Any]:
    sensors = {}
    for name, status in camera.sensors.items():
        sensor = site.service.sensor(camera.name, name)
        sensors[name] = structs.asdict(status) | {
            "labels": sensor.settings.classes if sensor else (),  # and not a model's thousand
            "error": site.without_paths(status.error),
            "can_be_taught": sensor is not None and can_be_taught(sensor),
            "model_stamp": sensor and hash(file_stamp(sensor.settings.model)),  # it changes with each lesson
        }
    return structs.asdict(camera) | {"error": site.without_paths(camera.error), "sensors": sensors}
