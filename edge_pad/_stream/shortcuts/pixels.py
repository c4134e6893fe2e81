"""Giving the last answer again, while the pixels are much as they were in the frame that it was computed for."""

import math
import numbers
from typing import Any

import msgspec
from msgspec.structs import replace

from edge_pad._base import EdgePadError
from edge_pad._format import Input
from edge_pad._stream.shortcut import Look, Offer, Shortcut
from edge_pad._stream.shortcuts.reuse_risk import ReuseRisk
from edge_pad._stream.shortcuts.risk import Belief
from edge_pad._stream.shortcuts.scene import PICTURE_SPREAD, STIRRING, Scene
from edge_pad._stream.shortcuts.surprise import Surprise
from edge_pad._tasks import Task

# The gate's time goes with the rows of a frame that it reads, and a model's with the area of its input. A row for
# so many of the model's pixels keeps the gate to a few percent of the quickest models, which see no detail anyway.
_PIXELS_FOR_A_ROW = 500
_FEWEST_ROWS, _MOST_ROWS = 24, 96  # two in each cell of a coarse grid; four in each of the finest
# Where nothing can be reused, as among unrelated photographs, comparing frames is wasted. So it pauses.
_CUTS_BEFORE_A_PAUSE = 16
_PAUSE = 30  # frames
_NO_FLICKER = 10  # frames for which an answer must have stood, for its end to be an event


def _check_age(max_age: float) -> None:
    if not isinstance(max_age, numbers.Real) or not max_age >= 0:
        raise EdgePadError(f"max_age is a number of frames from 0 up, not {max_age!r}.")


class PixelShortcut(Shortcut):
    """It compares each frame with the reference, which is the last frame that was computed."""

    def __init__(self, task: Task[Any], spec: Input, max_age: float) -> None:
        _check_age(max_age)
        rows = min(max(math.prod(spec.shape[:2]) // _PIXELS_FOR_A_ROW, _FEWEST_ROWS), _MOST_ROWS)
        self._scene = Scene(rows, spec.shape[1] / spec.shape[0] if spec.resize == "crop" else None)
        self._risk, self._surprise = ReuseRisk(task), Surprise()
        self._task, self._max_age = task, max_age
        self._last: Any = None  # the reference's answer
        self._reference = self._compared = -1  # the numbers of that frame, and of the one that was compared last
        self._distance = self._peak = math.inf  # as `Scene.compare` last gave them
        self._lasted = 0  # frames for which the answer has stood
        self._cuts = self._paused_for = 0

    def offer(self, look: Look) -> Offer | None:
        if self._paused_for:
            return None
        self._distance, self._peak = self._scene.compare(look.frame.planes())
        surprised = self._surprise.see(self._peak, look.number - self._compared)
        self.stirring, self._compared = self._peak > STIRRING, look.number
        offer = self.offer_unseen(look)
        return None if surprised else offer

    def cost(self, look: Look) -> float:
        """Decoding a frame that was held back takes longer than any run of the model saves."""
        return 1.0 if look.frame.unchanged else 0.0

    def offer_unseen(self, look: Look) -> tuple[Any, float] | None:
        """The last answer, with the risk that it has if the frame is like the one that was compared last."""
        if self._is_cut():
            return None
        age = look.number - self._reference
        risk = self._risk.judge(self._distance, self._peak, age)
        return None if age > self._max_age else (replace(self._last, reused=True, age=age), risk)

    def sees_change(self, look: Look) -> bool:
        self._distance, self._peak = self._scene.compare(look.frame.planes())
        return self._peak > STIRRING

    def learn(self, look: Look, computed: Any) -> None:
        if self._paused_for:
            self._paused_for -= 1
            return
        if self._compared != look.number:
            self.offer(look)
        age, is_cut = look.number - self._reference, self._is_cut()
        loss = 1.0 if is_cut else self._task.loss(self._last, computed)
        self._scene.keep(age, harmless=not loss)
        self._lasted += age
        if not loss:
            self._surprise.harmless()
        elif self._lasted >= _NO_FLICKER:  # what was harmless with a visitor in view is not so once they have left
            self._surprise.alert()
            self._scene.alert()
        if loss:
            self._lasted = 0
        self._last, self._reference = replace(computed), look.number  # a copy: the caller may write to its own
        if is_cut:
            self._risk.start(self._last)
        else:
            self._risk.learn(self._last, loss)
        self._cuts = self._cuts + 1 if is_cut else 0
        if self._cuts >= _CUTS_BEFORE_A_PAUSE:
            self._cuts -= 2  # after the pause: one frame for a new reference, and one to compare with it
            self._paused_for = _PAUSE
            self.forget()

    def _is_cut(self) -> bool:
        """Does the frame that was compared last show another scene than the reference?"""
        return self._distance > PICTURE_SPREAD

    def forget(self) -> None:
        self._scene.forget()
        self._last, self._distance = None, math.inf

    def learned(self) -> dict[str, Any]:
        return {"gate": msgspec.to_builtins(self._risk.regression.belief())}

    def restore(self, learned: Any) -> None:
        try:
            belief = msgspec.convert(learned["gate"], Belief)
        except (msgspec.ValidationError, LookupError, TypeError):
            belief = None
        if belief is None or not belief.is_sound():
            raise EdgePadError("The stream's saved state is damaged. Delete it to start anew.")
        self._risk.regression.adopt(belief)
