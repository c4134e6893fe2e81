"""Choosing the samples that are most worth labelling."""

import heapq
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._model.teaching import Teaching


def most_worth_labelling(
    teaching: Teaching,
    read: Callable[[Any], np.ndarray],
    lock: AbstractContextManager[Any],
    named: Iterable[tuple[Any, Any]],
    count: int,
    rule: str,
) -> list[Any]:
    """The names of the best `count` of the (name, sample) pairs, best first."""
    judge = teaching.judge(rule)
    if count < 1:
        raise EdgePadError(f"The number of samples to pick must be at least 1, not {count}.")

    def worth(pair: tuple[Any, Any]) -> float:
        raw = read(pair[1])
        with lock:
            return judge(raw)

    return [name for name, _ in heapq.nlargest(count, named, key=worth)]
