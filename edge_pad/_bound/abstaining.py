"""Cut-offs on confidence, each with an accuracy that it assures among the answers above it.

Nothing is tested on the samples that chose it. One part of them fixes the confidence curves, the cut-offs and their
order. The other part tests the cut-offs in that order, and each assures no more than those before it: that is
fixed-sequence testing, so all the statements hold together at one level. Certification picks its thresholds on the same
samples, so a cut-off is tested under every point of the path that it might have picked.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_pad._base import binomial_cdf, upper_limit
from edge_pad._bound.calibration import Curve, calibrate
from edge_pad._bound.replay import Replay

_CHOOSING_PART = 0.3
_CUT_OFFS = 48
_FEWEST_SAMPLES = 20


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
