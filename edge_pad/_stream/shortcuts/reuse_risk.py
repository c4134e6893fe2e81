"""How likely is it that the model would no longer give the reference's answer?

That depends on how far the picture has moved, on the answer's margin, and on the model's volatility on this scene: how
far its margins have lately moved for a given change in the picture. Margins move by about the root of the distance.
"""

import math
from collections import deque
from typing import Any, NamedTuple

from edge_pad._stream.shortcuts.risk import Risk
from edge_pad._tasks import Task


class ReuseSigns(NamedTuple):
    """What the regression is given. Margins are in units of volatility, and most fields are logarithms."""

    constant: float
    distance: float
    peak: float
    age: float
    safety: float  # the margin, over how far it may have moved at this distance
    margin: float
    steady_margin: float  # of this answer, over the last few computed frames; negative after a flicker
    flicker: float  # the share of computed frames that have lately changed the answer
    volatility: float


# Where the weights start, and how sure that is. benchmarks/streams_fit.py has the search that finds them.
WEIGHTS = ReuseSigns(
    constant=-0.5, distance=0.55, peak=0.25, age=0.45, safety=-1.6, margin=-0.9, steady_margin=-0.35, flicker=0.25,
    volatility=-0.75,
)  # fmt: skip
_VARIANCES = ReuseSigns(0.7, *[0.1] * 8)

_RATE = 0.04  # of the running means of volatility and flicker: they follow the last 25 computed frames
_STEADY_RATE, _STEADY_FRAMES = 0.2, 8  # older frames would have a sixth of the weight between them
_USUAL_VOLATILITY, _USUAL_FLICKER = 0.3, 0.05  # to start from
# Added before taking a logarithm or dividing. They are about the least that can be told from 0.
_LEAST_DISTANCE, _LEAST_MARGIN, _LEAST_MOVE, _LEAST_FLICKER = 0.15, 0.1, 0.01, 0.01
# These put the evidence near 0 and its spread near 1, so that one variance suits all the weights.
_SAFETY_UNIT, _MIDDLE_FLICKER, _MIDDLE_VOLATILITY = 4.0, 0.08, 0.22
# A wider margin than this, in units of volatility, says no more: an empty room's is vast until someone walks in.
_SURE = 15.0


class ReuseRisk:
    """For each frame `judge`. If it is then computed, `learn` where it follows the reference, and else `start`."""

    def __init__(self, task: Task[Any]) -> None:
        self.regression, self._task = Risk(WEIGHTS, _VARIANCES), task
        self._root_volatility, self._flicker, self._lessons = math.sqrt(_USUAL_VOLATILITY), _USUAL_FLICKER, 0
        self._recent: deque[Any] = deque(maxlen=_STEADY_FRAMES)  # computed answers; the last is the reference's
        self._margin = self._steady = self._safety = 0.0
        self._of_reference = (0.0,) * 4
        self._reach = 1.0  # the root of the distance of the frame that was judged last

    def judge(self, distance: float, peak: float, age: int) -> float:
        """The risk of reusing the answer, this many frames after the reference. See `Scene.compare` for the rest."""
        distance += _LEAST_DISTANCE
        self._reach = math.sqrt(distance)
        safety = min(self._safety / self._reach, _SURE / _SAFETY_UNIT)
        # The fields of `ReuseSigns`, in a plain tuple, which is several times quicker to make.
        return self.regression.judge(
            (1.0, math.log(distance), math.log1p(peak), math.log(age), safety, *self._of_reference)
        )

    def start(self, computed: Any) -> None:
        self._recent.clear()
        self._margin = self._steady = self._task.margin(computed, computed)
        self._keep(computed)

    def learn(self, computed: Any, loss: float) -> None:
        task, last = self._task, self._recent[-1]
        margin, last_margin_now = task.margin(computed, computed), task.margin(last, computed)
        self.regression.learn(loss)
        self._flicker += _RATE * (loss - self._flicker)
        if last.exit == computed.exit:  # two exits' scores are not on one scale
            self._lessons += 1
            volatility = (abs(last_margin_now - self._margin) + _LEAST_MOVE) / self._reach
            self._root_volatility += max(_RATE, 1 / (self._lessons + 1)) * (volatility**0.5 - self._root_volatility)
        if last_margin_now != margin:  # another answer, so the running mean is of the wrong margins
            self._steady, *later = (task.margin(computed, earlier) for earlier in self._recent)
            for each in later:
                self._steady += _STEADY_RATE * (each - self._steady)
        self._margin, self._steady = margin, self._steady + _STEADY_RATE * (margin - self._steady)
        self._keep(computed)

    def _keep(self, computed: Any) -> None:
        self._recent.append(computed)
        volatility = self._root_volatility**2
        margin = min((max(self._margin, 0.0) + _LEAST_MARGIN) / volatility, _SURE)
        self._safety = margin / _SAFETY_UNIT
        self._of_reference = (
            math.log(margin),
            math.asinh(min(self._steady / volatility, _SURE)),
            math.log((self._flicker + _LEAST_FLICKER) / _MIDDLE_FLICKER),
            math.log(volatility / _MIDDLE_VOLATILITY),
        )
