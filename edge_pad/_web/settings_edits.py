"""What the page may know of the cameras' and sensors' settings, and what it may change in them."""

import dataclasses
import glob
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import UNSET, Struct, UnsetType, structs

from edge_pad._base import EdgePadError
from edge_pad._config import MODELS, CameraSettings, Draft, SensorSettings, Settings, checked_value
from edge_pad._sinks import Recipient
from edge_pad._sources import SCHEMES, Address, parse_address, source_kind
from edge_pad._web.folders import VIDEOS, Folders
from edge_pad._web.site import NotThere

_DEVICE = re.compile(r"picamera|camera:[0-9]{1,4}")
_FINGERPRINT = re.compile(r"([0-9a-f]{2}:?){32}", re.IGNORECASE)
# Other services, and the options after a ?, can read this machine's files or variables.
_SERVICES = ("ntfy", "tgram", "mailto", "json", "pover", "gotify", "discord", "signal", "slack", "matrix")
_ADDRESS = re.compile(rf"({'|'.join(_SERVICES)})s?://[^\s?;,]+", re.IGNORECASE)
_FORGOTTEN: dict[str, Any] = dict.fromkeys(("password_env", "certificate", "insecure"))  # with another source

# The others name places to write to, or a library to load, and are for the file alone.
PAGE_KEYS = (
    *("model", "mean", "std", "labels", "family", "classes", "count", "tiles", "moving", "region", "zone", "line"),
    *("drawn_on", "hold", "threshold", "min_confidence", "budget", "notify", "between", "clips"),
)
DEFAULTS = {field.name: field.default for field in structs.fields(SensorSettings) if not field.required}


