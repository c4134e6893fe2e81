"""The search for the stream's tuned constants: the first weights of its risk, and its pace.

It plays recorded answers through the real stream, nudges all constants at once in a random direction and in the
opposite one, and moves toward the side that needed fewer runs. No pair of a model and a clip here is one that the docs
report on. The result is flat near the top, so the source holds round numbers.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.streams import BUSY
from benchmarks.suite import IMAGENET_MODEL, Suite
from edge_pad._model import Model
from edge_pad._opening import load
from edge_pad._sources import Frame, open_recording
from edge_pad._stream import FrameStream, pace, usual_shortcuts
from edge_pad._stream.shortcuts import reuse_risk
from edge_pad._tasks import Question
from edge_pad_converter import convert

_CLASSIFIERS = (IMAGENET_MODEL, "flowers_mobilenetv2_int8.tflite", "cifar_resnet8_int8.tflite")
_DETECTORS = ("detect/ssd_mobilenet_v1.tflite", "detect/yolov8n_int8.tflite")
_OBJECTS = {"bottles.mp4": ("bottle", "person"), "cars.mp4": ("car",)}
_STEPS, _PAIRS, _CASES_FOR_A_PAIR = 40, 24, 5
_NUDGES = np.array([0.25, 0.3, *[0.15] * len(reuse_risk.WEIGHTS)])  # the first two are of logarithms
_STEP = 8.0
_LONG = 5000  # frames of a camera, for which a clip plays forward and back
_OVERHEAD = 0.01  # of a run, for each frame


class _Numbered(NamedTuple):
    """A picture that shows the gate its planes, and the model its number."""

    number: int
    stored: tuple[np.ndarray, ...]
    size: Any = None

    def planes(self, region: Any) -> tuple[np.ndarray, ...]:
        return self.stored

    def rgb(self) -> np.ndarray:
        return np.array([self.number])


class Recorded(NamedTuple):
    """An `Answerer` that looks its answers up."""

    input: Any
    task: Any
    planes: list[tuple[np.ndarray, ...]]
    answers: list[Any]
    revision: int = 0

    def prepare(self, picture: Any) -> Any:
        return self.answers[picture[0]]

    def whole(self, prepared: Any) -> Any:
        return prepared

    def approximations(self) -> Sequence[Any]:
        return ()

    def time(self, seed: int, as_camera: bool) -> float:
        count = len(self.answers)
        order = np.resize(np.r_[:count, count - 2 : 0 : -1], _LONG if as_camera else count)
        stream = FrameStream(
            self, self.task, partial(usual_shortcuts, self, self.task, 60), 0.02, seed, None if as_camera else count
        )
        for number in order.tolist():
            stream.answer(Frame(number, 0.0, _Numbered(number, self.planes[number])))
        return stream.report().model_share + _OVERHEAD


def _model(suite: Suite, file: str, **options: Any) -> Model:
    convert(suite.models / file, None, suite.work / "fitting.pad", **options)
    return load(suite.work / "fitting.pad")


def _recordings(suite: Suite) -> Iterator[Recorded]:
    for clip in BUSY:
        frames = list(open_recording(suite.data / "video" / clip))
        planes = [tuple(plane.copy() for plane in frame.planes()) for frame in frames]
        cases = [(_model(suite, file), Question(forgive_ties=True)) for file in _CLASSIFIERS]
        for name in _OBJECTS.get(clip, ()):
            cases += [(_model(suite, file, classes=name), Question(count=True)) for file in _DETECTORS]
        for model, variant in cases:
            whole = model.frame_stream(variant)
            answers = [whole.answer(frame, shortcuts=False) for frame in frames]
            yield from (Recorded(model.input, model.task(asked), planes, answers) for asked in (Question(), variant))


def _score(constants: np.ndarray, cases: Sequence[Recorded], seed: int) -> float:
    pace.HEADROOM, pace.HORIZON = np.exp(constants[:2]).tolist()
    reuse_risk.WEIGHTS = reuse_risk.ReuseSigns(*constants[2:])
    as_files, as_cameras = [case.time(seed, False) for case in cases], [case.time(seed, True) for case in cases[:2]]
    return float(-np.log(as_files).mean() - np.log(as_cameras).mean())


def run(suite: Suite) -> None:
    cases = [case for case in _recordings(suite) if case.time(0, False) < 0.5]  # the others flicker, whatever we do
    constants, rng = np.r_[np.log([pace.HEADROOM, pace.HORIZON]), reuse_risk.WEIGHTS], np.random.default_rng(0)
    for _ in range(_STEPS):
        slope = np.zeros(len(constants))
        for seed in rng.integers(1 << 30, size=_PAIRS).tolist():
            some = [cases[number] for number in rng.choice(len(cases), _CASES_FOR_A_PAIR, replace=False)]
            direction = rng.normal(size=len(constants))
            up, down = (_score(constants + side * _NUDGES * direction, some, seed) for side in (1, -1))
            slope += direction * (up - down) / (2 * _PAIRS)
        constants += _STEP * _NUDGES * slope
        headroom, horizon = np.exp(constants[:2])
        print(f"{headroom=:.2f} {horizon=:.1f}", reuse_risk.ReuseSigns(*constants[2:].round(2).tolist()), flush=True)
