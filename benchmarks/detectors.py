"""Detectors in a stream and on single pictures, against a plain script and a motion gate."""

import subprocess
import sys
from collections.abc import Container, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks import publish
from benchmarks.detect_plain import PlainDetector
from benchmarks.streams_play import changes_of, gate_pass, play, seed_for
from benchmarks.streams_rivals import last_computed
from benchmarks.suite import Result, Suite
from edge_pad._config import SensorSettings
from edge_pad._measure import compare_events, interleave
from edge_pad._opening import load
from edge_pad._sources import open_recording
from edge_pad_converter import convert


class Case(NamedTuple):
    file: str
    family: str
    has_names: bool = True


STREAMED = {
    "SSD": Case("ssd_mobilenet_v1.tflite", "ssd"),
    "YOLOX": Case("yolox_nano.onnx", "yolox", False),
    "YOLOv8n": Case("yolov8n_int8.tflite", "yolov8"),
}
MODELS = STREAMED | {
    "YOLOv5n": Case("yolov5n_int8.tflite", "yolov5", False),
    "YOLOv8n ONNX": Case("yolov8n_int8.onnx", "yolov8"),
}
BUSY = {"room.mp4": "person", "hallway.mpg": "person", "highway.avi": "car", "traffic.flv": "car", "street.mp4": "car"}
QUIET = "day.mp4"

