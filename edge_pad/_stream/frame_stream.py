"""A camera's frames in order: each takes the cheapest shortcut that is safe enough, and the ledger audits it."""

import numbers
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._bound import Ledger
from edge_pad._sources import Frame
from edge_pad._stream.answerer import Answerer
from edge_pad._stream.pace import Pace
from edge_pad._stream.report import REUSED, WHOLE_MODEL, StreamReport
from edge_pad._stream.shortcut import Look, Shortcut, is_whole
from edge_pad._stream.tiled import SOME_TILES
from edge_pad._tasks import Task


def _check(budget: float, seed: int | None, frames: int | None) -> None:
    if not isinstance(budget, numbers.Real) or not 0 <= budget < 1:
        raise EdgePadError(f"The budget must be at least 0 and under 1 (write 2% as 0.02), not {budget!r}.")
    if seed is not None and not isinstance(seed, numbers.Integral):
        raise EdgePadError(f"The seed must be a whole number or None, not {seed!r}.")
    if frames is not None and (not isinstance(frames, numbers.Integral) or frames < 0):
        raise EdgePadError(f"frames is the stream's length, a whole number from 0 up, or None; not {frames!r}.")


class FrameStream:
    """`shortcuts` makes the list of them, cheapest first, and is called again whenever the model has been taught.

    `budget`, `seed` and `frames` are those of `Model.stream`. `bgr` says that the model takes arrays in that order.
    """

    def __init__(
        self,
        model: Answerer,
        task: Task[Any],
        shortcuts: Callable[[Pace], Sequence[Shortcut]],
        budget: float,
        seed: int | None = None,
        frames: int | None = None,
        bgr: bool = False,
    ) -> None:
        _check(budget, seed, frames)
        self.task, self._model, self._lock = task, model, threading.RLock()
        self._channels = np.s_[..., :: -1 if bgr else 1]
        self._ledger = Ledger(float(budget), None if seed is None else int(seed), frames)
        self._pace, self._make_shortcuts = Pace(self._ledger), shortcuts
        self._revision, self._shortcuts = model.revision, shortcuts(self._pace)
        self._computed: Counter[str | None] = Counter()

    def answer(self, frame: Frame, shortcuts: bool = True) -> Any:
        """The pixels are touched only if they are needed. Without `shortcuts`, the answer `is_fresh`."""
        with self._lock:
            if self._revision != self._model.revision:
                self._start_shortcuts(self.learned())
            look = self._look_at(frame)
            answer, learners = self._choose(look, only_fresh=not shortcuts)
            if not answer.reused:
                self._computed[answer.exit] += 1
                for shortcut in self._shortcuts[:learners]:
                    shortcut.learn(look, answer)
            self._ledger.credit()
            return answer

    def pass_over(self) -> None:
        """Count a frame for which any answer will do."""
        with self._lock:
            self._ledger.credit()

    def is_fresh(self, answer: Any) -> bool:
        """Did the whole model run on this very frame for it? With tiles, it need not have run on each of them."""
        return is_whole(answer) or (not answer.reused and answer.exit == SOME_TILES)

    def answer_again(self, frame: Frame) -> Any:
        """A fresh answer for the frame that was answered last. It does not count as another frame."""
        with self._lock:
            for shortcut in self._shortcuts:
                if not shortcut.is_fresh:
                    shortcut.forget()
            return self._choose(self._look_at(frame), only_fresh=True)[0]

    def _choose(self, look: Look, only_fresh: bool) -> tuple[Any, int | None]:
        """The answer, and how many of the shortcuts may learn from it. None stands for all."""
        shortcuts = self._shortcuts
        for number, shortcut in enumerate(shortcuts):
            if (only_fresh and not shortcut.is_fresh) or (offer := shortcut.offer(look)) is None:
                continue
            answer, risk = offer
            if risk is None or is_whole(answer):
                return answer, number
            chance = self._pace.audit_chance(risk)
            if chance >= (shortcuts[number + 1].cost(look) if number + 1 < len(shortcuts) else 1.0):
                continue
            if not self._ledger.audit(chance):
                return answer, number
            whole = self._model.whole(look.prepared())
            self._ledger.charge(self.task.loss(answer, whole))
            return whole, None
        return self._model.whole(look.prepared()), None

    def _look_at(self, frame: Frame) -> Look:
        return Look(frame, self._ledger.frames, self._prepare)

    def _prepare(self, frame: Frame) -> Any:
        return self._model.prepare(frame.rgb()[self._channels])

    def _start_shortcuts(self, learned: Any) -> None:
        self._revision, self._shortcuts = self._model.revision, self._make_shortcuts(self._pace)
        self.restore(learned)

    @property
    def stirring(self) -> bool:
        """Did something in the last frame move more than it usually does?"""
        return any(shortcut.stirring for shortcut in self._shortcuts)

    def sees_change(self, frame: Frame) -> bool:
        """Would this frame be stirring? It is not answered, so it may lie ahead of those that are answered next."""
        with self._lock:
            look = self._look_at(frame)
            return any(shortcut.sees_change(look) for shortcut in self._shortcuts)

    def report(self) -> StreamReport:
        """What answered the frames so far, and how many answers are thought to have changed."""
        with self._lock:
            ledger = self._ledger
            exits = [name for shortcut in self._shortcuts for name in shortcut.exits]
            counts = {REUSED: ledger.frames - self._computed.total()}
            counts |= {name: self._computed[name] for name in (*exits, *self._computed) if name}
            counts[WHOLE_MODEL] = self._computed[None]
            shares = {name: count / max(ledger.frames, 1) for name, count in counts.items()}
            changed, low, high = ledger.estimate()
            return StreamReport(ledger.frames, shares, ledger.audits, changed, (low, high), ledger.budget)

    def forget(self) -> None:
        """Drop the remembered answer, as after a gap in the frames, and keep what was learned."""
        with self._lock:
            for shortcut in self._shortcuts:
                shortcut.forget()

    def take_over(self, before: "FrameStream") -> None:
        """Go on where another stream stops, as with a rewritten model. Under one budget, one ledger covers both."""
        if before._ledger.frames and before._ledger.budget == self._ledger.budget:
            self._ledger, self._pace, self._computed = before._ledger, before._pace, before._computed
        self._start_shortcuts(before.learned())

    def learned(self) -> dict[str, Any]:
        """What the shortcuts have learned, as plain data. It is only a starting point, so it is safe with any model."""
        with self._lock:
            return {key: value for shortcut in self._shortcuts for key, value in shortcut.learned().items()}

    def restore(self, learned: Any) -> None:
        """Start from an earlier `learned()`. The balance is not restored, so the bound holds afresh."""
        with self._lock:
            for shortcut in self._shortcuts:
                shortcut.restore(learned)
