"""Early exits in a stream: how far to trust them on this scene, and whether they pay on it."""

import math
from collections.abc import Mapping

import numpy as np

from edge_pad._bound import Ledger
from edge_pad._stream.pace import wanted_chance
from edge_pad._stream.risk import Risk

_PRIOR = {"constant": (-2.6, 1.0), "margin": (-1.0, 0.3), "differs from the last answer": (0.5, 1.0)}
_RATE = 0.03  # of the running means, once there are enough tries
_LONGEST_REST = 64
_REST_FOR_LOSS = 200  # computed frames for each whole run that a try loses, so that tries cost half a percent


class ExitTrial:
    """`costs` has the time to answer at each exit, and under None to pass them all, as shares of the whole model's."""

    def __init__(self, costs: Mapping[str | None, float], slack: float, ledger: Ledger) -> None:
        self.risk = Risk(*zip(*_PRIOR.values(), strict=True))
        self.cost = math.inf  # of a frame that tries the exits, with its audit
        self._costs, self._slack, self._ledger = costs, slack, ledger
        self._mean_cost, self._mean_taken, self._mean_risk = 0.7, 0.6, 0.01  # hopeful, so that the exits get a try
        self._tries = self._rested = 0

    def due(self) -> bool:
        """Should this computed frame try the exits? Where they do not pay, only a few do, to see if that changes."""
        usual_risk = self._mean_risk / max(self._mean_taken, 1e-9)
        self.cost = self._mean_cost + self._mean_taken * self._ledger.chance(self._wanted(usual_risk))
        self._rested += 1
        return self._rested > min(_REST_FOR_LOSS * (self.cost - 1), _LONGEST_REST)

    def declined(self) -> None:
        self._count(None, 0.0)

    def answered(self, exit: str, logits: np.ndarray, differs: bool) -> float:
        """The chance with which to audit this answer."""
        second, first = np.partition(logits, -2)[-2:].tolist()
        self.risk.features[:] = 1.0, math.log(min(first - second, 50.0) + self._slack + 0.5), differs
        risk = self.risk.judge()
        self._count(exit, risk)
        return self._wanted(risk)

    def _wanted(self, risk: float) -> float:
        return wanted_chance(risk, self._ledger.balance, self._ledger.budget)

    def _count(self, exit: str | None, risk: float) -> None:
        self._tries, self._rested = self._tries + 1, 0
        rate = max(_RATE, 1 / (self._tries + 3))
        self._mean_cost += rate * (self._costs[exit] - self._mean_cost)
        self._mean_taken += rate * ((exit is not None) - self._mean_taken)
        self._mean_risk += rate * (risk - self._mean_risk)
