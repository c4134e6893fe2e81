"""The chance that a shortcut's answer is not the whole model's, learned while the stream runs.

It is a logistic regression with a Gaussian belief about its weights, which each checked answer sharpens. A wrong risk
costs time, and never the bound.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from edge_pad._base import bind_kernel, kernel

_FORGETTING = 2e-4  # with each lesson the belief widens this far back toward the prior, so that it follows the scene
_LARGEST_WEIGHT = 100.0


class Belief(msgspec.Struct, frozen=True):
    weights: list[float]
    covariance: list[list[float]]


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
    """`judge` takes a tuple with a float for each weight. `learn` takes the loss that the answer proves to have."""

    def __init__(self, weights: Sequence[float], variances: Sequence[float]) -> None:
        self._weights, prior = np.array(weights, np.float64), np.diag(np.array(variances, np.float64))
        self._covariance, self.features = prior.copy(), np.zeros(len(weights))
        self.judge = bind_kernel(_judge, self._weights, self.features, then=((0.0,) * len(weights),))
        gain = np.zeros(len(weights))
        self.learn = bind_kernel(_learn, self._weights, self._covariance, prior, self.features, gain, then=(0.0,))

    def belief(self) -> Belief:
        return Belief(self._weights.tolist(), self._covariance.tolist())

    def accepts(self, belief: Belief) -> bool:
        size = len(self._weights)
        if [len(row) for row in (belief.weights, *belief.covariance)] != [size] * (size + 1):
            return False
        covariance = np.array(belief.covariance)
        if not (np.abs([belief.weights, *belief.covariance]) <= _LARGEST_WEIGHT).all():
            return False
        return bool(np.allclose(covariance, covariance.T) and np.linalg.eigvalsh(covariance).min() > 0)

    def adopt(self, belief: Belief) -> None:
        self._weights[:], self._covariance[:] = belief.weights, belief.covariance
