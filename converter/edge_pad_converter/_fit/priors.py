"""Prior tables: what is typical of each class's activations, and of the raw input."""

import math

import numpy as np

from edge_pad._engine import unit_length
from edge_pad._format import Tables
from edge_pad_converter._fit.examples import Examples

SIGMA_FLOOR = 0.3  # of the table's mean sigma: a unit that never fires for a class has a sigma of zero
_DIRECTIONS = 16


def fit_means(examples: Examples) -> Tables:
    return {"mean": np.stack([examples.features[members].mean(0) for members in examples.by_class()])}


def fit_means_and_sigmas(examples: Examples) -> Tables:
    sigma = np.stack([examples.features[members].std(0) for members in examples.by_class()])
    return {**fit_means(examples), "sigma": np.maximum(sigma, SIGMA_FLOOR * sigma.mean() or 1.0)}


def fit_novelty(examples: Examples, width: int) -> Tables:
    """The inverse covariance is S (I - B'B) S, with S = diag(scale) and B = basis.

    The last row of `centre` is the mean of all samples. It serves the classes that had none.
    """
    units = unit_length(examples.features, width)
    centre = np.stack([*(units[members].mean(0) for members in examples.by_class()), units.mean(0)])
    units -= centre[examples.rows]
    variance = np.square(units).mean(0)
    scale = (variance + 0.1 * variance.mean() + 1e-8) ** -0.5
    units *= scale
    values, vectors = np.linalg.eigh(units.T @ units / len(units))
    kept = max(1, min(_DIRECTIONS, width // 2))
    rest = max(float(values[:-kept].sum()) / max(width - kept, 1), 1e-3)
    basis = vectors[:, -kept:] * np.sqrt(1 - rest / np.maximum(values[-kept:], rest))
    return {"centre": centre, "scale": scale / math.sqrt(rest), "basis": basis.T}


def fit_spots(values: np.ndarray) -> Tables:
    """From the fitting samples' values at `spot_positions`."""
    variance = values.var(0)
    return {"mean": values.mean(0), "scale": ((variance + (0.05 * variance.mean() or 1.0)) * len(variance)) ** -0.5}
