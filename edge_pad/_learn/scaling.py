"""The learner's inputs: checked, centred and scaled, so that one wild value cannot take over."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError

FEWEST_FOR_A_CENTRE = 10

_WILD = 6.0  # times the usual length of a sample
_LONGEST_BELIEVED = 100.0  # a stronger pull would cancel a float32 covariance to noise
_LONGEST = 1e6  # the squares of longer samples would overflow float32


@dataclass(frozen=True)
class Scaling:
    """Gives the usual sample a length of 1, which the priors assume."""

    centre: np.ndarray
    scale: float

    @classmethod
    def of(cls, x: np.ndarray, centred: bool) -> "Scaling":
        """The mean and the root mean squared distance from it, leaving out wild samples."""
        lengths = _lengths(x.astype(np.float64) - (np.median(x, 0) if centred else 0))
        usual = np.quantile(lengths, 0.75, method="lower")
        tame = (x[lengths <= _WILD * usual] if usual else x).astype(np.float64)
        centre = tame.mean(0) if centred else np.zeros(x.shape[1])
        return cls(centre.astype(np.float32), float(np.sqrt(np.square(tame - centre).sum(1).mean())) or 1.0)

    def apply(self, x: np.ndarray) -> np.ndarray:
        if x.shape[1] != len(self.centre):
            raise EdgePadError(f"The learner takes {len(self.centre)} features a sample, not {x.shape[1]}.")
        scaled = np.subtract(x, self.centre, dtype=np.float64) / self.scale
        return (scaled / np.maximum(_lengths(scaled) / _LONGEST, 1)[:, None]).astype(np.float32)


def are_wild(scaled: np.ndarray) -> np.ndarray:
    return _lengths(scaled) > _WILD


def weights_of(scaled: np.ndarray, believed: np.ndarray) -> np.ndarray:
    """1 for most samples. A sample's pull grows with its squared length, so a wild one's is cut to a usual one's.

    `believed` marks the samples of classes that do lie far out.
    """
    squares = np.maximum(np.square(scaled, dtype=np.float64).sum(1), _WILD**2)
    doubted = np.maximum((_WILD**2 / squares) ** 3, 1 / squares)
    return np.where(believed, np.minimum(_LONGEST_BELIEVED**2 / squares, 1), doubted)


def _lengths(x: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(x).sum(1))


def as_matrix(X: Any) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            x = np.asarray(X, np.float32)
    except (TypeError, ValueError, OverflowError) as error:
        raise EdgePadError(f"X must be an array of numbers: {error}") from error
    if x.ndim != 2 or not x.size:
        raise EdgePadError(f"X must have the shape (samples, features), not {x.shape}. Pass one sample as [x].")
    if not np.isfinite(x).all():
        raise EdgePadError("X holds NaN, infinity, or a value too large for float32. Remove or repair those samples.")
    return x


def as_labels(y: Any, count: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise EdgePadError(f"y must hold one label for each of the {count} samples, but has the shape {labels.shape}.")
    if labels.dtype == object:  # as pandas gives text
        kinds = {isinstance(label, str) for label in labels}
        labels = np.array(labels.tolist())
        if len(kinds) > 1 or labels.dtype == object:
            raise EdgePadError("Labels must be all text or all numbers, and none may be missing.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise EdgePadError("y holds NaN or infinity.")
    return labels
