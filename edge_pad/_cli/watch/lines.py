"""What `watch` prints."""

import time
from typing import Any

from edge_pad._base import printable
from edge_pad._sources import Frame
from edge_pad._tasks import Prediction


def frame_row(frame: Frame, said: Prediction) -> dict[str, Any]:
    return {"time": frame.time, "frame": frame.number, **said.as_dict()}


def frame_text(row: dict[str, Any]) -> str:
    notes = ["reused" if row["reused"] else row["exit"] or "whole model", *(["unknown"] if row["unknown"] else [])]
    return printable(f"{_elapsed(row['time'])}  {row['label']} {row['confidence']:.0%} ({', '.join(notes)})")


def event_text(row: dict[str, Any], live: bool) -> str:
    """A camera's events carry the time of day, and a file's their place in it."""
    when = time.strftime("%Y-%m-%d %H:%M:%S") if live else _elapsed(row["time"])
    before = "" if row["previous"] is None else f" (was {row['previous']})"
    return printable(f"{when}  {row['label']} {row['confidence']:.0%}{before}")


def _elapsed(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
