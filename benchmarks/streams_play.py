"""Playing a clip through a stream, against the clock and a plain script."""

import itertools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_pad._engine import open_interpreter
from edge_pad._model import Model
from edge_pad._sources import Video
from edge_pad._tasks import Prediction, Question

FRAMES, FIRST = 10_000, 500

_BLOCK = 100  # frames in a row for each contender
_DECODED = 2000

clock = time.perf_counter

Script = Callable[[np.ndarray], int]


def plain_script(path: Path) -> Script:
    """What a user would write: cv2.resize, and the whole model on every frame."""
    interpreter = open_interpreter(path.read_bytes())
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]["index"]
    index, size, kind = source["index"], tuple(source["shape"][2:0:-1].tolist()), source["dtype"]

    def classify(frame: np.ndarray) -> int:
        small: np.ndarray = cv2.resize(frame, size)[None]
        if kind != np.uint8:
            small = small / np.float32(255) if kind == np.float32 else (small - np.uint8(128)).view(np.int8)
        interpreter.set_tensor(index, small)
        interpreter.invoke()
        return int(interpreter.get_tensor(sink).argmax())

    return classify


def there_and_back(count: int, length: int = FRAMES) -> np.ndarray:
    return np.resize([*range(count), *range(count - 2, 0, -1)], length)


def race(
    ours: Callable[[Any], Any], script: Script, frames: Sequence[np.ndarray], baseline_share: float = 0.15
) -> dict[str, float]:
    """Speed-ups over all frames and over the first ones.

    The script costs the same on any frame, so it gets only `baseline_share` of our time, in turns with us. Its frames
    come from elsewhere in the clip, so that neither finds the other's in the cache.
    """
    own: list[float] = []
    plain, sampled = 0.0, 0
    for start in range(0, len(frames), _BLOCK):
        before = clock()
        for frame in frames[start : start + _BLOCK]:
            ours(frame)
        own.append(clock() - before)
        if plain <= baseline_share * sum(own):
            count = max(round(baseline_share * _BLOCK), 25)
            others = [frames[(start + len(frames) // 3 + n) % len(frames)] for n in range(count + 1)]
            script(others.pop())  # brings its weights back into the cache
            before = clock()
            for frame in others:
                script(frame)
            plain, sampled = plain + clock() - before, sampled + count
    each = plain / sampled
    first = each * FIRST / sum(own[: FIRST // _BLOCK])
    return {"speedup": each * len(frames) / sum(own), "first": first, "plain_ms": 1e3 * each}


def play(
    model: Model, script: Script, frames: Sequence[np.ndarray], whole: Sequence[Prediction], **options: Any
) -> dict[str, float]:
    """A new stream's speed, and what it cost in answers. `whole` holds the whole model's answer for each frame."""
    stream, given = model.stream(**options), []
    speed = race(lambda frame: given.append(stream.predict(frame)), script, frames)
    task = model.task(Question(forgive_ties=options["forgive_ties"]))
    changed = [task.loss(*pair) for pair in zip(given, whole, strict=True)]
    return {**speed, "fewer_runs": 1 / stream.report().model_share, "changed": float(np.mean(changed))}


def with_decoding(model: Model, script: Script, path: Path, **options: Any) -> float:
    """The speed-up from the file to the answers, playing it forward again and again."""
    shortcuts = model.frame_stream(Question(), **options)
    shots = itertools.islice(itertools.chain.from_iterable(itertools.repeat(Video(path))), _DECODED)
    decoding, ours, plain, sampled = 0.0, 0.0, 0.0, 0
    for number in range(_DECODED):
        start = clock()
        shot = next(shots)
        decoded = clock()
        shortcuts.answer(shot)
        answered = clock()
        decoding, ours = decoding + decoded - start, ours + answered - decoded
        if number % _BLOCK < _BLOCK // 10:
            script(shot.rgb())
            plain, sampled = plain + clock() - answered, sampled + 1
    return (decoding + plain * _DECODED / sampled) / (decoding + ours)
