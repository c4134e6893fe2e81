"""`edge-pad eval` and `edge-pad bench` on a video: its frames go through a stream, in order."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._engine import Port, bind_input, open_runner, plain_interpreter
from edge_pad._input import raw_reader
from edge_pad._measure.bench import hardware, milliseconds
from edge_pad._model import Model
from edge_pad._sources import Frame
from edge_pad._stream import FrameStream
from edge_pad._tasks import Question

_BLOCK = 32  # frames in a row for each contender
_BLOCK_BYTES = 100 << 20


@dataclasses.dataclass(frozen=True)
class Timeline:
    """Each array has an entry for each frame."""

    labels: tuple[str, ...]
    times: np.ndarray
    whole: np.ndarray  # the whole model's answer
    given: np.ndarray  # the stream's
    changed: np.ndarray  # they differ, in the way that the stream's budget counts
    reused: np.ndarray
    early: np.ndarray  # an exit answered


def require_pictures(model: Model) -> None:
    spec = model.input
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video. Give such samples as --data.")


def _frame_stream(model: Model, forgive_ties: bool = False, **options: Any) -> FrameStream:
    return model.frame_stream(Question(forgive_ties=forgive_ties), max_age=60, **options)


def _no_frames() -> EdgePadError:
    return EdgePadError("The video gives no frames. Check that it is a whole video file.")


def evaluate_stream(model: Model, shots: Iterable[Frame], **options: Any) -> tuple[dict[str, Any], Timeline]:
    """Check every answer of a stream against the whole model's. `options` are those of `Model.stream`."""
    require_pictures(model)
    shortcuts, forgive = _frame_stream(model, **options), options.get("forgive_ties", False)
    rows, oldest = [], 0
    for shot in shots:
        given = shortcuts.answer(shot)
        whole = model.predict(shot.rgb(), early_exit=False) if given.reused or given.exit else given
        early = not given.reused and given.exit is not None
        rows.append((shot.time, whole.index, given.index, shortcuts.task.loss(given, whole) > 0, given.reused, early))
        oldest = max(oldest, given.age)
    if not rows:
        raise _no_frames()
    timeline, own = Timeline(model.labels, *map(np.array, zip(*rows, strict=True))), shortcuts.report()
    return {
        "frames": own.frames,
        "shares": own.shares,
        "budget": own.budget,
        "forgive_ties": forgive,
        "changed": float(timeline.changed.mean()),
        "disagreement": float(np.mean(timeline.whole != timeline.given)),
        "audits": own.audits,
        "estimate": own.changed,
        "estimate_interval": list(own.changed_interval),
        "oldest": oldest,
        "whole_model_flicker": float(np.count_nonzero(np.diff(timeline.whole)) / max(own.frames - 1, 1)),
    }, timeline


def plain_script(model: Model, threads: int = 1, delegate: Any = None) -> Callable[[np.ndarray], np.ndarray]:
    """The baseline: a bilinear resize and then the whole model, with the quickest preprocessing that we have."""
    spec, content = model.input, model.bundle.whole_model()
    read, run = raw_reader(structs.replace(spec, filter="bilinear")), plain_interpreter(content, threads, delegate)
    port = open_runner(content).input
    staged = Port(port.array.copy(), port.scale, port.zero)
    fill = bind_input(spec, staged)

    def classify(frame: np.ndarray) -> np.ndarray:
        fill(read(frame))
        return run(staged.array)

    return classify


def _timed(function: Callable[[Any], Any], inputs: Iterable[Any], seconds: list[float]) -> list[Any]:
    results = []
    for one in inputs:
        start = time.perf_counter()
        results.append(function(one))
        seconds.append(time.perf_counter() - start)
    return results


def _blocks(shots: Iterator[Frame], seconds: list[float]) -> Iterator[list[Frame]]:
    """Short runs of decoded frames. `seconds` gets the time that each run took to decode."""
    size = 1
    while block := _timed(lambda count: list(islice(shots, count)), [size], seconds)[0]:
        yield block
        size = max(1, min(_BLOCK, _BLOCK_BYTES // (5 * block[0].luma.size)))


def compare_stream(
    model: Model, shots: Iterable[Frame], threads: int = 1, delegate: Any = None, **options: Any
) -> dict[str, Any]:
    """A stream from a cold start, against the whole model on every frame. `options` are those of `Model.stream`."""
    require_pictures(model)
    whole, stream = plain_script(model, threads, delegate), model.stream(**options)
    lazy = _frame_stream(model, **options)
    times: dict[str, list[float]] = {name: [] for name in ("decode", "colour", "whole", "ours", "lazy")}
    for number, block in enumerate(_blocks(iter(shots), times["decode"])):
        if not number:  # loading the kernels and the colour converter is start-up, not a frame's cost
            for warm_up in (whole, model.predict):
                warm_up(block[0].rgb())
        frames = _timed(lambda shot: shot.rgb(), block, times["colour"])
        turns: list[tuple[str, Callable[[Any], Any], list[Any]]] = [
            ("whole", whole, frames),
            ("ours", stream.predict, frames),
        ]
        for name, function, inputs in turns[:: 1 if number % 2 else -1]:
            _timed(function, inputs, times[name])
        _timed(lambda shot: lazy.answer(shot), block, times["lazy"])
    if not times["ours"]:
        raise _no_frames()
    total, report = {name: sum(seconds) for name, seconds in times.items()}, stream.report()
    return {
        "frames": report.frames,
        "frame_size": list(frames[0].shape[1::-1]),
        "edge_pad": milliseconds(np.array(times["ours"])),
        "whole_model": milliseconds(np.array(times["whole"])),
        "speedup": total["whole"] / total["ours"],
        "decode_ms": 1e3 * total["decode"] / report.frames,
        "speedup_with_decoding": (total["decode"] + total["colour"] + total["whole"])
        / (total["decode"] + total["lazy"]),
        "shares": report.shares,
        "budget": report.budget,
        "threads": threads,
        "hardware": hardware(model.bundle.manifest.engine, delegate),
    }
