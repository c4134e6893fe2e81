"""The hours of the day in which notifications are sent and commands are run."""

import re
from datetime import datetime

from edge_pad._base import EdgePadError

_CLOCK = r"\s*([01]?\d|2[0-4])(?:[:.h]?([0-5]\d))?\s*([ap]m)?\s*"
_HOURS = re.compile(f"{_CLOCK}(?:[-\N{EN DASH}]|to){_CLOCK}")


def minutes_of(hours: str) -> tuple[int, int]:
    """The start and the end, in minutes after midnight."""
    found = _HOURS.fullmatch(hours.lower())
    start, end = (_minutes(*found.groups()[:3]), _minutes(*found.groups()[3:])) if found else (0, 0)
    if start == end or max(start, end) > 24 * 60:
        raise EdgePadError("between is two different times of day, such as 22:00-06:00.")
    return start, end


def is_between(hours: str | None, time: datetime) -> bool:
    """By what a local clock shows at that time, so summer time needs no thought."""
    (start, end), local = minutes_of(hours or "0-24"), time.astimezone()
    minute = 60 * local.hour + local.minute
    return start <= minute < end if start < end else not end <= minute < start


def _minutes(hour: str, minute: str | None, half: str | None) -> int:
    return 60 * (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) + int(minute or 0)
