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
from PIL import Image

from edge_pad._base import EdgePadError, file_stamp, locked, log
from edge_pad._config import MODELS, SensorSettings, require_name
from edge_pad._format import View, is_bundle, same_region
from edge_pad._learn import check_sentences
from edge_pad._model import ClassifierModel
from edge_pad._service import ModelFile, Sensor
from edge_pad._sinks import reason_for
from edge_pad._web.lease import Lease
from edge_pad._web.pictures import decoded
from edge_pad._web.settings_edits import set_values
from edge_pad._web.site import NotThere, Site
from edge_pad._web.taught_files import TaughtFiles, lesson_name

_OPENING_KEYS = ("model", "mean", "std", "labels", "family")  # a bundle stands in for them all
_MOST_LESSONS, _MOST_STATES = 1000, 100  # from the page, for one sensor
_KEEP_OPEN = 120.0  # seconds for which the model that is being taught stays in memory
_ONLY_CLASSIFIERS = "Only a classifier can be taught. This sensor's model finds several things at once."
_OTHER_REGION = (
    "The lessons show the region {}, and the sensor's is another. Unless both show the same thing, put that region "
    "back, or teach the sensor afresh."
)


@dataclasses.dataclass
class TeachingSession:
    """One sensor while it is taught: a copy of its model that only the page uses, and its lessons' pictures."""

    model: ClassifierModel
    files: TaughtFiles | None  # None until it has a bundle of its own
    view: View | None  # the region that the sensor's settings give

    def lessons(self) -> dict[str, str]:
        """The label of each lesson whose picture is kept, by its name."""
        return {name: label for name, label in self.model.lessons if self.files and self.files.has(name, label)}

    def picture(self, name: str) -> bytes:
        if (label := self.lessons().get(name)) is None or self.files is None:
            raise NotThere("There is no such lesson.")
        return self.files.picture(name, label)

    def learn(self, jpeg: bytes, label: str) -> str:
        """Returns the label as the model spells it."""
        self.model.learn(self._sample(jpeg), label, name=lesson_name(jpeg))
        return dict(self.model.lessons)[lesson_name(jpeg)]

    def pick(self, jpegs: Sequence[bytes], count: int) -> list[bytes]:
        """Those that are most worth labelling."""
        taught = dict(self.model.lessons)
        new = [jpeg for jpeg in dict.fromkeys(jpegs) if lesson_name(jpeg) not in taught]
        return [new[at] for at in self.model.pick(map(self._sample, new), min(count, len(new)))] if new else []

    def relearn_for_region(self) -> bool:
        """Teach the lessons again for the sensor's region, if that is new and all their pictures are here."""
        head, lessons = self.model.plan.head, self.lessons()
        if same_region(self.model.view, self.view) or (head and sum(head.counts) > len(lessons)):
            return False
        pictures = [self.picture(name) for name in lessons]
        for name in lessons:
            self.model.forget(name)
        self.model.view = self.view
        for jpeg, label in zip(pictures, lessons.values(), strict=True):
            self.learn(jpeg, label)
        return True

    def _sample(self, jpeg: bytes) -> Image.Image:
        """What the sensor would see of this picture, at a size that the model takes for a ready crop."""
        own = self.model.view
        image = decoded(jpeg, self.view or own)
        return image.resize((own.width, own.height)) if own else image


def can_be_taught(sensor: Sensor) -> bool:
    return not sensor.settings.classes and isinstance(sensor.slot.model, ClassifierModel | None)


