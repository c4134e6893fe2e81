"""Wall-clock measurement. Everything that is compared runs interleaved, so that drift in the machine cancels."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from edge_pad._engine import Route, bind_input, open_runner, visit_all
from edge_pad._format import Input

_BLOCK = 16  # samples in a row for each contender: a deployed model does not share its caches with a rival

Clock = Callable[[], float]
Contender = tuple[Callable[[Any], Any], Sequence[Any]]


def ready_tensors(content: bytes, spec: Input, raws: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Raw samples as the model's input tensors, so that the baseline pays for no preprocessing."""
    port = open_runner(content).input
    fill = bind_input(spec, port)
    return [port.array.copy() for raw in raws if fill(raw.ravel())]


def interleave(
    contenders: Mapping[str, Contender], seconds: float, clock: Clock = time.perf_counter
) -> dict[str, np.ndarray]:
    """Seconds for each call, over whole passes through the inputs: one pass, and more until `seconds` are spent."""
    names = list(contenders)
    count = len(contenders[names[0]][1])
    for function, inputs in contenders.values():
        for sample in inputs[: 2 * _BLOCK]:
            function(sample)
    times: dict[str, list[float]] = {name: [] for name in names}
    deadline = clock() + seconds
    while not times[names[0]] or clock() < deadline:
        for start in range(0, count, _BLOCK):
            names.append(names.pop(0))
            for name in names:
                (function, inputs), record = contenders[name], times[name].append
                for sample in inputs[start : start + _BLOCK]:
                    before = clock()
                    function(sample)
                    record(clock() - before)
    return {name: np.array(values) for name, values in times.items()}


def path_costs(
    route: Route, raw: np.ndarray, whole: Callable[[np.ndarray], Any], tensor: np.ndarray, seconds: float = 1.0
) -> np.ndarray:
    """For each gate of a route, the time to answer there as a share of the whole model's time."""
    clock = time.perf_counter
    rounds: list[list[float]] = []
    deadline = clock() + seconds
    while len(rounds) < 15 or clock() < deadline:
        for _ in range(2):  # the second run of each finds its own weights in the cache
            start = clock()
            whole(tensor)
            baseline = clock() - start
        for _ in range(2):
            start = clock()
            marks = [clock() - start for _ in visit_all(route, raw)]
        rounds.append([mark / baseline for mark in marks])
    return np.median(rounds, axis=0)
