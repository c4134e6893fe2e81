"""Small heads fitted to the model's own outputs: ridge regression on its logits, and one hidden layer."""

from collections.abc import Callable

import numpy as np

from edge_pad._jit import bound, kernel
from edge_pad._ops import Ops, Tensor
from edge_pad._scores._base import Examples, Score, affine, best_and_gap, best_and_gap_numpy
from edge_pad._scores._linear import fold, linear_score, standardise
from edge_pad._stats import softmax
from edge_pad._tables import Shapes, Tables, prefixed, rows_of

_UNITS = 96
_WEIGHTS = 64_000  # at most, in the hidden layer: several heads share a bundle's allowance, and a core's cache
_FEWEST_SAMPLES = 1000
_BATCH = 256
_EPOCHS = 20
_FEWEST_STEPS = 300
_TEMPERATURE = 2.0  # softer targets carry more of what the model knows about the runners-up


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
    values, vectors = np.linalg.eigh(features.T @ features)
    values = np.maximum(values, 0).astype(np.float64)
    projected = vectors.T @ (features.T @ targets)
    energy, total = np.square(projected, dtype=np.float64).sum(1), np.square(targets, dtype=np.float64).sum()

    def cross_validation_error(ridge: float) -> float:
        """Generalised cross-validation (Golub, Heath and Wahba, 1979)."""
        residual = total - (energy * (values + 2 * ridge) / (values + ridge) ** 2).sum()
        return max(residual, 0) / max(count - 1 - (values / (values + ridge)).sum(), 1e-3) ** 2

    ridge = min(count * np.logspace(-4, 1, 16), key=cross_validation_error)
    return fold(start + (vectors @ (projected / (values + ridge)[:, None])).T, bias, centre, spread)


def _fit_network(examples: Examples) -> Tables | None:
    count, width = examples.features.shape
    units = min(_UNITS, _WEIGHTS // width // 16 * 16)
    if count < _FEWEST_SAMPLES or units < 32 or examples.classes > units:
        return None
    features, centre, spread = standardise(examples.features)
    # Neighbouring cells are strongly correlated. Descending in a partly whitened basis converges much sooner.
    values, vectors = np.linalg.eigh(features.T @ features / count)
    basis = (vectors * (np.maximum(values, 0) + 0.05) ** -0.25).astype(np.float32)
    targets = softmax(examples.logits / _TEMPERATURE).astype(np.float32)
    first, first_bias, second, second_bias = _descend(features @ basis, targets, examples.weights, units, examples.seed)
    hidden = prefixed("hidden", fold(first @ basis.T, first_bias, centre, spread))
    return {**hidden, "weights": second * _TEMPERATURE, "bias": second_bias * _TEMPERATURE}


def _descend(x: np.ndarray, targets: np.ndarray, weights: np.ndarray, units: int, seed: int) -> list[np.ndarray]:
    """AdamW on the weighted cross-entropy, with a rate that rises briefly and then falls to zero."""
    rng = np.random.default_rng(seed)
    width, classes = x.shape[1], targets.shape[1]
    starts = [rng.normal(0, width**-0.5, (units, width)), np.zeros(units)]
    starts += [rng.normal(0, units**-0.5, (classes, units)), np.zeros(classes)]
    first, first_bias, second, second_bias = parameters = [start.astype(np.float32) for start in starts]
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in parameters]
    steps = max(_FEWEST_STEPS, _EPOCHS * len(x) // _BATCH)
    for step in range(1, steps + 1):
        batch = rng.integers(len(x), size=_BATCH)
        inputs = x[batch]
        hidden = np.maximum(inputs @ first.T + first_bias, 0)
        error = (softmax(hidden @ second.T + second_bias) - targets[batch]) * (weights[batch, None] / _BATCH)
        back = (error @ second) * (hidden > 0)
        gradients = [back.T @ inputs, back.sum(0), error.T @ hidden, error.sum(0)]
        rate = 8e-3 * min(step / 30, 1 - step / (steps + 1))
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            parameter *= 1 - 0.5 * rate
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)
    return parameters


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
    return bound(_score, *arrays, np.zeros(len(arrays[0]), np.float32))


def _export(ops: Ops, tables: Tables, features: Tensor) -> Tensor:
    hidden = ops.dense(features, tables["hidden/weights"], tables["hidden/bias"], relu=True)
    return ops.dense(hidden, tables["weights"], tables["bias"])


SCORES = (
    linear_score("ridge", "learned", fit_ridge),
    Score("network", "learned", True, _fit_network, _shapes, _apply, _bind, _export, slow_to_fit=True),
)
