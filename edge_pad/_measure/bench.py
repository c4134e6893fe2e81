"""`edge-pad bench`: the bundle against its whole model, on the user's own inputs."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import COMPILED, EdgePadError, PathLike
from edge_pad._datasets import Samples
from edge_pad._engine import engine_name, plain_interpreter
from edge_pad._format import Input
from edge_pad._measure.timing import Contender, interleave, ready_tensors
from edge_pad._model import ClassifierModel

WHOLE = "whole model"

_MAX_INPUT_BYTES = 200 << 20

_FIRST_ANSWER = """
import json, pathlib, sys
import edge_pad
edge_pad.load(sys.argv[1], **json.loads(sys.argv[2])).predict(sys.argv[3])
status = pathlib.Path("/proc/self/status")
print(status.read_text().replace("\\n", " ") if status.exists() else "", flush=True)
"""


def hardware(engine: str = "litert", delegate: Any = None) -> str:
    about = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    board = Path("/proc/device-tree/model")
    named = re.search(r"^model name\s*: (.+)$", about, re.MULTILINE)
    name = board.read_text().strip("\0") if board.exists() else named[1] if named else platform.processor()
    software = f"{engine_name(engine, delegate)}, {'Numba' if COMPILED else 'NumPy'} kernels"
    return f"{name} ({platform.machine()}, {os.cpu_count()} cores), {software}"


def draw(samples: Samples, spec: Input, limit: int, positions: Sequence[int] | None = None) -> list[np.ndarray]:
    """A fixed random choice of the samples, in RGB order and in memory."""
    limit = max(1, min(limit, _MAX_INPUT_BYTES // (5 * int(np.prod(spec.shape)))))
    chosen = np.random.default_rng(0).permutation(len(samples) if positions is None else np.asarray(positions))[:limit]
    return [np.array(raw) for _, raw in samples.read(spec.in_rgb(), chosen)]


def milliseconds(seconds: np.ndarray) -> dict[str, float]:
    p50, p95 = np.percentile(seconds, [50, 95])
    return {"mean_ms": float(seconds.mean() * 1e3), "p50_ms": float(p50 * 1e3), "p95_ms": float(p95 * 1e3)}


def exit_shares(model: ClassifierModel, taken: Sequence[str | None]) -> dict[str, float]:
    counts = Counter(taken)
    return {name or WHOLE: counts[name] / len(taken) for name in (*model.exits, None)}


def _race(
    model: ClassifierModel, raws: list[np.ndarray], seconds: float, threads: int = 1, delegate: Any = None
) -> dict[str, np.ndarray]:
    spec, whole = model.bundle.manifest.input, model.bundle.whole_model()
    tensors = ready_tensors(whole, spec, [raw[..., ::-1] for raw in raws] if spec.bgr else raws)
    contenders: dict[str, Contender] = {
        "whole": (plain_interpreter(whole, threads, delegate), tensors),
        "ours": (model.predict, raws),
    }
    return interleave(contenders, seconds)


def compare(
    model: ClassifierModel, raws: list[np.ndarray], seconds: float, threads: int = 1, delegate: Any = None
) -> dict[str, Any]:
    times = _race(model, raws, seconds, threads, delegate)
    return {
        "samples": len(raws),
        "edge_pad": milliseconds(times["ours"]),
        "whole_model": milliseconds(times["whole"]),
        "speedup": float(times["whole"].mean() / times["ours"].mean()),
        "exit_shares": exit_shares(model, [model.predict(raw).exit for raw in raws]),
        "threads": threads,
        "hardware": hardware(model.bundle.manifest.engine, delegate),
    }


def first_answer(path: PathLike, options: dict[str, Any], raw: np.ndarray) -> dict[str, float | None]:
    """Start-up time and peak memory of a new process that loads the bundle and answers once."""
    with tempfile.TemporaryDirectory() as folder:
        sample = os.path.join(folder, "sample.npy")
        np.save(sample, raw)
        command = [sys.executable, "-c", _FIRST_ANSWER, os.path.abspath(path), json.dumps(options), sample]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=folder) as child:
            status = child.stdout.readline() if child.stdout else b""
            seconds = time.perf_counter() - start
    if child.returncode:
        raise EdgePadError("A new Python process could not load the bundle, so its start-up cannot be timed.")
    peak = re.search(rb"VmHWM:\s*(\d+)", status)
    return {"startup_s": seconds, "peak_memory_mb": int(peak[1]) / 1024 if peak else None}
