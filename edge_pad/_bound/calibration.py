"""Calibration: confidence, the level of novelty for a false-alarm rate, and cut-offs that each assure an accuracy.

No cut-off is tested on the samples that chose it. One part of them fixes the confidence curves, the cut-offs and their
order. The other part tests the cut-offs in that order, and each assures no more than those before it: that is fixed-
sequence testing, so all the statements hold together at one level. Certification picks its thresholds on the same
samples, so a cut-off is tested under every point of the path that it might have picked.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_pad._base import binomial_cdf, sigmoid, upper_limit
from edge_pad._bound.replay import Replay
from edge_pad._format import FALSE_ALARM_RATES

Curve = tuple[float, float]  # confidence = sigmoid(slope * certainty + intercept)

_BORROWED = 20  # the weight, in samples, that those who leave elsewhere have in an exit's curve
_MODEST = 0.1  # without labels, the share of an exit's answers that may be more confident than the whole model

_CHOOSING_PART = 0.3
_CUT_OFFS = 48
_FEWEST_SAMPLES = 20


def fit_logistic(
    columns: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Slopes and intercept. Targets may be soft; they are pulled in a little, so that separable data has a fit."""
    weights = np.ones(len(targets)) if weights is None else weights
    pull = 0.25 / (weights.sum() + 1)
    targets = targets * (1 - 2 * pull) + pull
    centre, spread = columns.mean(0), columns.std(0) + 1e-9
    x = np.column_stack([(columns - centre) / spread, np.ones(len(targets))])
    ridge = np.diag([0.1] * columns.shape[1] + [1e-6])
    beta = np.zeros(x.shape[1])
    for _ in range(50):
        chances = sigmoid(x @ beta)
        curvature = (x.T * (weights * (chances * (1 - chances) + 1e-9))) @ x + ridge
        step = np.linalg.solve(curvature, x.T @ (weights * (targets - chances)) - ridge @ beta)
        beta += step / max(1.0, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-5:
            break
    slopes = beta[:-1] / spread
    return slopes, float(beta[-1] - slopes @ centre)


def calibrate(replay: Replay, taken: np.ndarray) -> list[Curve]:
    """A curve for each head, fitted on those who leave there: the samples that reach a late exit are the hard ones."""
    curves = []
    for number, record in enumerate(replay.records):
        leaving = taken == number
        weights = np.where(leaving, 1.0, min(_BORROWED / len(leaving), 1.0))
        (slope,), intercept = fit_logistic(record.certainty[:, None], record.belief, weights)
        curves.append((float(slope), intercept))
    return curves if replay.truth is not None else _below_the_whole_model(replay, taken, curves)


def _below_the_whole_model(replay: Replay, taken: np.ndarray, curves: list[Curve]) -> list[Curve]:
    """Without labels, an exit's confidence is only a guess at the whole model's, so it errs on the low side.

    The whole model's curve is fitted afresh on every sample, which is how it answers when exits are off.
    """
    final = replay.records[-1]
    (final_slope,), final_intercept = fit_logistic(final.certainty[:, None], final.belief)
    whole = final_slope * final.certainty + final_intercept
    lowered = []
    for number, (record, (slope, intercept)) in enumerate(zip(replay.records[:-1], curves, strict=False)):
        room = whole - (slope * record.certainty + intercept)
        own = room[taken == number]
        shift = float(np.quantile(own if len(own) >= _BORROWED else room, _MODEST))
        lowered.append((slope, intercept + min(shift, 0.0)))
    return [*lowered, (float(final_slope), final_intercept)]


def alarm_levels(novelty: np.ndarray, firsts: np.ndarray) -> list[float]:
    """Levels that keep each false-alarm rate among all samples, and among the first of each scene."""
    return np.maximum(_conformal_quantiles(novelty), _conformal_quantiles(novelty[firsts])).tolist()


def _conformal_quantiles(novelty: np.ndarray) -> list[float]:
    """A rate too small for this many samples gets a level beyond them all."""
    ordered = np.append(np.sort(novelty), novelty.max() + 1)
    return [float(ordered[math.ceil(len(ordered) * (1 - rate)) - 1]) for rate in FALSE_ALARM_RATES]


@dataclass(frozen=True)
class CutOffs:
    curves: list[Curve] | None  # the confidence that the cut-offs apply to
    table: list[tuple[float, float]]  # (least confidence, accuracy that it assures)


def _in_testing_order(confidence: np.ndarray, testing_count: int, level: float) -> np.ndarray:
    """Falling cut-offs, from the one that promises the most. Higher ones leave too few answers to prove anything."""
    quantiles = np.quantile(confidence, np.linspace(0.01, 0.95, _CUT_OFFS), method="lower")
    cut_offs = np.unique(np.append(quantiles, 0))[::-1]

    def expected_limit(cut_off: float) -> float:
        answered = confidence[confidence >= cut_off]
        count = round(testing_count * len(answered) / len(confidence))
        # One error more than expected: a start that bad luck can spoil would spoil every cut-off after it.
        return upper_limit(math.ceil(count * (1 - answered.mean())) + 1, count, level)

    return cut_offs[int(np.argmin([expected_limit(cut_off) for cut_off in cut_offs])) :]


def _outcomes(testing: Replay, thresholds: np.ndarray, curves: list[Curve], cut_offs: np.ndarray) -> np.ndarray:
    """(cut-offs, 2): the errors and the answers above each."""
    taken = testing.taken(thresholds)
    confidence, wrong = testing.confidence(taken, curves), testing.answers(taken) != testing.truth
    counts = [len(values) - np.searchsorted(np.sort(values), cut_offs) for values in (confidence[wrong], confidence)]
    return np.column_stack(counts)


def assured_accuracies(outcomes: np.ndarray, level: float) -> list[float]:
    """`outcomes` is (points, cut-offs, 2). For each cut-off, the worst limit over all points and earlier cut-offs."""
    limit, assured = 1e-9, []
    for at_cut_off in outcomes.transpose(1, 0, 2).tolist():
        fewest_answers = dict(sorted(at_cut_off, reverse=True))  # for each number of errors
        for errors, answers in fewest_answers.items():
            if limit < 1 and binomial_cdf(errors, answers, limit) > 1 - level:
                limit = max(limit, upper_limit(errors, answers, level))
        assured.append(math.floor((1 - limit) * 1e5) / 1e5)
    return assured


def cut_offs_for(replay: Replay, path: np.ndarray, expected: Callable[[Replay], np.ndarray], level: float) -> CutOffs:
    """`path` was fixed without these samples, and `expected` guesses from some of them which point will be used."""
    scenes = replay.among(replay.evidence.firsts)
    if replay.truth is None or len(scenes) < _FEWEST_SAMPLES:
        return CutOffs(None, [])
    chooses = np.random.default_rng(0).permutation(len(scenes)) < _CHOOSING_PART * len(scenes)
    choosing, testing = scenes.among(chooses), scenes.among(~chooses)
    taken = choosing.taken(expected(choosing))
    curves = calibrate(choosing, taken)
    worth = len(testing) * replay.evidence.count / len(scenes)
    cut_offs = _in_testing_order(choosing.confidence(taken, curves), round(worth), level)
    outcomes = [_outcomes(testing, point, curves, cut_offs) for point in path]
    if replay.evidence.has_copies:  # all samples at their full weight, as if they were only `worth` independent ones
        weighted = (_outcomes(replay, point, curves, cut_offs) * (worth / len(replay)) for point in path)
        outcomes += [np.column_stack([np.ceil(counts[:, 0]), counts[:, 1]]).astype(int) for counts in weighted]
    return CutOffs(curves, list(zip(cut_offs.tolist(), assured_accuracies(np.array(outcomes), level), strict=True)))
