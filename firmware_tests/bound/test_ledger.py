import math

import numpy as np
import pytest

from edge_pad._bound import Ledger
from edge_pad._bound.ledger import MOST_SAVED

BUDGET = 0.05


def unseen_changes(wrong, seed, wanted=0.0):
    """A caller that would never audit if it could help it."""
    ledger, unseen = Ledger(BUDGET, seed), []
    for changed in wrong:
        audited = ledger.audit(wanted)
        if audited:
            ledger.charge(float(changed))
        ledger.credit()
        unseen.append(changed and not audited)
    return np.array(unseen), ledger


PATTERNS = {
    "always": [True] * 300,
    "after a quiet spell": [False] * 200 + [True] * 100,
    "every seventh": [n % 7 == 0 for n in range(300)],
    "in bursts": [n % 100 > 80 for n in range(300)],
}


@pytest.mark.parametrize("name", PATTERNS)
def test_the_expected_share_is_within_the_budget_at_every_length(name):
    totals = np.array([unseen_changes(PATTERNS[name], seed)[0].cumsum() for seed in range(600)])
    error = totals.std(0) / math.sqrt(len(totals))
    assert (totals.mean(0) <= BUDGET * np.arange(1, 301) + 3.5 * error).all()
    assert totals[:, -1].mean() > 0.5 * BUDGET * 300  # and the budget is used, so a looser floor would break it


@pytest.mark.parametrize(("rate", "wanted"), [(0.0, 0.0), (0.005, 0.0), (0.03, 0.0), (0.03, 0.3), (0.5, 0.0)])
def test_the_estimate_is_unbiased_and_its_interval_covers_the_truth(rate, wanted):
    wrong = (np.random.default_rng(0).random(1000) < rate).tolist()
    runs = [unseen_changes(wrong, seed, wanted) for seed in range(200)]
    truth = np.array([unseen.mean() for unseen, _ in runs])
    estimate, low, high = np.array([ledger.estimate() for _, ledger in runs]).T
    assert abs((estimate - truth).mean()) <= 3.5 * (estimate - truth).std() / math.sqrt(200)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert (high > 0).all()


def test_a_quiet_night_saves_only_so_much():
    _, ledger = unseen_changes([False] * 20_000, 0)
    assert ledger.balance == MOST_SAVED


def test_nothing_has_changed_before_a_shortcut_has_answered():
    assert unseen_changes([True] * 50, 0, wanted=1.0)[1].estimate() == (0, 0, 0)
