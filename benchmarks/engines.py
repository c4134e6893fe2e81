"""One detector in three engines: each alone in a plain script, and under edge-pad. OpenVINO is a wrapped function."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import ncnn
import numpy as np
import openvino

from benchmarks import publish
from benchmarks.detect_plain import PlainDetector
from benchmarks.ncnn_export import export_yolox
from benchmarks.streams_play import play, seed_for
from benchmarks.suite import Result, Suite
from edge_pad import Model, load, wrap
from edge_pad._config import SensorSettings
from edge_pad._measure import interleave
from edge_pad._sources import open_recording

Run = Callable[[np.ndarray], list[np.ndarray]]


class _InEngine(PlainDetector):
    """The plain script for people, with another engine."""

    def __init__(self, source: Path, run: Run) -> None:
        super().__init__(source, "yolox", [0])
        self._run = run


def _ncnn(folder: Path) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.load_param(str(folder / "yolox.ncnn.param"))
    net.load_model(str(folder / "yolox.ncnn.bin"))

    def run(tensor: np.ndarray) -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(tensor[0]))
            return [np.array(extractor.extract("out0")[1])[None]]

    return run


def _openvino(source: Path) -> Run:
    compiled = openvino.Core().compile_model(source, "CPU", {"INFERENCE_NUM_THREADS": 1})
    return lambda tensor: [compiled(tensor)[0]]


def _wrapped(plain: PlainDetector) -> Model:
    def find_people(picture: np.ndarray) -> list[tuple[str, float, Any]]:
        return [("person", score, box) for _, score, box in plain(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))]

    return wrap(find_people, ["person"], size=416)


def _contenders(suite: Suite) -> dict[str, tuple[PlainDetector, Model]]:
    source, labels = suite.models / "detect" / "yolox_nano.onnx", suite.models / "detect" / "coco80.txt"
    folder, in_openvino = export_yolox(source, suite.work / "yolox_ncnn"), _InEngine(source, _openvino(source))
    return {
        "ONNX Runtime": (PlainDetector(source, "yolox", [0]), load(source, classes="person", labels=labels)),
        "NCNN": (_InEngine(source, _ncnn(folder)), load(folder, classes="person", labels=labels)),
        "OpenVINO, wrapped": (in_openvino, _wrapped(in_openvino)),
    }


def _measure(suite: Suite) -> Result:
    contenders, room = _contenders(suite), suite.data / "video" / "room.mp4"
    pictures = [frame.rgb() for frame in islice(open_recording(suite.data / "video" / "hallway.mpg"), 100, 260, 10)]
    in_bgr = [cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) for picture in pictures]
    sides: dict[str, Any] = {}
    for name, (plain, model) in contenders.items():
        sides |= {f"{name} alone": (plain, in_bgr), name: (model.predict, pictures)}
    times, results = interleave(sides, 12), {}
    for name, (plain, model) in contenders.items():
        settings = SensorSettings(model=name, classes=("person",), seed=seed_for("YOLOX", room.name))
        ours = play(model, plain, room, settings)
        results[name] = {
            "plain_ms": 1e3 * times[f"{name} alone"].mean(),
            "predict": times[f"{name} alone"].mean() / times[name].mean(),
            "stream": ours.plain_seconds / ours.seconds,
            "runs": 1 - ours.shares.get("reused", 0),
            "arrivals": sum(change.value == 1 for change in ours.changes),
        }
    return results


def run(suite: Suite) -> None:
    cv2.setNumThreads(1)
    rows = [
        [name, f"{own['plain_ms']:.1f} ms", f"{own['predict']:.2f}x", f"{own['stream']:.2f}x", f"{own['runs']:.0%}",
         own["arrivals"]]
        for name, own in suite.kept("engines", partial(_measure, suite)).items()
    ]  # fmt: skip
    publish.table("engines", ["", "Plain script", "`predict`", "`watch`", "Frames run", "Arrivals, of 6"], rows)
