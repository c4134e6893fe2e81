"""The public runtime: `load` a bundle, then `predict`."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, require_choice
from edge_pad._bound import Auditor, AuditReport
from edge_pad._data import raw_reader
from edge_pad._format import Bundle, Input, read_bundle, write_bundle
from edge_pad._model.picking import most_worth_labelling
from edge_pad._model.policy import Policy
from edge_pad._model.prediction import Prediction
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.stream import Stream
from edge_pad._model.teaching import Teaching


def load(
    path: PathLike,
    *,
    threads: int = 1,
    delegate: Any = None,
    channel_order: str = "rgb",
    budget: float | None = None,
    false_alarms: float = 0.05,
    unknown_rule: str = "distance",
    target_accuracy: float | None = None,
    ensand: bool = False,
    audit: float = 0.0,
) -> "Model":
    """Open a bundle.

    Args:
        threads: CPU threads for every stage.
        delegate: A TFLite delegate library's path, or a function that returns a new delegate; each stage gets one.
        channel_order: "rgb" or "bgr" (OpenCV, Picamera2), for pictures given as arrays.
        budget: Use the boldest certified setting within this bound, in place of the one chosen at conversion.
        false_alarms: The share of familiar inputs that may be flagged `unknown`.
        unknown_rule: "distance", or the paper's "s1" (softmax), "s2" (KL) or "s3" (both).
        target_accuracy: Abstain on enough answers that the rest reach this accuracy.
        ensand: Abstain unless softmax, KL and Z name the same class. This always runs the whole model.
        audit: The share of predictions to check against the whole model; see `Model.audit`.
    """
    policy = Policy(budget, false_alarms, unknown_rule, target_accuracy, ensand, audit)
    return Model(read_bundle(path), policy, threads, delegate, channel_order)


@dataclass(frozen=True, slots=True)
class Parts:
    """What a model joins. The product's own commands get these from `parts_of`."""

    bundle: Bundle  # as it was loaded
    read: Callable[[Any], np.ndarray]
    predictor: Predictor
    early: Mode
    whole: Mode
    teaching: Teaching
    auditor: Auditor | None

    @property
    def input(self) -> Input:
        return self.bundle.manifest.input


def _build_parts(bundle: Bundle, policy: Policy, threads: int, delegate: Any, channel_order: str) -> Parts:
    require_choice("The channel order", channel_order, ("rgb", "bgr"))
    manifest = bundle.manifest
    predictor = Predictor(bundle.network, policy, threads, delegate)
    exits, setting = policy.setting(manifest)
    early, whole = predictor.mode(exits, setting), predictor.mode([], manifest.whole)
    teaching = Teaching(bundle, predictor, whole, early.exits)
    policy.check_target(setting)
    read = raw_reader(manifest.input, channel_order == "bgr")
    return Parts(bundle, read, predictor, early, whole, teaching, policy.auditor(bundle, setting))


def parts_of(model: "Model") -> Parts:
    return model._parts


class Model:
    """A loaded bundle; make one with `load`. Threads may share it, and then take turns."""

    def __init__(
        self,
        _content: Bundle,
        _policy: Policy = Policy(),  # noqa: B008 (frozen)
        _threads: int = 1,
        _delegate: Any = None,
        _channel_order: str = "rgb",
    ) -> None:
        self._parts = _build_parts(_content, _policy, _threads, _delegate, _channel_order)
        self._lock = threading.Lock()

    @property
    def labels(self) -> tuple[str, ...]:
        return (self._parts.teaching.teacher or self._parts.predictor).labels

    @property
    def exits(self) -> tuple[str, ...]:
        """The names of the exits that are on, in the order in which they are tried."""
        return () if self._parts.teaching.teacher else self._parts.early.exits

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image or a path.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        parts = self._parts
        raw, predictor = parts.read(sample), parts.predictor
        with self._lock:
            scores = scores or predictor.policy.ensand
            if early_exit and not scores and parts.teaching.teacher is None:
                prediction = predictor.answer(parts.early, raw)
                if parts.auditor is not None and parts.auditor.count(prediction.exit, raw):
                    checked = prediction if prediction.exit is None else predictor.answer(parts.whole, raw)
                    parts.auditor.record(checked.index != prediction.index)
                return prediction
            if parts.whole.least_confidence == math.inf:
                predictor.policy.check_target(parts.bundle.manifest.whole, without_exits=True)
            prediction = predictor.answer(parts.whole, raw)
            if scores:
                predictor.add_paper_scores(prediction)
            return parts.teaching.revise(prediction)

    def stream(
        self, budget: float = 0.02, max_age: int = 60, forgive_ties: bool = False, seed: int | None = None
    ) -> Stream:
        """Start a stream for one camera. It reuses answers and takes exits, and audits both at random.

        Args:
            budget: On any stream, the expected share of answers that differ from the whole model's is at most this.
            max_age: No answer is reused more than this many frames after the model ran.
            forgive_ties: Count an answer as changed only if the model gives it at most half its own answer's chance.
            seed: Makes the audits, and so the answers, repeatable.
        """
        return Stream(self._parts, self._lock, budget, max_age, forgive_ties, seed)

    def audit(self) -> AuditReport:
        """What the live audit has seen since loading."""
        if self._parts.auditor is None:
            raise EdgePadError("The audit is off. Turn it on at load, for example with audit=0.05.")
        with self._lock:
            return self._parts.auditor.report()

    def learn(self, sample: Any, label: str) -> None:
        """Teach that `sample` is `label`: a correction, or a new class. This turns early exits off until `reset`."""
        raw = self._parts.read(sample)
        with self._lock:
            self._parts.teaching.learn(raw, label)

    def reset(self, *, keep_classes: bool = True) -> None:
        """Forget all teaching. With `keep_classes=False`, the classes taught next replace the model's own."""
        with self._lock:
            self._parts.teaching.reset(keep_classes)

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald".

        `samples` may be a stream of any length: only the best `count` are remembered.
        """
        return most_worth_labelling(self._parts.teaching, self._parts.read, self._lock, enumerate(samples), count, rule)

    def save(self, path: PathLike) -> None:
        """Write the bundle with what it has been taught, whole or not at all."""
        with self._lock:
            write_bundle(self._parts.teaching.bundle(), path)