class Teaching:
    """What the page can do to any sensor's lessons."""

    def __init__(self, site: Site) -> None:
        self._site, self._root = site, site.config.folder
        self._open: Lease[tuple[object, ClassifierModel]] = Lease(_KEEP_OPEN)
        self._lock = threading.RLock()
        self._followed: dict[tuple[str, str], View | None] = {}  # each sensor's region, when it was last looked at
        site.chores.append(self._follow_regions)

    def summary(self, sensor: Sensor) -> dict[str, Any]:
        """Its states, its lessons, and the check of `learn`."""
        with self._session(sensor) as session:
            model, running = session.model, sensor.slot.model
            check = model.check()
            doubts = {suspect.name: suspect.looks_like for suspect in check.suspects}
            states = running.labels if running and not check.classes else model.labels
            lessons, verdict = session.lessons().items(), check_sentences(structs.replace(check, suspects=[]))
            if session.view and model.view and not same_region(session.view, model.view):
                verdict = [_OTHER_REGION.format(model.view)]
            return {
                "states": states,
                "own_states": model.replaces or not states,
                "may_choose": bool(states) and not check.classes,
                "counts": [(one.label, one.lessons) for one in check.classes],
                "lessons": [{"name": name, "label": label, "looks_like": doubts.get(name)} for name, label in lessons],
                "check": verdict if check.classes else [],
            }

    def teach(self, sensor: Sensor, jpeg: bytes, label: str, own_states: bool) -> str | None:
        """Returns the label that this picture had so far. `own_states` counts only for a first lesson."""
        require_name(label)
        with self._changing(sensor, own_states) as session:
            before, name = session.lessons(), lesson_name(jpeg)
            if len(before) >= _MOST_LESSONS or len({label, *before.values()}) > _MOST_STATES:
                raise EdgePadError(f"The limits are {_MOST_LESSONS} lessons and {_MOST_STATES} states. Remove some.")
            if own_states and session.model.plan.head is None:
                session.model.reset(keep_classes=False)
            if session.view:
                session.relearn_for_region()
            label = session.learn(jpeg, label)
            files = session.files or self._begin(sensor)
            files.add(jpeg, label)
            session.model.save(files.bundle)
            if before.get(name, label) != label:
                files.remove(name, before[name])
            if session.files is None:
                self._set_model(sensor, {"model": f"{MODELS}/{files.bundle.name}"})
            return before.get(name)

    def forget(self, sensor: Sensor, name: str) -> bytes:
        """Returns the lesson's picture."""
        with self._changing(sensor) as session:
            jpeg, label, files = session.picture(name), session.lessons()[name], session.files
            assert files is not None
            session.model.forget(name)
            origin = None if session.model.lessons else files.origin
            if origin:
                self._set_model(sensor, origin)
            else:
                session.model.save(files.bundle)
            files.remove(name, label)
            if origin:
                files.end()
            return jpeg

    def picture(self, sensor: Sensor, name: str) -> bytes:
        with self._session(sensor) as session:
            return session.picture(name)

    def suggest(self, sensor: Sensor, jpegs: Sequence[bytes], count: int) -> list[bytes]:
        with self._session(sensor) as session:
            return session.pick(jpegs, count)

    def follow_region(self, sensor: Sensor) -> None:
        """After a region was redrawn or cleared, the lessons are taught again from their whole pictures."""
        if TaughtFiles(self._root, Path(sensor.settings.model)).exist and can_be_taught(sensor):
            with self._changing(sensor) as session:
                if session.files and session.relearn_for_region():
                    session.model.save(session.files.bundle)

    def _follow_regions(self) -> None:
        """A region may also be changed in the settings file, even while the service is stopped."""
        for camera, settings in self._site.config.settings.cameras.items():
            for name in settings.sensors:
                sensor = self._site.service.sensor(camera, name)
                if sensor is None or not isinstance(running := sensor.slot.model, ClassifierModel):
                    continue
                view, before = self.view(sensor), self._followed.get((camera, name))
                if view == before or (view and view.frame is None):
                    continue
                self._followed[camera, name] = view
                if running.lessons and not same_region(view, running.view):
                    try:
                        self.follow_region(sensor)
                    except (EdgePadError, OSError) as error:
                        log.warning(f"The lessons of {camera} {name} keep their old region. {reason_for(error)}")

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
    def _session(self, sensor: Sensor, own_states: bool = True) -> Iterator[TeachingSession]:
        if not can_be_taught(sensor):
            raise EdgePadError(_ONLY_CLASSIFIERS)
        with self._lock:
            model = self._model(sensor.settings, own_states and not is_bundle(sensor.settings.model))
            yield TeachingSession(model, self._files(sensor.settings, model), self.view(sensor))

    @contextlib.contextmanager
    def _changing(self, sensor: Sensor, own_states: bool = True) -> Iterator[TeachingSession]:
        with self._lock:
            sensor = self._site.sensor(sensor.camera, sensor.name)  # a lesson just before may have changed its model
            with locked(sensor.settings.model), self._session(sensor, own_states) as session:
                self._open.end()  # if this fails, the model may hold a lesson that is not on the disk
                yield session
                if session.model.lessons:
                    settings = self._site.sensor(sensor.camera, sensor.name).settings
                    self._open.keep((_stamp(settings, False), session.model))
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
