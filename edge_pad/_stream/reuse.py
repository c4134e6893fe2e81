"""Reusing the last answer: the glance and the gate together, and a rest for both where nothing can be reused."""

import numpy as np

from edge_pad._stream.gate import Gate
from edge_pad._stream.glance import Glance
from edge_pad._stream.pace import wanted_chance

_PATIENCE = 256  # frames in a row that are too risky to reuse, after which the gate rests
_CUT_COUNTS_AS = 16
_REST = 30
_BUSY_RATE = 0.01


class Reuse:
    """For each frame: `wanted`, and then `computed` unless the answer is reused."""

    def __init__(self, aspect: float | None, slack: float) -> None:
        self.gate = Gate(slack)
        self.age = 0  # frames from the key frame to the last one that was answered
        self.resting = 0  # frames for which the gate is still off
        self._glance = Glance(aspect)
        self._hopeless, self._busy = 0, 0.1

    def wanted(self, frame: np.ndarray, balance: float, budget: float) -> float:
        """The chance with which to audit the key frame's answer for this frame; 1 where it is not worth reusing."""
        if self.resting:
            return 1.0
        risk = self.gate.judge(self._glance.look(frame), self.age + 1)
        chance = wanted_chance(risk, balance, budget, self._busy)
        self._busy += _BUSY_RATE * (max(chance - 1 / (1 + balance), 0.0) - self._busy)
        self._hopeless = 0 if chance < 1 else self._hopeless + (_CUT_COUNTS_AS if risk == 1 else 1)
        return chance

    def computed(self, scores: np.ndarray, floor: float, answer: int, exit: str | None, changed: bool) -> None:
        """The frame that `wanted` saw last becomes the key frame. The arguments are those of `Gate.remember`."""
        self._glance.keep()
        self.gate.remember(scores, floor, answer, exit, changed)
        self.age = 0
        if self._hopeless >= _PATIENCE:
            self.resting = _REST
            self._hopeless = _PATIENCE - _CUT_COUNTS_AS - 1  # one frame for a new key, and one to compare with it
            self.forget()

    def forget(self) -> None:
        self._glance.forget()
