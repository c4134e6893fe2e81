"""The tests behind the bound. A loss is 1 where an exit harms an answer, -1 where it mends one, and otherwise 0."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from edge_pad._base import binomial_cdf, binomial_pmf, upper_limit
from edge_pad._format import Metric

_NUISANCE_PART = 0.05  # of the allowed failure rate, spent on bounding how often the loss is not zero
_WORTH_REFINING = 20_000  # samples; a conversion uses no more


def disagreement_holds(losses: np.ndarray, budget: float, level: float) -> bool:
    """The exact binomial test."""
    return binomial_cdf(int(losses.sum()), len(losses), budget) <= 1 - level


def accuracy_holds(losses: np.ndarray, budget: float, level: float) -> bool:
    """An exact unconditional test of the mean loss, with the nuisance parameter bounded (Berger and Boos, 1994).

    Let q be the chance of a loss other than 0. If the mean loss were the budget, such a loss would be +1 with chance
    (1 + budget / q) / 2. We take the worst chance of a total this low over every q that the samples allow. Few
    discordant samples mean a small q, and so a much tighter test than Hoeffding's.
    """
    count, total, spent = len(losses), int(losses.sum()), _NUISANCE_PART * (1 - level)
    if total >= budget * count:
        return False
    most = min(upper_limit(int(np.count_nonzero(losses)), count, 1 - spent), 1 - 1e-9)
    if most < budget:
        return True
    grid = np.linspace(most, budget, 24)
    return all(_chance_of_at_most(total, count, float(q), budget) <= 1 - level - spent for q in grid)


def _chance_of_at_most(total: int, count: int, q: float, mean: float) -> float:
    weights = binomial_pmf(np.arange(count + 1), count, q)
    likely = weights > 1e-12
    discordant = np.flatnonzero(likely)[:, None]
    most_harms = (discordant + total) // 2
    window = np.arange(int(5 * math.sqrt(discordant.max() + 1)) + 10)  # the terms further down are negligible
    harm = min((1 + mean / q) / 2, 1 - 1e-12)
    top = np.minimum(most_harms, discordant)
    below = binomial_pmf(top - window, discordant, harm).sum(1)
    below[top[:, 0] >= harm * discordant[:, 0] + math.sqrt(discordant.max())] = 1.0  # the window misses the bulk
    return float(weights[likely] @ below + weights[~likely].sum())


TESTS: dict[Metric, Callable[[np.ndarray, float, float], bool]] = {
    "disagreement": disagreement_holds,
    "accuracy_drop": accuracy_holds,
}


@cache
def samples_needed(metric: Metric, budget: float, level: float) -> int:
    """With fewer, even an exit that changes nothing cannot be certified."""
    least = math.ceil(math.log1p(-level) / math.log1p(-budget))
    if metric == "disagreement" or least > _WORTH_REFINING:
        return least
    counts = range(least, 4 * least + 10)
    return least + bisect_left(counts, True, key=lambda n: accuracy_holds(np.zeros(n, int), budget, level))


def passing_rate(metric: Metric, budget: float, level: float, count: int) -> float:
    """About the largest mean loss that `count` samples will certify. The planner aims there."""
    if count < samples_needed(metric, budget, level):
        return budget / 2  # nothing will be certified, but a stream can use exits that keep within its budget
    if metric == "accuracy_drop":
        return max(budget / 5, budget - 1.7 * math.sqrt(5 * budget / count))  # about five changes to each net loss
    most = int(budget * count)
    while most > 0 and binomial_cdf(most, count, budget) > 1 - level:
        most -= 1
    return (most + 0.5) / count


def least_budget(metric: Metric, level: float, count: int) -> float | None:
    """The smallest budget in whole percent that `count` samples could certify, if one up to 20% can."""
    return next(
        (percent / 100 for percent in range(1, 21) if samples_needed(metric, percent / 100, level) <= count), None
    )
