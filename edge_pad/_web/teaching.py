"""Teaching a running sensor.

A sensor's first lesson gives it a bundle of its own in the folder `models`, and undoing the last takes that away again.
A bundle that `edge-pad learn --replace` made for this sensor alone is taught where it lies. One that sensors share is
copied first. Each lesson is on the disk, whole, before the page hears of it, and the sensor then takes it up.
"""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, file_stamp, locked, log
from edge_pad._config import MODELS, SensorSettings, require_name
from edge_pad._format import View, is_bundle, same_region
from edge_pad._learn import check_sentences
from edge_pad._model import ClassifierModel
from edge_pad._service import ModelFile, Sensor
from edge_pad._sinks import reason_for, topic_word
from edge_pad._web.lease import Lease
from edge_pad._web.settings_edits import set_values
from edge_pad._web.site import Site
from edge_pad._web.taught_files import TaughtFiles, lesson_name
from edge_pad._web.teaching_session import LessonChange, TeachingSession

_OPENING_KEYS = ("model", "mean", "std", "labels", "family")  # a bundle stands in for them all
_MOST_LESSONS, _MOST_STATES = 1000, 100  # from the page, for one sensor
_KEEP_OPEN = 120.0  # seconds for which the model that is being taught stays in memory
_ONLY_CLASSIFIERS = "Only a classifier can be taught. This sensor's model finds several things at once."
_OTHER_REGION = (
    "The lessons show the region {}, and the sensor's is another. Unless both show the same thing, put that region "
    "back, or teach the sensor afresh."
)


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
            lessons, verdict = session.lessons().items(), check_sentences(check)
            if doubts.keys() & dict(lessons):  # the page marks these, and other advice may only follow from them
                del verdict[1:]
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

    def teach(self, sensor: Sensor, jpeg: bytes, label: str, own_states: bool) -> LessonChange:
        """The later label of the same view wins. This returns what undoes it, as do `rename` and `change`."""
        require_name(label)
        with self._changing(sensor, own_states) as session:
            before, label = session.lessons(), session.spelling(label)
            if len(before) >= _MOST_LESSONS or len({label, *before.values()}) > _MOST_STATES:
                raise EdgePadError(f"The limits are {_MOST_LESSONS} lessons and {_MOST_STATES} states. Remove some.")
            change = LessonChange([(jpeg, label)], session.contradicted(jpeg, label), own_states)
            return self._commit(sensor, session, change)

    def rename(self, sensor: Sensor, label: str, new: str) -> LessonChange:
        """Under the name of another state, the two become one."""
        require_name(new)
        with self._changing(sensor) as session:
            names = [name for name, own in session.model.lessons if own == label]
            if not names or set(names) - session.lessons().keys():
                raise EdgePadError("Only a state whose lessons were all given on this page can be renamed.")
            new = new if session.spelling(new) == label else session.spelling(new)
            return self._commit(sensor, session, LessonChange([(session.picture(name), new) for name in names], names))

    def change(self, sensor: Sensor, change: LessonChange) -> LessonChange:
        with self._changing(sensor, change.own_states) as session:
            return self._commit(sensor, session, change)

    def _commit(self, sensor: Sensor, session: TeachingSession, change: LessonChange) -> LessonChange:
        """New pictures are written before the bundle, and old ones are removed after it, so a crash loses none."""
        old, before = session.files, session.lessons()
        if not (change.add or before.keys() & change.remove):
            return LessonChange()
        undo, own = session.apply(change), None if session.is_shared else old
        origin = old.origin if old and not session.model.lessons else None
        if origin:
            self._set_model(sensor, origin)
        else:
            self._save(sensor, session, {lesson_name(jpeg): jpeg for jpeg, _ in change.add})
        if own:
            for name, label in before.items() - session.model.lessons:
                own.remove(name, label, dict(session.model.lessons).get(name))
            if origin:
                own.end()
        return undo

    def _save(self, sensor: Sensor, session: TeachingSession, added: dict[str, bytes]) -> None:
        """Into the sensor's own bundle. If it has none yet, it gets one, with a copy of each picture so far."""
        files = session.files
        if files is None or session.is_shared:
            added = {name: session.picture(name) for name in session.lessons()} | added
            written = self._site.config.written.cameras[sensor.camera].sensors[sensor.name]
            origin = (files and files.origin) or {key: getattr(written, key) for key in _OPENING_KEYS}
            (files := TaughtFiles.new(self._root, sensor.camera, sensor.name)).begin(origin)
        for name, label in session.model.lessons:
            if name in added:
                files.add(added[name], label)
        session.model.save(files.bundle)
        if files is not session.files:
            self._set_model(sensor, {"model": f"{MODELS}/{files.bundle.name}"})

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
                    self._save(sensor, session, {})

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
            yield TeachingSession(model, *self._files(sensor, model), self.view(sensor))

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

    def _files(self, sensor: Sensor, model: ClassifierModel) -> tuple[TaughtFiles | None, bool]:
        """And whether the bundle is shared. A sensor that borrows it for another region has no use for its pictures."""
        cameras, path = self._site.config.settings.cameras.values(), os.path.realpath(sensor.settings.model)
        users = sum(os.path.realpath(one.model) == path for camera in cameras for one in camera.sensors.values())
        files, view = TaughtFiles(self._root, Path(sensor.settings.model)), self.view(sensor)
        is_near = os.path.dirname(path) in map(os.path.realpath, (self._root, self._root / MODELS))
        is_maker = users == 1 or files.bundle.stem == topic_word(f"{sensor.camera}-{sensor.name}")
        fits = is_maker or same_region(view or model.view, model.view)
        return files if is_near and fits and (files.origin or model.replaces) else None, users > 1

    def _set_model(self, sensor: Sensor, values: dict[str, Any]) -> None:
        with self._site.config.changing() as draft:
            camera = draft.before.cameras.get(sensor.camera)
            path, old = ["cameras", sensor.camera, "sensors", sensor.name], camera and camera.sensors.get(sensor.name)
            set_values(draft, path, old or None, {key: values.get(key) for key in _OPENING_KEYS})


def _stamp(settings: SensorSettings, to_replace: bool) -> object:
    return ModelFile.of(settings), to_replace, file_stamp(settings.model)
