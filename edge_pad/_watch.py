"""`edge_pad.watch`: a camera's events, for a Python program. The command `edge-pad watch` runs the same code."""

import contextlib
import os
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from msgspec import structs

from edge_pad._base import EdgePadError, PathLike, log, percent
from edge_pad._config import CameraSettings, SensorSettings, Settings, settings_from
from edge_pad._model import Model
from edge_pad._opening import open_model
from edge_pad._service import Camera, ModelFile, ModelQueue, ModelSlot, Sensor, Service
from edge_pad._sinks import Answered, Event, HomeAssistant, Notice, Outlet, Recipient, bare_jpeg, checked_folder
from edge_pad._sources import hide_passwords
from edge_pad._wording import tally

SINK_KEYS = ("snapshots", "clips", "notify", "on_event")  # of a sensor, each a way out for its events

_LONGEST_NAME = 100


def watch(
    model: Model | PathLike,
    source: PathLike,
    *,
    classes: str | Sequence[str] | None = None,
    count: bool = False,
    threshold: float | None = None,
    zone: Sequence[float] | Sequence[Sequence[float]] | None = None,
    moving: bool = False,
    line: Sequence[float] | Sequence[Sequence[float]] | None = None,
    region: Sequence[int] | None = None,
    drawn_on: Sequence[int] | str | None = None,
    tiles: bool = False,
    hold: float | Sequence[float] = 1.0,
    min_confidence: float = 0.0,
    budget: float | str | None = None,
    max_age: float = 2.0,
    forgive_ties: bool = False,
    seed: int | None = None,
    max_fps: float | None = None,
    max_cpu: float | str | None = None,
    mqtt: str | None = None,
    name: str | None = None,
    snapshots: PathLike | None = None,
    clips: PathLike | None = None,
    notify: str | Sequence[str] | None = None,
    on_event: str | None = None,
    between: str | None = None,
    state: PathLike | None = None,
    certificate: PathLike | None = None,
    insecure: bool = False,
    family: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    labels: PathLike | None = None,
    threads: int = 1,
    delegate: PathLike | None = None,
    provider: str = "cpu",
) -> Generator[Event, None, None]:
    """Yield an `Event` at each change or crossing. The keywords are the flags of `edge-pad watch`; see docs/watch.md.

    `model` is a bundle's or a model file's path, or a loaded `Model`. A camera is read on another thread, so a slow
    loop misses nothing, and is reconnected for ever. Leaving the loop stops it all.
    """
    return _events(prepare_watch(locals(), pictures=True))


