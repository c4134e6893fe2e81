"""When files were recorded, by their names or their EXIF."""

import contextlib
import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from PIL import ExifTags, Image

_YEAR, _MONTH, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>0[1-9]|[12]\d|3[01])"
_CLOCK = (
    r"\D{0,4}(?P<hour>[01]\d|2[0-3]|(?<=\D)\d(?=\D))\D?(?P<minute>[0-5]\d)"
    r"(?:\D?(?P<second>[0-5]\d)(?:[.,]?(?P<fraction>\d{1,6}))?)?(?:\W?(?P<half>[ap]m)(?![a-z]))?"
)
_DATE_ORDERS = [
    re.compile(r"(?<!\d)" + r"\D?".join(order) + _CLOCK, re.IGNORECASE)
    for order in ((_YEAR, _MONTH, _DAY), (_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR))
]
_UNIX_TIME = re.compile(r"(?<![\da-f])(1[2-9]\d{8}|2[01]\d{8})(?:\.?(\d{1,9}))?(?![\da-f])")  # from 2008 to 2039
_WITH_EXIF = ("JPEG", "TIFF", "WEBP", "PNG")


def recording_times(folder: str, names: Sequence[str]) -> list[datetime | None]:
    """`names` are paths inside `folder`. A time in a name wins over EXIF, which editors rewrite.

    07-12-2012 can be read in two ways. The way is taken that fits most of the names, and then spans the least time.
    """
    readings = [[_in_name(name, order) for name in names] for order in _DATE_ORDERS]
    named = min(readings, key=lambda times: (times.count(None), _span(times)))
    pairs = zip(names, named, strict=True)
    return [_best(time or _unix_time(name), os.path.join(folder, name)) for name, time in pairs]


def _best(named: datetime | None, path: str) -> datetime | None:
    """What looks like hours and minutes, as in 20240501_0012.jpg, may be a counter. EXIF of that day then wins."""
    if named and named.second:
        return named
    stated = _in_exif(path)
    return stated if stated and (not named or named.date() == stated.date()) else named


def _span(times: list[datetime | None]) -> timedelta:
    known = [time for time in times if time]
    return max(known) - min(known) if known else timedelta()


def _in_name(name: str, order: re.Pattern[str]) -> datetime | None:
    """The file's own name comes first. Some cameras put the date, or even the hour, in the names of folders."""
    found = order.search(os.path.basename(name)) or order.search(name)
    if found is None or (os.sep in found[0] and not found["second"]):  # in 2024-05-01/0012.jpg, 12 is only a number
        return None
    year, month, day, hour, minute, second = (
        int(found[part] or 0) for part in ("year", "month", "day", "hour", "minute", "second")
    )
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    try:
        return datetime(year, month, day, hour, minute, second) + _fraction(found["fraction"])
    except ValueError:
        return None


def _unix_time(name: str) -> datetime | None:
    """In UTC."""
    found = _UNIX_TIME.search(os.path.basename(name))
    return found and datetime.fromtimestamp(int(found[1]), timezone.utc).replace(tzinfo=None) + _fraction(found[2])


def _in_exif(path: str) -> datetime | None:
    # A video, a damaged file and a camera whose clock was never set all end here.
    with contextlib.suppress(Exception), Image.open(path, formats=_WITH_EXIF) as image:
        if image.format == "PNG" and "exif" not in image.info:
            return None  # Pillow would decode all of it to look further
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        stated = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTime]
        time = datetime.strptime(" ".join(re.findall(r"\d+", stated)[:6]), "%Y %m %d %H %M %S")
        return time + _fraction(re.sub(r"\D", "", tags.get(ExifTags.Base.SubsecTimeOriginal, "")))
    return None


def _fraction(digits: str | None) -> timedelta:
    return timedelta(seconds=float(f"0.{digits or 0}"))
