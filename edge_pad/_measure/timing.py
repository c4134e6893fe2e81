"""Wall-clock measurement. Everything that is compared takes turns, so that drift in the machine cancels."""

import os
import platform
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import COMPILED
from edge_pad._engine import bind_input, engine_name, open_runner
from edge_pad._format import Input

_TURN = 16  # inputs in a row for each contender: a deployed model does not share its caches with a rival

Clock = Callable[[], float]
Function = Callable[[Any], Any]
Contender = tuple[Function, Sequence[Any]]  # with the inputs to call it on


def hardware(engine: str | None = "litert", delegate: Any = None) -> str:
    about = Path("/proc/cpuinfo").read_text() if os.path.exists("/proc/cpuinfo") else ""
    board = Path("/proc/device-tree/model")
    named = re.search(r"^model name\s*: (.+)$", about, re.MULTILINE)
    name = board.read_text().strip("\0") if board.exists() else named[1] if named else platform.processor()
    software = f"{engine_name(engine, delegate)}, {'Numba' if COMPILED else 'NumPy'} kernels"
    return f"{name} ({platform.machine()}, {os.cpu_count()} cores), {software}"


def milliseconds(seconds: np.ndarray) -> dict[str, float]:
    p50, p95 = np.percentile(seconds, [50, 95])
    return {"mean_ms": float(seconds.mean() * 1e3), "p50_ms": float(p50 * 1e3), "p95_ms": float(p95 * 1e3)}


def ready_tensors(content: bytes, spec: Input, raws: Sequence[np.ndarray], delegate: Any = None) -> list[np.ndarray]:
    """Raw samples as the model's input tensors, so that the baseline pays for no preprocessing."""
    port = open_runner(content, delegate=delegate).input
    fill = bind_input(spec, port)
    return [port.array.copy() for raw in raws if fill(raw.ravel())]


def _timed(function: Function, inputs: Iterable[Any], clock: Clock) -> Iterator[tuple[float, float]]:
    start = clock()
    for item in inputs:
        fetched = clock()
        function(item)
        yield fetched - start, clock() - fetched
        start = clock()


def one_pass(
    contenders: Mapping[str, tuple[Function, Iterable[Any]]], turn: int = _TURN, clock: Clock = time.perf_counter
) -> dict[str, np.ndarray]:
    """For each contender, a row for each input: the seconds to fetch it, and the seconds to answer it."""
    waiting = deque((name, _timed(*contender, clock)) for name, contender in contenders.items())
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    while waiting:
        name, calls = waiting.popleft()
        if taken := list(islice(calls, turn)):
            times[name] += taken
            waiting.append((name, calls))
    return {name: np.array(rows) for name, rows in times.items()}


def interleave(
    contenders: Mapping[str, Contender], seconds: float, clock: Clock = time.perf_counter
) -> dict[str, np.ndarray]:
    """The seconds for each call, after a warm-up: in one pass, and in more until `seconds` are spent."""
    one_pass({name: (function, inputs[: 2 * _TURN]) for name, (function, inputs) in contenders.items()})
    deadline = clock() + seconds
    passes = [one_pass(contenders, clock=clock)]
    while clock() < deadline:
        passes.append(one_pass(contenders, clock=clock))
    return {name: np.concatenate([times[name][:, 1] for times in passes]) for name in contenders}
