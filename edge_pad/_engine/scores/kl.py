"""The paper's KL score: KL(sample || class mean), both normalised to sum to 1.

Negative activations count as zero. Every share is then floored, so that a silent unit costs a finite amount.
"""

from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._engine.scores.score import Score, affine, best_and_gap
from edge_pad._format import Tables

FLOOR = 1e-4  # as a part of the even share, 1 / features
_TINY = 1e-30


def _distribution(values: np.ndarray) -> np.ndarray:
    positive = np.maximum(values, 0)
    distribution = positive / (positive.sum(-1, keepdims=True) + _TINY)
    return (distribution + FLOOR / values.shape[-1]) / (1 + FLOOR)


def _apply(tables: Tables, features: np.ndarray) -> np.ndarray:
    distribution = _distribution(features)
    return distribution @ np.log(_distribution(tables["mean"])).T - (distribution * np.log(distribution)).sum(
        -1, keepdims=True
    )


def _score_numpy(
    log_means: np.ndarray, distribution: np.ndarray, features: np.ndarray, out: np.ndarray
) -> tuple[int, float]:
    distribution[:] = _distribution(features)
    out[:] = log_means @ distribution - distribution @ np.log(distribution)
    return int(out.argmax()), float(out.max())


@kernel(_score_numpy)
def _score(log_means: np.ndarray, distribution: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    total = np.float32(0)
    for i in range(len(features)):
        total += max(features[i], np.float32(0))
    factor = np.float32(1 / ((total + _TINY) * (1 + FLOOR)))
    floor = np.float32(FLOOR / len(features) / (1 + FLOOR))
    entropy = np.float32(0)
    for i in range(len(features)):
        distribution[i] = max(features[i], np.float32(0)) * factor + floor
        entropy -= distribution[i] * np.log(distribution[i])
    out[:] = entropy
    affine(log_means, out, distribution, out)
    best = best_and_gap(out)[0]
    return best, float(out[best])


def _bind(mean: np.ndarray, features: np.ndarray, out: np.ndarray) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_score, np.log(_distribution(mean)), np.zeros_like(features), features, out)


def _export(ops: Ops, tables: Tables, features: Tensor) -> Tensor:
    width = features.shape[-1]
    ones = np.ones((1, width))
    positive = ops.unary("RELU", features)
    total = ops.dense(positive, ones * (1 + FLOOR), np.array([_TINY]))
    distribution = ops.binary("ADD", ops.binary("DIV", positive, total), FLOOR / width / (1 + FLOOR))
    own = ops.dense(ops.binary("MUL", distribution, ops.unary("LOG", distribution)), ones)
    return ops.binary("SUB", ops.dense(distribution, np.log(_distribution(tables["mean"]))), own)


KL = Score(False, lambda _, width, classes: {"mean": (classes, width)}, _apply, _bind, _export)
