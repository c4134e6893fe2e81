"""The paper's Z score: the mean over units of |x - class mean| / class sigma."""

from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._engine.scores.score import Score, best_and_gap
from edge_pad._format import Shapes, Tables


def _shapes(tables: Tables, features: int, classes: int) -> Shapes:
    return {"mean": (classes, features), "sigma": (classes, features)}


def _weights(sigma: np.ndarray) -> np.ndarray:
    return 1 / (np.maximum(sigma, np.float32(1e-30)) * sigma.shape[1])


def _apply(tables: Tables, features: np.ndarray) -> np.ndarray:
    pairs = zip(tables["mean"], _weights(tables["sigma"]), strict=True)
    return -np.stack([np.abs(features - mean) @ weights for mean, weights in pairs], axis=-1)


def _score_numpy(mean: np.ndarray, weights: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    out[:] = -(np.abs(features - mean) * weights).sum(1)
    return int(out.argmax()), float(out.max())


@kernel(_score_numpy)
def _score(mean: np.ndarray, weights: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    for row in range(len(out)):
        centre, weight = mean[row], weights[row]
        total = np.float32(0)
        for i in range(len(features)):
            total += abs(features[i] - centre[i]) * weight[i]
        out[row] = -total
    best = best_and_gap(out)[0]
    return best, float(out[best])


def _bind(
    mean: np.ndarray, sigma: np.ndarray, features: np.ndarray, out: np.ndarray
) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_score, mean, _weights(sigma), features, out)


def _export(ops: Ops, tables: Tables, features: Tensor) -> Tensor:
    classes, width = tables["mean"].shape
    terms = ops.binary("MUL", ops.unary("ABS", ops.binary("SUB", features, tables["mean"])), _weights(tables["sigma"]))
    return ops.reshape(ops.dense(terms, -np.ones((1, width))), (1, classes))


Z = Score(False, _shapes, _apply, _bind, _export)
