"""Counting vehicles across a line, against ByteTrack and LineZone. That needs `pip install supervision==0.27.0`."""

import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import edge_pad
from benchmarks import publish
from benchmarks.detect_plain import PlainDetector
from benchmarks.detectors import STREAMED
from benchmarks.suite import Result, Suite
from edge_pad._config import SensorSettings
from edge_pad._measure import Playback
from edge_pad._sources import open_recording
from edge_pad_converter import convert

_VEHICLES = {"car": 2, "bus": 5, "truck": 7}
# Each clip's line, and the vehicles that go in and out. The counts are model-labelled, from the line over time.
_CLIPS = {"highway.avi": ((0, 150, 320, 150), "27, 0"), "street.mp4": ((0, 520, 1280, 520), "25, 29")}
_WITH_RIVAL = ("YOLOv8n", "SSD")
_STEPS = (1, 5)  # the rival looks at every frame, and at every fifth
_LOWEST = 0.25  # the score from which Ultralytics gives boxes to a tracker


def _bundle(suite: Suite, name: str) -> Path:
    case, folder = STREAMED[name], suite.models / "detect"
    if not (path := suite.work / f"{case.file}-vehicles.pad").exists():
        labels = None if case.has_names else folder / "coco80.txt"
        convert(folder / case.file, None, path, classes=list(_VEHICLES), labels=labels)
    return path


def _ours(suite: Suite, name: str, clip: str) -> Result:
    model, began = edge_pad.load(_bundle(suite, name)), time.process_time()
    settings = SensorSettings(model=name, line=_CLIPS[clip][0], seed=0)
    playback = Playback(model, open_recording(suite.data / "video" / clip), settings)
    for frame in playback.frames():
        playback.answer(frame)
    seconds, looks = time.process_time() - began, 1 - playback.stream.report().shares["reused"]
    counts = [sum(own.get(way, 0) for own in playback.totals.values()) for way in ("in", "out")]
    return {"counts": counts, "seconds": seconds, "looks": looks}


def _rival(suite: Suite, name: str, clip: str) -> Result:
    """One pass serves both steps. Each is charged for all the decoding, and for the runs of the model that it uses."""
    import supervision as sv

    case, (x1, y1, x2, y2) = STREAMED[name], _CLIPS[clip][0]
    detect = PlainDetector(suite.models / "detect" / case.file, case.family, list(_VEHICLES.values()), _LOWEST)
    cv2.setNumThreads(1)
    video = cv2.VideoCapture(str(suite.data / "video" / clip), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    trackers = {step: sv.ByteTrack(frame_rate=round(video.get(cv2.CAP_PROP_FPS) / step)) for step in _STEPS}
    ends = sv.Point(x2, y2), sv.Point(x1, y1)  # its "in" is the other way
    lines = {step: sv.LineZone(*ends, triggering_anchors=[sv.Position.BOTTOM_CENTER]) for step in _STEPS}
    seconds, number, began = dict.fromkeys(_STEPS, 0.0), 0, time.process_time()
    while video.grab():
        decoded = time.process_time()
        found = detect(video.retrieve()[1])
        labels, scores, boxes = (np.array([one[field] for one in found]) for field in range(3))
        detections = sv.Detections(boxes.reshape(-1, 4), confidence=scores, class_id=labels.astype(int))
        detections, detected = detections.with_nms(class_agnostic=True), time.process_time()
        for step in _STEPS:
            seconds[step] += decoded - began
            if number % step == 0:
                tracking = time.process_time()
                lines[step].trigger(trackers[step].update_with_detections(detections))
                seconds[step] += detected - decoded + time.process_time() - tracking
        number, began = number + 1, time.process_time()
    return {
        str(step): {"counts": [lines[step].in_count, lines[step].out_count], "seconds": seconds[step]}
        for step in _STEPS
    }


def _cell(result: Result | None) -> str:
    return "{}, {} in {:.1f} s".format(*result["counts"], result["seconds"]) if result else ""


def run(suite: Suite) -> None:
    rows = []
    for clip, (_, truth) in _CLIPS.items():
        for name in STREAMED:
            ours = suite.kept(f"tracks-{name}-{clip}", partial(_ours, suite, name, clip))
            measure = partial(_rival, suite, name, clip)
            rival = suite.kept(f"tracks-rival-{name}-{clip}", measure) if name in _WITH_RIVAL else {}
            theirs = (_cell(rival.get(str(step))) for step in _STEPS)
            rows.append([f"`{clip}`, {name}", truth, _cell(ours), f"{ours['looks']:.0%}", *theirs])
    heading = ["Clip and model", "Truth", "edge-pad", "Its looks", "ByteTrack, every frame", "Every fifth"]
    publish.table("tracks-line", heading, rows)
