"""Fitting a head's tables: the paper's class means, whitened distances, ridge regression, and one hidden layer.

The last two imitate the model's logits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._base import softmax
from edge_pad._engine import Score, score_named
from edge_pad._format import Tables, as_stored, prefixed

SIGMA_FLOOR = 0.3  # of the table's mean sigma: a unit that never fires for a class has a sigma of zero
_UNITS = 96
_WEIGHTS = 64_000  # at most, in the hidden layer: several heads share a bundle's allowance, and a core's cache
_FEWEST_SAMPLES = 1000
_BATCH = 256
_EPOCHS = 20
_FEWEST_STEPS = 300
_TEMPERATURE = 2.0  # softer targets carry more of what the model knows about the runners-up


@dataclass(frozen=True)
class Examples:
    """Fitting samples. Classes are counted by table row."""

    features: np.ndarray  # (N, F)
    rows: np.ndarray  # (N,) the class that the exit should answer
    typical: np.ndarray  # (N,) bool: the samples that prior tables are made of
    logits: np.ndarray  # (N, K) the scores that a learned head should imitate
    weights: np.ndarray  # (N,) larger for rare classes, with mean 1
    seed: int = 0
    guess: np.ndarray | None = None  # (K, F) weights that may be nearly right already, up to a factor

    @property
    def classes(self) -> int:
        return self.logits.shape[1]

    def subset(self, index: np.ndarray) -> "Examples":
        per_sample = ("features", "rows", "typical", "logits", "weights")
        return replace(self, **{name: getattr(self, name)[index] for name in per_sample})

    def by_class(self) -> list[np.ndarray]:
        """For each class, its typical samples' positions. A class that has none borrows its others, or everyone's."""
        members = [np.flatnonzero(self.rows == row) for row in range(self.classes)]
        everyone = np.arange(len(self.rows))
        return [next(i for i in (own[self.typical[own]], own, everyone) if len(i)) for own in members]


def fit_means(examples: Examples) -> Tables:
    return {"mean": np.stack([examples.features[members].mean(0) for members in examples.by_class()])}


def fit_means_and_sigmas(examples: Examples) -> Tables:
    sigma = np.stack([examples.features[members].std(0) for members in examples.by_class()])
    return {**fit_means(examples), "sigma": np.maximum(sigma, SIGMA_FLOOR * sigma.mean() or 1.0)}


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


def fit_hidden_layer(examples: Examples) -> Tables | None:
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


@dataclass(frozen=True)
class Method:
    """A way to make a head: a score of the runtime, and a function that fits its tables."""

    name: str  # of its score, in the bundle
    option: str  # the value of --score that selects it
    fit: Callable[[Examples], Tables | None]  # None where the examples do not suit it
    slow_to_fit: bool = False  # then it is tried only where the quick methods show promise

    @property
    def score(self) -> Score:
        return score_named(self.name)


TRAINED = Method("ridge", "learned", fit_ridge)  # a trained preview brings the tables of this score with it
METHODS = [
    Method("kl", "kl", fit_means),
    TRAINED,
    Method("network", "learned", fit_hidden_layer, slow_to_fit=True),
    Method("whitened", "whitened", fit_whitened),
    Method("z", "z", fit_means_and_sigmas),
]


def methods_for(option: str) -> list[Method]:
    """The paper's scores never win a plan on their own merit, so `auto` does not spend time on them."""
    if option == "auto":
        return [method for method in METHODS if method.score.by_gap]
    return [method for method in METHODS if method.option == option]