class Watch:
    """The service with one camera and one sensor: a mistake is raised, and a file has an end.

    A `model` that is loaded already stands in for the sensor's file.
    """

    def __init__(self, settings: Settings, model: Model | None, every_frame: bool, pictures: bool) -> None:
        self._settings, self._model, self._every_frame, self._pictures = settings, model, every_frame, pictures
        self._camera: Camera | None = None
        self._found: Counter[str] = Counter()

    @property
    def live(self) -> bool:
        return bool(self._camera and self._camera.source and self._camera.source.live)

    def __iter__(self) -> Generator[Notice | Answered, None, None]:
        """The events, and with `every_frame` the answers. The frames go on, however long the caller takes over one."""
        with Service(open_model, fail_fast=True, every_frame=self._every_frame) as service:
            outlet = Outlet(pictures=self._pictures)
            service.outlets = [*service.outlets, outlet]
            self._camera = camera = self._set_up(service)
            camera.start(when_over=outlet.close)
            with contextlib.ExitStack() as ending:
                ending.callback(self._report, camera.sensors[""])
                ending.callback(service.close)
                for message in outlet:
                    if isinstance(message, Notice) and not message.reason:
                        self._count(message.event)
                    if isinstance(message, Answered) or (isinstance(message, Notice) and not message.reason):
                        yield message
            if camera.failure:
                raise camera.failure

    def _set_up(self, service: Service) -> Camera:
        settings = self._settings
        [(name, camera_settings)] = settings.cameras.items()
        [own] = camera_settings.sensors.values()
        service.cameras = {name: (camera := Camera(name, camera_settings, service.context))}
        service.context.allowance.share = settings.max_cpu
        camera.open()
        for folder in filter(None, (own.snapshots, own.clips)):
            checked_folder(str(folder))
        for address in own.notify:
            Recipient(address)
        slot = ModelSlot(ModelQueue(self._model)) if self._model else service.models.filled_slot(ModelFile.of(own))
        has_sinks = bool(settings.mqtt) or any(getattr(own, key) for key in SINK_KEYS)
        sensor = Sensor(name, "", own, slot, careful=has_sinks or not self._every_frame)
        if settings.mqtt:
            states = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
            sensor.totals_folder = Path(states, "edge-pad")
        sensor.start()
        camera.set_sensors([sensor])
        if settings.mqtt:
            service.add(HomeAssistant.for_watch(settings.mqtt, name, lambda text: camera.stop(EdgePadError(text))))
        camera.tell()
        return camera

    def _count(self, event: Event) -> None:
        """Each crossing, each state that a classifier enters, and each object that arrives."""
        if event.direction:
            self._found[f"{event.label} {event.direction}"] += 1
        elif event.count is None:
            self._found[event.label] += 1
        else:
            self._found[event.label] += max(event.count - int(event.previous or 0), 0)

    def _report(self, sensor: Sensor) -> None:
        if not ((report := sensor.report()) and report.frames):
            return
        length = timedelta(seconds=round(sensor.seconds))
        extent = f"{length} ({report.frames:,} frames)" if length else f"{report.frames} frames"
        log.info(f"Found in {extent}: {tally(self._found)}. The model ran on {report.model_share:.0%} of frames.")
        low, high = map(percent, report.changed_interval)
        log.info(
            f"On average at most {100 * report.budget:g}% of answers differ from a full run of the model. "
            f"Random checks put this run at {percent(report.changed)} (95% interval: {low} to {high})."
        )


def prepare_watch(flags: Mapping[str, Any], every_frame: bool = False, pictures: bool = False) -> Watch:
    """Check the flags. Nothing is opened until the result is iterated."""
    model = flags["model"] if isinstance(flags["model"], Model) else None
    for key in ("model", "source"):
        if flags[key] is None:
            raise EdgePadError(f"watch needs a {key}, not None.")
    sensor = settings_from(SensorSettings, {**flags, "max_fps": None, "model": "model" if model else flags["model"]})
    if model and ModelFile.of(sensor).watching(()) != ModelFile(model=sensor.model):
        raise EdgePadError("This model is loaded already. Give such keywords as threads to load.")
    if sensor.clips is True:
        raise EdgePadError("Give clips a folder. Only serve has a history to keep them in.")
    usual_name = Path(sensor.model).stem if flags["mqtt"] else Path(hide_passwords(str(flags["source"]))).name
    name = usual_name if flags["name"] is None else str(flags["name"]).strip()
    if flags["name"] is not None and not 0 < len(name) <= _LONGEST_NAME:
        raise EdgePadError(f"A name has 1 to {_LONGEST_NAME} characters.")
    if model and flags["mqtt"] and flags["name"] is None:
        raise EdgePadError("Give the camera a name for Home Assistant, such as name='door'.")
    camera = structs.replace(settings_from(CameraSettings, flags), sensors={"": sensor})
    settings = structs.replace(settings_from(Settings, flags), cameras={name: camera})
    return Watch(settings, model, every_frame, pictures)


def _events(running: Watch) -> Generator[Event, None, None]:
    with contextlib.closing(iter(running)) as messages:
        for notice in (message for message in messages if isinstance(message, Notice)):
            yield structs.replace(notice.with_picture(), _jpeg=notice.shot and bare_jpeg(notice.shot))
