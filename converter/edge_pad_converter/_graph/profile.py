"""What a graph costs up to each of its cuts: counted, which is the same every time, and timed."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge_pad._engine import Runner, open_runner
from edge_pad_converter._graph.graph import Cut, Graph

_ROUNDS = 15
_PATIENCE = 0.005  # seconds a round. A model slower than this is steadier too, and gets fewer rounds.
_SLOW = 0.04  # seconds a round, beyond which a few rounds tell enough
_WORK_PER_VALUE = 12  # writing one value takes about as long as this many multiplications

# Stages are timed on one thread, by its processor time, to which other programs add little. Windows counts that in
# steps of 16 ms.
clock = time.perf_counter if sys.platform == "win32" else time.thread_time


def work_to(graph: Graph, cuts: Sequence[Cut]) -> np.ndarray:
    """The work to reach each cut, in multiplications."""
    work = [products + _WORK_PER_VALUE * values for products, values in graph.work()]
    return np.cumsum(work, dtype=float)[[cut.position for cut in cuts]]


def work_of(graph: Graph) -> float:
    return float(work_to(graph, graph.cuts[-1:])[0])


def seconds(calls: Sequence[Callable[[], Any]], repeats: int = 1) -> np.ndarray:
    """The time of each call with warm caches, taken in turns. The lower quartile ignores what other programs steal."""
    rounds: list[np.ndarray] = []
    deadline = clock() + 4 * _SLOW * _ROUNDS
    while len(rounds) < _ROUNDS and (len(rounds) < 2 or clock() < deadline):
        rounds.append(np.empty(len(calls)))
        for index, call in enumerate(calls):
            for _ in range(2):  # the first run fills the cache
                start = clock()
                for _ in range(repeats):
                    call()
                rounds[-1][index] = (clock() - start) / repeats
    return np.percentile(rounds, 25, axis=0)


def shares_after(reference: Runner, calls: Sequence[Callable[[], Any]], rounds: int = _ROUNDS) -> np.ndarray:
    """The time of each call just after the whole model has taken the caches, as a share of that model's time.

    That is how a stage or a head meets them in use. Each call is set against the run before it, so that a change in
    the machine's speed cancels, and the median drops the rounds that another program interrupted.
    """

    def share(call: Callable[[], Any]) -> float:
        start = clock()
        reference.invoke()
        middle = clock()
        call()
        return (clock() - middle) / (middle - start)

    shares: list[list[float]] = []
    began = clock()
    for least, patience in ((max(rounds // _ROUNDS, 1), math.inf), (rounds // 3, _SLOW), (rounds, _PATIENCE)):
        while len(shares) < least and clock() - began < patience * rounds * len(calls):
            shares.append([share(call) for call in calls])
    return np.median(shares, axis=0)


def _share_to(ends: Sequence[tuple[Graph, Cut]], reference: Runner) -> np.ndarray:
    runners = [open_runner(graph.stage(graph.input, [cut.tensor])) for graph, cut in ends]
    return shares_after(reference, [runner.invoke for runner in runners], 3 * _ROUNDS)


def fastest_of(graphs: Sequence[Graph], reference: Runner) -> tuple[Graph, float]:
    """With its time, as a share of the reference model's. They are timed in turns."""
    shares = _share_to([(graph, graph.cuts[-1]) for graph in graphs], reference)
    return graphs[int(shares.argmin())], float(shares.min())


def time_shares(graph: Graph, cuts: Sequence[Cut], reference: Runner) -> np.ndarray:
    """The time to reach each cut, as a share of the reference model's time."""
    (total,) = _share_to([(graph, cuts[-1])], reference)
    parts = seconds([open_runner(stage).invoke for stage in graph.stages(cuts)]) if len(cuts) > 1 else np.ones(1)
    return np.cumsum(parts) / parts.sum() * total
