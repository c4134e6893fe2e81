"""A camera's frames in order: each takes the cheapest shortcut that is safe enough, and the ledger audits it."""

import math
import numbers
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._bound import Ledger
from edge_pad._sources import Frame
from edge_pad._stream.answerer import Answerer
from edge_pad._stream.approximate import Approximate
from edge_pad._stream.pace import Pace
from edge_pad._stream.report import REUSED, WHOLE_MODEL, StreamReport
from edge_pad._stream.reuse import Reuse
from edge_pad._stream.risk import Belief
from edge_pad._stream.scene import Scene
from edge_pad._stream.shortcut import Shortcut, is_whole
from edge_pad._tasks import Task

# The gate's time goes with the rows of a frame that it reads, and a model's with the area of its input. A row for
# so many of the model's pixels keeps the gate to a few percent of the quickest models, which see no detail anyway.
_PIXELS_FOR_A_ROW = 500
_FEWEST_ROWS, _MOST_ROWS = 24, 96  # two in each cell of a coarse grid; four in each of the finest


def _check(budget: float, max_age: float, seed: int | None, frames: int | None) -> None:
    if not isinstance(budget, numbers.Real) or not 0 <= budget < 1:
        raise EdgePadError(f"The budget must be at least 0 and under 1 (write 2% as 0.02), not {budget!r}.")
    if not isinstance(max_age, numbers.Real) or not max_age >= 0:
        raise EdgePadError(f"max_age is a number of frames from 0 up, not {max_age!r}.")
    if seed is not None and not isinstance(seed, numbers.Integral):
        raise EdgePadError(f"The seed must be a whole number or None, not {seed!r}.")
    if frames is not None and (not isinstance(frames, numbers.Integral) or frames < 0):
        raise EdgePadError(f"frames is the stream's length, a whole number from 0 up, or None; not {frames!r}.")


class FrameStream:
    """The arguments are those of `Model.stream`. `bgr` says that the model takes arrays in that order."""

    def __init__(
        self,
        model: Answerer,
        task: Task[Any],
        budget: float,
        max_age: float,
        seed: int | None,
        frames: int | None,
        bgr: bool = False,
    ) -> None:
        _check(budget, max_age, seed, frames)
        self.task, self._model, self._lock = task, model, threading.Lock()
        self._channels = np.s_[..., :: -1 if bgr else 1]
        self._ledger = Ledger(float(budget), None if seed is None else int(seed), frames)
        self._pace, spec = Pace(self._ledger), model.input
        rows = min(max(math.prod(spec.shape[:2]) // _PIXELS_FOR_A_ROW, _FEWEST_ROWS), _MOST_ROWS)
        aspect = spec.shape[1] / spec.shape[0] if spec.resize == "crop" else None
        self._reuse = Reuse(task, Scene(rows, aspect), max_age)
        self._start_approximations()
        self._computed: Counter[str | None] = Counter()
        self._picture: Callable[[], Any] | None = None
        self._ready: Any = None

    def answer(self, frame: Frame, shortcuts: bool = True) -> Any:
        return self.step(frame.planes(), lambda: frame.rgb()[self._channels], shortcuts)

    def answer_again(self, frame: Frame) -> Any:
        """The whole model's answer for the frame that was answered last. It does not count as another frame."""
        self.forget()
        return self._model.whole(self._model.prepare(frame.rgb()[self._channels]))

    def step(self, planes: Sequence[np.ndarray], picture: Callable[[], Any], shortcuts: bool = True) -> Any:
        """Answer one frame. The gate reads `planes`, and `picture()` is called only if some of the model runs."""
        with self._lock:
            if self._revision != self._model.revision:
                self._reuse.forget()
                self._start_approximations()
            self._picture, self._ready = picture, None
            answer, passed = self._choose(planes, shortcuts)
            self._picture = self._ready = None
            if answer.reused:
                self._reuse.age += 1
            else:
                self._computed[answer.exit] += 1
                for shortcut in self._shortcuts[:passed]:
                    shortcut.learn(answer)
            self._ledger.credit()
            return answer

    def _choose(self, planes: Sequence[np.ndarray], allowed: bool) -> tuple[Any, int]:
        """The answer, and the number of shortcuts that were asked and did not give it."""
        if not allowed:
            self._reuse.offer(planes, self._prepared)  # it still has to see the next key frame
            return self._model.whole(self._prepared()), 1
        shortcuts = self._shortcuts
        for number, shortcut in enumerate(shortcuts):
            if (offer := shortcut.offer(planes, self._prepared)) is None:
                continue
            answer, risk = offer
            if is_whole(answer):
                return answer, number
            chance = self._pace.audit_chance(risk)
            if chance >= (shortcuts[number + 1].cost if number + 1 < len(shortcuts) else 1.0):
                continue
            if not self._ledger.audit(chance):
                return answer, number
            whole = self._model.whole(self._prepared())
            self._ledger.charge(self.task.loss(answer, whole))
            return whole, number + 1
        return self._model.whole(self._prepared()), len(shortcuts)

    def _prepared(self) -> Any:
        if self._picture is not None:
            self._ready, self._picture = self._model.prepare(self._picture()), None
        return self._ready

    def _start_approximations(self) -> None:
        self._revision, ways = self._model.revision, self._model.approximations()
        later: list[Shortcut] = []
        for way in reversed(ways):
            later.insert(0, Approximate(way, self.task, self._pace, later[0] if later else None))
        self._shortcuts: list[Shortcut] = [self._reuse, *later]
        self._exits = [name for way in ways for name in way.costs if name is not None]

    @property
    def stirring(self) -> bool:
        """Did something in the last frame move more than it usually does?"""
        return self._reuse.surprise.stirring

    def report(self) -> StreamReport:
        """What answered the frames so far, and how many answers are thought to have changed."""
        with self._lock:
            ledger, exits = self._ledger, [name for name in (*self._exits, *self._computed) if name]
            counts = {REUSED: ledger.frames - self._computed.total()}
            counts |= {name or WHOLE_MODEL: self._computed[name] for name in (*exits, None)}
            shares = {name: count / max(ledger.frames, 1) for name, count in counts.items()}
            changed, low, high = ledger.estimate()
            return StreamReport(ledger.frames, shares, ledger.audits, changed, (low, high), ledger.budget)

    def forget(self) -> None:
        """Drop the remembered answer, as after a gap in the frames, and keep what was learned."""
        with self._lock:
            self._reuse.forget()

    def take_over(self, before: "FrameStream") -> None:
        """Go on where another stream stops, as with a rewritten model. Under one budget, one ledger covers both."""
        self.restore(before.learned())
        if before._ledger.frames and before._ledger.budget == self._ledger.budget:
            self._ledger, self._pace, self._computed = before._ledger, before._pace, before._computed
            self._start_approximations()

    def learned(self) -> dict[str, Any]:
        """What the gate has learned, as plain data. It is only a starting point, so it is safe with any model."""
        with self._lock:
            return {"gate": msgspec.to_builtins(self._reuse.risk.regression.belief())}

    def restore(self, learned: Any) -> None:
        """Start from an earlier `learned()`. The balance is not restored, so the bound holds afresh."""
        try:
            belief = msgspec.convert(learned, dict[str, Belief]).get("gate")
        except msgspec.ValidationError:
            belief = None
        if belief is None or not belief.is_sound():
            raise EdgePadError("The stream's saved state is damaged. Delete it to start anew.")
        with self._lock:
            self._reuse.risk.regression.adopt(belief)
