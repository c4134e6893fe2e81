"""Whatever the whole model reports for `hold` plus `max_age` seconds is never missed.

The streams here are as bad as can be: the gate sees the same pixels in every frame, and a shortcut through the model
says "nothing" whatever it is shown. The budget is large, so that audits seldom help.
"""

import bisect
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import pytest

from edge_pad._rules import Change, Follower, Vote
from edge_pad._sources import Frame
from edge_pad._stream import FrameStream, usual_shortcuts
from edge_pad._tasks import DetectedObject, ObjectTask, Question, detections_from

GREY = np.full((48, 48), 100, np.uint8)


class Hidden(NamedTuple):
    """A picture whose content only the model can see."""

    there: bool
    size = (48, 48)

    def planes(self, region):
        return (GREY,)

    def rgb(self):
        return np.full((1, 1, 3), self.there)


def answer(there, exit=None):
    score = 0.99 if there else 0.0001
    return detections_from([DetectedObject("cat", score, None)], {"cat": score}, 0.5, exit)


class Blind:
    costs: ClassVar = {"blind": 0.1}

    def answer(self, prepared, share):
        return answer(False, "blind")


class Oracle:
    revision, prepare, whole = 0, staticmethod(np.any), staticmethod(answer)

    def __init__(self, model, shortcuts):
        self.input, self.approximations = model.input, lambda: shortcuts


def misses(model, seed, hold, max_age, length, gaps, shortcuts=(), careful=True):
    """Of 25 visits that are on the screen for `length` seconds or just over; and the share of whole runs."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice(gaps, 25 * 160)).round(6).tolist()
    starts = [160 * visit + int(rng.integers(60, 120)) for visit in range(25)]
    visits = [(start, bisect.bisect_left(times, times[start] + length - 1e-6)) for start in starts]
    there = np.zeros(len(times), bool)
    for start, end in visits:
        there[start:end] = True
    oracle, task = Oracle(model, shortcuts), ObjectTask(["cat"], 0.5, Question())
    stream = FrameStream(oracle, task, partial(usual_shortcuts, oracle, task, np.inf), 0.3, seed)
    follower = Follower(stream, Vote(hold), max_age, careful)
    news = [item for n, time in enumerate(times) for item in follower.see(Frame(n, time, Hidden(there[n])))[1]]
    arrivals = [item.time for item in news if isinstance(item, Change) and item.value]
    missed = sum(not any(times[start] <= at <= times[end] for at in arrivals) for start, end in visits)
    return missed, stream.report().shares["whole model"]


@pytest.mark.parametrize("shortcuts", [(), (Blind(),)], ids=["reuse", "reuse and a blind exit"])
@pytest.mark.parametrize(
    ("hold", "max_age", "gaps"),
    [(1, 2, [0.1]), (0, 1, [0.1]), (4, 0.5, [0.08, 0.1, 0.13]), (1, 2, [0.1] * 30 + [1.0, 5.0])],
    ids=["defaults", "no hold", "jitter", "held frames"],
)
def test_nothing_that_lasts_for_hold_and_max_age_is_missed(model, hold, max_age, gaps, shortcuts):
    missed, whole = misses(model, 0, hold, max_age, hold + max_age, gaps, shortcuts)
    assert (missed, whole < 0.6) == (0, True)


def test_the_simulation_can_show_a_miss(model):
    assert misses(model, 0, 1, 2, 1.5, [0.1])[0] > 3
    assert misses(model, 0, 1, 2, 3, [0.1] * 30 + [1.0, 5.0], (Blind(),), careful=False)[0] > 0
