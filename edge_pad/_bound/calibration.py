"""From a head's certainty to a confidence, and from a false-alarm rate to a level of novelty."""

import math

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._bound.replay import Replay
from edge_pad._format import FALSE_ALARM_RATES

Curve = tuple[float, float]  # confidence = sigmoid(slope * certainty + intercept)

_BORROWED = 20  # the weight, in samples, that those who leave elsewhere have in an exit's curve
_MODEST = 0.1  # without labels, the share of an exit's answers that may be more confident than the whole model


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
