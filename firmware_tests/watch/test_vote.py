import numpy as np
import pytest

from edge_pad._rules import Change, NearMiss, Vote
from edge_pad._tasks import Reading


def play(values, hold=1.0, rate=10, times=None, kind=Change):
    """`values` are labels, counts or readings, one for each frame."""
    vote, news = Vote(hold), []
    for number, value in enumerate(values):
        reading = value if isinstance(value, Reading) else Reading(value, 0.9)
        news += vote.see(times[number] if times else round(number / rate, 6), {None: reading}, number)
    return [item for item in news + vote.end() if isinstance(item, kind)]


def states(values, **options):
    return [(change.time, change.value) for change in play(values, **options)]


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_clean_change_takes_exactly_the_hold_and_a_shorter_one_is_a_near_miss(rate):
    values = "a" * 2 * rate + "b" * (rate - 1) + "a" * (3 * rate + 1) + "b" * 2 * rate
    changes = [(change.time, change.frame, change.value, change.previous) for change in play(values, rate=rate)]
    assert changes == [(1, rate, "a", None), (7, 7 * rate, "b", "a")]
    [miss] = play(values, rate=rate, kind=NearMiss)
    assert (miss.time, miss.value, miss.reason, miss.seconds) == (2, "b", "short", round(1 - 1 / rate, 3))


def test_with_no_hold_each_change_counts_at_once():
    assert states("aabac", hold=0) == [(0, "a"), (0.2, "b"), (0.3, "a"), (0.4, "c")]


@pytest.mark.parametrize(("rate", "hold"), [(30, 1), (10, 1), (10, 2), (5, 2)])
def test_a_model_that_is_right_on_four_frames_in_five_changes_the_state_soon_and_hardly_flaps(rate, hold):
    flaps = 0
    for seed in range(30):
        noisy = np.where(np.random.default_rng(seed).random(40 * rate) < 0.8, "b", "a").tolist()
        _, (time, value), *more = states(["a"] * 5 * rate + noisy, rate=rate, hold=hold)
        assert (value, time <= 5 + 2.5 * hold) == ("b", True)
        flaps += bool(more)
    assert flaps <= 2


def test_two_frames_in_three_are_enough():
    assert [value for _, value in states("a" * 20 + "bba" * 30)] == ["a", "b"]


@pytest.mark.parametrize("rate", [5, 10, 15, 30])
def test_a_state_that_has_lost_its_support_ends_as_unknown(rate):
    _, (time, value) = states(["empty"] * 2 * rate + ["cat", "dog"] * 10 * rate, rate=rate)
    assert (value, time <= 3.7) == ("unknown", True)


def test_a_frame_counts_for_as_long_as_it_is_shown():
    times = [*(n / 10 for n in range(21)), *(12 + n / 10 for n in range(20))]
    assert states("r" * 20 + "g" + "b" * 20, times=times) == states("r" * 20 + "g" * 100 + "b" * 20)


def test_the_last_of_some_stills_counts_and_so_does_a_very_short_clip():
    assert states("aab", times=[0, 300, 600]) == [(1, "a"), (601, "b")]
    assert [value for _, value in states("abb")] == ["b"]


def test_counts_that_flicker_still_arrive_together():
    assert states([0] * 20 + [1, 2, 3] * 5) == [(1, 0), (3, 2)]


def test_whatever_is_shown_for_the_hold_is_the_state_by_then_whatever_came_before():
    rng = np.random.default_rng(0)
    for choices in (list("abc"), [0, 1, 2, 3]):
        values = np.repeat(rng.choice(choices, 3000), rng.integers(1, 14, 3000)).tolist()
        vote, checked = Vote(1.0), 0
        for number, value in enumerate(values):
            vote.see(number / 10, {None: Reading(value, 1.0)})
            if number >= 10 and len(set(values[number - 10 : number])) == 1:
                assert vote._told[None] == values[number - 1]
                checked += 1
        assert checked > 1000


def test_an_outage_does_not_count_as_holding():
    vote, reading = Vote(1.0), {None: Reading("a", 1.0)}
    assert vote.see(0, reading) + vote.interrupt() + vote.see(60, reading) == []
    assert [change.time for change in vote.see(61, reading)] == [61]


@pytest.mark.parametrize("reason", ["threshold", "zone"])
def test_a_near_miss_is_told_once_with_its_best_frame_unless_an_event_follows(reason):
    faint = [Reading(0, confidence, reason) for confidence in (0.3, 0.45, 0.4)]
    [miss] = play([0] * 20 + faint + [0] * 40, kind=NearMiss)
    assert (miss.reason, miss.confidence, miss.frame, miss.seconds) == (reason, 0.45, 21, 0.3)
    assert len(play([0] * 20 + faint * 1000, kind=NearMiss)) == 1
    assert not play([0] * 20 + faint + [1] * 50 + [0] + [1] * 50 + faint + [0] * 40, kind=NearMiss)


@pytest.mark.parametrize("hold", [1, 30], ids=["won", "at the end"])
def test_an_event_names_a_frame_that_shows_its_value(hold):
    for seed in range(30):
        values = np.random.default_rng(seed).integers(0, 4, 200) + np.repeat([0, 4, 1, 6], 50)
        changes = play([Reading(value, value / 10) for value in values.tolist()], hold=hold)
        assert changes and all(values[one.frame] == one.value == round(10 * one.confidence) for one in changes)


def near_misses(readings, hold):
    vote = Vote(hold)
    found = [one for at, reading in enumerate(readings) for one in vote.see(at / 10, {"cat": reading}, at)]
    return [(one.reason, one.time, one.seconds) for one in found if isinstance(one, NearMiss)]


@pytest.mark.parametrize(("calm", "visit"), [(0, 1), ("a", "b")])
@pytest.mark.parametrize("at", [1, 29])
def test_a_visit_before_the_first_state_is_a_near_miss(calm, visit, at):
    values = [calm] * 10 * at + [visit] * 10 + [calm] * 400
    assert near_misses([Reading(value, 0.9) for value in values], 30) == [("short", at, 1)]
    assert not near_misses([Reading(visit, 0.9)] * 400, 30)


@pytest.mark.parametrize(("between", "reason"), [("threshold", "threshold"), ("zone", "zone"), (None, "unsteady")])
def test_what_outlasts_the_hold_is_never_too_short(between, reason):
    calm, flicker = [Reading(0, 0.9)] * 30, [Reading(1, 0.55), *[Reading(0, 0.45, between)] * 9] * 8
    assert [miss[0] for miss in near_misses(calm + flicker + calm, 1)] == [reason]


@pytest.mark.parametrize(
    ("holds", "expected"),
    [
        ((15, 2), [(2, 0), (46, 1), (53, 0)]),  # the two visits of 10 s do not add up
        ((1, 4), [(4, 0), (6, 1), (55, 0)]),  # nor do the two gaps of 3 s
        ((15, 0), [(0, 0), (46, 1), (51, 0)]),
    ],
)
def test_a_count_may_have_one_hold_to_come_and_another_to_go(holds, expected):
    vote, seconds = Vote(*holds), [0] * 5 + [1] * 10 + [0] * 3 + [1] * 10 + [0] * 3 + [1] * 20 + [0] * 5
    readings = [{"person": Reading(count, 1.0)} for count in seconds for _ in range(10)]
    news = [one for number, reading in enumerate(readings) for one in vote.see(number / 10, reading)]
    assert [(one.time, one.value) for one in news if isinstance(one, Change)] == expected
