"""The cheapest shortcut: giving the last answer again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge_pad._stream.reuse_risk import CUT, ReuseRisk
from edge_pad._stream.scene import Scene
from edge_pad._stream.shortcut import Offer
from edge_pad._tasks import Task

# Where nothing can be reused, as among unrelated photographs, comparing frames is wasted. So it pauses.
_CUTS_BEFORE_A_PAUSE = 16
_PAUSE = 30  # frames


class Reuse:
    """A `Shortcut`. It offers no answer more than `max_age` frames after the model gave it."""

    cost = 0.0

    def __init__(self, task: Task[Any], scene: Scene, max_age: float) -> None:
        self.risk = ReuseRisk()
        self._task, self._scene, self._max_age = task, scene, max_age
        self._last: Any = None
        self._margin = 0.0  # of the last answer
        self.age = 0  # frames from the key frame to the last one that was answered
        self._cuts = self._paused_for = 0

    def offer(self, planes: Sequence[np.ndarray], prepared: Callable[[], Any]) -> Offer | None:
        if self._paused_for:
            return None
        age = self.age + 1
        risk = self.risk.judge(*self._scene.compare(planes), age)
        if self._last is None or age > self._max_age:
            return None
        return replace(self._last, reused=True, age=age), risk

    def learn(self, computed: Any) -> None:
        if self._paused_for:
            self._paused_for -= 1
            return
        task, last, margin = self._task, self._last, self._task.margin(computed, computed)
        follows = last is not None and self.risk.distance <= CUT
        loss = task.loss(last, computed) if follows else 1.0
        if follows:
            comparable = last.exit == computed.exit  # two exits' scores are not on one scale
            self.risk.learn(loss, abs(task.margin(last, computed) - self._margin) if comparable else None)
        self.risk.new_key(margin, follows, loss)
        self._scene.keep(self.age + 1, harmless=not loss)
        self._cuts = 0 if follows else self._cuts + 1
        self._last, self._margin, self.age = replace(computed), margin, 0  # a copy: the caller may write to its own
        if self._cuts >= _CUTS_BEFORE_A_PAUSE:
            self._cuts -= 2  # after the pause: one frame for a new key frame, and one to compare with it
            self._paused_for = _PAUSE
            self.forget()

    def forget(self) -> None:
        self._scene.forget()
        self._last = None
