"""How likely is it that the model would no longer give the key frame's answer?

That depends on how far the picture has moved, on the answer's margin, and on the model's volatility on this scene: how
far its margins have lately moved for a given change in the picture.
"""

import math
from typing import NamedTuple

from edge_pad._stream.risk import Risk
from edge_pad._stream.scene import STIRRING

CUT = 60.0  # grey levels, the spread of a usual picture; a frame this far from the key frame shows something else


class Evidence(NamedTuple):
    constant: float
    distance: float
    peak: float
    age: float
    safety: float
    steady_safety: float
    margin: float
    steady_margin: float
    flicker: float
    volatility: float


_WEIGHTS = Evidence(-0.1, 0.25, 0.0, 0.15, -1.65, -0.7, -0.7, -0.27, 0.38, -0.8)
_VARIANCES = Evidence(0.4, *[0.14] * 9)

_RATE = 0.05  # of the running means of volatility and flicker: they follow the last twenty computed frames
_STEADY_RATE = 0.2
_WARIER, _CALMER = 0.997, 1.5


class ReuseRisk:
    """For each frame `judge`; and if it is then computed, `learn` where it follows the key frame, and `new_key`."""

    def __init__(self) -> None:
        self.regression = Risk(_WEIGHTS, _VARIANCES)
        self.distance, self.peak = math.inf, math.inf  # of the frame that was judged last
        self._surprising_peak, self._surprised = STIRRING, False
        self._root_volatility, self._flicker, self._lessons = math.sqrt(0.3), 0.05, 0
        self._steady = 0.0
        self._reach = 1.0
        self.new_key(0.0, False, 0.0)

    @property
    def stirring(self) -> bool:
        return self.peak > STIRRING

    def judge(self, distance: float, peak: float, age: int) -> float:
        """The risk of reusing the answer, this many frames after the key frame. See `Scene.compare` for the rest."""
        self.distance, self.peak = distance, peak
        if distance > CUT:
            return 1.0
        self._reach = reach = math.sqrt(distance + 0.15)
        safety, steady_safety = 0.25 * self._margin / reach, 0.25 * self._steady_margin / reach
        risk = self.regression.judge(
            (
                1.0,
                2 * math.log(reach),
                math.log(peak + 1),
                math.log(age),
                min(safety, 3.75),
                min(max(steady_safety, -1.0), 3.75),
                *self._of_key,
            )
        )
        self._surprising_peak = max(self._surprising_peak * _WARIER, STIRRING)
        self._surprised = peak > self._surprising_peak
        return 1.0 if self._surprised else risk

    def learn(self, loss: float, moved: float | None) -> None:
        self.regression.learn(loss)
        self._flicker += _RATE * (loss - self._flicker)
        if self._surprised and not loss:
            self._surprising_peak *= _CALMER
        if moved is not None:
            self._lessons += 1
            rate = max(_RATE, 1 / (self._lessons + 1))
            self._root_volatility += rate * (math.sqrt((moved + 0.01) / self._reach) - self._root_volatility)

    def new_key(self, margin: float, follows: bool, loss: float) -> None:
        before = (-self._steady if loss else self._steady) if follows else margin
        self._steady = before + _STEADY_RATE * (margin - before)
        volatility = self._root_volatility**2
        self._margin, self._steady_margin = (max(margin, 0.0) + 0.1) / volatility, self._steady / volatility
        self._of_key = (
            math.log(self._margin),
            math.asinh(self._steady_margin),
            math.log(self._flicker + 0.01) + 2.5,
            math.log(volatility) + 1.5,
        )
