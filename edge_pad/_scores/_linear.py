"""Scores that fold into one classes x features matrix."""

from collections.abc import Callable

import numpy as np

from edge_pad._jit import kernel
from edge_pad._scores._base import Examples, Score, affine, best_and_gap, best_and_gap_numpy, binder
from edge_pad._tables import Tables, as_stored


def standardise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(features - centre) / spread, the centre and the spread. Near-constant features are not blown up."""
    centre = features.mean(0)
    standard = features - centre
    variance = np.einsum("ij,ij->j", standard, standard) / len(standard)
    spread = np.sqrt(variance + 1e-3 * variance.mean() + 1e-30)
    standard /= spread
    return standard, centre, spread


def fold(weights: np.ndarray, bias: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> dict[str, np.ndarray]:
    """A layer on standardised features as a layer on raw ones. The bias absorbs the weights' float16 rounding."""
    rounded = as_stored({"weights": weights / spread})["weights"]
    return {"weights": rounded, "bias": bias - rounded @ centre}


def _score_numpy(weights: np.ndarray, bias: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    out[:] = weights @ features + bias
    return best_and_gap_numpy(out)


@kernel(_score_numpy)
def _score(weights: np.ndarray, bias: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    affine(weights, bias, features, out)
    return best_and_gap(out)


def linear_score(name: str, option: str, fit: Callable[[Examples], Tables | None]) -> Score:
    return Score(
        name=name,
        option=option,
        by_gap=True,
        fit=fit,
        shapes=lambda tables, features, classes: {"weights": (classes, features), "bias": (classes,)},
        apply=lambda tables, features: features @ tables["weights"].T + tables["bias"],
        bind=binder(_score),
        export=lambda ops, tables, features: ops.dense(features, tables["weights"], tables["bias"]),
    )
