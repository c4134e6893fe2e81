"""From a settings file's text to `Settings`. A mistake is named with its line, its key and what is allowed."""

import difflib
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from edge_pad._base import EdgePadError
from edge_pad._config.settings import CameraSettings, SensorSettings, Settings, checked_value, description
from edge_pad._config.yaml_reading import lines_of, load, plain
from edge_pad._sources import hide_passwords, source_kind

MODELS = "models"  # the folder beside the file

_MOST_NAMED = 64  # cameras, and sensors of one camera: several times what a board can run
_LONGEST_NAME = 100
_NAMED: dict[str, type[Struct]] = {"cameras": CameraSettings, "sensors": SensorSettings}
_MAY_BE_SECRET = ("source", "mqtt", "notify", "on_event", "password_env", "certificate")
_TRUTHS = {"yes": True, "on": True, "no": False, "off": False}

StructT = TypeVar("StructT", bound=Struct)


class Mistake(EdgePadError):
    def __init__(self, path: tuple[str, ...], cause: str) -> None:
        super().__init__(cause)
        self.path = path  # the keys that lead to it


def settings_in(text: str) -> Settings:
    """With paths as they are written."""
    tree = load(text)
    try:
        return checked_settings(plain(tree))
    except Mistake as mistake:
        keys = ".".join(key for key in mistake.path if _is_plain(key))
        line = [0, *(line for path, line in lines_of(tree) if path == mistake.path[: len(path)])][-1]
        raise EdgePadError(f"line {line + 1}{f', {keys}' if keys else ''}: {mistake}") from None


def checked_settings(data: Any) -> Settings:
    return _struct(Settings, data, ())


def located(settings: Settings, folder: Path) -> Settings:
    """With each path taken from the file's folder."""
    cameras = {name: _located_camera(camera, folder) for name, camera in settings.cameras.items()}
    return msgspec.structs.replace(settings, cameras=cameras)


def located_sensor(sensor: SensorSettings, folder: Path) -> SensorSettings:
    """A model and its labels may also lie in the folder `models`."""
    paths = {
        key: _beside(folder, text)
        for key in ("snapshots", "clips", "state")
        if isinstance(text := getattr(sensor, key), str)
    }
    if sensor.on_event:
        paths["on_event"] = f"cd {shlex.quote(str(folder))} || exit\n{sensor.on_event}"
    for key in ("model", "labels"):
        if text := getattr(sensor, key):
            places = [_beside(folder, text), _beside(folder / MODELS, text)]
            paths[key] = next(filter(os.path.exists, places), places[0 if os.path.dirname(text) else 1])
    if sensor.delegate and os.path.isfile(library := _beside(folder, sensor.delegate)):
        paths["delegate"] = library
    return msgspec.structs.replace(sensor, **paths)


def as_key(written: str) -> str:
    """A key may be written as its flag is."""
    return written.strip("-").lower().replace("-", "_")


def require_name(name: str) -> None:
    if name.strip() in ("", "<<") or len(name) > _LONGEST_NAME or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name):
        raise EdgePadError(f"A name has 1 to {_LONGEST_NAME} characters, on one line.")


def _located_camera(camera: CameraSettings, folder: Path) -> CameraSettings:
    changes: dict[str, Any] = {"sensors": {name: located_sensor(one, folder) for name, one in camera.sensors.items()}}
    if source_kind(camera.source) not in ("live", "pipeline"):
        changes["source"] = _beside(folder, camera.source)
    if camera.certificate and os.path.isfile(pem := _beside(folder, camera.certificate)):
        changes["certificate"] = pem
    return msgspec.structs.replace(camera, **changes)


def _beside(folder: Path, text: str) -> str:
    return os.path.join(folder, os.path.expanduser(text))


def _struct(kind: type[StructT], data: Any, path: tuple[str, ...]) -> StructT:
    keys = kind.__struct_fields__
    if not isinstance(data, dict | None):
        raise Mistake(path, f"this must hold keys with their values, each as `key: value`. They are {', '.join(keys)}.")
    values: dict[str, Any] = {}
    for written, value in (data or {}).items():
        key, here = as_key(written), (*path, written)
        if key not in keys:
            raise _unknown(keys, data or {}, path, written)
        if key in values:
            raise Mistake(here, f"{key} is there twice.")
        if value is not None:
            values[key] = _named(_NAMED[key], value, here) if key in _NAMED else _value(kind, key, value, here)
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in values:
            raise Mistake(path, f"{field.name} is missing. It is {description(kind, field.name)}.")
    try:
        return kind(**values)
    except EdgePadError as error:
        raise Mistake(path, str(error)) from None


def _named(kind: type[StructT], data: Any, path: tuple[str, ...]) -> dict[str, StructT]:
    if not isinstance(data, dict):
        raise Mistake(path, "each of them goes under a name of its own, as `name:`, and not in a list.")
    if len(data) > _MOST_NAMED:
        raise Mistake(path, f"the limit is {_MOST_NAMED}.")
    for name in data:
        try:
            require_name(name)
        except EdgePadError as error:
            raise Mistake(path, str(error)) from None
    return {name: _struct(kind, entry, (*path, name)) for name, entry in data.items()}


def _value(kind: type[Struct], key: str, value: Any, path: tuple[str, ...]) -> Any:
    [field] = (field for field in msgspec.structs.fields(kind) if field.name == key)
    if isinstance(field.default, bool) and isinstance(value, str):
        value = _TRUTHS.get(value.lower(), value)
    try:
        return checked_value(kind, key, value)
    except EdgePadError:
        may_show = isinstance(value, str) and key not in _MAY_BE_SECRET and value == hide_passwords(value)
        shown = repr(value[:40]) if may_show else "this"
        raise Mistake(path, f"{key} cannot be {shown}. It is {description(kind, key)}.") from None


def _unknown(keys: Sequence[str], data: dict[str, Any], path: tuple[str, ...], written: str) -> Mistake:
    """Inside braces, a comma in a password makes keys of what follows it, and those must not be shown."""
    if not all(map(_is_plain, data)):
        advice = "Put a space after each key's colon, and quotes around a value that holds a comma."
        return Mistake(path, f"a key here is not one of {', '.join(keys)}. {advice}")
    close = difflib.get_close_matches(written.lower(), keys, 1)
    guess = f" Did you mean {close[0]}?" if close else ""
    return Mistake((*path, written), f"there is no such key.{guess} Those allowed here are {', '.join(keys)}.")


def _is_plain(key: str) -> bool:
    return len(key) <= _LONGEST_NAME and not re.search(r"[@:/=&]", key)
