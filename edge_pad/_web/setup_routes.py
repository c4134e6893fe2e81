"""The requests of the set-up: the settings, the models to choose from, and changes to cameras and sensors."""

import functools
from typing import Any, NamedTuple

from flask import Flask, Response
from msgspec import Struct, structs

from edge_pad._base import EdgePadError, file_stamp
from edge_pad._config import SensorSettings, checked_value, located_sensor, require_name, settings_from
from edge_pad._families import FAMILIES
from edge_pad._format import Input
from edge_pad._model import ClassifierModel, DetectorModel, Model, watching
from edge_pad._service import ModelFile, Sensor
from edge_pad._sinks import Notification, Recipient
from edge_pad._sources import Region
from edge_pad._web import settings_edits as edits
from edge_pad._web.exchange import Who, body, jpeg_reply, query, reply
from edge_pad._web.lease import Lease
from edge_pad._web.pictures import as_the_model_gets_it, encoded, image_of
from edge_pad._web.site import Site, keep_drawn_sizes
from edge_pad._web.teaching import Teaching

_KEEP_OPEN = 120.0  # seconds; a sensor that is saved within these need not convert its model again


class _Trial(Who):
    address: str = ""  # for a test message; without one, those that the sensor has


class _ModelQuery(Struct):
    model: str
    mean: str | None = None
    std: str | None = None
    labels: str | None = None
    family: str | None = None


class _CropQuery(Struct):
    camera: str
    region: str | None = None


class _Described(NamedTuple):
    """All that is kept of a model that was opened only to be shown."""

    facts: dict[str, Any]
    input: Input
    view: Any


def add_setup_routes(app: Flask, site: Site, teaching: Teaching) -> None:
    config, folders = site.config, site.folders
    last_opened: Lease[object] = Lease(_KEEP_OPEN)

    @functools.lru_cache(maxsize=16)
    def describe(file: ModelFile, _stamp: object) -> _Described:
        last_opened.keep(model := _opened(site, file))
        return _described(model)

    def asked_model() -> _Described:
        values = edits.allowed_values(structs.asdict(query(_ModelQuery)), config.written, folders)
        file = ModelFile.of(located_sensor(settings_from(SensorSettings, values), config.folder))
        return describe(file, file_stamp(file.model))

    @app.get("/api/settings")
    def settings() -> Response:
        cameras = {
            name: edits.shown_camera(camera, folders)
            | {"sensors": {name: edits.shown_sensor(sensor) for name, sensor in camera.sensors.items()}}
            for name, camera in config.written.cameras.items()
        }
        choices = {
            "models": folders.models(),
            "label_files": folders.label_files(),
            "families": list(FAMILIES),
            "sources": edits.source_choices(folders),
        }
        defaults = {key: edits.DEFAULTS.get(key) for key in edits.PAGE_KEYS}
        about = {"file": config.path.name, "has_mqtt": bool(config.written.mqtt), "defaults": defaults}
        return reply({"cameras": cameras} | choices | about)

    @app.get("/api/model")
    def model() -> Response:
        return reply(asked_model().facts)

    @app.get("/api/crop")
    def crop() -> Response:
        asked, described = query(_CropQuery), asked_model()
        frame, region = site.frame(asked.camera), None
        if asked.region:
            region = Region(*checked_value(SensorSettings, "region", asked.region))
            region.require_inside(frame.picture.size)
        elif described.view and (box := described.view.box_in(frame.picture.size)):
            region = Region(box[0], box[1], box[2] - box[0], box[3] - box[1])
        return jpeg_reply(encoded(as_the_model_gets_it(frame.within(region), described.input), quality=92))

    @app.put("/api/camera")
    def put_camera() -> Response:
        change = body(edits.CameraChange)
        require_name(change.camera)
        with config.changing() as draft:
            edits.change_camera(draft, change, folders)
            keep_drawn_sizes(draft, change.camera, site.service.cameras.get(change.was or ""))
            draft.checked()
            if change.was and change.was != change.camera:
                for name in draft.before.cameras[change.was].sensors:
                    site.history.rename((change.was, name), (change.camera, name))
        return reply({})

    @app.put("/api/sensor")
    def put_sensor() -> Response:
        change = body(edits.SensorChange)
        require_name(change.sensor)
        before = site.service.sensor(change.camera, change.was or change.sensor)
        with config.changing() as draft:
            edits.change_sensor(draft, change, folders)
            written = draft.checked().cameras[change.camera].sensors[change.sensor]
            last_opened.keep(_tried(site, change.camera, located_sensor(written, config.folder)))
            if change.was and change.was != change.sensor:
                site.history.rename((change.camera, change.was), (change.camera, change.sensor))
        sensor = site.sensor(change.camera, change.sensor)
        if sensor.settings.region or (before and before.settings.region):  # else the bundle's own stays in force
            teaching.follow_region(sensor)
        return reply({})

    @app.post("/api/test-message")
    def test_message() -> Response:
        asked = body(_Trial)
        typed = [edits.allowed_address(asked.address)] if asked.address else []
        jpeg = encoded(image_of(frame)) if (frame := site.service.latest(asked.camera)) else None
        for address in typed or site.sensor(asked.camera, asked.sensor).settings.notify:
            Recipient(address).send(Notification(f"{asked.camera}: a test", "Messages arrive here.", jpeg))
        return reply({})

    @app.delete("/api/camera")
    def delete_camera() -> Response:
        with config.changing() as draft:
            draft.set(["cameras", body(Who).camera], None)
        return reply({})

    @app.delete("/api/sensor")
    def delete_sensor() -> Response:
        removal = body(Who)
        with config.changing() as draft:
            if removal.camera in draft.before.cameras:
                draft.set(["cameras", removal.camera, "sensors", removal.sensor], None)
        return reply({})


def _opened(site: Site, file: ModelFile) -> Model:
    try:
        return site.service.models.get(file)
    except EdgePadError as refusal:  # an embedding model cannot run before it is taught
        try:
            return site.openers.to_replace(file)
        except EdgePadError as other:
            raise other if "--mean" in str(other) else refusal from None


def _tried(site: Site, camera: str, settings: SensorSettings) -> object:
    """Raises what would keep this sensor from running, or returns what keeps its model open."""
    file, models = ModelFile.of(settings), site.service.models
    slot = models.slot(file)
    try:
        slot = slot if slot.model else models.filled_slot(file)
    except EdgePadError:
        if (model := _opened(site, file)).labels or file.classes or file.labels:
            raise
        return model  # it has no classes, and waits for its first lesson
    sensor = Sensor(camera, "", structs.replace(settings, state=None), slot)
    sensor.start()
    if frame := site.service.latest(camera):
        sensor.see(frame)
    return slot


def _described(model: Model) -> _Described:
    if model.input.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not pictures.")
    is_classifier = isinstance(model, ClassifierModel)
    facts = {
        "kind": "classifier" if is_classifier else "detector" if isinstance(model, DetectorModel) else "labels",
        "labels": model.labels,
        "size": model.input.shape[1::-1],
        "takes_classes": bool(model.labels) and _takes_classes(model),
    }
    return _Described(facts, model.input, getattr(model, "view", None))


def _takes_classes(model: Model) -> bool:
    try:
        watching(model, model.labels[:1])
    except EdgePadError:
        return False
    return True
