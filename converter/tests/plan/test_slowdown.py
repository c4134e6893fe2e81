"""The planner's choice between a preview and the model's own layers, on machines with different overheads."""

import numpy as np
import pytest

from edge_pad_converter._fit import Candidate
from edge_pad_converter._graph import Cut
from edge_pad_converter._plan.costs import Costs
from edge_pad_converter._plan.planner import PlanLimits, Planner
from edge_pad_converter._plan.slowdown import SlowdownCheck
from edge_pad_converter._prepare import MAIN, FeatureSource, Track

CAPS = PlanLimits(slowest=1.4, fallback=1.05, size=1000)


def candidate(track_name, share, easy):
    """An exit at this share of the model's time, which is right on the `easy` part of the samples."""
    cut = Cut(0, 0, "CONV_2D", ("layer",), (4, 4, 8))
    source = FeatureSource(Track(track_name, None, {cut: share}), cut, None)
    rng = np.random.default_rng(0)
    rank = rng.random(2000)
    wrong = (rank > easy) & (rng.random(2000) < 0.5)
    return Candidate(source, None, 0.0, 1, None, -rank, wrong.astype(np.int8), wrong, rng.random(2000))


@pytest.mark.parametrize(
    ("own_share", "overhead", "expected"),
    [
        (0.1, 0.02, [["own"]]),  # within the fallback cap
        (0.1, 0.15, [["own"]]),  # over it, but the preview is worse on both counts
        (0.1, 0.35, [["preview"]]),  # the preview has the shorter slowest path
        (0.5, 0.15, [["preview"]]),  # the preview is faster on average
        (0.5, 0.02, [["preview"], ["own"]]),
    ],
)
def test_the_fallback_cap_never_forces_a_plan_that_is_worse_in_every_way(own_share, overhead, expected):
    preview, own = candidate("preview", 0.3, easy=0.8), candidate(MAIN, own_share, easy=0.8)
    planner = Planner([preview.source.track, own.source.track], Costs(1.0, 0.0, 0.0, 0.0), target=0.01)

    def measure(plans, exits):
        return planner.reach(exits)[-1] + overhead * (own in exits)

    plans = SlowdownCheck(planner, measure).plans([preview, own], CAPS)
    assert [["own" if exit is own else "preview" for exit in plan] for plan in plans] == expected
