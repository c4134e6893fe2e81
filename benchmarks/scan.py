"""`scan` on ten minutes of a yard in files of ten seconds: against decoding alone, on two cores, and against DVR-Scan.

It needs what `main_streams` needs, `ffmpeg`, and `dvr-scan` on the path (from the package dvr-scan-headless).
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks import publish
from benchmarks.main_streams import _in_turns
from benchmarks.serve_process import EDGE_PAD, footprint
from benchmarks.suite import Result, Suite

_NIGHT, _SEGMENT = datetime(2024, 5, 1, 2), 10
_MANY, _WATCHED = 20_000, 25.0  # files; seconds for which their scan runs
_DECODE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as video:
        video.streams.video[0].thread_count = 1
        for frame in video.decode(video=0):
            pass
"""


def _name(number: int) -> str:
    return f"{_NIGHT + timedelta(seconds=_SEGMENT * number):%Y-%m-%d_%H-%M-%S}.mp4"


def segments(suite: Suite) -> list[str]:
    if not (folder := suite.work / "yard").exists():
        folder.mkdir()
        cut = f"-c copy -f segment -segment_time {_SEGMENT} -reset_timestamps 1".split()
        subprocess.run(["ffmpeg", "-v", "error", "-i", suite.data / "yard0.mp4", *cut, folder / "%d.mp4"], check=True)
        for path in list(folder.iterdir()):
            path.rename(folder / _name(int(path.stem)))
    return sorted(map(str, folder.iterdir()))


def _scan_words(suite: Suite, files: Sequence[str], *flags: str) -> list[str]:
    model, output = suite.models / "detect/yolov8n_int8.tflite", tempfile.mkdtemp(prefix="scan-", dir=suite.work)
    return [*EDGE_PAD, "scan", str(model), *files, "-o", output, "--classes", "person", "--json", *flags]


def _visits(output: str) -> list[list[float]]:
    rows = [json.loads(line) for line in output.splitlines()]
    assert all(os.path.getsize(row[key]) for row in rows for key in ("picture", "clip"))
    return [[(datetime.fromisoformat(row[key]) - _NIGHT).total_seconds() for key in ("start", "end")] for row in rows]


def against_decoding(suite: Suite) -> Result:
    """Whole processes, with their start and the model's conversion."""
    files, variants = segments(suite), {"`scan`": [], "`scan --budget 10%`": ["--budget", "10%"]}
    commands = [_scan_words(suite, files, "--jobs", "1", *flags) for flags in variants.values()]
    *ours, (decoding, _) = _in_turns([*commands, [sys.executable, "-c", _DECODE, *files]], (1.4, 1.0, 1.0))
    runs = {name: {"seconds": cpu, "events": _visits(out)} for name, (cpu, out) in zip(variants, ours, strict=True)}
    return {"runs": runs, "decoding": decoding}


def against_dvr_scan(suite: Suite) -> Result:
    """The first five minutes, each with its defaults and on one core."""
    files, one_core = segments(suite)[:30], ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    theirs = ["dvr-scan", "-i", *files, "-d", tempfile.mkdtemp(prefix="dvr-scan-", dir=suite.work)]
    (cpu, out), (their_cpu, said) = _in_turns([one_core + _scan_words(suite, files), one_core + theirs], (1.0, 3.0))
    rows = re.findall(r"Event +\d+ *\| *([\d:.]+) *\|.*\| *([\d:.]+) *\|", said)
    events = [[sum(float(part) * 60**n for n, part in enumerate(t.split(":")[::-1])) for t in row] for row in rows]
    return {"`scan`": {"seconds": cpu, "events": _visits(out)}, "DVR-Scan": {"seconds": their_cpu, "events": events}}


def on_two_cores(suite: Suite) -> Result:
    """Its own processor time stands for one worker's time, since the machine's speed drifts between two runs."""
    words, began, before = _scan_words(suite, segments(suite), "--jobs", "2"), time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run(words, capture_output=True, check=True)
    gain = (sum(os.times()[2:4]) - before) / (time.monotonic() - began)
    return {"gain": gain, "events": _visits(done.stdout.decode())}


def many_files(suite: Suite) -> Result:
    """Hard links to the yard's files, over and over, for one worker. The memory is noted each second."""
    files = segments(suite)
    with tempfile.TemporaryDirectory(dir=suite.work) as folder:
        for number in range(_MANY):
            os.link(files[number % len(files)], Path(folder, _name(number)))
        began, memory = time.monotonic(), []
        with subprocess.Popen(_scan_words(suite, [folder], "--jobs", "1"), stdout=subprocess.PIPE) as child:
            assert child.stdout and child.stdout.readline()
            first = time.monotonic() - began
            while time.monotonic() - began < first + _WATCHED:
                memory.append(footprint(child)["mb"])
                time.sleep(1)
            child.terminate()
    return {"first": first, "mb": memory}


def _row(name: str, run: Result, unit: float, walkers: Sequence[Result]) -> list[object]:
    """An event is false if it meets no walker."""
    meets = [[start < one["end"] and one["start"] < end for one in walkers] for start, end in run["events"]]
    found = sum(any(column) for column in zip(*meets, strict=True))
    times = f"{run['seconds']:.0f} s", f"{run['seconds'] / unit:.2f}"
    return [name, *times, len(meets), f"{len(walkers) - found} of {len(walkers)}", sum(not any(row) for row in meets)]


def run(suite: Suite) -> None:
    walkers = json.loads((suite.data / "yard0.json").read_text())
    ours, rivals, two, many = (
        suite.kept(f"scan-{measure.__name__}", partial(measure, suite))
        for measure in (against_decoding, against_dvr_scan, on_two_cores, many_files)
    )
    counts = ["Events", "Walkers missed", "False events"]
    rows = [_row(name, one, ours["decoding"], walkers) for name, one in ours["runs"].items()]
    publish.table("scan", ["All ten minutes", "Processor time", "Where decoding alone is 1", *counts], rows)
    early = [walker for walker in walkers if walker["start"] < 30 * _SEGMENT]
    rows = [_row(name, one, rivals["`scan`"]["seconds"], early) for name, one in rivals.items()]
    publish.table("scan-rival", ["The first five minutes", "Processor time", "Where `scan` is 1", *counts], rows)
    alone = ours["runs"]["`scan`"]
    assert two["events"] == alone["events"]
    rows = [
        [
            "Two workers: their processor time, over their time on the clock",
            f"{two['gain']:.2f}x",
        ],
        [f"{_MANY:,} files, one worker: until the first visit is listed", f"{many['first']:.1f} s"],
        [f"Its memory over the next {_WATCHED:.0f} s", f"{min(many['mb']):.0f} to {max(many['mb']):.0f} MB"],
    ]
    publish.table("scan-scale", ["", "Measured"], rows)
