"""A spot check of the raw input, which notices what deep layers have learned to ignore.

It compares a few fixed positions with their usual values. That catches another kind of background, a covered lens or a
wrong pixel range, and costs the same for any input size.
"""

import math
from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_for_samples, kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._format import Input, Spread, Tables, checked

SPOT_HANDICAP = 1.5  # standard deviations. On photographs the check is blind, and must not drown the distance.

_COUNT = 128
_TINY = 1e-6

SpotCheck = Callable[[np.ndarray], float]


def spot_positions(spec: Input) -> np.ndarray:
    """Indices into the flattened sample. Golden-ratio steps spread them evenly over rows, columns and channels."""
    size = math.prod(spec.shape)
    if size <= _COUNT:
        return np.arange(size)
    return np.sort(np.arange(_COUNT, dtype=np.int64) * 2654435769 % 2**32 * size >> 32)


def _check_numpy(where: np.ndarray, mean: np.ndarray, scale: np.ndarray, raw: np.ndarray) -> float:
    return math.log(np.square((raw[where] - mean) * scale, dtype=np.float64).sum() + _TINY)


@kernel(_check_numpy)
def _check(where: np.ndarray, mean: np.ndarray, scale: np.ndarray, raw: np.ndarray) -> float:
    total = 0.0
    for i in range(len(where)):
        total += float((np.float32(raw[where[i]]) - mean[i]) * scale[i]) ** 2
    return math.log(total + _TINY)


def bind_spots(tables: Tables, spec: Input) -> SpotCheck:
    """A function from a result of `to_raw`, flattened, to the log of its mean squared Z score."""
    where = spot_positions(spec)
    arrays = checked(tables, {"mean": where.shape, "scale": where.shape})
    from_bytes, from_floats = bind_for_samples(_check, where.astype(np.uint32), *arrays)
    return lambda raw: from_bytes(raw) if raw.itemsize == 1 else from_floats(raw)


def export_spots(ops: Ops, tables: Tables, spec: Input, sample: Tensor, spread: Spread) -> Tensor:
    """The standardised signal, shape (1, 1), from the model's input tensor."""
    where = spot_positions(spec)
    mean, std = (np.array(values)[where % len(values)] for values in (spec.mean, spec.std))
    if spec.channels_first:
        row, column, channel = np.unravel_index(where, spec.shape)
        where = np.ravel_multi_index((channel, row, column), spec.tensor_shape)
    picked = ops.gather(ops.reshape(sample, (math.prod(spec.shape),)), where.astype(np.int32))
    values = ops.to_float(ops.reshape(picked, (1, len(where))))
    squares = ops.binary("SQUARED_DIFFERENCE", values, (tables["mean"] - mean) / std)
    signal = ops.unary("LOG", ops.dense(squares, np.square(tables["scale"] * std)[None], np.array([_TINY])))
    return ops.dense(signal, np.array([[1 / spread.width]]), np.array([-spread.centre / spread.width]))
