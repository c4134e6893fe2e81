"""A cheaper way through the model as a shortcut: how far to trust it on this scene, and whether it pays there."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from edge_pad._stream.answerer import Approximation
from edge_pad._stream.pace import Pace
from edge_pad._stream.shortcut import Look, Offer, Shortcut
from edge_pad._stream.shortcuts.risk import Risk
from edge_pad._tasks import Task


class _Signs(NamedTuple):
    constant: float
    safety: float  # the answer's margin, over the usual shortfall
    margin: float  # its logarithm
    differs: float  # 1 if it is not the answer that was computed last


# If errors fell off exponentially, the risk would be exp(-safety) / 2. They are a little worse than that.
_WEIGHTS = _Signs(constant=-0.7, safety=-0.75, margin=0.0, differs=0.0)
_VARIANCES = _Signs(constant=0.7, safety=0.03, margin=0.2, differs=0.5)
_SURE = 7.0  # a greater safety says no more
_FIRST_SHORTFALL = 0.25  # logits
_RATE = 0.03  # of the running mean of the cost: it follows the last thirty tries
_HOPE = 12  # tries that the first guess of the cost counts for, since the first ones are all checked
_LONGEST_REST = 64  # frames
_REST_FOR_LOSS = 200  # frames for each whole run that a try loses, so that tries cost half a percent


def approximate_shortcuts(ways: Sequence[Approximation], task: Task[Any], pace: Pace) -> list[Shortcut]:
    shortcuts: list[Shortcut] = []
    for way in reversed(ways):
        shortcuts.insert(0, ApproximateShortcut(way, task, pace, shortcuts[0] if shortcuts else None))
    return shortcuts


class ApproximateShortcut(Shortcut):
    """`fallback` is the one after it, or None where that is the whole model."""

    def __init__(self, way: Approximation, task: Task[Any], pace: Pace, fallback: Shortcut | None) -> None:
        self._way, self._task, self._pace, self._fallback = way, task, pace, fallback
        self.exits = [name for name in way.costs if name is not None]
        self._risk = Risk(_WEIGHTS, _VARIANCES)
        self._mean_cost = min(way.costs.values())  # hopeful, so that it gets a try
        self._tries = self._rested = self._checks = 0
        self._shortfall = _FIRST_SHORTFALL  # by how much the whole model's margin is less than this way's, when it is
        self._last: Any = None
        self._offered_for = -1  # the number of the frame for which `_last` was offered

    def cost(self, look: Look) -> float:
        return min(self._mean_cost, self._fallback_cost(look))

    def _fallback_cost(self, look: Look) -> float:
        return 1.0 if self._fallback is None else self._fallback.cost(look)

    def offer(self, look: Look) -> Offer | None:
        """Where it does not pay, only a few frames try it, to see if that changes."""
        self._rested += 1
        if self._rested <= min(_REST_FOR_LOSS * (self._mean_cost - self._fallback_cost(look)), _LONGEST_REST):
            return None
        answer, risk, checking = self._way.answer(look.prepared(), self._pace.share()), 0.0, 0.0
        if answer.exit is not None:
            differs = 0.0 if self._last is None else self._task.loss(self._last, answer)
            margin, self._offered_for = max(self._task.margin(answer, answer), 0.0), look.number
            risk = self._risk.judge((1.0, min(margin / self._shortfall, _SURE), math.log(margin + 0.25), differs))
            checking = min(self._pace.audit_chance(risk), self._fallback_cost(look))
        self._tries, self._rested, self._last = self._tries + 1, 0, answer
        rate = max(_RATE, 1 / (self._tries + _HOPE))
        self._mean_cost += rate * (self._way.costs[answer.exit] + checking - self._mean_cost)
        return answer, risk

    def learn(self, look: Look, computed: Any) -> None:
        if self._offered_for == look.number:
            offered = self._last
            self._risk.learn(self._task.loss(offered, computed))
            shortfall = self._task.margin(offered, offered) - self._task.margin(offered, computed)
            self._checks += 1
            usual = 2 * max(shortfall, 0.0) + 0.01  # twice, since it is above zero about half of the time
            self._shortfall += max(_RATE, 1 / (self._checks + 1)) * (usual - self._shortfall)
        self._last = computed
