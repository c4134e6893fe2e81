"""The chance that a shortcut's answer is not the whole model's, learned while the stream runs.

It is a logistic regression with a Gaussian belief about its weights, which each checked answer sharpens. A wrong risk
costs time, and never the bound.
"""

import math
from typing import Any

import msgspec
import numpy as np

from edge_pad._base import bind_kernel, kernel

_FORGETTING = 1e-4  # with each lesson the belief widens this far back toward the prior, so that it follows the scene
_LARGEST_WEIGHT = 100.0
_NAMES_IN_VERSION_2 = (
    "distance", "safety", "steady_safety", "age", "constant", "margin", "steady_margin", "third_class", "flicker",
    "volatility",
)  # fmt: skip


class Belief(msgspec.Struct, frozen=True):
    weights: list[float]
    covariance: list[list[float]]
    names: tuple[str, ...] = _NAMES_IN_VERSION_2

    def is_sound(self) -> bool:
        rows, size = [self.weights, *self.covariance], len(self.names)
        if not size or [len(row) for row in rows] != [size] * (size + 1) or not (np.abs(rows) <= _LARGEST_WEIGHT).all():
            return False
        covariance = np.array(self.covariance)
        return bool(np.allclose(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0)


def _learn_numpy(
    weights: np.ndarray, covariance: np.ndarray, prior: np.ndarray, features: np.ndarray, gain: np.ndarray, wrong: float
) -> None:
    risk = 0.5 + 0.5 * math.tanh(0.5 * float(weights @ features))
    gain[:] = covariance @ features
    slope = risk * (1 - risk)
    shrink = 1 / (1 + slope * float(gain @ features))
    weights += gain * (shrink * (wrong - risk))
    covariance -= np.outer(gain, gain) * (slope * shrink)
    covariance += _FORGETTING * (prior - covariance)


@kernel(_learn_numpy, exact=True)
def _learn(
    weights: np.ndarray, covariance: np.ndarray, prior: np.ndarray, features: np.ndarray, gain: np.ndarray, wrong: float
) -> None:
    log_odds = doubt = 0.0
    for i in range(len(weights)):
        log_odds += weights[i] * features[i]
        gain[i] = 0.0
        for j in range(len(weights)):
            gain[i] += covariance[i, j] * features[j]
        doubt += gain[i] * features[i]
    risk = 0.5 + 0.5 * math.tanh(0.5 * log_odds)
    slope = risk * (1 - risk)
    shrink = 1 / (1 + slope * doubt)
    for i in range(len(weights)):
        weights[i] += gain[i] * (shrink * (wrong - risk))
        for j in range(len(weights)):
            covariance[i, j] -= gain[i] * gain[j] * (slope * shrink)
            covariance[i, j] += _FORGETTING * (prior[i, j] - covariance[i, j])


def _judge_numpy(weights: np.ndarray, features: np.ndarray, evidence: tuple[float, ...]) -> float:
    features[:] = evidence
    return 0.5 + 0.5 * math.tanh(0.5 * float(weights @ features))


@kernel(_judge_numpy, exact=True)
def _judge(weights: np.ndarray, features: np.ndarray, evidence: tuple[float, ...]) -> float:
    log_odds = 0.0
    for i in range(len(weights)):
        features[i] = evidence[i]
        log_odds += weights[i] * features[i]
    return 0.5 + 0.5 * math.tanh(0.5 * log_odds)


class Risk:
    """`weights` and `variances` are named tuples of the evidence, and `judge` takes a plain tuple in their order.

    `learn` takes the loss that the answer that was judged last proves to have.
    """

    def __init__(self, weights: Any, variances: Any) -> None:
        self._names: tuple[str, ...] = weights._fields
        self._weights, self._prior = np.array(weights, np.float64), np.diag(np.array(variances, np.float64))
        self._covariance, features, gain = self._prior.copy(), np.zeros(len(weights)), np.zeros(len(weights))
        self.judge = bind_kernel(_judge, self._weights, features, then=((0.0,) * len(weights),))
        self.learn = bind_kernel(_learn, self._weights, self._covariance, self._prior, features, gain, then=(0.0,))

    def belief(self) -> Belief:
        return Belief(self._weights.tolist(), self._covariance.tolist(), self._names)

    def adopt(self, belief: Belief) -> None:
        """Take over what a sound belief says about evidence of the same names."""
        shared = [name for name in self._names if name in belief.names]
        own, other = (np.array([names.index(name) for name in shared], int) for names in (self._names, belief.names))
        self._weights[own], self._covariance[:] = np.array(belief.weights)[other], self._prior
        self._covariance[np.ix_(own, own)] = np.array(belief.covariance)[np.ix_(other, other)]
