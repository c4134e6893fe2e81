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
    margin: float  # the logarithm of the answer's own
    differs: float  # 1 if it is not the answer that was computed last


_WEIGHTS = Evidence(constant=-2.6, margin=-1.0, differs=0.5)
_VARIANCES = Evidence(constant=1.0, margin=0.3, differs=1.0)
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
        answer, risk, checking = self._way.answer(prepared(), self._pace.risk_limit), 0.0, 0.0
        if answer.exit is not None:
            differs = 0.0 if self._last is None else self._task.loss(self._last, answer)
            margin = math.log(max(self._task.margin(answer, answer), 0.0) + 0.5)
            risk, self._offered = self._risk.judge(Evidence(1.0, margin, differs)), answer
            checking = min(self._pace.audit_chance(risk), self._fallback_cost)
        self._tries, self._rested, self._last = self._tries + 1, 0, answer
        rate = max(_RATE, 1 / (self._tries + 3))
        self._mean_cost += rate * (self._way.costs[answer.exit] + checking - self._mean_cost)
        return answer, risk

    def learn(self, computed: Any) -> None:
        if self._offered is not None:
            self._risk.learn(self._task.loss(self._offered, computed))
        self._last = computed
