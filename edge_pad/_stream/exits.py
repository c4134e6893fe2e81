"""Early exits in a stream: how far to trust them on this scene, and whether they pay on it."""

import math
from collections.abc import Mapping

import numpy as np

from edge_pad._stream.risk import Risk

_PRIOR = {"constant": (-2.2, 1.0), "margin": (-1.0, 0.3), "differs from the last answer": (1.5, 1.0)}
_RATE = 0.08  # of the running mean of the cost
_LONGEST_REST = 64
_REST_FOR_LOSS = 200  # computed frames for each whole run that a try loses, so that tries cost half a percent


class ExitTrial:
    """`costs` has the time to answer at each exit, and under None to pass them all, as shares of the whole model's."""

    def __init__(self, costs: Mapping[str | None, float], slack: float) -> None:
        self.risk = Risk(*zip(*_PRIOR.values(), strict=True))
        self.cost = 1.0  # of a frame that tries the exits, with its audit
        self._costs, self._slack = costs, slack
        self._rest = 0.0

    def due(self) -> bool:
        """Should this computed frame try the exits? Where they do not pay, only a few do, to see if that changes."""
        self._rest -= 1
        return self._rest < 0

    def judge(self, logits: np.ndarray, differs: bool) -> float:
        """The risk of an exit's answer."""
        second, first = np.partition(logits, -2)[-2:].tolist()
        self.risk.features[:] = 1.0, math.log(min(first - second, 50.0) + self._slack + 0.5), differs
        return self.risk.judge()

    def count(self, exit: str | None, audit_chance: float) -> None:
        self.cost += _RATE * (self._costs[exit] + audit_chance - self.cost)
        self._rest = min(_REST_FOR_LOSS * (self.cost - 1), _LONGEST_REST)
