"""The model's own output: probabilities or logits, for each class or as one value for two classes."""

import math
from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.port import Port
from edge_pad._engine.scores.score import best_and_gap, best_and_gap_numpy


def least_probability(port: Port) -> float:
    """The least probability that the output can tell from zero."""
    return 1e-12 if port.array.dtype.kind == "f" else port.scale / 2


def class_count(port: Port) -> int:
    return max(port.array.size, 2)


def as_logits(values: np.ndarray, probabilities: bool, floor: float = 1e-12) -> np.ndarray:
    """Real outputs (..., size) as one logit for each class."""
    if values.shape[-1] == 1:
        values = np.concatenate([1 - values if probabilities else 0 * values, values], axis=-1)
    return np.log(np.maximum(values, floor)) if probabilities else values


def _read_numpy(tensor: np.ndarray, scale: float, zero: float, floor: float, values: np.ndarray) -> tuple[int, float]:
    values[-len(tensor) :] = (tensor.astype(np.float32) - np.float32(zero)) * np.float32(scale)
    if len(tensor) == 1:
        values[0] = 1 - values[1] if floor else 0
    best, gap = best_and_gap_numpy(values)
    if not np.isfinite(values).all():
        return best, math.nan
    top = float(values[best])
    return best, math.log(max(top, floor) / max(float(np.partition(values, -2)[-2]), floor)) if floor else gap


@kernel(_read_numpy, exact=True)
def _read(tensor: np.ndarray, scale: float, zero: float, floor: float, values: np.ndarray) -> tuple[int, float]:
    first = len(values) - len(tensor)
    finite = True
    for i in range(len(tensor)):
        values[first + i] = (np.float32(tensor[i]) - np.float32(zero)) * np.float32(scale)
        finite &= math.isfinite(values[first + i])
    if first:
        values[0] = 1 - values[1] if floor else 0
    best, gap = best_and_gap(values)
    if not finite:
        return best, math.nan
    if floor:
        second = floor
        for i in range(len(values)):
            if i != best and values[i] > second:
                second = values[i]
        gap = math.log(max(values[best], floor) / second)
    return best, gap


def bind_output(port: Port, probabilities: bool) -> tuple[Callable[[], tuple[int, float]], np.ndarray]:
    """A function that returns the answer and its lead in logits, and the array that it fills with a value a class."""
    values = np.zeros(class_count(port), np.float32)
    floor = least_probability(port) if probabilities else 0.0
    return bind_kernel(_read, port.array.reshape(-1), port.scale, port.zero, floor, values), values
