"""A classifier's early exits, as an approximation that a stream may try."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edge_pad._bound import path_from
from edge_pad._engine import ExitRule
from edge_pad._format import Manifest, Plan
from edge_pad._model.predictor import Mode
from edge_pad._tasks import Prediction

_WITH_UNKNOWN = 1.2  # a stream's changed answers over those of another class alone
_AT_THE_END = 0.06  # about what a path changes where the brake on a class's losses ends it


def _shares_along(points: np.ndarray, plan: Plan) -> list[float]:
    """About how many answers each point changes, from the held-out samples at those points that are settings.

    The first counts as changing none, so that any share has a point.
    """
    known = {0: 0.0}
    for setting in filter(None, (*plan.settings, plan.uncertified)):
        if setting.has_exits:
            place = int((points >= path_from([setting.thresholds], points.shape[1])).all(1).sum()) - 1
            known.setdefault(max(place, 0), max(setting.measured.disagreement, (setting.budget or 0) / 4))
    known.setdefault(len(points) - 1, _AT_THE_END)
    places = sorted(known)
    shares = np.maximum.accumulate([known[place] for place in places])
    return (_WITH_UNKNOWN * np.interp(np.arange(len(points)), places, shares)).tolist()


def _costs(manifest: Manifest, exits: list[int]) -> dict[str | None, float]:
    """As measured at conversion. Where the bundle does not say, exits are taken to be evenly spaced."""
    names = [*(manifest.exits[index].name for index in exits), None]
    measured = next((plan.costs for plan in manifest.plans if plan.exits == exits), [])
    has_previews = manifest.stages[0].track != manifest.stages[-1].track
    slowest = (1 + manifest.promise.max_slowdown) / 2 if has_previews else 1.05
    evenly = [*(number / len(names) for number in range(1, len(names))), slowest]
    return dict(zip(names, measured if len(measured) == len(names) else evenly, strict=True))


def _moved(mode: Mode, thresholds: np.ndarray) -> Mode:
    """An input that an exit finds unfamiliar goes on: as often as not, the whole model does not find it so."""

    def moved(rule: ExitRule) -> ExitRule:
        limit = min(rule.novelty_limit, mode.alarm)
        return replace(rule, threshold=float(thresholds[rule.number]), novelty_limit=limit)

    *steps, last = mode.route
    return replace(mode, route=[*((feed, run, rule and moved(rule)) for feed, run, rule in steps), last])


class Exits:
    """An `Approximation`. `early` has the exits that may be tried, at a point of their plan's path.

    Whatever passes them all goes out unaudited, so it must get exactly the answer of `whole`.
    """

    def __init__(
        self, manifest: Manifest, early: Mode, whole: Mode, run: Callable[[Mode, np.ndarray], Prediction]
    ) -> None:
        self.costs = _costs(manifest, list(early.indices))
        self._run, calibration = run, [*early.calibration[:-1], whole.calibration[-1]]
        mode = replace(early, calibration=calibration, alarm=whole.alarm, least_confidence=whole.least_confidence)
        own = np.full(len(early.indices), np.inf)
        for _, _, rule in early.route[:-1]:
            if rule:
                own[rule.number] = rule.threshold
        # Bundles of version 1 have no path, but their certified settings lie on it.
        plan = next(plan for plan in manifest.plans if plan.exits == list(early.indices))
        path = path_from(plan.path or [setting.thresholds for setting in plan.settings], len(own))
        points = np.vstack([path[(path >= own).all(1)], own, path[(path <= own).all(1)]])
        self._modes = [_moved(mode, thresholds) for thresholds in points]
        self._shares = _shares_along(points, plan)

    def answer(self, prepared: np.ndarray, share: float) -> Prediction:
        return self._run(self._modes[bisect_right(self._shares, share) - 1], prepared)
