"""The flags of `edge-pad watch`. Their types, ranges and descriptions are those of the service's settings."""

import argparse
from collections.abc import Collection
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._cli.flags import Add, interpreter_flags
from edge_pad._config import CameraSettings, SensorSettings, Settings, checked_value, description

_SWITCH = None
# Each flag's settings, key and metavar.
_FLAGS: tuple[tuple[Any, str, str | None], ...] = (
    (SensorSettings, "classes", "NAME,..."),
    (SensorSettings, "count", _SWITCH),
    (SensorSettings, "threshold", "SCORE"),
    (SensorSettings, "zone", "X,Y,X,Y,X,Y..."),
    (SensorSettings, "moving", _SWITCH),
    (SensorSettings, "line", "X1,Y1,X2,Y2"),
    (SensorSettings, "region", "X,Y,W,H"),
    (SensorSettings, "drawn_on", "WxH"),
    (SensorSettings, "tiles", _SWITCH),
    (SensorSettings, "hold", "SECONDS[,SECONDS]"),
    (SensorSettings, "min_confidence", "P"),
    (SensorSettings, "budget", "SHARE"),
    (SensorSettings, "max_age", "SECONDS"),
    (SensorSettings, "forgive_ties", _SWITCH),
    (SensorSettings, "seed", "N"),
    (CameraSettings, "max_fps", "N"),
    (Settings, "max_cpu", "SHARE"),
    (Settings, "mqtt", "URL"),
    (SensorSettings, "snapshots", "DIR"),
    (SensorSettings, "notify", "URL"),
    (SensorSettings, "on_event", "COMMAND"),
    (SensorSettings, "between", "22:00-06:00"),
    (SensorSettings, "state", "FILE"),
    (CameraSettings, "certificate", "FINGERPRINT"),
    (CameraSettings, "insecure", _SWITCH),
    (SensorSettings, "family", "NAME"),
    (SensorSettings, "mean", "M[,M,M]"),
    (SensorSettings, "std", "S[,S,S]"),
    (SensorSettings, "labels", "FILE"),
)
_DEFAULTS = {
    "threshold": "0.5",
    "drawn_on": "the first frame's",
    "hold": "1",
    "budget": "the bundle's",
    "max_age": "2",
    "max_fps": "10 for a camera",
}
_FILES = ("state", "labels", "certificate")  # left as plain text, by which the guard against overwriting knows them


def _parser(kind: Any, key: str) -> Any:
    def parse(text: str) -> Any:
        try:
            return checked_value(kind, key, text)
        except EdgePadError:
            raise argparse.ArgumentTypeError(f"{text!r} is not {description(kind, key)}") from None

    return parse


def add_setting_flags(add: Add, keys: Collection[str] | None = None) -> None:
    """The flags for these keys, or for all. One that is not given is None, or False."""
    for kind, key, metavar in _FLAGS:
        if keys is not None and key not in keys:
            continue
        flag, default = f"--{key.replace('_', '-')}", f" (default: {_DEFAULTS[key]})" if key in _DEFAULTS else ""
        about = description(kind, key).replace("%", "%%") + default
        if metavar is _SWITCH:
            add(flag, action="store_true", help=about)
        elif key == "notify":
            add(flag, action="append", metavar=metavar, help=f"{about}; it may be repeated")
        else:
            add(flag, type=None if key in _FILES else _parser(kind, key), metavar=metavar, help=about)


def add_flags(add: Add) -> None:
    add("model", metavar="BUNDLE_OR_MODEL", help=description(SensorSettings, "model"))
    add("source", metavar="SOURCE", help=description(CameraSettings, "source"))
    add("--every-frame", action="store_true", help="print each frame's answer, in place of events")
    add_setting_flags(add)
    add("--name", help="the camera's name in messages (default: the source's) and in Home Assistant (the model's)")
    interpreter_flags(add)
