"""What a detector's answer tells, and when two answers differ."""

import math

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._tasks import (
    Candidates,
    DetectedObject,
    ObjectTask,
    Question,
    Reading,
    boxes,
    detections_from,
    suppressed,
)

LEFT, RIGHT = (10, 0, 30, 50), (110, 0, 130, 50)
LEFT_HALF = ((0, 0), (100, 0), (100, 100), (0, 100))


def answer(*people, cat=0.01, box=LEFT):
    found = [DetectedObject("person", score, box) for score in sorted(people, reverse=True) if score > 0.1]
    found += [DetectedObject("cat", cat, box)] * (cat > 0.1)
    return detections_from(found, {"person": max(people, default=0.01), "cat": cat}, 0.5)


def task(**question):
    return ObjectTask(["person", "cat"], 0.5, Question(**question))


def logit(score):
    return math.log(score / (1 - score))


@pytest.mark.parametrize(
    ("question", "said", "reading"),
    [
        ({}, answer(0.9, 0.8), Reading(1, 0.9)),
        ({"count": True}, answer(0.9, 0.8, 0.5), Reading(2, 0.9)),
        ({}, answer(0.25), Reading(0, 0.75)),
        ({}, answer(0.45), Reading(0, 0.45, "threshold")),
        ({"zone": LEFT_HALF}, answer(0.9), Reading(1, 0.9)),
        ({"zone": LEFT_HALF}, answer(0.9, box=RIGHT), Reading(0, 0.9, "zone")),
        ({"zone": LEFT_HALF}, answer(0.45, box=RIGHT), Reading(0, 1.0)),
        ({"zone": LEFT_HALF}, answer(0.9, box=(10, 60, 30, 120)), Reading(0, 0.9, "zone")),  # only its head is inside
        ({"zone": LEFT_HALF}, answer(0.9, box=(10, 60, 30, 100)), Reading(1, 0.9)),
    ],
)
def test_readings(question, said, reading):
    assert task(**question).readings(said)["person"] == reading


@pytest.mark.parametrize(
    ("question", "given", "whole", "loss"),
    [
        ({}, answer(0.9), answer(0.9, 0.8), 0),
        ({"count": True}, answer(0.9), answer(0.9, 0.8), 1),
        ({}, answer(0.9), answer(0.9, cat=0.6), 1),
        ({}, answer(0.9), answer(0.45), 1),
        ({"forgive_ties": True}, answer(0.9), answer(0.45), 0),
        ({"forgive_ties": True}, answer(), answer(0.55), 0),
        ({"forgive_ties": True}, answer(), answer(0.65), 1),
        ({"forgive_ties": True, "count": True}, answer(0.9, 0.9, 0.9), answer(0.9, 0.55, 0.45), 0),
        ({"forgive_ties": True, "count": True}, answer(), answer(0.9, 0.55, 0.45), 1),
        ({"zone": LEFT_HALF}, answer(0.9), answer(0.9, box=RIGHT), 1),
        ({"zone": LEFT_HALF}, answer(), answer(0.9, box=RIGHT), 0),
    ],
)
def test_losses(question, given, whole, loss):
    assert task(**question).loss(given, whole) == loss


def test_the_margin_is_the_deciding_score_nearest_to_the_threshold():
    crowd = answer(0.99, 0.7, 0.2)
    assert task().margin(crowd, crowd) == pytest.approx(logit(0.99))
    assert task(count=True).margin(crowd, crowd) == pytest.approx(logit(0.7))
    assert task().margin(answer(), answer(0.02, cat=0.03)) == pytest.approx(-logit(0.03))


@pytest.mark.parametrize("zone", [(), LEFT_HALF])
@pytest.mark.parametrize("count", [False, True])
@pytest.mark.parametrize("forgive_ties", [False, True])
def test_the_margin_is_negative_just_where_there_is_a_loss(zone, count, forgive_ties):
    random, own = np.random.default_rng(0), task(zone=zone, count=count, forgive_ties=forgive_ties)

    def any_answer():
        return answer(
            *random.random(random.integers(4)), cat=random.random() ** 4, box=(LEFT, RIGHT)[random.integers(2)]
        )

    for _ in range(200):
        given, whole = any_answer(), any_answer()
        assert (own.margin(given, whole) < 0) == own.loss(given, whole)
        assert own.loss(whole, whole) == 0


@pytest.mark.parametrize("zone", [((0, 0), (1, 1)), ((0, 0), (1, 1), (math.nan, 2))])
def test_a_zone_must_be_a_polygon(zone):
    with pytest.raises(EdgePadError, match="A zone has 3"):
        task(zone=zone)


def _overlap(a, b):
    shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


@pytest.mark.parametrize("twin", [False, True])
def test_suppression_keeps_just_the_boxes_that_no_better_kept_one_of_their_class_overlaps(twin, monkeypatch):
    if twin:
        monkeypatch.setattr(boxes, "_mark", boxes._mark_numpy)
    random = np.random.default_rng(0)
    starts = random.uniform(0, 40, (80, 2))
    corners, classes = np.hstack([starts, starts + random.uniform(10, 30, (80, 2))]), random.integers(0, 2, 80)
    scores, kept = random.integers(1, 20, 80) / 20, []
    for row in sorted(range(80), key=lambda row: -scores[row]):
        if all(classes[row] != classes[other] or _overlap(corners[row], corners[other]) <= 0.45 for other in kept):
            kept.append(row)
    assert 10 < len(kept) < 70
    np.testing.assert_array_equal(
        suppressed(Candidates(corners, scores, classes, np.ones(2)), 0.45).corners, corners[kept]
    )
