"""The paper's KL score: KL(sample || class mean), both normalised to sum to 1.

Negative activations count as zero. Every share is then floored, so that a silent unit costs a finite amount.
"""

from collections.abc import Callable

import numpy as np

from edge_pad._jit import bound, kernel
from edge_pad._ops import Ops, Tensor
from edge_pad._scores._base import Examples, Score, affine, best_and_gap
from edge_pad._tables import Tables

FLOOR = 1e-4  # as a part of the even share, 1 / features
_TINY = 1e-30


def _shares(values: np.ndarray) -> np.ndarray:
    positive = np.maximum(values, 0)
    shares = positive / (positive.sum(-1, keepdims=True) + _TINY)
    return (shares + FLOOR / values.shape[-1]) / (1 + FLOOR)


def fit(examples: Examples) -> Tables:
    return {"mean": np.stack([examples.features[members].mean(0) for members in examples.by_class()])}


def apply(tables: Tables, features: np.ndarray) -> np.ndarray:
    shares = _shares(features)
    return shares @ np.log(_shares(tables["mean"])).T - (shares * np.log(shares)).sum(-1, keepdims=True)


def _score_numpy(log_means: np.ndarray, shares: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    shares[:] = _shares(features)
    out[:] = log_means @ shares - shares @ np.log(shares)
    return int(out.argmax()), float(out.max())


@kernel(_score_numpy)
def _score(log_means: np.ndarray, shares: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    total = np.float32(0)
    for i in range(len(features)):
        total += max(features[i], np.float32(0))
    factor = np.float32(1 / ((total + _TINY) * (1 + FLOOR)))
    floor = np.float32(FLOOR / len(features) / (1 + FLOOR))
    entropy = np.float32(0)
    for i in range(len(features)):
        shares[i] = max(features[i], np.float32(0)) * factor + floor
        entropy -= shares[i] * np.log(shares[i])
    out[:] = entropy
    affine(log_means, out, shares, out)
    best = best_and_gap(out)[0]
    return best, float(out[best])


def _bind(mean: np.ndarray, features: np.ndarray, out: np.ndarray) -> Callable[[], tuple[int, float]]:
    return bound(_score, np.log(_shares(mean)), np.zeros_like(features), features, out)


def _export(ops: Ops, tables: Tables, features: Tensor) -> Tensor:
    width = features.shape[-1]
    ones = np.ones((1, width))
    positive = ops.unary("RELU", features)
    total = ops.dense(positive, ones * (1 + FLOOR), np.array([_TINY]))
    shares = ops.binary("ADD", ops.binary("DIV", positive, total), FLOOR / width / (1 + FLOOR))
    own = ops.dense(ops.binary("MUL", shares, ops.unary("LOG", shares)), ones)
    return ops.binary("SUB", ops.dense(shares, np.log(_shares(tables["mean"]))), own)


SCORES = (Score("kl", "kl", False, fit, lambda _, width, classes: {"mean": (classes, width)}, apply, _bind, _export),)
