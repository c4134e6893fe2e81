"""Teaching a running sensor.

A sensor's first lesson gives it a bundle of its own in the folder `models`, and undoing the last takes that away again.
A bundle that `edge-pad learn --replace` made for this sensor alone is taught where it lies. Each lesson is on the disk,
whole, before the page hears of it, and the sensor then takes up the rewritten bundle.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from edge_pad._base import EdgePadError, file_stamp, locked
from edge_pad._config import MODELS, SensorSettings, require_name
from edge_pad._format import View, is_bundle
from edge_pad._learn import check_sentences
from edge_pad._model import ClassifierModel
from edge_pad._service import ModelFile, Sensor
from edge_pad._web.lease import Lease
from edge_pad._web.pupil import Pupil
from edge_pad._web.sensor_edits import set_values
from edge_pad._web.site import Site
from edge_pad._web.taught_files import TaughtFiles, lesson_name

_OPENING_KEYS = ("model", "mean", "std", "labels", "family")  # a bundle stands in for them all
_MOST_LESSONS, _MOST_STATES = 1000, 100  # from the page, for one sensor
_KEEP_OPEN = 120.0  # seconds for which the model that is being taught stays in memory
_ONLY_CLASSIFIERS = "Only a classifier can be taught. This sensor's model finds several things at once."


def can_be_taught(sensor: Sensor) -> bool:
    return not sensor.settings.classes and isinstance(sensor.slot.model, ClassifierModel | None)


class Classroom:
    def __init__(self, site: Site) -> None:
        self._site, self._root = site, site.config.folder
        self._open: Lease[tuple[object, ClassifierModel]] = Lease(_KEEP_OPEN)
        self._lock = threading.RLock()

    def course(self, sensor: Sensor) -> dict[str, Any]:
        """Its states, its lessons, and the check of `learn`."""
        with self._pupil(sensor) as pupil:
            model, running = pupil.model, sensor.slot.model
            check = model.check()
            doubts = {suspect.name: suspect.looks_like for suspect in check.suspects}
            states = running.labels if running and not check.classes else model.labels
            lessons = pupil.lessons().items()
            return {
                "states": states,
                "own_states": model.replaces or not states,
                "may_choose": bool(states) and not check.classes,
                "counts": [(one.label, one.lessons) for one in check.classes],
                "lessons": [{"name": name, "label": label, "looks_like": doubts.get(name)} for name, label in lessons],
                "check": check_sentences(structs.replace(check, suspects=[])) if check.classes else [],
            }

    def teach(self, sensor: Sensor, jpeg: bytes, label: str, own_states: bool) -> str | None:
        """Returns the label that this picture had so far. `own_states` counts only for a first lesson."""
        require_name(label)
        with self._changing(sensor, own_states) as pupil:
            before, name = pupil.lessons(), lesson_name(jpeg)
            if len(before) >= _MOST_LESSONS or len({label, *before.values()}) > _MOST_STATES:
                raise EdgePadError(f"The limits are {_MOST_LESSONS} lessons and {_MOST_STATES} states. Remove some.")
            if own_states and pupil.model.plan.head is None:
                pupil.model.reset(keep_classes=False)
            if pupil.view:
                pupil.aim()
            label = pupil.learn(jpeg, label)
            files = pupil.files or self._begin(sensor)
            files.add(jpeg, label)
            pupil.model.save(files.bundle)
            if before.get(name, label) != label:
                files.remove(name, before[name])
            if pupil.files is None:
                self._set_model(sensor, {"model": f"{MODELS}/{files.bundle.name}"})
            return before.get(name)

    def forget(self, sensor: Sensor, name: str) -> bytes:
        """Returns the lesson's picture."""
        with self._changing(sensor) as pupil:
            jpeg, label, files = pupil.picture(name), pupil.lessons()[name], pupil.files
            assert files is not None
            pupil.model.forget(name)
            origin = None if pupil.model.lessons else files.origin
            if origin:
                self._set_model(sensor, origin)
            else:
                pupil.model.save(files.bundle)
            files.remove(name, label)
            if origin:
                files.end()
            return jpeg

    def picture(self, sensor: Sensor, name: str) -> bytes:
        with self._pupil(sensor) as pupil:
            return pupil.picture(name)

    def suggest(self, sensor: Sensor, jpegs: Sequence[bytes], count: int) -> list[bytes]:
        with self._pupil(sensor) as pupil:
            return pupil.pick(jpegs, count)

    def follow_region(self, sensor: Sensor) -> None:
        """After a region was redrawn or cleared, the lessons are taught again from their whole pictures."""
        if TaughtFiles(self._root, Path(sensor.settings.model)).exist and can_be_taught(sensor):
            with self._changing(sensor) as pupil:
                if pupil.files and pupil.aim():
                    pupil.model.save(pupil.files.bundle)

    def view(self, sensor: Sensor) -> View | None:
        """The region that its settings give."""
        region = sensor.settings.region
        return View(*region, sensor.settings.drawn_on or self._frame_size(sensor)) if region else None

    def _frame_size(self, sensor: Sensor) -> tuple[int, int] | None:
        """It must be known while the camera is down too, since the history's pictures may have been made smaller."""
        if frame := self._site.service.latest(sensor.camera):
            return frame.picture.size
        taught = getattr(sensor.slot.model, "view", None)
        return self._site.history.frame_size(sensor.camera) or (taught and taught.frame)

    @contextlib.contextmanager
    def _pupil(self, sensor: Sensor, own_states: bool = True) -> Iterator[Pupil]:
        if not can_be_taught(sensor):
            raise EdgePadError(_ONLY_CLASSIFIERS)
        with self._lock:
            model = self._model(sensor.settings, own_states and not is_bundle(sensor.settings.model))
            yield Pupil(model, self._files(sensor.settings, model), self.view(sensor))

    @contextlib.contextmanager
    def _changing(self, sensor: Sensor, own_states: bool = True) -> Iterator[Pupil]:
        with self._lock:
            sensor = self._site.sensor(sensor.camera, sensor.name)  # a lesson just before may have changed its model
            with locked(sensor.settings.model), self._pupil(sensor, own_states) as pupil:
                self._open.end()  # if this fails, the model may hold a lesson that is not on the disk
                yield pupil
                if pupil.model.lessons:
                    settings = self._site.sensor(sensor.camera, sensor.name).settings
                    self._open.keep((_stamp(settings, False), pupil.model))
            self._site.service.refresh()

    def _model(self, settings: SensorSettings, to_replace: bool) -> ClassifierModel:
        stamp, kept, openers = _stamp(settings, to_replace), self._open.get(), self._site.openers
        opener = openers.to_replace if to_replace else openers.to_run
        model = kept[1] if kept and kept[0] == stamp else opener(ModelFile.of(settings))
        if not isinstance(model, ClassifierModel):
            raise EdgePadError(_ONLY_CLASSIFIERS)
        self._open.keep((stamp, model))
        return model

    def _files(self, settings: SensorSettings, model: ClassifierModel) -> TaughtFiles | None:
        """None for a model's file that is not the page's to change."""
        cameras, path = self._site.config.settings.cameras.values(), os.path.realpath(settings.model)
        users = sum(os.path.realpath(sensor.model) == path for camera in cameras for sensor in camera.sensors.values())
        files = TaughtFiles(self._root, Path(settings.model))
        is_near = os.path.dirname(path) in map(os.path.realpath, (self._root, self._root / MODELS))
        return files if is_near and users == 1 and (files.origin or model.replaces) else None

    def _begin(self, sensor: Sensor) -> TaughtFiles:
        written = self._site.config.written.cameras[sensor.camera].sensors[sensor.name]
        files = TaughtFiles.new(self._root, sensor.camera, sensor.name)
        files.begin({key: getattr(written, key) for key in _OPENING_KEYS})
        return files

    def _set_model(self, sensor: Sensor, values: dict[str, Any]) -> None:
        with self._site.config.changing() as draft:
            camera = draft.before.cameras.get(sensor.camera)
            path, old = ["cameras", sensor.camera, "sensors", sensor.name], camera and camera.sensors.get(sensor.name)
            set_values(draft, path, old or None, {key: values.get(key) for key in _OPENING_KEYS})


def _stamp(settings: SensorSettings, to_replace: bool) -> object:
    return ModelFile.of(settings), to_replace, file_stamp(settings.model)
