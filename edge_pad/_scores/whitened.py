"""Z scores after removing the correlation between units, with one shrunk within-class covariance.

The part of the squared distance that is the same for every class drops out of the ranking, and what is left is linear.
"""

import numpy as np

from edge_pad._scores._base import Examples
from edge_pad._scores._linear import fold, linear_score, standardise
from edge_pad._tables import Tables


def _fit(examples: Examples) -> Tables:
    features, centre, spread = standardise(examples.features)
    means = np.stack([features[members].mean(0) for members in examples.by_class()])
    features -= means[examples.rows]
    count, width = features.shape
    covariance = (features.T @ features).astype(np.float64) / count
    shrinkage = max(1e-3, (width / (width + count)) ** 2) * (np.trace(covariance) / width or 1.0)
    weights = np.linalg.solve(covariance + shrinkage * np.eye(width), means.T).T
    return fold(weights, -0.5 * (weights * means).sum(1), centre, spread)


SCORES = (linear_score("whitened", "whitened", _fit),)
