"""The public runtime: `load` a bundle, then `predict`."""

import dataclasses
import heapq
import math
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from edge_pad import _bundle, _novelty
from edge_pad._audit import Auditor, AuditReport
from edge_pad._cascade import Cascade, Route, follow
from edge_pad._errors import EdgePadError, log, require_choice
from edge_pad._files import PathLike
from edge_pad._learner import QUERY_RULES
from edge_pad._manifest import Setting
from edge_pad._policy import Policy
from edge_pad._prediction import Prediction
from edge_pad._preprocess import to_raw
from edge_pad._teaching import Teacher, without_teaching

_READY_TYPES = (np.dtype(np.uint8), np.dtype(np.float32))


@dataclasses.dataclass(frozen=True, slots=True)
class _Mode:
    route: Route
    calibration: list[tuple[float, float]]
    alarm: float
    least_confidence: float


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
    return Model(_bundle.read(path), policy, threads, delegate, channel_order)


class Model:
    """A loaded bundle; make one with `load`. Threads may share it, and then take turns."""

    def __init__(
        self,
        _content: _bundle.Bundle,
        _policy: Policy = Policy(),  # noqa: B008 (frozen)
        _threads: int = 1,
        _delegate: Any = None,
        _channel_order: str = "rgb",
    ) -> None:
        require_choice("The channel order", _channel_order, ("rgb", "bgr"))
        if not isinstance(_threads, int) or not 1 <= _threads <= 256:
            raise EdgePadError(f"The number of threads must be a whole number from 1 to 256, not {_threads!r}.")
        manifest = _content.manifest
        self._bundle, self._policy = without_teaching(_content), _policy
        self._input, self._bgr = manifest.input, _channel_order == "bgr"
        self._ready_shape = None if self._bgr or manifest.input.bgr else manifest.input.shape
        self._labels = tuple(manifest.labels)
        self._lock = threading.Lock()
        self._cascade = Cascade(_content, _threads, _delegate)
        self._exits, self._setting = _policy.setting(manifest)
        self._whole, self._early = self._mode([], manifest.whole), self._mode(self._exits, self._setting)
        self._teacher = Teacher.from_bundle(_content, self._cascade.final)
        if self._teacher:
            self._require_no_selection()
        _policy.check_target(manifest.whole if _policy.ensand else self._setting)
        promised = self._setting.budget if manifest.promise.metric == "disagreement" else None
        bound = promised or self._setting.measured.disagreement_limit
        self._auditor = Auditor(_policy.audit, bound) if _policy.audit else None

    def _mode(self, exits: list[int], setting: Setting) -> _Mode:
        route = self._cascade.route(exits, setting.thresholds)
        return _Mode(route, setting.calibration, self._policy.alarm(setting), self._policy.least_confidence(setting))

    @property
    def labels(self) -> tuple[str, ...]:
        return self._teacher.labels if self._teacher else self._labels

    @property
    def exits(self) -> tuple[str, ...]:
        """The names of the exits that are on, in the order in which they are tried."""
        if self._teacher or self._policy.ensand:
            return ()
        return tuple(gate.head.name for _, _, gate in self._early.route if gate and gate.head.name)

    def _raw(self, sample: Any) -> np.ndarray:
        if type(sample) is np.ndarray and sample.shape == self._ready_shape and sample.dtype in _READY_TYPES:
            return sample.ravel()
        return to_raw(sample, self._input, self._bgr).ravel()

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image or a path.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        raw, policy = self._raw(sample), self._policy
        with self._lock:
            scores = scores or policy.ensand
            mode = self._early if early_exit and not scores and self._teacher is None else self._whole
            gate, position, certainty, novelty = follow(mode.route, raw)
            head = gate.head
            if policy.unknown_rule != "distance":
                novelty = float(_novelty.novelty(policy.unknown_rule, head.signals(position, raw), head.spreads))
            slope, intercept = mode.calibration[gate.place]
            confidence = 0.5 + 0.5 * math.tanh(0.5 * (slope * certainty + intercept))
            index = head.answers[position]
            prediction = Prediction(
                index, self._labels[index], confidence, head.name, novelty > mode.alarm, novelty,
                confidence < mode.least_confidence, head.scores.tobytes(), head, self._labels,
            )  # fmt: skip
            if scores:
                prediction.kl, prediction.z = kl, z = self._cascade.final.paper_scores()
                prediction.abstained |= policy.ensand and not index == int(kl.argmin()) == int(z.argmin())
            if self._teacher is not None:
                return self._teacher.revise(prediction, mode.alarm)
            if self._auditor is not None and mode is self._early and self._auditor.count(head.name):
                self._auditor.record(head.name is not None and follow(self._whole.route, raw)[1] != index)
            return prediction

    def audit(self) -> AuditReport:
        """What the live audit has seen since loading."""
        if self._auditor is None:
            raise EdgePadError("The audit is off. Turn it on at load, for example with audit=0.05.")
        with self._lock:
            return self._auditor.report()

    def learn(self, sample: Any, label: str) -> None:
        """Teach that `sample` is `label`: a correction, or a new class. This turns early exits off until `reset`."""
        if not isinstance(label, str) or not label.strip():
            raise EdgePadError(f"A label is a class's name, such as {self._labels[0]!r}, not {label!r}.")
        raw = self._raw(sample)
        with self._lock:
            follow(self._whole.route, raw)
            teacher = self._teacher or self._new_teacher(replace=False)
            teacher.learn(label)
            self._teacher = teacher

    def reset(self, *, keep_classes: bool = True) -> None:
        """Forget all teaching. With `keep_classes=False`, the classes taught next replace the model's own."""
        with self._lock:
            self._teacher = None
            if not keep_classes:
                self._teacher = self._new_teacher(replace=True)

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald".

        `samples` may be a stream of any length: only the best `count` are remembered.
        """
        return self._best(enumerate(samples), count, rule)

    def _best(self, named: Iterable[tuple[Any, Any]], count: int, rule: str) -> list[Any]:
        require_choice("The rule", rule, QUERY_RULES)
        if count < 1:
            raise EdgePadError(f"The number of samples to pick must be at least 1, not {count}.")
        teacher = self._teacher or Teacher.start(self._bundle.manifest, self._cascade.final, replace=False)

        def worth(pair: tuple[Any, Any]) -> float:
            raw = self._raw(pair[1])
            with self._lock:
                follow(self._whole.route, raw)
                return teacher.worth(rule)

        return [name for name, _ in heapq.nlargest(count, named, key=worth)]

    def save(self, path: PathLike) -> None:
        """Write the bundle with what it has been taught, whole or not at all."""
        with self._lock:
            _bundle.write(self._teacher.into(self._bundle) if self._teacher else self._bundle, path)

    def _new_teacher(self, replace: bool) -> Teacher:
        self._require_no_selection()
        if self.exits:
            names = ", ".join(self.exits)
            log.warning(f"Early exits are off ({names}): their bound was certified for the model before teaching.")
        return Teacher.start(self._bundle.manifest, self._cascade.final, replace)

    def _require_no_selection(self) -> None:
        if self._policy.target_accuracy or self._policy.ensand:
            raise EdgePadError("A target accuracy and EnsAND hold only for an untaught model. Load it without them.")
