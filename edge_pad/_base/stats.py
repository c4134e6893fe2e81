"""Small statistics that both sides need, in NumPy alone."""

import math
from functools import lru_cache

import numpy as np


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def log_odds(chance: float, floor: float = 1e-12) -> float:
    return math.log(max(chance, floor) / max(1 - chance, floor))


@lru_cache(maxsize=4)
def _log_factorials(size: int) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, size + 1)))])


def binomial_pmf(k: np.ndarray, n: np.ndarray | int, p: float) -> np.ndarray:
    """P(X = k) for X ~ Binomial(n, p), with 0 < p < 1; zero where k is out of range."""
    table = _log_factorials(1 << int(np.max(n)).bit_length())
    inside = np.clip(k, 0, n)
    ways = table[n] - table[inside] - table[n - inside]
    return np.where(k == inside, np.exp(ways + inside * math.log(p) + (n - inside) * math.log1p(-p)), 0.0)


def binomial_cdf(k: int, n: int, p: float) -> float:
    """P(X <= k). Certifying calls this thousands of times, so it does without `binomial_pmf`'s checks."""
    table, counts = _log_factorials(1 << int(n).bit_length()), np.arange(min(k, n) + 1)
    logs = counts * math.log(p / (1 - p)) - table[counts] - table[n - counts]
    return float(np.exp(logs + (table[n] + n * math.log1p(-p))).sum())


@lru_cache(maxsize=4096)
def upper_limit(k: int, n: int, level: float) -> float:
    """The exact (Clopper-Pearson) one-sided limit on a rate, after `k` events in `n` trials."""
    if k >= n:
        return 1.0
    low, high = k / n, 1.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if binomial_cdf(k, n, middle) > 1 - level else (low, middle)
    return high


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The expected calibration error over ten bins of equal width."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(confidence))
