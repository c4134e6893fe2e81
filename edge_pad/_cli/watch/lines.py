"""What `watch` prints."""

import time
from typing import Any

from edge_pad._base import printable
from edge_pad._sinks import Answered, Event, Notice

_MOST_LISTED = 8  # classes; with more, a start does not list those that are not there


def frame_row(frame: Answered) -> dict[str, Any]:
    """Boxes are in the whole frame's pixels, as a zone is."""
    clip = {} if frame.clip is None else {"clip": frame.clip}
    row = {"time": frame.time, "frame": frame.frame, **clip, **frame.answer.as_dict()}
    for found in row.get("objects", ()):
        if frame.region and found["box"]:
            found["box"] = [edge + frame.region[axis % 2] for axis, edge in enumerate(found["box"])]
    return row


def frame_text(frame: Answered) -> str:
    answer = frame.answer
    notes = ["reused" if answer.reused else answer.exit or "whole model"]
    notes += ["unknown"] if answer.as_dict().get("unknown") else []
    return printable(f"{_place(frame)}  {frame.summary} ({', '.join(notes)})")


def event_text(notice: Notice, live: bool) -> str | None:
    """A camera's events carry the time of day, and a file's their place in it."""
    event = notice.event
    if event.count == 0 and event.previous is None and notice.subjects > _MOST_LISTED:
        return None
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(notice.at)) if live else _place(event)
    before = "" if event.previous is None else f" (was {event.previous})"
    if event.count is None:
        said = f"{event.label} {event.confidence:.0%}{before}"
    elif notice.settings.count:
        said = f"{event.label}: {event.count}{before}"
    else:
        said = f"{event.label} {event.confidence:.0%}" if event.count else f"no {event.label}"
    return printable(f"{when}  {said}")


def _place(item: Event | Answered) -> str:
    minutes, hundredths = divmod(round(item.time * 100), 6000)
    when = f"{minutes}:{hundredths / 100:05.2f}"
    if isinstance(item, Event) and item.taken:
        when = f"{item.taken:%Y-%m-%d %H:%M:%S}"
    return when if item.clip is None else f"{item.clip}  {when}"
