"""`edge-pad bench` on a recording: one pass from the file to the answers, against the whole model on every frame."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._config import SensorSettings
from edge_pad._engine import Port, bind_input, open_runner, plain_interpreter
from edge_pad._input import raw_reader
from edge_pad._measure.bench import hardware, milliseconds
from edge_pad._measure.video import Playback
from edge_pad._model import ClassifierModel, Model
from edge_pad._sources import Frame, Recording

_TURN = 32  # frames in a row for each contender: short enough to share the machine's moods, long enough to warm up


def plain_script(model: Model, threads: int = 1, delegate: Any = None) -> Callable[[np.ndarray], Any]:
    """The baseline: a bilinear resize and then the whole model, with the quickest preprocessing that we have."""
    if not isinstance(model, ClassifierModel):
        return lambda frame: model.predict(frame, early_exit=False)
    spec, content = model.input, model.bundle.whole_model()
    read, run = raw_reader(structs.replace(spec, filter="bilinear")), plain_interpreter(content, threads, delegate)
    port = open_runner(content).input
    staged = Port(port.array.copy(), port.scale, port.zero)
    fill = bind_input(spec, staged)

    def classify(frame: np.ndarray) -> np.ndarray:
        fill(read(frame))
        return run(staged.array)

    return classify


def _timed(frames: Iterator[Frame], answer: Callable[[Frame], Any]) -> Iterator[tuple[float, float]]:
    """For each frame, the seconds to decode it and to answer it."""
    start = time.perf_counter()
    for frame in frames:
        decoded = time.perf_counter()
        answer(frame)
        yield decoded - start, time.perf_counter() - decoded
        start = time.perf_counter()


def compare_stream(
    model: Model, recording: Recording, settings: SensorSettings, most: int, threads: int = 1, delegate: Any = None
) -> dict[str, Any]:
    """Each contender decodes the frames for itself. The stream starts cold."""
    spare, playback = (Playback(model, recording, settings, most) for _ in range(2))
    script, first = plain_script(model, threads, delegate), next(playback.frames())

    def answer_plainly(frame: Frame) -> None:
        script(spare.placed(frame).rgb())

    for _ in range(3):  # loading the kernels and the colour converter is start-up, not a frame's cost
        spare.answer(first)
        answer_plainly(first)
    passes = _timed(playback.frames(), playback.answer), _timed(playback.frames(), answer_plainly)
    seconds: tuple[list[tuple[float, float]], ...] = [], []
    while turn := list(islice(passes[0], _TURN)):
        seconds[0].extend(turn)
        seconds[1].extend(islice(passes[1], _TURN))
    (ours, whole), report = map(np.array, seconds), playback.stream.report()
    return {
        "frames": report.frames,
        "frame_size": list(playback.placed(first).size),
        "edge_pad": milliseconds(ours[:, 1]),
        "whole_model": milliseconds(whole[:, 1]),
        "speedup": whole[:, 1].sum() / ours[:, 1].sum(),
        "decode_ms": 1e3 * ours[:, 0].mean(),
        "speedup_with_decoding": whole.sum() / ours.sum(),
        "shares": report.shares,
        "budget": report.budget,
        "threads": threads,
        "hardware": hardware(model.bundle.manifest.engine, delegate),
    }
