"""The bound itself: over many draws of held-out samples, it may fail no more often than it says."""

import numpy as np
import pytest
from scipy import stats

from edge_pad._base import upper_limit
from edge_pad._bound import TESTS, last_certified, samples_needed

DRAWS = 400


def certified_risks(metric, harm, mend, count, budget):
    """For each draw, the true mean loss of the point that certification picks. Bolder points change more samples."""
    rng, risks = np.random.default_rng(0), []
    for _ in range(DRAWS):
        luck = rng.random(count)
        path = ((luck < h).astype(int) - (luck > 1 - m) for h, m in zip(harm, mend, strict=True))
        last = last_certified(path, lambda losses: TESTS[metric](losses, budget, 0.9))
        risks.append(0 if last is None else harm[last] - mend[last])
    return np.array(risks)


def fails_too_often(risks, budget):
    return stats.binomtest(int((risks > budget).sum()), DRAWS, 0.1, alternative="greater").pvalue < 0.01


@pytest.mark.parametrize("count", [150, 1000])
def test_the_disagreement_bound_fails_no_more_often_than_it_says(count):
    harm = np.linspace(0.0001, 0.0601, 31)  # one point lies just past the budget, which is the hardest case
    risks = certified_risks("disagreement", harm, 0 * harm, count, 0.02)
    assert not fails_too_often(risks, 0.02)
    assert (risks > 0.02).any()  # nor is it so timid that it could never fail


@pytest.mark.parametrize("mended", [0, 2])
def test_the_accuracy_bound_fails_no_more_often_than_it_says(mended):
    drop = np.linspace(0.0001, 0.0601, 7)
    risks = certified_risks("accuracy_drop", (1 + mended) * drop, mended * drop, 500, 0.02)
    assert not fails_too_often(risks, 0.02)
    assert (risks > 0.02).any()


def test_the_simulation_catches_a_test_that_trusts_the_observed_rate(monkeypatch):
    monkeypatch.setitem(TESTS, "disagreement", lambda losses, budget, _: losses.mean() <= budget)
    harm = np.linspace(0.0001, 0.0601, 31)
    assert fails_too_often(certified_risks("disagreement", harm, 0 * harm, 1000, 0.02), 0.02)


def test_the_accuracy_test_passes_what_hoeffding_cannot():
    losses = np.repeat([1, -1, 0], [60, 40, 4900])  # Hoeffding's margin alone would be 3.5 points
    assert TESTS["accuracy_drop"](losses, 0.01, 0.95)


@pytest.mark.parametrize("metric", TESTS)
def test_the_stated_number_of_samples_is_the_least_that_can_pass(metric):
    needed = samples_needed(metric, 0.02, 0.95)
    assert [TESTS[metric](np.zeros(count, int), 0.02, 0.95) for count in (needed - 1, needed)] == [False, True]
    assert samples_needed("disagreement", 0.02, 0.95) == 149


@pytest.mark.parametrize(("events", "count"), [(0, 149), (11, 900), (80, 5000)])
def test_the_upper_limit_is_clopper_and_pearsons(events, count):
    assert upper_limit(events, count, 0.95) == pytest.approx(stats.beta.ppf(0.95, events + 1, count - events), 1e-5)
