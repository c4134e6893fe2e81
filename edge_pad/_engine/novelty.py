"""How unlike the fitting data an input is.

The default signal is the whitened distance from the answered class's centre, on features scaled to unit length (which
separates foreign inputs far better than raw ones). The covariance is a diagonal plus a few principal directions, so
the check is cheap enough for every answer. A spot check of the raw input joins it.
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._engine.scores.score import affine
from edge_pad._format import FALSE_ALARM_RATES, Spread, Tables, checked, rows_of

_TINY = 1e-12


def alarm_at(alarms: list[float] | None, rate: float) -> float:
    """The novelty that this share of familiar inputs exceeds. Without measured levels, it is taken to be normal."""
    if alarms is None:
        return NormalDist().inv_cdf(1 - rate)
    return float(np.interp(math.log(rate), np.log(FALSE_ALARM_RATES), alarms))


def unit_length(features: np.ndarray, width: int) -> np.ndarray:
    """Features summed over their cells, and scaled to length 1."""
    summed = features.reshape(*features.shape[:-1], -1, width).sum(-2)
    return summed / np.sqrt(np.square(summed).sum(-1, keepdims=True) + _TINY)


def squared_distance(tables: Tables, offset: np.ndarray) -> np.ndarray:
    """Of a difference between two unit-length features, or of each row of several."""
    white = offset * tables["scale"]
    return np.maximum(np.square(white).sum(-1) - np.square(white @ tables["basis"].T).sum(-1), 0)


def _distance_numpy(
    centre: np.ndarray, scale: np.ndarray, basis: np.ndarray, work: np.ndarray, features: np.ndarray, row: int
) -> float:
    offset = unit_length(features, len(scale)) - centre[row]
    return math.log(float(squared_distance({"scale": scale, "basis": basis}, offset)) + _TINY)


@kernel(_distance_numpy)
def _distance(
    centre: np.ndarray, scale: np.ndarray, basis: np.ndarray, work: np.ndarray, features: np.ndarray, row: int
) -> float:
    width = len(scale)
    white, along, own = work[:width], work[width:], centre[row]
    work[:] = 0
    for start in range(0, len(features), width):
        cell = features[start : start + width]
        for i in range(width):
            white[i] += cell[i]
    length = np.float32(0)
    for i in range(width):
        length += white[i] * white[i]
    factor = np.float32(1 / math.sqrt(length + _TINY))
    total = np.float32(0)
    for i in range(width):
        white[i] = (white[i] * factor - own[i]) * scale[i]
        total += white[i] * white[i]
    affine(basis, along, white, along)
    for i in range(len(along)):
        total -= along[i] * along[i]
    return math.log(_TINY if total < 0 else total + _TINY)


def bind_distance(tables: Tables, features: np.ndarray, width: int, classes: int) -> Callable[[int], float]:
    """A function from a row of `centre` to the log of the squared distance of `features` from it."""
    kept = rows_of(tables, "basis")
    arrays = checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
    return bind_kernel(_distance, *arrays, np.zeros(width + kept, np.float32), features, then=(0,))


def export_distance(ops: Ops, tables: Tables, cells: Tensor, row: Tensor, spread: Spread) -> Tensor:
    """The standardised distance signal, shape (1, 1), from features of shape (1, rows, columns, width)."""
    width = cells.shape[-1]
    summed = ops.reshape(ops.average_pool(cells, (cells.shape[1], cells.shape[2]), (1, 1)), (1, width))
    offset = ops.binary("SUB", ops.unary("L2_NORMALIZATION", summed), ops.gather(tables["centre"], row))
    # Each op costs more than its arithmetic, so the scale is folded into the weights on either side of the squaring.
    both = ops.concatenate([offset, ops.dense(offset, tables["basis"] * tables["scale"])])
    weights = np.concatenate([np.square(tables["scale"]), -np.ones(len(tables["basis"]))])
    signal = ops.unary("LOG", ops.dense(ops.binary("MUL", both, both), weights[None], np.array([_TINY]), relu=True))
    return ops.dense(signal, np.array([[1 / spread.width]]), np.array([-spread.centre / spread.width]))
