"""The flags of `edge-pad watch`."""

import argparse
import math
import re
from collections.abc import Callable

from edge_pad._cli.flags import Add, interpreter_flags, parse_numbers, parse_share
from edge_pad._sources import Region

_LONGEST_NAME = 100


def _within(low: float, high: float, what: str, parse: Callable[[str], float] = float) -> Callable[[str], float]:
    def parse_within(text: str) -> float:
        try:
            number = parse(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}")
        return number

    return parse_within


def _parse_region(text: str) -> Region:
    parts = re.split(r"[,;\s]+", text.strip())
    if len(parts) != 4 or not all(map(str.isdecimal, parts)) or not all(map(int, parts[2:])):
        raise argparse.ArgumentTypeError(f"{text!r} is not left,top,width,height in pixels, such as 200,0,320,400")
    return Region(*map(int, parts))


def _parse_name(text: str) -> str:
    if not text.strip() or len(text) > _LONGEST_NAME:
        raise argparse.ArgumentTypeError(f"a name has 1 to {_LONGEST_NAME} characters")
    return text.strip()


def _parse_seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


_seconds = _within(0, 86400, "a number of seconds from 0 to 86400")
_share = _within(0, 1, "a share from 0 to 1, such as 0.6 or 60%", parse_share)
_rate = _within(0.001, 10000, "a number of frames a second from 0.001 to 10000")
_cores = _within(0.01, 8, "a share of one core from 1% to 800%, such as 0.25 or 25%", parse_share)


def add_flags(add: Add) -> None:
    add("model", metavar="BUNDLE_OR_MODEL", help="a .pad file, or a model, which is converted at each start")
    add("source", metavar="SOURCE", help="a video file, camera:N, picamera, or an rtsp:// or http:// address")
    add("--every-frame", action="store_true", help="print each frame's answer, in place of events")
    add("--hold", type=_seconds, default=1.0, metavar="SECONDS", help="how long a new answer must last (default 1)")
    add("--min-confidence", type=_share, default=0.0, metavar="P", help='under this, the state is "unknown"')
    add("--region", type=_parse_region, metavar="X,Y,W,H", help="look only at this part of the frame, in pixels")

    add("--budget", type=parse_share, default=0.02, metavar="SHARE", help="answers that may change (default 0.02)")
    add("--max-age", type=_seconds, default=2.0, metavar="SECONDS", help="the oldest answer to reuse (default 2)")
    add("--forgive-ties", action="store_true", help="do not count near ties as changed answers")
    add("--seed", type=_parse_seed, metavar="N", help="for the audits, to repeat a run")
    add("--max-fps", type=_rate, metavar="N", help="frames a second to look at (default 10 for a camera's events)")
    add("--max-cpu", type=_cores, metavar="SHARE", help="use no more of one core than this, decoding included")

    add("--mqtt", metavar="URL", help="publish to this mqtt:// or mqtts:// broker, for Home Assistant")
    add("--name", type=_parse_name, help="the device's name there (default: the model's file name)")
    add("--snapshots", metavar="DIR", help="save each event's frame, in a folder for each label")
    add("--state", metavar="FILE", help="keep what has been learned about the scene over a restart")

    add("--mean", type=parse_numbers, metavar="M[,M,M]", help="for a model: its input is (raw - mean) / std")
    add("--std", type=parse_numbers, metavar="S[,S,S]")
    add("--labels", metavar="FILE", help="for a model: the class names, one to a line")
    interpreter_flags(add)
