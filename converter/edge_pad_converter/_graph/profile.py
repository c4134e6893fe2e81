"""What a graph costs up to each of its cuts: counted, which is the same every time, and timed."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge_pad._engine import Runner
from edge_pad_converter._graph.tflite import Cut, Graph

_ROUNDS = 15
_PATIENCE = 0.005  # seconds a round. A model slower than this is steadier too, and gets fewer rounds.
_WORK_PER_VALUE = 12  # writing one value takes about as long as this many multiplications
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}


def work_to(graph: Graph, cuts: Sequence[Cut]) -> np.ndarray:
    """The work to reach each cut, in multiplications."""
    work = []
    for name, op in zip(graph.ops, graph.main.operators, strict=True):
        output = graph.shape(op.outputs[0]) if len(op.outputs) else ()
        products = 0
        if name in _WEIGHTED:
            products = math.prod(output[:-1]) * math.prod(graph.shape(op.inputs[1]))
        elif name == "BATCH_MATMUL":
            products = math.prod(output) * graph.shape(op.inputs[0])[-1]
        elif name == "WHILE" or "LSTM" in name:  # every weight, once for each step of the sequence
            products = graph.shape(graph.input)[1] * len(graph.content) // 4
        values = 0 if name == "DEQUANTIZE" else math.prod(output)  # mostly of weights, which happens once
        work.append(products + _WORK_PER_VALUE * values)
    return np.cumsum(work, dtype=float)[[cut.position for cut in cuts]]


def work_of(graph: Graph) -> float:
    return float(work_to(graph, graph.cuts[-1:])[0])


def seconds(calls: Sequence[Callable[[], Any]], repeats: int = 1) -> np.ndarray:
    """The time of each call with warm caches, taken in turns. The lower quartile ignores what other programs steal."""
    rounds = np.empty((_ROUNDS, len(calls)))
    for row in rounds:
        for index, call in enumerate(calls):
            for _ in range(2):  # the first run fills the cache
                start = time.perf_counter()
                for _ in range(repeats):
                    call()
                row[index] = (time.perf_counter() - start) / repeats
    return np.percentile(rounds, 25, axis=0)


def shares_after(reference: Runner, calls: Sequence[Callable[[], Any]], rounds: int = _ROUNDS) -> np.ndarray:
    """The time of each call just after the whole model has taken the caches, as a share of that model's time.

    That is how a stage or a head meets them in use. Each call is set against the run before it, so that a change in
    the machine's speed cancels, and the median drops the rounds that another program interrupted.
    """
    clock = time.perf_counter

    def share(call: Callable[[], Any]) -> float:
        start = clock()
        reference.invoke()
        middle = clock()
        call()
        return (clock() - middle) / (middle - start)

    shares: list[list[float]] = []
    deadline = clock() + _PATIENCE * rounds * len(calls)
    while len(shares) < rounds and (len(shares) < rounds // 3 or clock() < deadline):
        shares.append([share(call) for call in calls])
    return np.median(shares, axis=0)


def time_shares(graph: Graph, cuts: Sequence[Cut], reference: Runner) -> np.ndarray:
    """The time to reach each cut, as a share of the reference model's time."""
    uncut = Runner(graph.stage(graph.input, [cuts[-1].tensor]))
    (total,) = shares_after(reference, [uncut.invoke], 3 * _ROUNDS)
    parts = seconds([Runner(stage).invoke for stage in graph.stages(cuts)]) if len(cuts) > 1 else np.ones(1)
    return np.cumsum(parts) / parts.sum() * total
