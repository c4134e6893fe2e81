"""A loaded classifier: its answers, alone and in a stream, and its live audit."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, dimensions, some
from edge_pad._bound import AuditReport
from edge_pad._datasets import named_samples
from edge_pad._format import Bundle
from edge_pad._model.exits import Exits
from edge_pad._model.framing import in_view
from edge_pad._model.policy import Policy
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.teachable import TeachableModel
from edge_pad._tasks import ClassTask, Prediction, Question

_BYTES = np.dtype(np.uint8)


class _Raw(np.ndarray):
    """Marks a sample that has been read already, since reading it again could scale it or swap its channels."""


class ClassifierModel(TeachableModel):
    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, threads: int = 1, delegate: Any = None, bgr: bool = False
    ) -> None:
        policy = policy or Policy()
        super().__init__(bundle, Predictor(bundle.network, policy, threads, delegate), bgr)
        policy.check_target(self.plan.setting)
        self.auditor = policy.auditor(bundle, self.plan.setting)

    def __repr__(self) -> str:
        head, labels, budget = self.plan.head, self.labels, self.plan.setting.budget
        facts = [f"{dimensions(self.input.shape)} in", f"{len(labels)} classes ({some(labels, 4)})"]
        facts.append(f"{len(self.exits) or 'no'} early exit{'' if len(self.exits) == 1 else 's'}")
        if self.exits and budget and (head is None or self.plan.certificate):
            facts.append(f"certified for {100 * budget:g}%")
        if head:
            facts.append(f"taught {some(head.taught, 4) or 'nothing yet'}")
        return f"<edge_pad.Model: {', '.join(facts)}>"

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image, a path, or a picture file's bytes.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        raw, predictor = self.read(sample), self.predictor
        with self._lock:
            plan = self.plan
            if early_exit and not scores:
                prediction = plan.answer(plan.early, raw)
                if self.auditor is not None and self.auditor.count(prediction.exit, raw):
                    checked = prediction if prediction.exit is None else plan.answer(plan.whole, raw)
                    self.auditor.record(checked.index != prediction.index)
                return prediction
            if plan.whole.least_confidence == math.inf:
                predictor.policy.check_target(self.bundle.manifest.whole, without_exits=True)
            prediction = predictor.answer(plan.whole, raw)
            if scores:
                predictor.add_paper_scores(prediction)
            return plan.revise(prediction, raw)

    def named_samples(self, inputs: Sequence[str], bgr: bool = False) -> Iterator[tuple[str, np.ndarray]]:
        return named_samples(inputs, self.input, bgr, resized=self.view is None)

    def task(self, question: Question) -> ClassTask:
        for flag, given in (("--classes", question.classes), ("--count", question.count), ("--zone", question.zone)):
            if given:
                raise EdgePadError(f"{flag} is for a detector. This model gives one class for the whole picture.")
        return ClassTask(question, self.plan.alarm, self.plan.whole.least_confidence)

    def as_frame(self, sample: Any) -> np.ndarray:
        if isinstance(sample, np.ndarray) and sample.dtype == _BYTES and self.input.resize is not None:
            if self.view is not None:
                return in_view(sample, self.view, self.input)
            return sample[0] if sample.ndim == 4 and len(sample) == 1 else sample
        raw = self.read(sample).reshape(self.input.shape)
        return raw.view(_Raw)

    def answerer(self, question: Question) -> "ClassifierModel":
        return self

    def prepare(self, picture: Any) -> np.ndarray:
        return np.asarray(picture).ravel() if type(picture) is _Raw else self._read(picture)

    def whole(self, prepared: np.ndarray) -> Prediction:
        return self._run(self.plan.whole, prepared)

    def approximations(self) -> list[Exits]:
        manifest = self.plan.stream_manifest
        exits, setting = self.predictor.policy.stream_setting(manifest)
        with self._lock:
            mode = self.predictor.mode(exits, setting)
        return [Exits(manifest, mode, self.plan.whole, self._run)] if mode.exits else []

    def _run(self, mode: Mode, raw: np.ndarray) -> Prediction:
        with self._lock:
            return self.plan.answer(mode, raw)

    def audit(self) -> AuditReport:
        if self.auditor is None:
            raise EdgePadError("The audit is off. Turn it on at load, for example with audit=0.05.")
        with self._lock:
            return self.auditor.report()
