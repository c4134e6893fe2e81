"""A loaded classifier: its cascade, what it was taught, and its live audit."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, dimensions, some
from edge_pad._bound import AuditReport
from edge_pad._format import Bundle, write_bundle
from edge_pad._input import raw_reader
from edge_pad._learn import Candidate, choose_varied
from edge_pad._model.exits import Exits, exit_costs
from edge_pad._model.model import Model
from edge_pad._model.policy import Policy
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.teaching import Teaching
from edge_pad._tasks import ClassTask, Prediction, Question

_BYTES = np.dtype(np.uint8)


class _Raw(np.ndarray):
    """Marks a sample that has been read already, since reading it again could scale it or swap its channels."""


class ClassifierModel(Model):
    bundle: Bundle

    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, threads: int = 1, delegate: Any = None, bgr: bool = False
    ) -> None:
        policy = policy or Policy()
        super().__init__(bundle, policy.budget, bgr)
        self.predictor = Predictor(bundle.network, policy, threads, delegate)
        self.teaching = Teaching(bundle, self.predictor)
        policy.check_target(self.teaching.setting)
        self.read = raw_reader(bundle.manifest.input, bgr)
        self.auditor = policy.auditor(bundle, self.teaching.setting)

    def __repr__(self) -> str:
        teacher, labels, budget = self.teaching.teacher, self.labels, self.teaching.setting.budget
        facts = [f"{dimensions(self.input.shape)} in", f"{len(labels)} classes ({some(labels, 4)})"]
        facts.append(f"{len(self.exits) or 'no'} early exit{'' if len(self.exits) == 1 else 's'}")
        if self.exits and budget and (teacher is None or self.teaching.certificate):
            facts.append(f"certified for {100 * budget:g}%")
        if teacher:
            facts.append(f"taught {some(teacher.taught, 4) or 'nothing yet'}")
        return f"<edge_pad.Model: {', '.join(facts)}>"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.teaching.labels

    @property
    def exits(self) -> tuple[str, ...]:
        return self.teaching.early.exits

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image, a path, or a picture file's bytes.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        raw, predictor, teaching = self.read(sample), self.predictor, self.teaching
        with self._lock:
            if early_exit and not scores:
                prediction = (predictor if teaching.teacher is None else teaching).answer(teaching.early, raw)
                if self.auditor is not None and self.auditor.count(prediction.exit, raw):
                    checked = prediction if prediction.exit is None else teaching.answer(teaching.whole, raw)
                    self.auditor.record(checked.index != prediction.index)
                return prediction
            if teaching.whole.least_confidence == math.inf:
                predictor.policy.check_target(self.bundle.manifest.whole, without_exits=True)
            prediction = predictor.answer(teaching.whole, raw)
            if scores:
                predictor.add_paper_scores(prediction)
            return teaching.revise(prediction)

    def task(self, question: Question) -> ClassTask:
        for flag, given in (("--classes", question.classes), ("--count", question.count), ("--zone", question.zone)):
            if given:
                raise EdgePadError(f"{flag} is for a detector. This model gives one class for the whole picture.")
        whole = self.teaching.whole
        return ClassTask(question, whole.alarm if self.bundle.manifest.has_tables else None, whole.least_confidence)

    def as_frame(self, sample: Any) -> np.ndarray:
        if isinstance(sample, np.ndarray) and sample.dtype == _BYTES and self.input.resize is not None:
            return sample[0] if sample.ndim == 4 and len(sample) == 1 else sample
        raw = self.read(sample).reshape(self.input.shape)
        return raw.view(_Raw)

    def answerer(self, question: Question) -> "ClassifierModel":
        return self

    @property
    def revision(self) -> int:
        return self.teaching.revision

    def prepare(self, picture: Any) -> np.ndarray:
        return np.asarray(picture).ravel() if type(picture) is _Raw else self.read(picture)

    def whole(self, prepared: np.ndarray) -> Prediction:
        return self._run(self.teaching.whole, prepared)

    def approximations(self) -> list[Exits]:
        manifest = self.teaching.manifest
        exits, setting = self.predictor.policy.stream_setting(manifest)
        with self._lock:
            mode = self.predictor.mode(exits, setting)
        return [Exits(exit_costs(manifest, exits), mode, self._run)] if mode.exits else []

    def _run(self, mode: Mode, raw: np.ndarray) -> Prediction:
        with self._lock:
            return self.teaching.answer(mode, raw)

    def audit(self) -> AuditReport:
        if self.auditor is None:
            raise EdgePadError("The audit is off. Turn it on at load, for example with audit=0.05.")
        with self._lock:
            return self.auditor.report()

    def learn(self, sample: Any, label: str) -> None:
        """Early exits stay on, and send what might be a taught class on to the whole model."""
        raw = self.read(sample)
        with self._lock:
            teaching = self.teaching
            teaching.learn(raw, teaching.names.label_for(label, teaching.teacher.taught if teaching.teacher else ()))

    def reset(self, *, keep_classes: bool = True) -> None:
        with self._lock:
            self.teaching.reset(keep_classes)

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        if isinstance(samples, str | bytes | os.PathLike):
            raise EdgePadError("pick takes a list of samples, such as sorted(Path(folder).iterdir()), not one path.")
        with self._lock:
            judge = self.teaching.judge(rule)

        def candidate(position: int, sample: Any) -> Candidate:
            raw = self.read(sample)
            with self._lock:
                return Candidate(position, *judge(raw))

        return choose_varied((candidate(*pair) for pair in enumerate(samples)), count)

    def save(self, path: PathLike) -> None:
        with self._lock:
            write_bundle(self.teaching.bundle(), path)
