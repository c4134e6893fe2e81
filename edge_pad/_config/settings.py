"""What a user may set: for a sensor, for a camera, and for the whole service."""

import math
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from edge_pad._base import EdgePadError, as_share
from edge_pad._config.hours import minutes_of
from edge_pad._families import FAMILIES, FamilyName

_DAY = 86400
_MOST_CORNERS = 100
_SHARES = ("threshold", "min_confidence", "budget", "max_cpu")
_NUMBER_LISTS = ("region", "zone", "line", "drawn_on", "mean", "std")

Name = Annotated[str, Meta(min_length=1, max_length=100, pattern=r"\S")]
Text = Annotated[str, Meta(min_length=1)]
Addresses = Annotated[tuple[Text, ...], Meta(max_length=16)]
Share = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(ge=0, le=_DAY)]
Rate = Annotated[float, Meta(ge=0.001, le=10000)]
Whole = Annotated[int, Meta(ge=0)]
Length = Annotated[int, Meta(ge=1)]
Pixels = Annotated[float, Meta(ge=-1e6, le=1e6)]
Corners = Annotated[tuple[Pixels, ...], Meta(max_length=2 * _MOST_CORNERS)]

SettingsT = TypeVar("SettingsT", bound=Struct)


def _about(description: str) -> Meta:
    return Meta(description=description)


class SensorSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Its keys are the flags of `watch`."""

    model: Annotated[Text, _about("a .pad file, or a model, which is converted at each start")]
    classes: Annotated[tuple[Text, ...], _about("the names of the classes to watch, such as person,car")] = ()
    count: Annotated[bool, _about("say how many of each class there are, and not only whether there is one")] = False
    threshold: Annotated[
        Annotated[float, Meta(gt=0, lt=1)] | None, _about("the score from which an object counts, between 0 and 1")
    ] = None
    zone: Annotated[
        Corners, _about("x,y of each of three or more corners, in pixels; a box's foot must be inside")
    ] = ()
    moving: Annotated[bool, _about("count an object only from when it moves until it has stood still for 10 s")] = False
    line: Annotated[
        tuple[Pixels, Pixels, Pixels, Pixels] | None, _about("x,y of each end of a line, in pixels, to count crossings")
    ] = None
    region: Annotated[
        tuple[Whole, Whole, Length, Length] | None, _about("left,top,width,height of the part to look at, in pixels")
    ] = None
    drawn_on: Annotated[
        tuple[Length, Length] | None,
        _about("the size of the picture that zone, line and region fit, such as 1920x1080"),
    ] = None
    tiles: Annotated[bool, _about("also find far objects, by running a detector on tiles of a large frame")] = False
    hold: Annotated[
        Seconds | Annotated[tuple[Seconds, ...], Meta(min_length=2, max_length=2)],  # a fixed tuple crashes msgspec
        _about("the seconds for which a new answer must last, from 0 to 86400; with two, to come and to go"),
    ] = 1.0
    min_confidence: Annotated[Share, _about('the confidence under which a class is "unknown", from 0 to 1')] = 0.0

    budget: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | None, _about("the share of answers that may change, such as 0.02 or 2%")
    ] = None
    max_age: Annotated[Seconds, _about("the most seconds between two runs of the whole model, from 0 to 86400")] = 2.0
    forgive_ties: Annotated[bool, _about("do not count near ties as changed answers")] = False
    seed: Annotated[Whole | None, _about("a whole number from 0 up, which makes the audits repeat")] = None
    max_fps: Annotated[Rate | None, _about("the most frames a second to look at, from 0.001 to 10000")] = None

    snapshots: Annotated[Text | None, _about("a folder for each event's picture")] = None
    clips: Annotated[Text | bool, _about("a folder for each arrival's video; in serve, true for the history")] = False
    notify: Annotated[Addresses, _about("where messages go: an Apprise URL such as ntfy://TOPIC, or env:NAME")] = ()
    on_event: Annotated[Text | None, _about("a shell command, which gets each event as JSON on its input")] = None
    between: Annotated[Text | None, _about("the local hours for messages and commands, such as 22:00-06:00")] = None
    state: Annotated[Text | None, _about("a file that keeps what was learned, and the totals, over a restart")] = None

    family: Annotated[FamilyName | None, _about(f"a detector's family: {', '.join(FAMILIES)}")] = None
    mean: Annotated[tuple[float, ...] | None, _about("one number or three; the input is (raw - mean) / std")] = None
    std: Annotated[tuple[float, ...] | None, _about("one number or three; the input is (raw - mean) / std")] = None
    labels: Annotated[Text | None, _about("a file of the model's class names, one to a line")] = None
    threads: Annotated[int, Meta(ge=1, le=256), _about("the number of CPU threads for the model, from 1 to 256")] = 1
    delegate: Annotated[Text | None, _about("a TFLite delegate's library")] = None
    provider: Annotated[
        Literal["cpu", "cuda", "tensorrt"], _about("where an ONNX model runs: cpu, cuda or tensorrt")
    ] = "cpu"

    @property
    def corners(self) -> tuple[tuple[float, float], ...]:
        return tuple(zip(self.zone[::2], self.zone[1::2], strict=True))

    @property
    def holds(self) -> tuple[float, float]:
        """To come, and to go."""
        come, go = self.hold if isinstance(self.hold, tuple) else (self.hold, self.hold)
        return come, go

    @property
    def has_states(self) -> bool:
        """A line alone tells only of crossings."""
        return self.line is None or self.moving or self.count

    def corners_in(self, size: tuple[int, int]) -> tuple[tuple[float, float], ...]:
        """The zone, over the same part of the scene, in a frame of this width and height."""
        return self._scaled(self.zone, size)

    def line_in(self, size: tuple[int, int]) -> tuple[tuple[float, float], ...]:
        """The same for the line's two ends."""
        return self._scaled(self.line or (), size)

    def _scaled(self, points: tuple[float, ...], size: tuple[int, int]) -> tuple[tuple[float, float], ...]:
        width, height = self.drawn_on or size
        pairs = zip(points[::2], points[1::2], strict=True)
        return tuple((x * size[0] / width, y * size[1] / height) for x, y in pairs)

    def __post_init__(self) -> None:
        if self.between:
            minutes_of(self.between)
        if len(self.zone) % 2 or 0 < len(self.zone) < 6:
            raise EdgePadError("A zone is x,y of each of three or more corners, such as 0,200,640,200,320,360.")
        if self.zone and max(map(abs, self.zone)) < 2:
            raise EdgePadError("A zone's corners are in pixels, not in shares of the picture.")
        if self.zone and np.linalg.matrix_rank(np.reshape(self.zone, (-1, 2)) - self.zone[:2]) < 2:
            raise EdgePadError("A zone's corners lie on one line, so nothing could stand in it.")
        if self.line and math.dist(self.line[:2], self.line[2:]) < 2:
            raise EdgePadError("A line's ends must lie apart. They are in pixels, not in shares of the picture.")


class CameraSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source: Annotated[Text, _about("a video, a folder, camera:N, picamera, or an rtsp:// or http:// address")]
    password_env: Annotated[Text | None, _about("the name of the environment variable with its password")] = None
    certificate: Annotated[
        Text | None, _about("the camera's own TLS certificate, to trust: its SHA-256 fingerprint, or its PEM file")
    ] = None
    insecure: Annotated[bool, _about("do not check the camera's TLS certificate")] = False
    max_fps: Annotated[Rate | None, _about("the most frames a second to look at, from 0.001 to 10000")] = None
    loop: Annotated[bool, _about("play a file for ever, at its own pace")] = False
    sensors: Annotated[dict[Name, SensorSettings], _about("its sensors, each under its name")] = {}


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    mqtt: Annotated[Text | None, _about("the mqtt:// or mqtts:// address of Home Assistant's broker")] = None
    max_cpu: Annotated[
        Annotated[float, Meta(ge=0.01, le=8)] | None, _about("the most of one core to use, from 1% to 800%")
    ] = None
    history_mb: Annotated[
        Annotated[float, Meta(ge=0, le=1e6)] | None, _about("the most megabytes for the history; 0 stops recording")
    ] = None
    cameras: Annotated[dict[Name, CameraSettings], _about("the cameras, each under its name")] = {}


def description(kind: type[Struct], key: str) -> str:
    [field] = (field for field in msgspec.structs.fields(kind) if field.name == key)
    return str(field.type.__metadata__[-1].description)


def as_typed(key: str, value: Any) -> Any:
    """A value in any of the forms that people write it in, as its key's type has it: "2%", "person,car", pairs."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if key in _SHARES and isinstance(value, str):
        return as_share(key, value)
    if key in ("family", "provider") and isinstance(value, str):
        return value.lower()
    if key == "clips" and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    if key == "notify" and isinstance(value, str):
        return [value]
    if key == "classes" and isinstance(value, str):
        return [name.strip() for name in re.split("[,;]", value) if name.strip()] or [""]
    if key == "hold" and isinstance(value, str) and len(parts := re.split(r"[,;\s]+", value.strip())) > 1:
        return parts
    if key in _NUMBER_LISTS and isinstance(value, str):
        return re.split(r"[,;xX\N{MULTIPLICATION SIGN}\s]+", value.strip())
    if key in _NUMBER_LISTS and isinstance(value, int | float):
        return [value]
    if key in _NUMBER_LISTS and isinstance(value, list | tuple):
        return [part for item in value for part in (item if isinstance(item, list | tuple) else [item])]
    return value


def checked_value(kind: type[Struct], key: str, value: Any) -> Any:
    [field] = (field for field in msgspec.structs.fields(kind) if field.name == key)
    try:
        return msgspec.convert(as_typed(key, value), field.type, strict=False)
    except (msgspec.ValidationError, EdgePadError):
        shown = "this" if key == "notify" else repr(value)
        raise EdgePadError(f"{key} cannot be {shown}. It is {description(kind, key)}.") from None


def settings_from(kind: type[SettingsT], given: Mapping[str, Any]) -> SettingsT:
    """From those of the values that `kind` has a key for. None stands for the default."""
    keys = [key for key in kind.__struct_fields__ if given.get(key) is not None]
    return kind(**{key: checked_value(kind, key, given[key]) for key in keys})
