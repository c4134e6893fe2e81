"""A cheaper way through the model as a shortcut: how far to trust it on this scene, and whether it pays there."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_pad._stream.answerer import Approximation
from edge_pad._stream.pace import Pace
from edge_pad._stream.risk import Risk
from edge_pad._stream.shortcut import Offer, Shortcut
from edge_pad._tasks import Task


class Evidence(NamedTuple):
    constant: float
    margin: float  # the answer's own
    log_margin: float
    differs: float  # 1 if it is not the answer that was computed last


# A fair score is wrong with the odds of its margin. This start trusts it a little less where the margin is wide.
_WEIGHTS = Evidence(constant=-1.0, margin=-0.5, log_margin=-0.5, differs=0.0)
_VARIANCES = Evidence(constant=1.0, margin=0.05, log_margin=0.3, differs=1.0)
_SURE = 8.0  # logits, beyond which a wider margin says no more
# Boldness settles where this share of the tries gives an answer that is too risky for the balance. So the path of
# thresholds is followed as far as the budget reaches, and a try is seldom wasted.
_TOO_RISKY, _STEP = 0.08, 0.02
_RATE = 0.03  # of the running mean of the cost: it follows the last thirty tries
_LONGEST_REST = 64  # frames
_REST_FOR_LOSS = 200  # frames for each whole run that a try loses, so that tries cost half a percent


class Approximate:
    """A `Shortcut`. `fallback` is the one after it, or None where that is the whole model."""

    def __init__(self, way: Approximation, task: Task[Any], pace: Pace, fallback: Shortcut | None) -> None:
        self._way, self._task, self._pace, self._fallback = way, task, pace, fallback
        self._risk = Risk(_WEIGHTS, _VARIANCES)
        self._mean_cost = min(way.costs.values())  # hopeful, so that it gets a try
        self._tries = self._rested = 0
        self._boldness = 0.0
        self._last: Any = None
        self._offered: Any = None

    @property
    def cost(self) -> float:
        return min(self._mean_cost, self._fallback_cost)

    @property
    def _fallback_cost(self) -> float:
        return 1.0 if self._fallback is None else self._fallback.cost

    def offer(self, planes: Sequence[np.ndarray], prepared: Callable[[], Any]) -> Offer | None:
        """Where it does not pay, only a few frames try it, to see if that changes."""
        self._offered, self._rested = None, self._rested + 1
        if self._rested <= min(_REST_FOR_LOSS * (self._mean_cost - self._fallback_cost), _LONGEST_REST):
            return None
        answer, risk, checking, step = self._way.answer(prepared(), self._boldness), 0.0, 0.0, _STEP * _TOO_RISKY
        if answer.exit is not None:
            differs = 0.0 if self._last is None else self._task.loss(self._last, answer)
            margin = min(max(self._task.margin(answer, answer), 0.0), _SURE)
            risk, self._offered = self._risk.judge((1.0, margin, math.log(margin + 0.25), differs)), answer
            checking = min(self._pace.audit_chance(risk), self._fallback_cost)
            if checking == self._fallback_cost:
                step -= _STEP
        self._boldness = min(max(self._boldness + step, -1.0), 1.0)
        self._tries, self._rested, self._last = self._tries + 1, 0, answer
        rate = max(_RATE, 1 / (self._tries + 3))
        self._mean_cost += rate * (self._way.costs[answer.exit] + checking - self._mean_cost)
        return answer, risk

    def learn(self, computed: Any) -> None:
        if self._offered is not None:
            self._risk.learn(self._task.loss(self._offered, computed))
        self._last = computed
