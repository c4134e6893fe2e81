"""`edge-pad watch`: a camera's events, printed, saved as snapshots and sent to Home Assistant."""

import argparse
import contextlib
import os
import select
import sys
import time
from collections.abc import Collection, Iterator
from typing import Any, TextIO

from edge_pad._base import EdgePadError, log, printable, to_json, warn_of_idle
from edge_pad._cli.flags import Add, Arguments, interpreter_flags
from edge_pad._config import CameraSettings, SensorSettings, Settings, checked_value, description
from edge_pad._sinks import Answered, Event, Notice
from edge_pad._watch import SINK_KEYS, prepare_watch

ABOUT = "say when something comes, goes or changes before a camera, and tell Home Assistant"

EXAMPLES = """
edge-pad watch yolov8n.tflite visit.mp4 --classes person,car
edge-pad watch gate.pad camera:0 --snapshots shots
edge-pad watch ssd.tflite rtsp://camera.local/stream2 --classes person --notify ntfy://TOPIC --between 22:00-06:00
edge-pad watch door.pad rtsp://admin@camera.local/stream2 --mqtt mqtt://pad@homeassistant.local --name door
"""

_SWITCH = None
# Each flag's settings, key and metavar. Its type, range and description are those of the service's setting.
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
    (SensorSettings, "clips", "DIR"),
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

_MOST_LISTED = 8  # classes; with more, a start does not list those that are not there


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


def run(args: Arguments) -> None:
    """It prints on the main thread, while the camera and the other sinks have their own."""
    warn_of_idle(args.given, no_broker=not (args.mqtt or args.notify or args.on_event))
    running = prepare_watch(vars(args) | {"source": _source(args.source)}, args.every_frame)
    has_other_sinks, is_failing = any(getattr(args, key) for key in ("mqtt", *SINK_KEYS)), False
    # Ctrl-C and SIGTERM are how a service ends well.
    with log_that_never_blocks(), contextlib.suppress(KeyboardInterrupt), contextlib.closing(iter(running)) as messages:
        for message in messages:
            try:
                if line := _line(message, args, running.live):
                    print(line, flush=True)
                    is_failing = False
            except OSError as error:
                if not has_other_sinks:
                    raise
                if not is_failing:
                    log.warning(f"Cannot print: {error.strerror}. The events still go everywhere else.")
                is_failing = True
    if is_failing or not can_write(sys.stdout):  # what is left in its buffer would fail again, or block, at the exit
        with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _source(given: str) -> str:
    """`env:NAME` keeps an address off the command line, which any user can read."""
    if not given.startswith("env:"):
        return given
    if source := os.environ.get(name := given.removeprefix("env:")):
        return source
    raise EdgePadError(f"The variable {name} is not set. Set it to the camera's address.")


def _line(message: Notice | Answered, args: Arguments, live: bool) -> str | None:
    if isinstance(message, Answered):
        return to_json(_frame_row(message)) if args.json else _frame_text(message)
    if args.every_frame:
        return None
    return to_json(message.with_picture().as_dict()) if args.json else event_text(message, live)


def _frame_row(frame: Answered) -> dict[str, Any]:
    """Boxes are in the whole frame's pixels, as a zone is."""
    clip = {} if frame.clip is None else {"clip": frame.clip}
    row = {"time": frame.time, "frame": frame.frame, **clip, **frame.answer.as_dict()}
    for found in row.get("objects", ()):
        if frame.region and found["box"]:
            found["box"] = [edge + frame.region[axis % 2] for axis, edge in enumerate(found["box"])]
    return row


def _frame_text(frame: Answered) -> str:
    answer = frame.answer
    notes = ["reused" if answer.reused else answer.exit or "whole model"]
    notes += ["unknown"] if answer.as_dict().get("unknown") else []
    return printable(f"{_place(frame)}  {frame.summary} ({', '.join(notes)})")


def event_text(notice: Notice, live: bool) -> str | None:
    """A camera's events carry the time of day, and a file's their place in it."""
    event = notice.event
    if notice.is_blank and notice.subjects > _MOST_LISTED:
        return None
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(notice.at)) if live else _place(event)
    before = "" if event.previous is None else f" (was {event.previous})"
    if event.direction:
        said = f"{event.label} {event.direction} ({event.count} so far)"
    elif event.count is None:
        said = f"{event.label} {event.confidence:.0%}{before}"
    elif notice.settings.count:
        said = f"{event.label}: {event.count}{before}"
    else:
        said = f"{event.label} {event.confidence:.0%}" if event.count else f"no {event.label}"
    return printable(f"{when}  {said}")


def _place(item: Event | Answered) -> str:
    minutes, hundredths = divmod(round(item.time * 100), 6000)
    when = f"{minutes}:{hundredths / 100:05.2f}"
    if isinstance(item, Event) and item.taken and item.clip is not None:
        when = f"{item.taken:%Y-%m-%d %H:%M:%S}"
    return when if item.clip is None else f"{item.clip}  {when}"


def can_write(stream: TextIO) -> bool:
    """Would a line be taken at once?"""
    try:
        return bool(select.select([], [stream], [], 0)[1])
    except (OSError, ValueError):  # it is no file, so it cannot block
        return True


@contextlib.contextmanager
def log_that_never_blocks() -> Iterator[None]:
    """A paused terminal, or a pipe that nobody reads, must not hold up a camera. Lines that would wait are dropped."""

    def has_room(_record: object) -> bool:
        return can_write(sys.stderr)

    log.addFilter(has_room)
    try:
        yield
    finally:
        log.removeFilter(has_room)
