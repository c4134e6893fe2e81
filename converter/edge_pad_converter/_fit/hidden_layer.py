"""Fitting a head with one hidden layer, which imitates the model's outputs."""

import numpy as np

from edge_pad._base import softmax
from edge_pad._format import Tables, prefixed
from edge_pad_converter._fit.examples import Examples
from edge_pad_converter._fit.linear import fold, standardise

_UNITS = 96
_WEIGHTS = 64_000  # at most, in the hidden layer: several heads share a bundle's allowance, and a core's cache
_FEWEST_SAMPLES = 1000
_BATCH = 256
_EPOCHS = 20
_FEWEST_STEPS = 300
_TEMPERATURE = 2.0  # softer targets carry more of what the model knows about the runners-up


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
