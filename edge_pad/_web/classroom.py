"""Teaching a running sensor.

A sensor's first lesson gives it a bundle of its own in the folder `models`, and undoing the last takes that away again.
A bundle that `edge-pad learn --replace` made for this sensor alone is taught where it lies. Each lesson is on the disk,
whole, before the page hears of it, and the sensor then takes up the rewritten bundle.
"""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from edge_pad._base import EdgePadError, locked
from edge_pad._format import View, is_bundle
from edge_pad._learn import check_sentences
from edge_pad._model import ClassifierModel
from edge_pad._service import MODELS, ModelFile, Sensor, SensorSettings, require_name
from edge_pad._web.lease import Lease
from edge_pad._web.pictures import Box, decoded
from edge_pad._web.sensor_edits import set_values
from edge_pad._web.site import NotThere, Site
from edge_pad._web.taught_files import TaughtFiles, lesson_name

_OPENING_KEYS = ("model", "mean", "std", "labels", "family")  # a bundle stands in for them all
_MOST_LESSONS, _MOST_STATES = 1000, 100  # from the page, for one sensor
_KEEP_OPEN = 120.0  # seconds for which the model that is being taught stays in memory
_ONLY_CLASSIFIERS = "Only a classifier can be taught. This sensor's model finds several things at once."


@dataclasses.dataclass
class _Pupil:
    """A sensor, with a copy of its model that only the page uses."""

    camera: str
    name: str
    settings: SensorSettings
    model: ClassifierModel
    files: TaughtFiles | None  # None until it has a bundle of its own


def can_be_taught(sensor: Sensor) -> bool:
    return not sensor.settings.classes and isinstance(sensor.slot.model, ClassifierModel | None)


