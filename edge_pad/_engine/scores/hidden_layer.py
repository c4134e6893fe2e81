"""A small net with one hidden layer."""

from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._engine.scores.score import Score, affine, best_and_gap, best_and_gap_numpy
from edge_pad._format import Shapes, Tables, rows_of


def _shapes(tables: Tables, features: int, classes: int) -> Shapes:
    units = rows_of(tables, "hidden/bias")
    hidden: Shapes = {"hidden/weights": (units, features), "hidden/bias": (units,)}
    return {**hidden, "weights": (classes, units), "bias": (classes,)}


def _apply(tables: Tables, features: np.ndarray) -> np.ndarray:
    hidden = np.maximum(features @ tables["hidden/weights"].T + tables["hidden/bias"], 0)
    return hidden @ tables["weights"].T + tables["bias"]


def _score_numpy(
    first: np.ndarray, first_bias: np.ndarray, second: np.ndarray, second_bias: np.ndarray,
    features: np.ndarray, out: np.ndarray, hidden: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    out[:] = second @ np.maximum(first @ features + first_bias, 0) + second_bias
    return best_and_gap_numpy(out)


@kernel(_score_numpy)
def _score(
    first: np.ndarray, first_bias: np.ndarray, second: np.ndarray, second_bias: np.ndarray,
    features: np.ndarray, out: np.ndarray, hidden: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    affine(first, first_bias, features, hidden)
    for unit in range(len(hidden)):
        if hidden[unit] < 0:
            hidden[unit] = 0
    affine(second, second_bias, hidden, out)
    return best_and_gap(out)


def _bind(*arrays: np.ndarray) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_score, *arrays, np.zeros(len(arrays[0]), np.float32))


def _export(ops: Ops, tables: Tables, features: Tensor) -> Tensor:
    hidden = ops.dense(features, tables["hidden/weights"], tables["hidden/bias"], relu=True)
    return ops.dense(hidden, tables["weights"], tables["bias"])


HIDDEN_LAYER = Score(True, _shapes, _apply, _bind, _export)
