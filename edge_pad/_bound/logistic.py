"""Logistic regression on a few columns, for error rates and confidence."""

import numpy as np

from edge_pad._base import sigmoid


def fit_logistic(
    columns: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Slopes and intercept. Targets may be soft; they are pulled in a little, so that separable data has a fit."""
    weights = np.ones(len(targets)) if weights is None else weights
    pull = 0.25 / (weights.sum() + 1)
    targets = targets * (1 - 2 * pull) + pull
    centre, spread = columns.mean(0), columns.std(0) + 1e-9
    x = np.column_stack([(columns - centre) / spread, np.ones(len(targets))])
    ridge = np.diag([0.1] * columns.shape[1] + [1e-6])
    beta = np.zeros(x.shape[1])
    for _ in range(50):
        chances = sigmoid(x @ beta)
        curvature = (x.T * (weights * (chances * (1 - chances) + 1e-9))) @ x + ridge
        step = np.linalg.solve(curvature, x.T @ (weights * (targets - chances)) - ridge @ beta)
        beta += step / max(1.0, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-5:
            break
    slopes = beta[:-1] / spread
    return slopes, float(beta[-1] - slopes @ centre)
