"""Copies add no confidence and keep their weight, by simulation through certification itself."""

import numpy as np
import pytest

from edge_pad._base import binomial_cdf
from edge_pad._bound import FITTED, Evidence, Record, Replay, Terms, certified_setting, fixed_setting
from edge_pad._format import FALSE_ALARM_RATES, RULES

BUDGET, LEVEL, DRAWS = 0.05, 0.9, 150
PATH = np.linspace(1, 0, 26)[:, None]


def replay_of(scenes, certainty, wrong, novelty=None, truth=None):
    """One exit before a whole model that always says 0. All columns but `scenes` have a row for each scene."""
    count = len(scenes)
    novelty = dict.fromkeys(RULES, np.zeros(count) if novelty is None else novelty[scenes])
    heads = [
        Record(answers, certainty[scenes], novelty, np.ones(count, bool), np.full(count, 0.9))
        for answers in (wrong[scenes].astype(int), np.zeros(count, int))
    ]
    return Replay(heads, None if truth is None else truth[scenes], Evidence(scenes))


def threshold_for(replay):
    (threshold,) = certified_setting(replay, PATH, Terms("disagreement", BUDGET, LEVEL)).thresholds
    return 1.0 if threshold is None else threshold


# Each kind of scene: its share of the scenes, its size, and the chance that the exit gets it wrong.
WORLDS = {
    "bursts of any size": [(0.5, 1, 0.1), (0.4, 3, 0.1), (0.1, 12, 0.1)],
    "hard scenes linger": [(0.85, 1, 0.0), (0.15, 10, 0.16)],
    "a few long hard scenes": [(0.9, 1, 0.02), (0.1, 20, 0.1)],
}


def true_rates(world):
    """For each draw of a holdout, the share of all inputs whose answer the certified threshold changes."""
    shares, sizes, chances = np.transpose(WORLDS[world])
    rng = np.random.default_rng(0)
    for _ in range(DRAWS):
        kinds = rng.choice(len(shares), 500, p=shares)
        scenes = np.arange(500).repeat(sizes[kinds].astype(int))
        threshold = threshold_for(replay_of(scenes, rng.random(500), rng.random(500) < chances[kinds]))
        yield (1 - threshold) * np.average(chances, weights=shares * sizes)


def fails_too_often(rates):
    return 1 - binomial_cdf(int(np.sum(np.array(rates) > BUDGET)) - 1, DRAWS, 1 - LEVEL) < 0.01


@pytest.mark.native
@pytest.mark.parametrize("world", WORLDS)
def test_the_bound_holds_for_inputs_as_often_as_they_occur(world):
    rates = list(true_rates(world))
    assert not fails_too_often(rates)
    assert np.median(rates) > 0  # nor does it hold by turning the exit off


@pytest.mark.native
@pytest.mark.parametrize("fault", ["each scene counts once", "each copy counts as evidence"])
def test_the_simulation_catches_lost_weight_and_false_confidence(monkeypatch, fault):
    def trials(self, losses):
        return [losses[self.firsts]] + ([] if fault == "each scene counts once" else [losses])

    monkeypatch.setattr(Evidence, "trials", trials)
    assert fails_too_often(list(true_rates("hard scenes linger")))


@pytest.mark.parametrize("seed", range(5))
def test_copies_never_make_an_exit_bolder_and_those_of_a_changed_answer_count_in_full(seed):
    rng = np.random.default_rng(seed)
    certainty, distinct = rng.random(700), np.arange(700)
    wrong = rng.random(700) < 0.3 * (1 - certainty)
    alone = threshold_for(replay_of(distinct, certainty, wrong))
    assert alone < 0.7
    for repeated in (np.tile(distinct, 4), np.append(distinct, np.full(175, np.argmax(~wrong)))):
        assert threshold_for(replay_of(repeated, certainty, wrong)) == alone
    hard = np.argmax(wrong & (certainty > alone))
    assert threshold_for(replay_of(np.append(distinct, np.full(175, hard)), certainty, wrong)) > certainty[hard]


def test_what_scenes_are_worth():
    def worth(*sizes):
        return Evidence(np.arange(len(sizes)).repeat(sizes)).count

    assert [worth(), worth(400), worth(*[1] * 30), worth(*[5] * 30), worth(900, *[1] * 99)] == [0, 1, 30, 30, 100]
    assert 850 < worth(*[2] * 10, *[1] * 880) < 890
    assert worth(*[20] * 30, *[1] * 270) < 50


def test_copies_of_fitting_samples_have_weight_but_prove_nothing():
    held = Evidence(np.arange(200).repeat(2)).with_fitted(np.arange(400) % 4 == 0)
    assert (held.count, np.sum(held.scenes == FITTED)) == (100, 200)
    assert held.upper_limit(held.scenes == FITTED, 0.95) > 0.5


def test_false_alarms_and_assured_accuracy_hold_for_a_scene_that_fills_the_holdout():
    rng = np.random.default_rng(0)
    scenes, novelty = np.append(np.arange(700), np.zeros(175, int)), np.append(9.0, rng.normal(size=699))
    certainty, truth = np.append(1.0, rng.random(699)), (np.arange(700) == 0).astype(int)
    setting = fixed_setting(replay_of(scenes, certainty, np.zeros(700), novelty, truth), np.array([np.inf]), 0.95)
    for rate, level in zip(FALSE_ALARM_RATES, setting.alarms["distance"], strict=True):
        assert np.mean(novelty[scenes] > level) <= rate
    assert 0.6 < max(assured for _, assured in setting.selective) < 0.8