_CLASS_NUMBERS = {"person": 0, "car": 2}
_QUIET_VISITS = 6
_QUIET_STEP = 10  # the quiet room is long, so only every tenth of its answers is checked
_MEMORY = """
import sys, edge_pad
for _ in edge_pad.watch(sys.argv[1], sys.argv[2], seed=0): pass
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _bundle(suite: Suite, name: str, label: str) -> Path:
    case, folder = MODELS[name], suite.models / "detect"
    if not (path := suite.work / f"{case.file}-{label}.pad").exists():
        convert(folder / case.file, None, path, classes=label, labels=None if case.has_names else folder / "coco80.txt")
    return path


def _plain(suite: Suite, name: str, label: str) -> PlainDetector:
    return PlainDetector(suite.models / "detect" / MODELS[name].file, MODELS[name].family, [_CLASS_NUMBERS[label]])


def _whole_counts(plain: PlainDetector, clip: Path, wanted: Container[int] | None) -> list[int]:
    """For each frame, or -1 if it is not `wanted`. The frames are edge-pad's, so only the model's answers differ."""
    return [
        len(plain(cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2BGR))) if wanted is None or frame.number in wanted else -1
        for frame in open_recording(clip)
    ]


def _reference(suite: Suite, name: str, clip: str) -> Result:
    plain, path = _plain(suite, name, BUSY.get(clip, "person")), suite.data / "video" / clip
    wanted, speedup = gate_pass(plain, path)
    checked = {*range(0, len(wanted), _QUIET_STEP), *np.flatnonzero(wanted).tolist()} if clip == QUIET else None
    return {"counts": _whole_counts(plain, path, checked), "gate": wanted, "gate_speedup": speedup}


def _measure_clip(suite: Suite, name: str, clip: str, count: bool) -> Result:
    label, reference = (
        BUSY.get(clip, "person"),
        suite.kept(f"whole-{name}-{clip}", partial(_reference, suite, name, clip)),
    )
    path = _bundle(suite, name, label)
    settings = SensorSettings(model=str(path), classes=(label,), count=count, seed=seed_for(name, clip))
    ours = play(load(path), _plain(suite, name, label), suite.data / "video" / clip, settings)
    whole, given = (np.minimum(counts, 1000 if count else 1) for counts in (reference["counts"], ours.values))
    gated = whole[last_computed(np.resize(reference["gate"], len(whole)))]
    checked = slice(None, None, _QUIET_STEP if clip == QUIET else 1)
    result: Result = {"shares": ours.shares}
    sides = {
        "ours": (ours.plain_seconds / ours.seconds, given, ours.changes),
        "gate": (reference["gate_speedup"], gated, changes_of(ours.times, gated, settings)),
    }
    for side, (speedup, answers, changes) in sides.items():
        result[side] = {"speedup": speedup, "changed": float(np.mean(answers[checked] != whole[checked]))}
        if clip == QUIET:
            result[side]["arrivals"] = sum(change.value == 1 for change in changes)
        else:
            events = compare_events(changes_of(ours.times, whole, settings), changes)
            result[side] |= {"events": events.events, "missed": len(events.missed)}
    return result


def _mean(values: Iterable[float]) -> str:
    return f"{np.exp(np.mean(np.log(list(values)))):.2f}x"


def _cells(results: list[Result], side: str) -> list[str]:
    rows = [result[side] for result in results]
    if "arrivals" in rows[0]:
        missed = sum(max(_QUIET_VISITS - row["arrivals"], 0) for row in rows)
        events = f"{missed} of {_QUIET_VISITS * len(rows)} visits"
    else:
        events = f"{sum(row['missed'] for row in rows)} of {sum(row['events'] for row in rows)}"
    return [_mean(row["speedup"] for row in rows), f"{np.mean([row['changed'] for row in rows]):.1%}", events]


def _stream_table(suite: Suite) -> None:
    questions = {"Is one there?": (BUSY, False), "How many?": (BUSY, True), "The quiet room": ([QUIET], False)}
    rows = []
    for title, (clips, count) in questions.items():
        results = {
            name: [
                suite.kept(f"detect-{name}-{clip}-{count}", partial(_measure_clip, suite, name, clip, count))
                for clip in clips
            ]
            for name in STREAMED
        }
        every = [result for own in results.values() for result in own]
        speedup, *rest = _cells(every, "ours")
        by_model = [_cells(own, "ours")[0] for own in results.values()]
        rows.append([title, *by_model, f"**{speedup}**", *rest, *_cells(every, "gate")])
    heading = ["", *STREAMED, "All", "Changed", "Events missed", "Motion gate", "Changed", "Events missed"]
    publish.table("detector streams", heading, rows)
    overall = [[row[0], *row[1 + len(STREAMED) :][:3]] for row in rows]
    publish.table("detector headline", ["Question", "Speed-up", "Changed", "Events missed"], overall)


def _peak_mb(bundle: Path, clip: Path) -> float:
    return int(subprocess.check_output([sys.executable, "-c", _MEMORY, bundle, clip], stderr=subprocess.DEVNULL)) / 1024


def _measure_pictures(suite: Suite, name: str) -> Result:
    """The same frames of a room, watched for cars and for people."""
    frames = islice(open_recording(suite.data / "video" / "hallway.mpg"), 100, 260, 10)
    pictures, result = [cv2.cvtColor(frame.rgb(), cv2.COLOR_RGB2BGR) for frame in frames], dict[str, float]()
    for label in _CLASS_NUMBERS:
        model, plain = load(_bundle(suite, name, label), channel_order="bgr"), _plain(suite, name, label)
        times = interleave({"ours": (model.predict, pictures), "plain": (plain, pictures)}, 4)
        result |= {label: float(times["plain"].mean() / times["ours"].mean()), "ms": 1e3 * times["plain"].mean()}
    return result | {"memory": _peak_mb(_bundle(suite, name, "person"), suite.data / "video" / "hallway.mpg")}


def _classifier_memory(suite: Suite) -> Result:
    convert(suite.models / "stream" / "imagenet_mobilenetv2_int8.tflite", None, path := suite.work / "memory.pad")
    peaks = [_peak_mb(path, suite.data / "video" / "hallway.mpg") for _ in range(2)]  # the first may compile kernels
    return {"memory": peaks[-1]}


def _picture_table(suite: Suite) -> None:
    usual = suite.kept("detect-classifier-memory", partial(_classifier_memory, suite))["memory"]
    results = {name: suite.kept(f"detect-{name}-pictures", partial(_measure_pictures, suite, name)) for name in MODELS}
    rows = [
        [name, f"{own['ms']:.0f} ms", f"{own['car']:.2f}x", f"{own['person']:.2f}x", f"{own['memory'] - usual:+.0f} MB"]
        for name, own in results.items()
    ]
    heading = ["", "Plain script", "Nothing there", "Someone there", f"Memory, beside a classifier's {usual:.0f} MB"]
    publish.table("detector pictures", heading, rows)


def run(suite: Suite) -> None:
    cv2.setNumThreads(1)
    _picture_table(suite)
    _stream_table(suite)
