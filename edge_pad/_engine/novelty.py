"""How unlike the fitting data an input is, by two signals.

The first is the whitened distance from the answered class's centre, on features scaled to unit length (which separates
foreign inputs far better than raw ones). The covariance is a diagonal plus a few principal directions, so the check is
cheap enough for every answer.

The second is a spot check, which compares a few fixed positions of the raw input with their usual values. It notices
what deep layers have learned to ignore, such as another kind of background, a covered lens or a wrong pixel range, and
costs the same for any input size.
"""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from edge_pad._base import bind_for_samples, bind_kernel, kernel
from edge_pad._engine.scores import affine
from edge_pad._format import FALSE_ALARM_RATES, Input, Tables, checked, rows_of

DISTANCE_FLOOR = 1e-12

SPOT_HANDICAP = 1.5  # standard deviations. On photographs the check is blind, and must not drown the distance.

_SPOTS = 128
SPOT_FLOOR = 1e-6

SpotCheck = Callable[[np.ndarray], float]


def alarm_at(alarms: list[float] | None, rate: float) -> float:
    """The novelty that this share of familiar inputs exceeds. Without measured levels, it is taken to be normal."""
    if alarms is None:
        return NormalDist().inv_cdf(1 - rate)
    return float(np.interp(math.log(rate), np.log(FALSE_ALARM_RATES), alarms))


def unit_length(features: np.ndarray, width: int) -> np.ndarray:
    """Features summed over their cells, and scaled to length 1."""
    summed = features.reshape(*features.shape[:-1], -1, width).sum(-2)
    return summed / np.sqrt(np.square(summed).sum(-1, keepdims=True) + DISTANCE_FLOOR)


def squared_distance(tables: Tables, offset: np.ndarray) -> np.ndarray:
    """Of a difference between two unit-length features, or of each row of several."""
    white = offset * tables["scale"]
    return np.maximum(np.square(white).sum(-1) - np.square(white @ tables["basis"].T).sum(-1), 0)


def _distance_numpy(
    centre: np.ndarray, scale: np.ndarray, basis: np.ndarray, work: np.ndarray, features: np.ndarray, row: int
) -> float:
    offset = unit_length(features, len(scale)) - centre[row]
    return math.log(float(squared_distance({"scale": scale, "basis": basis}, offset)) + DISTANCE_FLOOR)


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
    factor = np.float32(1 / math.sqrt(length + DISTANCE_FLOOR))
    total = np.float32(0)
    for i in range(width):
        white[i] = (white[i] * factor - own[i]) * scale[i]
        total += white[i] * white[i]
    affine(basis, along, white, along)
    for i in range(len(along)):
        total -= along[i] * along[i]
    return math.log(DISTANCE_FLOOR if total < 0 else total + DISTANCE_FLOOR)


def bind_distance(tables: Tables, features: np.ndarray, width: int, classes: int) -> Callable[[int], float]:
    """A function from a row of `centre` to the log of the squared distance of `features` from it."""
    kept = rows_of(tables, "basis")
    arrays = checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
    return bind_kernel(_distance, *arrays, np.zeros(width + kept, np.float32), features, then=(0,))


def spot_positions(spec: Input) -> np.ndarray:
    """Indices into the flattened sample. Golden-ratio steps spread them evenly over rows, columns and channels."""
    size = math.prod(spec.shape)
    if size <= _SPOTS:
        return np.arange(size)
    return np.sort(np.arange(_SPOTS, dtype=np.int64) * 2654435769 % 2**32 * size >> 32)


def _check_numpy(where: np.ndarray, mean: np.ndarray, scale: np.ndarray, raw: np.ndarray) -> float:
    return math.log(np.square((raw[where] - mean) * scale, dtype=np.float64).sum() + SPOT_FLOOR)


@kernel(_check_numpy)
def _check(where: np.ndarray, mean: np.ndarray, scale: np.ndarray, raw: np.ndarray) -> float:
    total = 0.0
    for i in range(len(where)):
        total += float((np.float32(raw[where[i]]) - mean[i]) * scale[i]) ** 2
    return math.log(total + SPOT_FLOOR)


def bind_spots(tables: Tables, spec: Input) -> SpotCheck:
    """A function from a result of `to_raw`, flattened, to the log of its mean squared Z score."""
    where = spot_positions(spec)
    arrays = checked(tables, {"mean": where.shape, "scale": where.shape})
    from_bytes, from_floats = bind_for_samples(_check, where.astype(np.uint32), *arrays)
    return lambda raw: from_bytes(raw) if raw.itemsize == 1 else from_floats(raw)
