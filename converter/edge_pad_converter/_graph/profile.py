"""How long a graph takes to reach each of its cuts."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge_pad._engine import Runner
from edge_pad_converter._graph.tflite import Cut, Graph

_ROUNDS = 15


def seconds(calls: Sequence[Callable[[], Any]], repeats: int = 1) -> np.ndarray:
    """The time of each call, taken in turns. The lower quartile ignores what other programs steal."""
    rounds = np.empty((_ROUNDS, len(calls)))
    for row in rounds:
        for index, call in enumerate(calls):
            for _ in range(2):  # the first run fills the cache
                start = time.perf_counter()
                for _ in range(repeats):
                    call()
                row[index] = (time.perf_counter() - start) / repeats
    return np.percentile(rounds, 25, axis=0)


def time_shares(graph: Graph, cuts: Sequence[Cut], reference: Runner) -> np.ndarray:
    """The time to reach each cut, as a share of the reference model's time."""
    uncut = Runner(graph.stage(graph.input, [cuts[-1].tensor]))
    whole, own, *parts = seconds([r.invoke for r in (reference, uncut, *map(Runner, graph.stages(cuts)))])
    return np.cumsum(parts) / sum(parts) * own / whole
