"""What the page may know of a sensor's settings, and what it may change in them."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from edge_pad._base import EdgePadError
from edge_pad._config import MODELS, Draft, SensorSettings, Settings, checked_value
from edge_pad._service import Camera
from edge_pad._web.folders import Folders, require_listed
from edge_pad._web.site import NotThere

# The others name places to write to, or a library to load, and are for the file alone.
PAGE_KEYS = (
    *("model", "mean", "std", "labels", "family", "classes", "count", "region", "zone", "drawn_on"),
    *("hold", "threshold", "min_confidence", "budget"),
)
DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(SensorSettings) if not field.required}


class SensorChange(Struct, forbid_unknown_fields=True):
    camera: str
    sensor: str
    settings: dict[str, Any]  # None stands for the default, and keys that are left out stay as they are
    was: str | None = None  # its name so far; None for a new one


def shown_sensor(sensor: SensorSettings) -> dict[str, Any]:
    values = {key: value for key in PAGE_KEYS if (value := getattr(sensor, key)) != DEFAULTS.get(key)}
    return values | {"zone": sensor.corners}


def allowed_values(given: Mapping[str, Any], settings: Settings, folders: Folders) -> dict[str, Any]:
    """Checked and typed. A file is one of the folder `models`, or one that the settings name already."""
    if stray := given.keys() - PAGE_KEYS:
        raise EdgePadError(f"The page cannot set {min(stray)}. It sets {', '.join(PAGE_KEYS)}.")
    sensors = [sensor for camera in settings.cameras.values() for sensor in camera.sensors.values()]
    for key, listed in (("model", folders.models), ("labels", folders.label_files)):
        if given.get(key) is not None:
            require_listed(given[key], [*listed(), *(getattr(sensor, key) for sensor in sensors)], MODELS)
    return {key: None if value is None else checked_value(SensorSettings, key, value) for key, value in given.items()}


def change_sensor(draft: Draft, change: SensorChange, folders: Folders) -> None:
    camera = draft.before.cameras.get(change.camera)
    if camera is None or (change.was and change.was not in camera.sensors):
        raise NotThere(f"{change.was if camera else change.camera} is no longer there.")
    if change.sensor != change.was and change.sensor in camera.sensors:
        raise EdgePadError(f"{change.camera} has a sensor named {change.sensor} already. Give another name.")
    sensors = ["cameras", change.camera, "sensors"]
    if change.was and change.sensor != change.was:
        draft.rename([*sensors, change.was], change.sensor)
    values = allowed_values(change.settings, draft.before, folders)
    if not change.was and not values.get("model"):
        raise EdgePadError("Choose a model.")
    set_values(draft, [*sensors, change.sensor], camera.sensors.get(change.was or ""), values)


def keep_drawn_sizes(draft: Draft, name: str, before: Camera | None) -> None:
    """A changed camera may have frames of another size, so zones and regions that name no size get the present one."""
    for sensor in before.sensors.values() if before else ():
        if sensor.settings.zone or sensor.settings.region:
            path = ["cameras", name, "sensors", sensor.name]
            set_values(draft, path, sensor.given, {"drawn_on": sensor.settings.drawn_on})


def set_values(draft: Draft, path: list[str], old: SensorSettings | None, values: Mapping[str, Any]) -> None:
    """Only what changes is written, so `budget: 2%` stays as it was typed."""
    for key, value in sorted(values.items(), key=lambda item: PAGE_KEYS.index(item[0])):
        default = DEFAULTS.get(key)
        if (default if value is None else value) != (getattr(old, key) if old else default):
            draft.set([*path, key], None if value == default else _plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