class Classroom:
    def __init__(self, site: Site) -> None:
        self._site, self._root = site, site.config.folder
        self._open: Lease[tuple[object, ClassifierModel]] = Lease(_KEEP_OPEN)
        self._lock = threading.RLock()

    def course(self, camera: str, sensor: str) -> dict[str, Any]:
        """Its states, its lessons, and the check of `learn`."""
        with self._pupil(camera, sensor) as pupil:
            model, lessons = pupil.model, pupil.model.lessons
            check = model.check() if lessons else None
            doubts = {suspect.name: suspect.looks_like for suspect in check.suspects} if check else {}
            labels = [label for _, label in lessons]
            running = self._site.sensor(camera, sensor).slot.model
            states = model.labels if lessons or running is None else running.labels
            sentences = check_sentences(structs.replace(check, suspects=[])) if check else []  # the page marks those
            return {
                "states": states,
                "own_states": model.replaces or not states,
                "may_choose": bool(states) and not lessons and not model.replaces,
                "counts": [(label, labels.count(label)) for label in dict.fromkeys(labels)],
                "lessons": [
                    {"name": name, "label": label, "looks_like": doubts.get(name)} for name, label in _on_file(pupil)
                ],
                "check": sentences,
            }

    def teach(self, camera: str, sensor: str, jpeg: bytes, label: str, own_states: bool) -> tuple[str, str | None]:
        """The lesson's name, and the label that its picture had so far."""
        require_name(label)
        with self._pupil(camera, sensor, changing=True, own_states=own_states) as pupil:
            model, name = pupil.model, lesson_name(jpeg)
            before = dict(_on_file(pupil))
            if len(before) >= _MOST_LESSONS or len({label, *before.values()}) > _MOST_STATES:
                raise EdgePadError(f"The limits are {_MOST_LESSONS} lessons and {_MOST_STATES} states. Remove some.")
            if own_states and not model.replaces and not model.lessons:
                model.reset(keep_classes=False)
            self._aim(pupil)
            _learn(model, jpeg, label)
            label = dict(model.lessons)[name]  # as the model spells it
            files = pupil.files or self._begin(pupil)
            files.add(jpeg, label)
            model.save(files.bundle)
            if before.get(name, label) != label:
                files.remove(name, before[name])
            if pupil.files is None:
                self._set(pupil, dict.fromkeys(_OPENING_KEYS) | {"model": f"{MODELS}/{files.bundle.name}"})
            return name, before.get(name)

    def forget(self, camera: str, sensor: str, name: str) -> bytes:
        """Returns the lesson's picture."""
        with self._pupil(camera, sensor, changing=True) as pupil:
            label, files = _find(pupil, name)
            jpeg, origin = files.picture(name, label), files.origin
            pupil.model.forget(name)
            if origin and not pupil.model.lessons:
                self._set(pupil, origin)
                files.remove(name, label)
                files.end()
            else:
                pupil.model.save(files.bundle)
                files.remove(name, label)
            return jpeg

    def picture(self, camera: str, sensor: str, name: str) -> bytes:
        with self._pupil(camera, sensor) as pupil:
            label, files = _find(pupil, name)
            return files.picture(name, label)

    def suggest(self, camera: str, sensor: str, jpegs: Sequence[bytes], count: int) -> list[int]:
        """The positions of those that are most worth labelling."""
        with self._pupil(camera, sensor) as pupil:
            taught, box = dict(pupil.model.lessons), None if pupil.model.view else self.box(camera, sensor)
            new = list(
                {name: at for at, jpeg in enumerate(jpegs) if (name := lesson_name(jpeg)) not in taught}.values()
            )
            pictures = (_as_taught(pupil.model, jpegs[at], box) for at in new)
            return [new[at] for at in pupil.model.pick(pictures, min(count, len(new)))] if new else []

    def box(self, camera: str, sensor: str) -> Box | None:
        """The part of a picture that the sensor looks at."""
        found, frame = self._site.sensor(camera, sensor), self._site.service.latest(camera)
        if frame is None or not (region := found.region or found.settings.region):
            return None
        (x, y, width, height), (across, down) = region, frame.picture.size
        return x / across, y / down, min((x + width) / across, 1), min((y + height) / down, 1)

    def follow_region(self, camera: str, sensor: str) -> None:
        """After a region was redrawn, the lessons are taught again from their whole pictures."""
        found = self._site.sensor(camera, sensor)
        if self._site.service.latest(camera) and can_be_taught(found) and self._files(found.settings, None):
            with self._pupil(camera, sensor, changing=True) as pupil:
                if pupil.files and self._aim(pupil):
                    pupil.model.save(pupil.files.bundle)

    @contextlib.contextmanager
    def _pupil(self, camera: str, name: str, changing: bool = False, own_states: bool = True) -> Iterator[_Pupil]:
        with self._lock:
            sensor = self._site.sensor(camera, name)
            if not can_be_taught(sensor):
                raise EdgePadError(_ONLY_CLASSIFIERS)
            settings = sensor.settings
            with locked(settings.model) if changing else contextlib.nullcontext():
                model = self._model(settings, own_states)
                try:
                    yield _Pupil(camera, name, settings, model, self._files(settings, model))
                except BaseException:
                    if changing:
                        self._open.end()  # it may hold a lesson that is not on the disk
                    raise
                if changing:
                    stamp = (_stamp(self._site.sensor(camera, name).settings), False) if model.lessons else None
                    self._open.keep((stamp, model))
                    self._site.service.refresh()

    def _model(self, settings: SensorSettings, own_states: bool) -> ClassifierModel:
        to_replace, kept = own_states and not is_bundle(settings.model), self._open.get()
        stamp, opener = (
            (_stamp(settings), to_replace),
            self._site.openers.to_replace if to_replace else self._site.openers.to_run,
        )
        model = kept[1] if kept and kept[0] == stamp else opener(ModelFile.of(settings))
        if not isinstance(model, ClassifierModel):
            raise EdgePadError(_ONLY_CLASSIFIERS)
        self._open.keep((stamp, model))
        return model

    def _files(self, settings: SensorSettings, model: ClassifierModel | None) -> TaughtFiles | None:
        """None if teaching its model's file would change another sensor, or a file that is not the page's to change."""
        cameras = self._site.config.settings.cameras.values()
        path = os.path.realpath(settings.model)
        if sum(os.path.realpath(sensor.model) == path for camera in cameras for sensor in camera.sensors.values()) > 1:
            return None
        files = TaughtFiles(self._root, Path(settings.model))
        is_near = os.path.dirname(path) in map(os.path.realpath, (self._root, self._root / MODELS))
        return files if is_near and (files.origin or (model and model.replaces and model.lessons)) else None

    def _begin(self, pupil: _Pupil) -> TaughtFiles:
        written = self._site.config.written.cameras[pupil.camera].sensors[pupil.name]
        files = TaughtFiles.new(self._root, pupil.camera, pupil.name)
        files.begin({key: getattr(written, key) for key in _OPENING_KEYS})
        return files

    def _aim(self, pupil: _Pupil) -> bool:
        """Point the model at the sensor's region. Says whether that changed it."""
        model, region = pupil.model, pupil.settings.region
        if not region or (model.view and structs.astuple(model.view)[:4] == region):
            return False
        view, lessons = View(*region, self._site.frame(pupil.camera).picture.size), _on_file(pupil)
        for name, _ in lessons:
            model.forget(name)
        model.view = view
        for name, label in lessons:
            assert pupil.files
            _learn(model, pupil.files.picture(name, label), label)
        return True

    def _set(self, pupil: _Pupil, values: dict[str, Any]) -> None:
        with self._site.config.changing() as draft:
            camera = draft.before.cameras.get(pupil.camera)
            if camera is None or pupil.name not in camera.sensors:
                raise NotThere(f"{pupil.name} is no longer there.")
            path = ["cameras", pupil.camera, "sensors", pupil.name]
            set_values(draft, path, camera.sensors[pupil.name], {key: values.get(key) for key in _OPENING_KEYS})


def _on_file(pupil: _Pupil) -> list[tuple[str, str]]:
    return [lesson for lesson in pupil.model.lessons if pupil.files and pupil.files.has(*lesson)]


def _find(pupil: _Pupil, name: str) -> tuple[str, TaughtFiles]:
    label = dict(_on_file(pupil)).get(name)
    if label is None or pupil.files is None:
        raise NotThere("There is no such lesson.")
    return label, pupil.files


def _learn(model: ClassifierModel, jpeg: bytes, label: str) -> None:
    model.learn(_as_taught(model, jpeg), label, name=lesson_name(jpeg))


def _as_taught(model: ClassifierModel, jpeg: bytes, box: Box | None = None) -> Any:
    """The history's pictures may be smaller than the camera's, and must not pass for a ready crop."""
    image = decoded(jpeg, box)
    return image.resize(model.view.frame) if model.view and model.view.frame else image


def _stamp(settings: SensorSettings) -> object:
    status = os.stat(settings.model)
    return ModelFile.of(settings), status.st_ino, status.st_mtime_ns
