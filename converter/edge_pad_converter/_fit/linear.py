"""Fitting heads that are one matrix: whitened distances, and ridge regression on the model's logits."""

import numpy as np

from edge_pad._format import Tables, as_stored
from edge_pad_converter._fit.examples import Examples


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


def fit_whitened(examples: Examples) -> Tables:
    """Z scores after removing the correlation between units, with one shrunk within-class covariance.

    The part of the squared distance that is the same for every class drops out of the ranking. What is left is linear.
    """
    features, centre, spread = standardise(examples.features)
    means = np.stack([features[members].mean(0) for members in examples.by_class()])
    features -= means[examples.rows]
    count, width = features.shape
    covariance = (features.T @ features).astype(np.float64) / count
    shrinkage = max(1e-3, (width / (width + count)) ** 2) * (np.trace(covariance) / width or 1.0)
    weights = np.linalg.solve(covariance + shrinkage * np.eye(width), means.T).T
    return fold(weights, -0.5 * (weights * means).sum(1), centre, spread)


def _principal_axes(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of X'X. With fewer samples than features, XX' gives those that are not zero."""
    is_wide = len(features) < features.shape[1]
    values, vectors = np.linalg.eigh(features @ features.T if is_wide else features.T @ features)
    if is_wide:
        kept = values > 1e-6 * values[-1]
        values, vectors = values[kept], features.T @ (vectors[:, kept] / np.sqrt(values[kept]))
    return np.maximum(values, 0).astype(np.float64), vectors


def fit_ridge(examples: Examples) -> Tables:
    """Shrinks towards the best multiple of the guess, which few samples could not find by themselves."""
    features, centre, spread = standardise(examples.features)
    count = len(features)
    bias = examples.logits.mean(0)
    targets = examples.logits - bias
    start = np.zeros((examples.classes, len(spread)), np.float32)
    if examples.guess is not None:
        guessed = features @ (examples.guess * spread).T
        factor = max(float(np.vdot(guessed, targets) / (np.vdot(guessed, guessed) + 1e-30)), 0)
        start, targets = factor * examples.guess * spread, targets - factor * guessed
    values, vectors = _principal_axes(features)
    projected = vectors.T @ (features.T @ targets)
    energy, total = np.square(projected, dtype=np.float64).sum(1), np.square(targets, dtype=np.float64).sum()

    def cross_validation_error(ridge: float) -> float:
        """Generalised cross-validation (Golub, Heath and Wahba, 1979)."""
        residual = total - (energy * (values + 2 * ridge) / (values + ridge) ** 2).sum()
        return max(residual, 0) / max(count - 1 - (values / (values + ridge)).sum(), 1e-3) ** 2

    ridge = min(count * np.logspace(-4, 1, 16), key=cross_validation_error)
    return fold(start + (vectors @ (projected / (values + ridge)[:, None])).T, bias, centre, spread)
