"""From recorded held-out samples to a setting: thresholds, and all that the runtime needs beside them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._bound.calibration import CutOffs, alarm_levels, calibrate, cut_offs_for
from edge_pad._bound.replay import Replay
from edge_pad._bound.tests import TESTS, passing_rate, samples_needed
from edge_pad._bound.walk import last_certified
from edge_pad._format import RULES, Measured, Metric, Setting

_CLASS_LOSS = 0.08  # the part of a class that may be lost whatever the class's size, or three budgets if that is more
_SPARE_PLANS_PART = 0.2  # of the allowed chance of a false bound; the first plan has the rest


@dataclass(frozen=True)
class Terms:
    """What is to be certified."""

    metric: Metric
    budget: float
    level: float
    classes: Sequence[int] | None = None  # to bound each class by itself: those that must pass even if they are absent


def groups_of(metric: Metric, answers: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    """The class that a sample's loss counts against."""
    return truth if metric == "accuracy_drop" and truth is not None else answers


def spares_classes(groups: np.ndarray, budget: float) -> Callable[[np.ndarray], bool]:
    """Not a certified bound but a brake: a budget over all samples could be spent on erasing one rare class."""
    allowed = np.maximum(max(_CLASS_LOSS, 3 * budget) * np.bincount(groups), 1)
    return lambda losses: bool((np.bincount(groups, losses) <= allowed).all())


def _boldest_certified(replay: Replay, path: np.ndarray, terms: Terms) -> np.ndarray:
    groups, test = groups_of(terms.metric, replay.whole, replay.truth), TESTS[terms.metric]
    firsts = replay.evidence.firsts
    spares = spares_classes(groups[firsts], terms.budget)
    masks = [groups >= 0] if terms.classes is None else [groups == group for group in np.union1d(groups, terms.classes)]
    parts = [(mask, replay.evidence.among(mask)) for mask in masks]

    def holds(losses: np.ndarray) -> bool:
        trials = (trial for mask, evidence in parts for trial in evidence.trials(losses[mask]))
        return spares(losses[firsts]) and all(test(trial, terms.budget, terms.level) for trial in trials)

    last = last_certified((replay.losses(terms.metric, point) for point in path), holds)
    return np.full(path.shape[1], np.inf) if last is None else path[last]


def _setting(replay: Replay, budget: float | None, thresholds: np.ndarray, limit: float, cut_offs: CutOffs) -> Setting:
    taken = replay.taken(thresholds)
    answers = replay.answers(taken)
    measured = Measured(
        exit_shares=(np.bincount(taken, minlength=len(replay.records)) / len(replay)).tolist(),
        disagreement=float(np.mean(answers != replay.whole)),
        disagreement_limit=limit,
        accuracy=None if replay.truth is None else float(np.mean(answers == replay.truth)),
    )
    firsts = replay.evidence.firsts
    return Setting(
        budget,
        thresholds=[float(threshold) if math.isfinite(threshold) else None for threshold in thresholds],
        calibration=calibrate(replay.among(firsts), taken[firsts]),
        alarms={rule: alarm_levels(replay.novelty(rule, taken), firsts) for rule in RULES},
        selective=cut_offs.table,
        measured=measured,
        selective_calibration=cut_offs.curves,
    )


def _limit(replay: Replay, thresholds: np.ndarray, level: float) -> float:
    """On the share of changed answers."""
    changed = replay.losses("disagreement", thresholds)
    return replay.evidence.upper_limit(changed, level) if np.isfinite(thresholds).any() else 0.0


def fixed_setting(replay: Replay, thresholds: np.ndarray, level: float, budget: float | None = None) -> Setting:
    """For thresholds that were chosen without these samples. With none, it is the whole model's setting."""
    cut_offs = cut_offs_for(replay, thresholds[None], lambda _: thresholds, level)
    return _setting(replay, budget, thresholds, _limit(replay, thresholds, level), cut_offs)


def certified_setting(replay: Replay, path: np.ndarray, terms: Terms) -> Setting:
    """The boldest point of `path` that keeps the bound. The path must have been fixed without these samples."""
    off = np.full(path.shape[1], np.inf)
    thresholds = _boldest_certified(replay, path, terms)
    if terms.metric == "disagreement":
        limit = terms.budget  # the walk stops just short of it, so the count at its end proves nothing lower
    else:  # the walk may stop anywhere, so the limit must hold at every point together
        limit = _limit(replay, thresholds, 1 - (1 - terms.level) / max(len(path), 1))
    aim = passing_rate(terms.metric, terms.budget, terms.level, replay.evidence.count)

    def expected(some: Replay) -> np.ndarray:
        last = last_certified((some.losses(terms.metric, point) for point in path), lambda losses: losses.mean() <= aim)
        return off if last is None else path[last]

    cut_offs = cut_offs_for(replay, np.vstack([off, path]), expected, terms.level)
    return _setting(replay, terms.budget, thresholds, limit if np.isfinite(thresholds).any() else 0.0, cut_offs)


def levels_for(plans: int, count: int, terms: Terms) -> list[float]:
    """A level for each plan that is to be certified on `count` samples.

    The plans share the allowed chance of a false bound. Their bounds then hold together, so that the converter and
    `tune` may choose among them in any way. Spare plans are dropped where the samples are too few for their share.
    """
    allowed = 1 - terms.level
    for spares in range(plans - 1, 0, -1):
        level = 1 - allowed * _SPARE_PLANS_PART / spares
        if count >= samples_needed(terms.metric, terms.budget, level):
            return [1 - allowed * (1 - _SPARE_PLANS_PART), *[level] * spares]
    return [terms.level][:plans]
