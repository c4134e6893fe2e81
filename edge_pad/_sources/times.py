"""When files were recorded, by their paths or their EXIF."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from PIL import ExifTags, Image

from edge_pad._sources.walking import PICTURE_SUFFIXES

_YEAR, _MONTH, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>0[1-9]|1[0-2])", r"(?P<day>0[1-9]|[12]\d|3[01])"
_CLOCK = (
    r"[^\d/]{0,4}(?P<hour>[01]\d|2[0-3]|(?<=\D)\d(?=\D))\D?(?P<minute>[0-5]\d)"
    r"(?:\D?(?P<second>[0-5]\d)(?:[.,]?(?P<fraction>\d{1,6}))?)?(?:\W?(?P<half>[ap]m)(?![a-z]))?"
)
_OFFSET = r"(?:\s?(?P<sign>[+-])(?P<hours>0\d|1[0-4]):?(?P<minutes>00|30|45)(?!\d)|(?P<utc>Z)(?![a-z]))?"
_DATE_ORDERS = [
    r"(?<!\d)" + r"\D?".join(order) for order in ((_YEAR, _MONTH, _DAY), (_DAY, _MONTH, _YEAR), (_MONTH, _DAY, _YEAR))
]
# A clock in a file's name, where a folder has the date: all three fields anywhere, or the last ones at its start.
_WHOLE_CLOCK = re.compile(r"(?<!\d)(\d\d)(?:([-._:]?)(\d\d)\2|h(\d\d)m)(\d\d)(?!\d)", re.IGNORECASE)
_CLOCKS_END = re.compile(r"(\d\d)(?:\D?(\d\d))?(?!\d)")
_UNIX_TIME = re.compile(r"(?<![\da-f])(1[2-9]\d{8}|2[01]\d{8})(?:\.?(\d{1,9}))?(?![\da-f])")  # from 2008 to 2039
_WITH_EXIF = ("JPEG", "TIFF", "WEBP", "PNG")
_PAIRS_CHECKED = 5  # of files that follow each other
_TOO_LONG = 1.5  # a file that lasts this many times the gap to the next speaks against their times


class Dated(NamedTuple):
    taken: datetime | None  # it has a time zone if the name states an offset from UTC
    rest: str  # the path without the time, by which the files of one camera are alike
    is_sure: bool = False  # a date and a clock with seconds stand together in the file's own name

    @property
    def on_clock(self) -> datetime | None:
        """A time in UTC is given as this machine's local time, which is how people remember it."""
        is_utc = self.taken and self.taken.tzinfo is timezone.utc
        return self.taken.astimezone().replace(tzinfo=None) if self.taken and is_utc else self.taken


def seconds_of(time: datetime) -> float:
    """Since 1970, for putting times in order. One without an offset is counted as if it were in UTC."""
    return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp()


def recording_times(paths: Sequence[str], length: Callable[[str], float]) -> list[Dated]:
    """`paths` are absolute, and `length` gives a file's seconds. A path's time wins over EXIF, which editors rewrite.

    07-12-2012 can be read in two ways. The way is taken that fits most of the paths, and then spans the least time.
    """
    readings = [[_in_path(path.replace(os.sep, "/"), order) for path in paths] for order in _DATE_ORDERS]
    named = min(readings, key=lambda dates: (sum(not one.taken for one in dates), _span(dates)))
    named = [one if one.taken else _unix_time(one.rest) for one in named]
    if _are_counters([(one, path) for one, path in zip(named, paths, strict=True) if not one.is_sure], length):
        named = [one if one.is_sure else Dated(None, path) for one, path in zip(named, paths, strict=True)]
    if not all(one.taken.tzinfo for one in named if one.taken and one.is_sure):  # then -0100 was some file's number
        named = [one._replace(taken=one.on_clock and one.on_clock.replace(tzinfo=None)) for one in named]
    return [one._replace(taken=_best(one.taken, path)) for one, path in zip(named, paths, strict=True)]


