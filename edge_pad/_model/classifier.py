"""A loaded classifier: its answers, alone and in a stream, its live audit, and its lessons."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad import _learn
from edge_pad._base import EdgePadError, PathLike, dimensions, log, require_choice, some
from edge_pad._bound import AuditReport
from edge_pad._datasets import Samples, named_samples
from edge_pad._format import Bundle, Input, Taught, View, same_region, write_bundle
from edge_pad._input import raw_reader
from edge_pad._learn import Check, Lesson, Names, TaughtHead, Unlabelled
from edge_pad._model.active_plan import SIGMOIDS, ActivePlan, without_teaching
from edge_pad._model.exits import Exits
from edge_pad._model.framing import in_view, samples_in_view
from edge_pad._model.model import Model, refuse_tiles
from edge_pad._model.observer import Observer
from edge_pad._model.policy import Policy
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._tasks import ClassTask, Prediction, Question

_BYTES = np.dtype(np.uint8)

_NO_CLASSES = "This model gives features, and has no classes of its own. Teach it yours with --replace."


class _Raw(np.ndarray):
    """Marks a sample that has been read already, since reading it again could scale it or swap its channels."""


class ClassifierModel(Model):
    bundle: Bundle

    def __init__(
        self, bundle: Bundle, policy: Policy | None = None, threads: int = 1, delegate: Any = None, bgr: bool = False
    ) -> None:
        policy = policy or Policy()
        super().__init__(bundle, policy.budget, bgr)
        self.predictor = predictor = Predictor(bundle.network, policy, threads, delegate)
        self._untaught, taught = without_teaching(bundle), bundle.manifest.taught
        self.revision = 0  # rises whenever an answer may have changed
        self.warns = True  # of what teaching does to the exits
        self._view = taught.view if taught else None
        self._use(None)  # this checks the conversion's own exits, so that `reset` cannot fail
        if taught:
            self._require_no_selection()
            self._use(_learn.read_head(bundle, predictor.cascade.final.width), taught if taught.promise else None)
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

    @property
    def input(self) -> Input:
        return self.plan.manifest.input

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.plan.head or self.predictor).labels

    @property
    def exits(self) -> tuple[str, ...]:
        return self.plan.early.exits

    @property
    def replaces(self) -> bool:
        """Do taught classes stand in the place of the model's own?"""
        return self.plan.head is not None and self.plan.head.basis.replaces

    @property
    def lessons(self) -> list[tuple[str, str]]:
        """The name and label of each lesson that can be forgotten."""
        return [(x.name, x.label) for x in self.plan.head.lessons if x.name] if self.plan.head else []

    @property
    def view(self) -> View | None:
        """The part of a whole frame that the model looks at."""
        return self._view

    @view.setter
    def view(self, view: View | None) -> None:
        if view and self.input.resize is None:
            raise EdgePadError(f"This model takes arrays of shape {self.input.shape}, so a region means nothing to it.")
        if not same_region(view, self._view) and self.plan.head and self.plan.head.taught:
            seen = f"the region {self._view}" if self._view else "whole pictures"
            raise EdgePadError(f"This model was taught on {seen}. For another region, start afresh with --replace.")
        self._view = view

    def read(self, sample: Any) -> np.ndarray:
        """Anything that `predict` takes, as a flat raw sample."""
        return self._read(sample if self._view is None else in_view(sample, self._view, self.input, self._bgr))

    def in_view(self, samples: Samples) -> Samples:
        return samples_in_view(samples, self._view, self.input)

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False, tiles: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image, a path, or a picture file's bytes.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        refuse_tiles(tiles)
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
        refuse_tiles(question.tiles)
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

    # Teaching.

    @cached_property
    def observer(self) -> Observer:
        return Observer(self._untaught, self.predictor)

    @property
    def names(self) -> Names:
        return self._names[self.replaces]

    def learn(self, sample: Any, label: str, name: str | None = None) -> None:
        """An earlier lesson of the same sample, or with the same `name`, makes way."""
        label = self.names.label_for(label, self.plan.head.taught if self.plan.head else ())
        self.learn_all([(self.read(sample), label, name)], instead_of=name)

    def learn_all(self, lessons: Iterable[tuple[np.ndarray, str, str | None]], instead_of: str | None = None) -> None:
        """Raw samples, each with its exact label and its name. Either all are learned, or none."""
        with self._lock:
            head = self.plan.head or self._begin(replace=False)
            earlier, again = set(head.lessons), set[bytes]()

            def observed(raw: np.ndarray, label: str, name: str | None) -> Lesson:
                lesson = self.observer.lesson(head.basis, raw, label, name)
                again.add(lesson.fingerprint)
                return lesson

            taught = head.with_lessons(observed(*lesson) for lesson in lessons)
            self._teach(taught.without(lambda x: x in earlier and (x.name == instead_of or x.fingerprint in again)))

    def forget(self, name: str) -> None:
        """The model is then as if it had never been taught the lesson of this name."""
        with self._lock:
            if (head := self.plan.head) is None or not any(name == known for known, _ in self.lessons):
                raise EdgePadError(f"There is no lesson named {name!r}.")
            head = head.without(lambda lesson: lesson.name == name)
            self._teach(head if head.taught or head.basis.replaces else None)

    def reset(self, *, keep_classes: bool = True) -> None:
        with self._lock:
            if keep_classes and not self.predictor.labels:
                raise EdgePadError(_NO_CLASSES)
            self._teach(None if keep_classes else self._begin(replace=True))
            self._view = None

    def certify(self, certificate: Taught) -> None:
        """Use plans that were certified for the model as it is taught now."""
        with self._lock:
            self._use(self.plan.head, certificate)

    def check(self) -> Check:
        """How well the lessons predict each other. Answers do not wait for it."""
        head = self.plan.head
        return _learn.check_lessons(head) if head else Check([], [], 0, 0, False)

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        if isinstance(samples, str | bytes | os.PathLike):
            raise EdgePadError("pick takes a list of samples, such as sorted(Path(folder).iterdir()), not one path.")
        return self.pick_among(((key, self.read(x), np.nan) for key, x in enumerate(samples)), count, rule)

    def pick_among(self, raws: Iterable[tuple[Any, np.ndarray, float]], count: int, rule: str) -> list[Any]:
        """The best keys of raw samples, each given with its key, and its time if it is a frame."""
        require_choice("The rule", rule, _learn.QUERY_RULES)
        judge, head = self._judge(rule), self.plan.head
        candidates = (Unlabelled(key, *judge(raw), time) for key, raw, time in raws)
        known = [lesson.seen.unit for lesson in head.lessons] if head else []
        starts = not known and (self.replaces or not self.plan.manifest.has_tables)  # so no state has a lesson yet
        return _learn.choose_varied(candidates, count, known, with_usual=starts)

    def taught_bundle(self) -> Bundle:
        untaught, head = self._untaught, self.plan.head
        if head is None:
            return untaught
        fields = {"labels": head.taught, "view": self._view, "names": [lesson.name for lesson in head.lessons]}
        taught = structs.replace(self.plan.certificate or Taught([], head.basis.replaces), **fields)
        manifest = structs.replace(untaught.manifest, taught=taught)
        return Bundle(manifest, untaught.stages, {**untaught.tables, **_learn.head_tables(head)}, untaught.shell)

    def save(self, path: PathLike) -> None:
        with self._lock:
            bundle = self.taught_bundle()
        write_bundle(bundle, path)

    def _use(self, head: TaughtHead | None, certificate: Taught | None = None) -> None:
        self.plan = ActivePlan(self._untaught.manifest, self.predictor, head, certificate)
        self._read = raw_reader(self.input, self._bgr)
        self.revision += 1

    def _teach(self, head: TaughtHead | None) -> None:
        before = self.exits
        self._use(head)
        if self.warns and before and not self.exits:
            log.warning(f"Early exits are off. {self.plan.manifest.notes.no_exits_because}")

    def _begin(self, replace: bool) -> TaughtHead:
        self._require_no_selection()
        if not replace and not self.predictor.labels:
            raise EdgePadError(_NO_CLASSES)
        if not replace and self.predictor.cascade.final.sigmoids:
            raise EdgePadError(SIGMOIDS)
        return self.observer.empty_head(replace)

    def _judge(self, rule: str) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        with self._lock:
            head = self.plan.head or (self.observer.empty_head(False) if self.plan.manifest.has_tables else None)
        if head is None and rule != "margin":
            raise EdgePadError(f"The rule {rule!r} needs lessons, or a bundle converted with --data. Use 'margin'.")

        def judge(raw: np.ndarray) -> tuple[float, np.ndarray]:
            with self._lock:
                return self.observer.doubt(head, raw, rule)

        return judge

    @cached_property
    def _names(self) -> dict[bool, Names]:
        return {False: Names(self.predictor.labels), True: Names(())}

    def _require_no_selection(self) -> None:
        if self.predictor.policy.selects:
            raise EdgePadError("A target accuracy and EnsAND hold only for an untaught model. Load it without them.")
