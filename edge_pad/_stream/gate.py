"""The gate: how likely is it that the model would no longer give the key frame's answer?

That depends on how far the picture has moved, on the answer's margin, and on the model's jumpiness on this scene: how
far its margins have lately moved for a given change in the picture. The weights are learned as the stream runs.
"""

import math
from typing import Any

import numpy as np

from edge_pad._stream.margins import Margins
from edge_pad._stream.risk import Risk

# The start of each weight, and its variance. The first four features change with every frame, the rest with the key.
_PRIOR = {
    "distance": (0.25, 0.14),
    "safety": (-1.65, 0.14),
    "steady safety": (-0.7, 0.14),
    "age": (0.15, 0.14),
    "constant": (-0.1, 0.4),
    "margin": (-0.7, 0.14),
    "steady margin": (-0.27, 0.14),
    "a third class near": (0.2, 0.14),
    "flicker": (0.38, 0.14),
    "jumpiness": (-0.8, 0.14),
}
_CUT = 70.0  # grey levels; a frame this far from the key frame shows something else
_SURPRISE, _UNSURPRISING = 2.0, 3.0  # nothing is known beyond this many times the known distance, plus this
_LEARNING_FAR, _FORGETTING_FAR = 0.25, 0.01
_LEAST_DISTANCE = 0.15
_LEAST_MARGIN = 0.1
_GROWTH = 0.45  # margins move by about this power of the distance
_LEAST_SAFETY, _MOST_SAFETY = -1.0, 3.75
_JUMPINESS_RATE, _FLICKER_RATE = 0.05, 0.05


class Gate:
    """Call `judge` for a new frame, and `remember` if it is then computed.

    `slack` is how far, in logits, an answer may fall behind before it counts as changed.
    """

    def __init__(self, slack: float) -> None:
        self.risk = Risk(*zip(*_PRIOR.values(), strict=True))
        self._features: Any = self.risk.features.data  # a memoryview, which is quicker to write to than the array
        self._slack, self._margins = slack, Margins(0)
        self._root_jumpiness, self._flicker, self._lessons = math.sqrt(0.3), 0.05, 0
        self._known = 0.0  # a distance at which the model has lately been checked
        self._margin = self._steady = 0.0  # the key frame's, in units of jumpiness
        self._exit: str | None = None  # that answered the key frame
        self.distance, self._reach, self._surprised = math.inf, 1.0, False  # of the frame that was judged last

    def judge(self, distance: float, age: int) -> float:
        """The risk of reusing the answer, at this distance from the key frame and this many frames after it.

        A quiet scene teaches nothing about what happens when it wakes, so a far greater change than usual has risk 1.
        """
        self.distance = distance
        if distance > _CUT:
            return 1.0
        features = self._features
        features[0] = log_distance = math.log(distance + _LEAST_DISTANCE)
        self._reach = reach = math.exp(_GROWTH * log_distance)
        safety, steady = 0.25 * self._margin / reach, 0.25 * self._steady / reach
        features[1] = safety if safety < _MOST_SAFETY else _MOST_SAFETY
        features[2] = _MOST_SAFETY if steady > _MOST_SAFETY else steady if steady > _LEAST_SAFETY else _LEAST_SAFETY
        features[3] = math.log(age)
        self._surprised = distance > _SURPRISE * self._known + _UNSURPRISING
        return 1.0 if self._surprised else self.risk.judge()

    def remember(self, scores: np.ndarray, floor: float, answer: int, exit: str | None, changed: bool) -> None:
        """Make the judged frame the key frame. `changed` says whether reuse would have counted as a change.

        `scores` and `floor` are as for `Margins.see`.
        """
        follows = self.distance <= _CUT
        if len(scores) != self._margins.classes:
            self._margins, follows = Margins(len(scores)), False
        if follows:
            self._learn_risk(answer, changed)
        comparable = follows and exit == self._exit  # two heads' scores are not on one scale
        self._margins.see(scores, floor, answer, not comparable)
        if comparable:
            self._learn_jumpiness()
        self._exit = exit
        self._describe_key()

    def _learn_risk(self, answer: int, changed: bool) -> None:
        self.risk.learn(1.0 if changed else 0.0)
        self._flicker += _FLICKER_RATE * ((answer != self._margins.answer) - self._flicker)
        further = self.distance - self._known
        self._known += further * (_LEARNING_FAR if further > 0 else _FORGETTING_FAR)

    def _learn_jumpiness(self) -> None:
        self._lessons = 1 if self._surprised else self._lessons + 1  # after a surprise, the old mean counts for little
        rate = max(_JUMPINESS_RATE, 1 / (self._lessons + 1))
        self._root_jumpiness += rate * (math.sqrt((self._margins.moved + 0.01) / self._reach) - self._root_jumpiness)

    def _describe_key(self) -> None:
        margins, features = self._margins, self._features
        jumpiness, lift = self._root_jumpiness**2, self._slack + _LEAST_MARGIN
        first = max(margins.first, 0.0) + lift
        self._margin, self._steady = first / jumpiness, (margins.steady + self._slack) / jumpiness
        features[4] = 1.0
        features[5] = math.log(self._margin)
        features[6] = math.asinh(self._steady)
        features[7] = math.log(first / min(margins.second + lift, 5 * first + 1))
        features[8] = math.log(self._flicker + 0.01) + 2.5
        features[9] = math.log(jumpiness) + 1.5
