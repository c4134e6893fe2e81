"""The gate: how likely is it that the model would no longer give the key frame's answer?

That depends on how far the picture has moved, on the answer's margin, and on the model's jumpiness on this scene: how
far its margins have lately moved for a given change in the picture. The weights are learned as the stream runs.
"""

import math
from typing import NamedTuple

import numpy as np

from edge_pad._stream.margins import Margins
from edge_pad._stream.risk import Risk

# The start of each weight, and its variance. The first four features change with every frame, the rest with the key.
_PRIOR = {
    "distance": (0.25, 0.09),
    "safety": (-1.65, 0.09),
    "steady safety": (-0.7, 0.09),
    "age": (0.15, 0.09),
    "constant": (-0.1, 0.4),
    "margin": (-0.7, 0.09),
    "steady margin": (-0.27, 0.09),
    "a third class near": (0.2, 0.09),
    "flicker": (0.38, 0.09),
    "jumpiness": (-0.8, 0.09),
}
_CUT = 40.0  # grey levels; a frame this far from the key frame shows something else
_LEAST_DISTANCE = 0.15
_LEAST_MARGIN = 0.1
_GROWTH = 0.45  # margins move by about this power of the distance
_LEAST_SAFETY, _MOST_SAFETY = -1.0, 3.75
_JUMPINESS_RATE, _FLICKER_RATE = 0.05, 0.05


class Computed(NamedTuple):
    """What the model said about a frame."""

    answer: int
    logits: np.ndarray  # float32, one for each class
    floor: float  # a logit under this is zero to the model's own precision
    exit: str | None
    changed: bool  # reusing the last answer would have counted as a change


class Gate:
    """Call `judge` for a new frame, and `remember` if it is then computed.

    `slack` is how far, in logits, an answer may fall behind before it counts as changed.
    """

    def __init__(self, slack: float) -> None:
        self.risk = Risk(*zip(*_PRIOR.values(), strict=True))
        self._features, self._slack = self.risk.features, slack
        self._margins = Margins(0)
        self._root_jumpiness, self._flicker, self._lessons = math.sqrt(0.3), 0.05, 0
        self._margin = self._steady = 0.0  # the key frame's, in units of jumpiness
        self._reach: float | None = None  # of the frame that was judged last, if it can teach anything
        self._exit: str | None = None  # that answered the key frame

    def judge(self, distance: float, age: int) -> float:
        """The risk of reusing the answer, at this distance from the key frame and this many frames after it."""
        if distance > _CUT:
            self._reach = None
            return 1.0
        features = self._features
        features[0] = log_distance = math.log(distance + _LEAST_DISTANCE)
        self._reach = reach = math.exp(_GROWTH * log_distance)
        safety, steady = 0.25 * self._margin / reach, 0.25 * self._steady / reach
        features[1] = safety if safety < _MOST_SAFETY else _MOST_SAFETY
        features[2] = _MOST_SAFETY if steady > _MOST_SAFETY else steady if steady > _LEAST_SAFETY else _LEAST_SAFETY
        features[3] = math.log(age)
        return self.risk.judge()

    def remember(self, said: Computed) -> None:
        """Make the judged frame the key frame."""
        if len(said.logits) != self._margins.classes:
            self._margins, self._reach = Margins(len(said.logits)), None
        margins, reach = self._margins, self._reach
        if reach is not None:
            self.risk.learn(float(said.changed))
            self._flicker += _FLICKER_RATE * ((said.answer != margins.answer) - self._flicker)
        if said.exit != self._exit:  # two heads' logits are not on one scale
            self._exit, reach = said.exit, None
        margins.see(said.logits, said.floor, said.answer, afresh=reach is None)
        if reach is not None:
            self._lessons += 1
            rate = max(_JUMPINESS_RATE, 1 / (self._lessons + 1))
            self._root_jumpiness += rate * (math.sqrt((margins.moved + 0.01) / reach) - self._root_jumpiness)
        jumpiness, lift = self._root_jumpiness**2, self._slack + _LEAST_MARGIN
        first = margins.first + lift
        self._margin, self._steady = first / jumpiness, (margins.steady + self._slack) / jumpiness
        self._features[4:] = (
            1.0,
            math.log(self._margin),
            math.asinh(self._steady),
            math.log(first / min(margins.second + lift, 5 * first + 1)),
            math.log(self._flicker + 0.01) + 2.5,
            math.log(jumpiness) + 1.5,
        )
