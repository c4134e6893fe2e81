"""A camera's frames in order: each takes the cheapest shortcut that is on offer, and the ledger audits it."""

import math
import threading
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from edge_pad._base import EdgePadError
from edge_pad._bound import Ledger
from edge_pad._format import Manifest
from edge_pad._model.prediction import Prediction, logits_of
from edge_pad._model.predictor import Mode
from edge_pad._model.stream_report import REUSED, WHOLE_MODEL, StreamReport
from edge_pad._stream import Belief, ExitTrial, Reuse

if TYPE_CHECKING:
    from edge_pad._model.model import Parts

TIE = math.log(2) - 1e-6  # an answer with more than half the best one's probability is a near tie


def counts_as_changed(given: int, whole: Prediction, forgive_ties: bool) -> bool:
    if given == whole.index or not forgive_ties:
        return given != whole.index
    logits = logits_of(whole)
    return bool(logits[whole.index] - logits[given] >= TIE)


def _exit_costs(manifest: Manifest, exits: list[int]) -> dict[str | None, float]:
    """As measured at conversion. Where the bundle does not say, exits are taken to be evenly spaced."""
    names = [*(manifest.exits[index].name for index in exits), None]
    measured = next((plan.costs for plan in manifest.plans if plan.exits == exits), [])
    has_previews = manifest.stages[0].track != manifest.stages[-1].track
    slowest = (1 + manifest.promise.max_slowdown) / 2 if has_previews else 1.05
    evenly = [*(number / len(names) for number in range(1, len(names))), slowest]
    return dict(zip(names, measured if len(measured) == len(names) else evenly, strict=True))


