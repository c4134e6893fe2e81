"""`edge-pad bench`: a model's speed against the whole model's, on the user's own samples or recording."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, PathLike
from edge_pad._config import SensorSettings
from edge_pad._datasets import Samples, open_samples
from edge_pad._engine import Port, bind_input, open_runner, plain_interpreter
from edge_pad._format import Input
from edge_pad._input import raw_reader
from edge_pad._measure.evaluate import exit_shares
from edge_pad._measure.timing import Contender, hardware, interleave, milliseconds, one_pass, ready_tensors
from edge_pad._measure.video import Playback
from edge_pad._model import ClassifierModel, Model
from edge_pad._sources import Frame, Recording

_MOST_BYTES = 200 << 20  # of the inputs that are timed, which are kept in memory
_MOST_SAMPLES = 1000
_MOST_PICTURES = 32  # a detector's run takes tens of milliseconds, and varies little
_FRAMES_IN_A_TURN = 32  # few enough to share the machine's drift, and enough to warm up

_FIRST_ANSWER = """
import json, pathlib, sys
import edge_pad
edge_pad.load(sys.argv[1], **json.loads(sys.argv[2])).predict(sys.argv[3])
status = pathlib.Path("/proc/self/status")
print(status.read_text().replace("\\n", " ") if status.exists() else "", flush=True)
"""


def draw(samples: Samples, spec: Input, limit: int, positions: Sequence[int] | None = None) -> list[np.ndarray]:
    """A fixed random choice of the samples, in RGB order and in memory."""
    limit = max(1, min(limit, _MOST_BYTES // (5 * int(np.prod(spec.shape)))))
    chosen = np.random.default_rng(0).permutation(len(samples) if positions is None else np.asarray(positions))[:limit]
    return [np.array(raw) for _, raw in samples.read(spec.in_rgb(), chosen)]


def bench_inputs(model: Model, data: PathLike, limit: int | None) -> list[np.ndarray]:
    """A classifier's samples are resized beforehand. Any other model gets the first pictures, at their own size."""
    if isinstance(model, ClassifierModel):
        return draw(model.in_view(open_samples(data, model.input.shape)), model.input, limit or _MOST_SAMPLES)
    pictures: list[np.ndarray] = []
    for _, picture in islice(model.named_samples([os.fspath(data)]), limit or _MOST_PICTURES):
        pictures.append(picture)
        if sum(kept.nbytes for kept in pictures) > _MOST_BYTES:
            break
    return pictures


def _baseline(model: Model, inputs: list[np.ndarray], threads: int, delegate: Any) -> Contender:
    """A classifier's whole model gets tensors that are ready. Any other resizes and decodes boxes, as we do."""
    if not isinstance(model, ClassifierModel):
        return partial(model.predict, early_exit=False), inputs
    spec, whole = model.input, model.bundle.whole_model()
    tensors = ready_tensors(whole, spec, [raw[..., ::-1] for raw in inputs] if spec.bgr else inputs, delegate)
    return plain_interpreter(whole, threads, delegate), tensors


def _plain_script(model: Model, tiles: bool, threads: int, delegate: Any) -> Callable[[np.ndarray], Any]:
    """The baseline for frames: a bilinear resize and the whole model, with the quickest preprocessing that we have."""
    if not isinstance(model, ClassifierModel):
        return partial(model.predict, early_exit=False, tiles=tiles)
    spec, content = model.input, model.bundle.whole_model()
    read, run = raw_reader(structs.replace(spec, filter="bilinear")), plain_interpreter(content, threads, delegate)
    port = open_runner(content, delegate=delegate).input
    staged = Port(port.array.copy(), port.scale, port.zero)
    fill = bind_input(spec, staged)

    def classify(frame: np.ndarray) -> np.ndarray:
        fill(read(frame))
        return run(staged.array)

    return classify


def _speeds(model: Model, ours: np.ndarray, whole: np.ndarray, threads: int, delegate: Any) -> dict[str, Any]:
    """`ours` and `whole` are the seconds for each answer."""
    return {
        "edge_pad": milliseconds(ours),
        "whole_model": milliseconds(whole),
        "speedup": float(whole.mean() / ours.mean()),
        "threads": threads,
        "hardware": hardware(model.engine, delegate),
    }


def compare(
    model: Model, inputs: list[np.ndarray], seconds: float, threads: int = 1, delegate: Any = None
) -> dict[str, Any]:
    whole = _baseline(model, inputs, threads, delegate)
    times = interleave({"ours": (model.predict, inputs), "whole": whole}, seconds)
    exits = [model.predict(sample).exit for sample in inputs] if model.exits else [None]
    return {
        "samples": len(inputs),
        "exit_shares": exit_shares(model, exits),
        **_speeds(model, times["ours"], times["whole"], threads, delegate),
    }


def _decoded(frames: Iterable[Frame]) -> Iterator[Frame]:
    """So that decoding is timed apart from answering. Only what an audit decodes counts as answering."""
    for frame in frames:
        if not frame.unchanged:
            frame.planes()
        yield frame


def compare_stream(
    model: Model, recording: Recording, settings: SensorSettings, most: int, threads: int = 1, delegate: Any = None
) -> dict[str, Any]:
    """One pass from the file to the answers. Each side decodes the frames for itself, and the stream starts cold."""
    spare, playback = (Playback(model, recording, settings, most) for _ in range(2))
    script, first = _plain_script(model, settings.tiles, threads, delegate), next(iter(recording))

    def answer_plainly(frame: Frame) -> None:
        script(spare.placed(frame).rgb())

    for _ in range(3):  # loading the kernels and the colour converter is start-up, not a frame's cost
        spare.answer(first)
        answer_plainly(first)
    every_frame = _decoded(islice(recording, most))
    sides = {"ours": (playback.answer, _decoded(playback.frames())), "whole": (answer_plainly, every_frame)}
    ours, whole = one_pass(sides, _FRAMES_IN_A_TURN).values()
    report = playback.stream.report()
    return {
        "frames": report.frames,
        "frame_size": list(playback.placed(first).size),
        "decode_ms": 1e3 * whole[:, 0].mean(),
        "own_decode_ms": 1e3 * ours[:, 0].mean(),
        "speedup_with_decoding": whole.sum() / ours.sum(),
        "shares": report.shares,
        "budget": report.budget,
        **_speeds(model, ours[:, 1], whole[:, 1], threads, delegate),
    }


def first_answer(path: PathLike, options: dict[str, Any], raw: np.ndarray) -> dict[str, float | None]:
    """Start-up time and peak memory of a new process that loads the bundle and answers once."""
    with tempfile.TemporaryDirectory() as folder:
        sample = os.path.join(folder, "sample.npy")
        np.save(sample, raw)
        options = options | {"labels": options.get("labels") and os.path.abspath(options["labels"])}
        command = [sys.executable, "-c", _FIRST_ANSWER, os.path.abspath(path), json.dumps(options), sample]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=folder) as child:
            status = child.stdout.readline() if child.stdout else b""
            seconds = time.perf_counter() - start
    if child.returncode:
        raise EdgePadError("A new Python process could not load the bundle, so its start-up cannot be timed.")
    peak = re.search(rb"VmHWM:\s*(\d+)", status)
    return {"startup_s": seconds, "peak_memory_mb": int(peak[1]) / 1024 if peak else None}
