"""Scores that fold into one classes x features matrix."""

from functools import partial

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._engine.scores.score import Score, affine, best_and_gap, best_and_gap_numpy


def _score_numpy(weights: np.ndarray, bias: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    out[:] = weights @ features + bias
    return best_and_gap_numpy(out)


@kernel(_score_numpy)
def _score(weights: np.ndarray, bias: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    affine(weights, bias, features, out)
    return best_and_gap(out)


LINEAR = Score(
    by_gap=True,
    shapes=lambda tables, features, classes: {"weights": (classes, features), "bias": (classes,)},
    apply=lambda tables, features: features @ tables["weights"].T + tables["bias"],
    bind=partial(bind_kernel, _score),
    export=lambda ops, tables, features: ops.dense(features, tables["weights"], tables["bias"]),
)
