"""From a head's certainty to a confidence, and from a false-alarm rate to a level of novelty."""

import math

import numpy as np

from edge_pad._bound.logistic import fit_logistic
from edge_pad._bound.replay import Replay
from edge_pad._format import FALSE_ALARM_RATES

Curve = tuple[float, float]  # confidence = sigmoid(slope * certainty + intercept)

_BORROWED = 20  # the weight, in samples, that those who leave elsewhere have in an exit's curve
_MODEST = 0.1  # without labels, the share of an exit's answers that may be more confident than the whole model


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
