"""The cheapest shortcut: giving the last answer again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge_pad._stream.reuse_risk import ReuseRisk
from edge_pad._stream.scene import PICTURE_SPREAD, Scene
from edge_pad._stream.shortcut import Offer
from edge_pad._stream.surprise import Surprise
from edge_pad._tasks import Task

# Where nothing can be reused, as among unrelated photographs, comparing frames is wasted. So it pauses.
_CUTS_BEFORE_A_PAUSE = 16
_PAUSE = 30  # frames
_NO_FLICKER = 10  # frames for which an answer must have stood, for its end to be an event


class Reuse:
    """A `Shortcut`. It offers no answer more than `max_age` frames after the model gave it."""

    cost = 0.0

    def __init__(self, task: Task[Any], scene: Scene, max_age: float) -> None:
        self.risk, self.surprise = ReuseRisk(task), Surprise()
        self._task, self._scene, self._max_age = task, scene, max_age
        self._last: Any = None  # the key frame's answer
        self.age = 0  # frames from the key frame to the last one that was answered
        self._follows = False  # the frame that was offered last shows the key frame's scene, and is no cut to another
        self._lasted = 0  # frames for which the answer has stood
        self._cuts = self._paused_for = 0

    def offer(self, planes: Sequence[np.ndarray], prepared: Callable[[], Any]) -> Offer | None:
        if self._paused_for:
            return None
        distance, peak = self._scene.compare(planes)
        surprised, age = self.surprise.see(peak), self.age + 1
        self._follows = distance <= PICTURE_SPREAD
        if not self._follows:
            return None
        risk = self.risk.judge(distance, peak, age)
        return None if surprised or age > self._max_age else (replace(self._last, reused=True, age=age), risk)

    def learn(self, computed: Any) -> None:
        if self._paused_for:
            self._paused_for -= 1
            return
        loss = self._task.loss(self._last, computed) if self._follows else 1.0
        self._scene.keep(self.age + 1, harmless=not loss)
        self._lasted += self.age + 1
        if not loss:
            self.surprise.harmless()
        elif self._lasted >= _NO_FLICKER:  # what was harmless with a visitor in view is not so once they have left
            self.surprise.alert()
            self._scene.alert()
        if loss:
            self._lasted = 0
        self._last, self.age = replace(computed), 0  # a copy: the caller may write to its own
        if self._follows:
            self.risk.learn(self._last, loss)
        else:
            self.risk.start(self._last)
        self._cuts = 0 if self._follows else self._cuts + 1
        if self._cuts >= _CUTS_BEFORE_A_PAUSE:
            self._cuts -= 2  # after the pause: one frame for a new key frame, and one to compare with it
            self._paused_for = _PAUSE
            self.forget()

    def forget(self) -> None:
        self._scene.forget()
        self._last = None