class CameraChange(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is."""

    camera: str
    was: str | None = None  # its name so far; None for a new one
    source: str | None = None
    user: str | None = None  # "" takes the login away
    password: str = ""
    fingerprint: str = ""  # of a TLS certificate to trust
    max_fps: float | UnsetType | None = UNSET
    loop: bool | UnsetType = UNSET


class SensorChange(Struct, forbid_unknown_fields=True):
    camera: str
    sensor: str
    settings: dict[str, Any]  # None stands for the default, and keys that are left out stay as they are
    was: str | None = None  # its name so far; None for a new one


def shown_camera(camera: CameraSettings, folders: Folders) -> dict[str, Any]:
    """An address is shown without its path, since some cameras take their password there."""
    address, is_file = _address_in(camera.source), os.path.exists(folders.root / os.path.expanduser(camera.source))
    if address:
        source = f"{address}{'/…' if address.path.strip('/') else ''}"
    elif source_kind(camera.source) == "pipeline":
        source = "a GStreamer pipeline"
    else:
        source = camera.source if is_file or _DEVICE.fullmatch(camera.source) else "a source that cannot be found"
    return {
        "source": source,
        "is_file": is_file,
        "is_network": address is not None,
        "is_tls": bool(address and address.scheme.endswith("s")),
        "user": address.user if address and (address.password or camera.password_env) else None,  # else it is a token
        "has_password": bool(address and (address.password or camera.password_env)),
        "max_fps": camera.max_fps,
        "loop": camera.loop,
    }


def source_choices(folders: Folders) -> list[tuple[str, str]]:
    """Each source that needs no typing, and its description."""
    numbers = sorted(int(name[10:]) for name in glob.glob("/dev/video*") if name[10:].isdecimal())[:10] or [0]
    usb = [(f"camera:{number}", f"USB camera {number}") for number in numbers]
    files = [(path, f"The file {path.removeprefix(f'{VIDEOS}/')}") for path in folders.videos()]
    return [*usb, ("picamera", "The Raspberry Pi's camera module"), *files]


def change_camera(draft: Draft, change: CameraChange, folders: Folders) -> None:
    _take_name(draft, ["cameras"], draft.before.cameras, change.was, change.camera)
    old = draft.before.cameras.get(change.was or "")
    options = {key: _plain(value) for key in ("max_fps", "loop") if (value := getattr(change, key)) is not UNSET}
    for key, given in (_source_values(change, old, folders) | options).items():
        value = None if given is False else given
        if old is None or (getattr(old, key) or None) != value:
            draft.set(["cameras", change.camera, key], value)


def _source_values(change: CameraChange, old: CameraSettings | None, folders: Folders) -> dict[str, Any]:
    if change.source and (_DEVICE.fullmatch(change.source) or change.source in folders.videos()):
        return {"source": change.source} | _FORGOTTEN
    if change.source is not None or old is None:
        typed = _typed_address(change.source or "")
        user, password = typed.user or change.user, change.password or typed.password
        return _address_values(dataclasses.replace(typed, user=user, password=password), change.fingerprint, old)
    kept = _address_in(old.source)
    if kept is None or not (change.password or change.fingerprint or change.user is not None):
        return {}
    address = dataclasses.replace(kept, user=change.user, password=change.password or None)
    return _address_values(address, change.fingerprint, old)


def _address_values(address: Address, fingerprint: str, old: CameraSettings | None) -> dict[str, Any]:
    """A stored login, and what was trusted, go on only at the same scheme, host and port."""
    before, values = _address_in(old.source) if old else None, dict(_FORGOTTEN)
    if old and before and _door(before) == _door(address):
        user = before.user if address.user is None else address.user
        keeps_password = user and not address.password
        if fingerprint and keeps_password and (before.password or old.password_env):
            raise EdgePadError("To trust another certificate, type the camera's password again.")
        values = {} if keeps_password else {"password_env": None}
        address = dataclasses.replace(
            address, user=user, password=before.password if keeps_password else address.password
        )
    address = dataclasses.replace(address, user=address.user or None)
    if address.password and not address.user:
        raise EdgePadError("Give the user name that goes with the password.")
    if fingerprint:
        if not _FINGERPRINT.fullmatch(fingerprint):
            raise EdgePadError("A certificate's SHA-256 fingerprint has 64 of the digits 0 to 9 and a to f.")
        values |= {"certificate": fingerprint, "insecure": None}
    source = address.with_secrets()
    again = _address_in(source)
    if again is None or (_door(again), again.user) != (_door(address), address.user):  # a path may pass for a host
        raise EdgePadError("The address can be read in two ways. In its path, write @ as %40.")
    return {"source": source} | values


def _typed_address(text: str) -> Address:
    address = parse_address(text.strip(), SCHEMES, None)
    if not address.path.isprintable() or " " in address.path:
        raise EdgePadError("An address holds no spaces. A GStreamer pipeline can be given only in the settings file.")
    return address


def _address_in(source: str) -> Address | None:
    try:
        return parse_address(source, SCHEMES, None) if source_kind(source) == "live" else None
    except EdgePadError:
        return None


def _door(address: Address) -> tuple[object, ...]:
    return address.scheme, address.host.lower(), address.port


def shown_sensor(sensor: SensorSettings) -> dict[str, Any]:
    """Without its addresses, which are secrets, and without the folder of its clips."""
    values = {key: value for key in PAGE_KEYS if (value := getattr(sensor, key)) != DEFAULTS.get(key)}
    return values | {"zone": sensor.corners, "notify": len(sensor.notify), "clips": bool(sensor.clips)}


def allowed_address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise EdgePadError(f"Give an address of {', '.join(_SERVICES)}, with no ?. Others go in the settings file.")
    Recipient(text)
    return text


def allowed_values(given: Mapping[str, Any], settings: Settings, folders: Folders) -> dict[str, Any]:
    """Checked and typed. A file is one of the folder `models`, or one that the settings name already."""
    if stray := given.keys() - PAGE_KEYS:
        raise EdgePadError(f"The page cannot set {min(stray)}. It sets {', '.join(PAGE_KEYS)}.")
    if isinstance(given.get("clips"), str):
        raise EdgePadError("A folder for clips is set in the settings file alone.")
    sensors = [sensor for camera in settings.cameras.values() for sensor in camera.sensors.values()]
    for key, listed in (("model", folders.models), ("labels", folders.label_files)):
        named = [getattr(sensor, key) for sensor in sensors]
        if given.get(key) is not None and given[key] not in [*listed(), *named]:
            raise EdgePadError(f"Choose a file from the folder {MODELS}, beside the settings file.")
    for address in checked_value(SensorSettings, "notify", given.get("notify") or ()):
        allowed_address(address)
    return {key: None if value is None else checked_value(SensorSettings, key, value) for key, value in given.items()}


def change_sensor(draft: Draft, change: SensorChange, folders: Folders) -> None:
    if (camera := draft.before.cameras.get(change.camera)) is None:
        raise NotThere(f"{change.camera} is no longer there.")
    sensors = ["cameras", change.camera, "sensors"]
    _take_name(draft, sensors, camera.sensors, change.was, change.sensor)
    values = allowed_values(change.settings, draft.before, folders)
    if not change.was and not values.get("model"):
        raise EdgePadError("Choose a model.")
    set_values(draft, [*sensors, change.sensor], camera.sensors.get(change.was or ""), values)


def set_values(draft: Draft, path: list[str], old: SensorSettings | None, values: Mapping[str, Any]) -> None:
    """Only what changes is written, so `budget: 2%` stays as it was typed."""
    for key, value in sorted(values.items(), key=lambda item: PAGE_KEYS.index(item[0])):
        default = DEFAULTS.get(key)
        if (default if value is None else value) != (getattr(old, key) if old else default):
            draft.set([*path, key], None if value == default else _plain(value))


def _take_name(draft: Draft, path: list[str], names: Collection[str], was: str | None, name: str) -> None:
    """For a camera or a sensor among `names`, or for a new one."""
    if was and was not in names:
        raise NotThere(f"{was} is no longer there.")
    if name != was and name in names:
        raise EdgePadError(f"There is a {path[-1].removesuffix('s')} named {name} already. Give another name.")
    if was and name != was:
        draft.rename([*path, was], name)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