def _are_counters(unsure: list[tuple[Dated, str]], length: Callable[[str], float]) -> bool:
    """Numbers that only look like times start from nought, lie ahead of us, or are closer than the files are long."""
    timed = [(path, seconds_of(one.taken)) for one, path in unsure if one.taken]
    if all(re.search(r"(?<!\d)00(0\d)?\d\d\.\w+$", path) for path, _ in timed):
        return True
    if max(time for _, time in timed) > (datetime.now() + timedelta(days=2)).timestamp():
        return True
    gaps = [
        (path, later - time)
        for (path, time), (other, later) in itertools.pairwise(timed)
        if later >= time and re.sub(r"\d", "", path) == re.sub(r"\d", "", other)
    ]
    checked = gaps[:: len(gaps) // _PAIRS_CHECKED + 1]
    return 2 * sum(length(path) > _TOO_LONG * gap for path, gap in checked) > len(checked)


def _best(named: datetime | None, path: str) -> datetime | None:
    """What looks like hours and minutes, as in 20240501_0112.jpg, may be a counter. EXIF of that day then wins."""
    if (named and named.second) or not path.lower().endswith(PICTURE_SUFFIXES):
        return named
    stated = _in_exif(path)
    return stated if stated and (not named or named.date() == stated.date()) else named


def _span(dates: list[Dated]) -> float:
    known = [seconds_of(one.taken) for one in dates if one.taken]
    return max(known) - min(known) if known else 0.0


def _in_path(path: str, order: str) -> Dated:
    """The file's own name comes first, then a folder with a date and a clock, and then a clock spread over folders."""
    folder, _, name = path.rpartition("/")
    pattern = re.compile(order + _CLOCK + _OFFSET, re.IGNORECASE)
    if found := pattern.search(name):
        return Dated(_time(found), f"{folder}/{name.replace(found[0], '')}", is_sure=bool(found["second"]))
    if (found := pattern.search(os.path.basename(folder))) and found["second"]:
        return Dated(_time(found), path.replace(found[0], ""))
    if dates := list(re.finditer(order, path)):
        clock, rest = _spread_clock(path[dates[-1].end() :], dates[-1])
        if found := pattern.fullmatch(f"{dates[-1][0]} {':'.join(clock)}"):
            return Dated(_time(found), path[: dates[-1].start()] + rest)
    return Dated(None, path)


def _spread_clock(after: str, date: re.Match[str]) -> tuple[list[str], str]:
    """The hour, minute and second in what comes after the date, as in /18/yard/59.40.mp4; and what is left of it.

    The name holds the last of these fields. Each field before them has a folder, though the hour may share the date's.
    """
    *folders, name = after.split("/")
    name = name.replace(date["year"][2:] + date["month"] + date["day"] + "_", "")  # the date again, in short
    folders[:1] = [re.sub(r"\D", "", tail) for tail in folders[:1]]  # of the date's own folder, as in 2024Y05M01D18H
    fields = [folder for folder in folders if re.fullmatch(r"\d\d", folder)]
    rest = "/".join(folder for folder in folders if folder not in fields)
    if found := _WHOLE_CLOCK.search(name):
        return [found[1], found[3] or found[4], found[5]], f"{rest}/{name.replace(found[0], '')}"
    if (found := _CLOCKS_END.match(name)) and (fields or not found[0].isdigit()):  # 2024-05-01/0112.jpg is a number
        return [*fields, *filter(None, found.groups())], f"{rest}/{name[found.end() :]}"
    return [], after


def _time(found: re.Match[str]) -> datetime | None:
    year, month, day, hour, minute, second = (
        int(found[part] or 0) for part in ("year", "month", "day", "hour", "minute", "second")
    )
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    zone = timezone.utc if found["utc"] else None
    if found["sign"] and found["second"]:
        zone = timezone(int(f"{found['sign']}1") * timedelta(hours=int(found["hours"]), minutes=int(found["minutes"])))
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=zone) + _fraction(found["fraction"])
    except ValueError:
        return None


def _unix_time(path: str) -> Dated:
    if not (found := _UNIX_TIME.search(os.path.basename(path))):
        return Dated(None, path)
    taken = datetime.fromtimestamp(int(found[1]), timezone.utc) + _fraction(found[2])
    return Dated(taken, path.replace(found[0], ""))


def _in_exif(path: str) -> datetime | None:
    # A damaged file and a camera whose clock was never set both end here.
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
