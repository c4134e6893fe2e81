"""`watch --tiles`: whom it finds, its processor time, and the false objects that tiles add.

Times are processor seconds with one thread. The baselines cost the same for every frame, so on a long recording they
are timed on its start, before and after `watch`, and scaled to its length.
"""

import itertools
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

import edge_pad
from benchmarks import publish
from benchmarks.detect_plain import PlainDetector
from benchmarks.serve_process import EDGE_PAD
from benchmarks.suite import Result, Suite
from edge_pad._sources import Region, Video
from edge_pad._stream import tiles_for

_YOLO, _SSD = "yolov8n_int8", "ssd_mobilenet_v1"
_COCO = {"person": 0, "car": 2}
_LOOKS = 10  # a second
_DECODED, _SCRIPTED = 600, 100  # frames on which each baseline is timed
_LATEST = 2.0  # seconds after a walker has left, until which an arrival is still theirs
# Stretches of frames in which nobody is in view.
_EMPTY = {
    "bottles.mp4": (0, 10),
    "cars.mp4": (0, 40),
    "garage.mp4": (130, 250),
    "highway.avi": (0, 100),
    "light_change.avi": (0, 20),
    "mouse.mp4": (500, 600),
    "room.mp4": (0, 30),
    "shed.h265": (0, 20),
    "street.mp4": (0, 50),
}
_TRIES = 5  # frames of each stretch, which are scaled to a width of 1920 pixels


def _bundle(suite: Suite, name: str) -> Path:
    path = suite.work / f"tiles-{name}.pad"
    if not path.exists():
        words = ["convert", str(suite.models / "detect" / f"{name}.tflite"), "-o", str(path), "--classes", "person,car"]
        subprocess.run([*EDGE_PAD, *words], check=True, stdout=subprocess.DEVNULL)
    return path


def _seconds_a_frame(clip: Path, frames: int, look: Callable[[np.ndarray], Any] | None = None) -> float:
    """Decoding, and `look` at ten frames a second."""
    with av.open(str(clip)) as container:
        container.streams.video[0].thread_count = 1
        began, looks, count = time.process_time(), 0, 0
        for frame in itertools.islice(container.decode(video=0), frames):
            count += 1
            if look and frame.time * _LOOKS >= looks:
                look(frame.to_ndarray(format="bgr24", threads=1))
                looks += 1
        return (time.process_time() - began) / count


def played(suite: Suite, clip: Path, label: str) -> Result:
    """The times of the arrivals, and the seconds that `watch`, decoding alone and the script take for the clip."""
    model, first = edge_pad.load(_bundle(suite, _YOLO)), next(iter(Video(clip)))
    plain = PlainDetector(suite.models / "detect" / f"{_YOLO}.tflite", "yolov8", [_COCO[label]])
    views = [Region(0, 0, *first.size), *tiles_for(first.size, model.input)]

    def baselines() -> list[float]:
        script = _seconds_a_frame(clip, _SCRIPTED, lambda pixels: [plain(view.crop(pixels)) for view in views])
        return [_seconds_a_frame(clip, _DECODED), script]

    model.stream(tiles=True).predict(first.rgb())  # loading the kernels is start-up
    before, began = baselines(), time.process_time()
    events = list(edge_pad.watch(model, clip, classes=label, tiles=True, max_fps=_LOOKS, seed=0))
    seconds = time.process_time() - began
    with av.open(str(clip)) as container:
        decoding, script = np.mean([before, baselines()], axis=0) * container.streams.video[0].frames
    arrivals = [event.time for event in events if event.count]
    return {"arrivals": arrivals, "seconds": seconds, "decoding": decoding, "script": script}


def _found(clip: Path, arrivals: list[float]) -> str:
    if not clip.with_suffix(".json").exists():
        return str(len(arrivals))
    walkers = json.loads(clip.with_suffix(".json").read_text())
    found = sum(any(one["start"] <= at <= one["end"] + _LATEST for at in arrivals) for one in walkers)
    return f"{len(arrivals)}, for {found} of {len(walkers)} walkers"


def false_people(suite: Suite, name: str) -> Result:
    """For each empty scene: the frames with a person, without tiles and with them."""
    model, counts = edge_pad.load(_bundle(suite, name)), {}
    for file, (first, last) in _EMPTY.items():
        chosen = itertools.islice(Video(suite.data / "video" / file), first, last, (last - first) // _TRIES)
        pictures = (cv2.resize(frame.rgb(), (1920, 1920 * frame.size[1] // frame.size[0])) for frame in chosen)
        seen = [[model.predict(one, tiles=tiles).counts["person"] > 0 for tiles in (False, True)] for one in pictures]
        counts[file] = np.sum(seen, axis=0).tolist()
    return counts


def run(suite: Suite) -> None:
    cv2.setNumThreads(1)
    street, rows = suite.data / "video" / "street.mp4", []
    yards = [(clip, "person") for clip in sorted(suite.data.glob("yard*.mp4"))]
    for clip, label in [*yards, (street, "car"), (street, "person")]:
        own = suite.kept(f"tiles-{clip.stem}-{label}", partial(played, suite, clip, label))
        speeds = f"{own['seconds'] / own['decoding']:.2f}", f"{own['script'] / own['seconds']:.1f}x"
        rows.append([f"`{clip.name}`, {label}", _found(clip, own["arrivals"]), *speeds])
    publish.table("tiles", ["", "Arrivals", "Time, as a share of decoding", "Against tiling every look"], rows)
    rows = []
    for title, name in (("YOLOv8n", _YOLO), ("SSD MobileNet v1", _SSD)):
        counts = np.array(list(suite.kept(f"tiles-false-{name}", partial(false_people, suite, name)).values()))
        tries = len(counts) * _TRIES
        rows.append([title, *(f"{own.sum()} of {tries} frames, in {np.count_nonzero(own)} scenes" for own in counts.T)])
    publish.table("tiles-false", ["A false person in", "The whole frame", "With tiles"], rows)
