"""What a stream itself costs: a reused answer, and a stream in which nothing can be reused."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from benchmarks import publish
from benchmarks.suite import Result, Suite
from edge_pad._engine import plain_interpreter
from edge_pad._measure import interleave, ready_tensors
from edge_pad._model import Model
from edge_pad._opening import load_classifier
from edge_pad._sources import open_recording
from edge_pad._tasks import Question

_SIZES = ((640, 360), (1920, 1080))
_POOL_BYTES = 300_000_000
_PHOTOS = 6000


def _reused_us(model: Model, frames: Sequence[np.ndarray]) -> float:
    stream, seconds = model.stream(0.5, seed=0), []
    for frame in frames:
        start = time.perf_counter()
        if stream.predict(frame).reused:
            seconds.append(time.perf_counter() - start)
    return 1e6 * float(np.median(seconds))


def _measure_costs(suite: Suite, models: Mapping[str, Model]) -> Result:
    """Frames take turns from a pool that is larger than the caches, as a camera's do."""
    picture, rows = next(iter(open_recording(suite.data / "video" / "street.mp4"))).rgb(), {}
    for width, height in _SIZES:
        pool = [cv2.resize(picture, (width, height)) for _ in range(_POOL_BYTES // (3 * width * height))]
        frames = [pool[number % len(pool)] for number in range(1000)]
        rows[f"{width}x{height}"] = [_reused_us(model, frames) for model in models.values()]
    return rows


def publish_costs(suite: Suite, models: Mapping[str, Model]) -> None:
    costs = suite.kept("stream-costs", partial(_measure_costs, suite, models))
    rows = [[size, *(f"{us:.0f} µs" for us in own)] for size, own in costs.items()]
    publish.table("stream costs", ["A reused answer", *models], rows)


def _measure_unrelated(suite: Suite) -> Result:
    model = load_classifier(suite.bundle("flowers_mobilenetv2_int8")[0])
    raws, content = suite.in_memory(model, "flowers")[0], model.bundle.whole_model()
    photos, task = [raw.reshape(model.input.shape) for raw in raws], model.task(Question())
    whole, tensors = [model.predict(raw, early_exit=False) for raw in photos], ready_tensors(content, model.input, raws)
    ways: dict[str, Callable[[np.ndarray], Any]] = {
        "`predict`": model.predict,
        "`stream()`": model.stream(seed=0).predict,
        f"`stream(frames={_PHOTOS})`": model.stream(seed=0, frames=_PHOTOS).predict,
    }
    given: dict[str, list[Any]] = {name: [] for name in ways}
    order, plain = np.arange(_PHOTOS) % len(photos), plain_interpreter(content)

    def answer(name: str, number: int) -> None:
        given[name].append(ways[name](photos[number]))

    contenders = {name: (partial(answer, name), order.tolist()) for name in ways}
    seconds = interleave({**contenders, "plain": (plain, [tensors[number] for number in order])}, 0)
    pairs = {name: list(zip(own[-_PHOTOS:], (whole[n] for n in order), strict=True)) for name, own in given.items()}
    return {
        name: {
            "speedup": seconds["plain"].sum() / seconds[name].sum(),
            "class": float(np.mean([said.index != right.index for said, right in own])),
            "all": float(np.mean([task.loss(*pair) for pair in own])),
        }
        for name, own in pairs.items()
    }


def publish_unrelated(suite: Suite) -> None:
    results = suite.kept("stream-unrelated", partial(_measure_unrelated, suite))
    rows = [[name, f"{r['speedup']:.2f}x", f"{r['class']:.1%}", f"{r['all']:.1%}"] for name, r in results.items()]
    publish.table("stream unrelated", ["", "Speed-up", "Another class", "Or another `unknown`"], rows)
