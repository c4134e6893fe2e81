"""`watch` prints on the main thread, while the camera and the other sinks have their own."""

import contextlib
import os
import sys
import time
from typing import Any

from edge_pad._base import EdgePadError, log, printable, to_json, warn_of_idle
from edge_pad._cli.flags import Arguments
from edge_pad._cli.watch.unblocked import can_write, log_that_never_blocks
from edge_pad._sinks import Answered, Event, Notice
from edge_pad._watch import SINK_KEYS, prepare_watch

_MOST_LISTED = 8  # classes; with more, a start does not list those that are not there


def run(args: Arguments) -> None:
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
