"""The planner's choice of plans, among made-up exits whose costs and mistakes are known."""

import numpy as np
import pytest

from edge_pad_converter._fit import CandidateExit
from edge_pad_converter._graph import Cut
from edge_pad_converter._plan.planner import PlanLimits, Planner, choose_plans
from edge_pad_converter._plan.search import Costs
from edge_pad_converter._prepare import MAIN, FeatureSource, Track

CAPS = PlanLimits(slowest=1.4, fallback=1.05, size=1000)
FREE = Costs(call=0.0, feed=0.0, stage=0.0)


def candidate(track_name, share, easy=0.8, cost=0.0):
    """An exit at this share of the model's time, which is right on the `easy` part of the samples."""
    cut = Cut(0, 0, "CONV_2D", ("layer",), (4, 4, 8))
    source = FeatureSource(Track(track_name, None, {cut: share}, quantized="int8" in track_name), cut, None)
    rng = np.random.default_rng(0)
    rank = rng.random(2000)
    wrong = (rank > easy) & (rng.random(2000) < 0.5)
    return CandidateExit(source, None, cost, 1, None, -rank, wrong.astype(np.int8), wrong, rng.random(2000))


def planner_for(pool, costs=FREE):
    return Planner([exit.source.track for exit in pool], costs, target=0.01)


def chosen(*pool, costs=FREE):
    plans = choose_plans(planner_for(pool, costs), pool, CAPS)
    return [[exit.source.track.name for exit in plan] for plan in plans]


@pytest.mark.parametrize(
    ("own_share", "own_cost", "expected"),
    [
        (0.1, 0.02, [[MAIN]]),  # within the fallback cap
        (0.1, 0.15, [[MAIN]]),  # over it, but the preview is worse on both counts
        (0.1, 0.35, [["preview"]]),  # the preview has the shorter slowest path
        (0.5, 0.15, [["preview"]]),  # the preview is faster on average
        (0.5, 0.02, [["preview"], [MAIN]]),
    ],
)
def test_the_fallback_cap_never_forces_a_plan_that_is_worse_in_every_way(own_share, own_cost, expected):
    assert chosen(candidate("preview", 0.3), candidate(MAIN, own_share, cost=own_cost)) == expected


@pytest.mark.parametrize(("float_share", "int8_share"), [(0.1, 0.2), (0.2, 0.1)])
def test_the_slower_precision_is_kept_as_a_spare_for_other_boards(float_share, int8_share):
    plans = chosen(candidate("float", float_share), candidate("int8", int8_share), candidate(MAIN, 0.6))
    assert plans == [*([["float"], ["int8"]][:: 1 if float_share < int8_share else -1]), [MAIN]]


def test_two_previews_run_in_a_row_only_within_the_cap():
    small = candidate("small", 0.05, easy=0.5)
    assert chosen(small, candidate("large", 0.3, easy=0.95))[0] == ["small", "large"]
    assert chosen(small, candidate("large", 0.38, easy=0.95))[0] == ["large"]


def test_a_spare_plan_is_dropped_where_its_cuts_would_slow_the_fastest_one():
    pool = candidate("preview", 0.1), candidate(MAIN, 0.5)
    assert chosen(*pool, costs=Costs(0.0, 0.0, stage=0.001)) == [["preview"], [MAIN]]
    assert chosen(*pool, costs=Costs(0.0, 0.0, stage=0.04)) == [["preview"]]


def test_a_path_costs_its_stages_heads_and_hand_overs():
    pool = candidate("preview", 0.1, cost=0.01), candidate(MAIN, 0.5, cost=0.02)
    times = planner_for(pool, Costs(call=0.03, feed=0.004, stage=0.005)).reach(pool)
    np.testing.assert_allclose(times, np.cumsum([0.03 + 0.1 + 0.01, 0.004 + 0.5 + 0.02, 0.005 + 0.5]))


@pytest.mark.parametrize(("trained_share", "winner"), [(0.1, "trained"), (0.195, "untrained"), (0.3, "untrained")])
def test_a_trained_preview_must_beat_the_best_untrained_plan_by_more_than_luck(trained_share, winner):
    trained = candidate("trained", trained_share).on_first(400)
    trained.source.track.heads[trained.source.cut] = None
    untrained = candidate("untrained", 0.2)
    (best, *_) = choose_plans(planner_for([trained, untrained]), [trained, untrained], CAPS)
    assert [exit.source.track.name for exit in best] == [winner]
    assert len(best[0].losses) == (400 if winner == "trained" else 2000)