class Shortcuts:
    """What a stream does. The product's own commands get this from `shortcuts_of`."""

    def __init__(
        self, parts: "Parts", lock: threading.Lock, budget: float, max_age: int, forgive: bool, seed: int | None
    ) -> None:
        self._parts, self._model_lock, self._lock = parts, lock, threading.Lock()
        self._max_age, self._max_seconds, self._forgive = max_age, math.inf, bool(forgive)
        self._ledger = Ledger(float(budget), None if seed is None else int(seed))
        spec, manifest, slack = parts.input, parts.teaching.manifest, TIE if forgive else 0.0
        self._reuse = Reuse(spec.shape[1] / spec.shape[0] if spec.resize == "crop" else None, slack)
        exits, setting = parts.predictor.policy.stream_setting(manifest)
        with lock:
            self._early = parts.predictor.mode(exits, setting)
        self._exits = ExitTrial(_exit_costs(manifest, exits), slack, self._ledger) if self._early.exits else None
        self._last: Prediction | None = None
        self._last_time, self._revision = 0.0, parts.teaching.revision
        self._computed: Counter[str | None] = Counter()

    def report(self) -> StreamReport:
        """What answered the frames so far, and how many answers are thought to have changed."""
        with self._lock:
            ledger = self._ledger
            counts = {REUSED: ledger.frames - self._computed.total()}
            counts |= {name or WHOLE_MODEL: self._computed[name] for name in (*self._early.exits, None)}
            shares = {name: count / max(ledger.frames, 1) for name, count in counts.items()}
            changed, low, high = ledger.estimate()
            return StreamReport(ledger.frames, shares, ledger.audits, changed, (low, high), ledger.budget)

    def answer(self, glance: np.ndarray, picture: Callable[[], Any], now: float = 0.0) -> Prediction:
        """`step` for a lazy frame: `picture()` is called only if the model runs."""
        return self.step(glance, self._read_lazily, picture, now)

    @property
    def distance(self) -> float:
        """From the last frame to the key frame, in grey levels; 0 after a frame that was computed."""
        return self._reuse.gate.distance if self._reuse.age else 0.0

    def limit_age(self, seconds: float) -> None:
        """Reuse no answer for longer than this, by the `now` of `answer`."""
        self._max_seconds = seconds if seconds > 0 else -1.0

    def forget(self) -> None:
        """Drop the remembered answer, and keep what was learned."""
        with self._lock:
            self._forget()

    def learned(self) -> dict[str, Any]:
        """What the gate has learned, as plain data. It is only a starting point, so it is safe with any model."""
        with self._lock:
            return {"gate": msgspec.to_builtins(self._reuse.gate.risk.belief())}

    def restore(self, learned: Any) -> None:
        """Start from an earlier `learned()`. The balance starts at zero all the same, so the bound holds afresh."""
        try:
            belief = msgspec.convert(learned, dict[str, Belief]).get("gate")
        except msgspec.ValidationError:
            belief = None
        if belief is None or not self._reuse.gate.risk.accepts(belief):
            raise EdgePadError("The stream's saved state is damaged, or from another version. Delete it to start anew.")
        with self._lock:
            self._reuse.gate.risk.adopt(belief)

    def _read_lazily(self, picture: Callable[[], Any]) -> np.ndarray:
        return self._parts.read(picture())

    def _forget(self) -> None:
        self._reuse.forget()
        self._last = None

    def step(self, glance: np.ndarray, read: Callable[[Any], np.ndarray], source: Any, now: float) -> Prediction:
        """Answer one frame. The gate reads `glance`, and `read(source)` gives the raw sample."""
        with self._lock:
            reuse, ledger, exits = self._reuse, self._ledger, self._exits
            if self._revision != self._parts.teaching.revision:
                self._forget()
            last, wanted = self._last, reuse.wanted(glance, ledger.balance, ledger.budget)
            is_fresh = reuse.age + 1 <= self._max_age and 0 <= now - self._last_time <= self._max_seconds
            is_cheapest = wanted < 1 and (exits is None or wanted < exits.cost)
            audited = False
            if last is not None and is_fresh and is_cheapest:
                audited = ledger.audit(wanted)
                if not audited:
                    ledger.credit()
                    reuse.age += 1
                    return replace(last, reused=True, age=reuse.age)
            prediction = self._compute(read(source), audited)
            self._last_time = now
            ledger.credit()
            return prediction

    def _compute(self, raw: np.ndarray, audited: bool) -> Prediction:
        """`audited` says that the whole model must check the last answer."""
        with self._model_lock:
            if self._revision != self._parts.teaching.revision:
                self._revision = self._parts.teaching.revision
                self._last = None
            if not audited and self._exits is not None and self._exits.due():
                prediction = self._try_exits(self._exits, raw)
            else:
                prediction = self._run(self._parts.whole, raw)
            changed = self._last is not None and counts_as_changed(self._last.index, prediction, self._forgive)
            self._remember(prediction, changed)
        if audited and changed:
            self._ledger.charge()
        self._computed[prediction.exit] += 1
        return prediction

    def _remember(self, said: Prediction, changed: bool) -> None:
        reuse, final = self._reuse, self._parts.predictor.cascade.final
        self._last = replace(said)  # a copy, since the caller may write to its own
        if reuse.resting:
            reuse.resting -= 1
        elif said.exit is None and self._parts.teaching.teacher is None:
            reuse.computed(final.scores, final.floor, said.index, None, changed)
        else:
            reuse.computed(np.array(logits_of(said), np.float32), 0.0, said.index, said.exit, changed)

    def _try_exits(self, exits: ExitTrial, raw: np.ndarray) -> Prediction:
        early, ledger = self._run(self._early, raw), self._ledger
        if early.exit is None:
            exits.declined()
            return early
        differs = self._last is not None and self._last.index != early.index
        if not ledger.audit(exits.answered(early.exit, logits_of(early), differs)):
            return early
        whole = self._run(self._parts.whole, raw)
        changed = counts_as_changed(early.index, whole, self._forgive)
        exits.risk.learn(float(changed))
        if changed:
            ledger.charge()
        return whole

    def _run(self, mode: Mode, raw: np.ndarray) -> Prediction:
        prediction = self._parts.teaching.answer(mode, raw)
        if self._parts.predictor.policy.ensand:
            self._parts.predictor.add_paper_scores(prediction)
        return prediction
