"""What a loaded model has been taught, and its answers with that applied."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log, require_choice
from edge_pad._engine import Head, follow, not_finite, unit_length
from edge_pad._format import Bundle, Manifest, Taught
from edge_pad._learn import QUERY_RULES, Names, Sighting, Teacher
from edge_pad._model.in_force import certified_as, without_teaching
from edge_pad._model.predictor import Mode, Predictor, Referrals
from edge_pad._tasks import Prediction, among_labels, without_output

_SIGMOIDS = (
    "This model has one sigmoid for each of several labels, but teaching chooses one label, and has no such output. "
    "Use it untaught, or teach classes in place of its own with --replace."
)


class Teaching:
    """Not for two threads at once."""

    def __init__(self, bundle: Bundle, predictor: Predictor) -> None:
        self._untaught, self._predictor, self._final = without_teaching(bundle), predictor, predictor.cascade.final
        self.whole = predictor.mode([], bundle.manifest.whole)
        self.teacher: Teacher | None = None
        self.revision = 0  # rises whenever an answer may have changed
        self._referrals: WeakKeyDictionary[Mode, Referrals] = WeakKeyDictionary()
        self._choice: object = None
        self.warns = True  # of what teaching does to the exits
        self.certify(None)  # this checks the conversion's own exits, so that `reset` cannot fail
        if taught := bundle.manifest.taught:
            self._require_no_selection()
            self.teacher = Teacher.from_bundle(bundle)
            self.certify(taught if taught.promise else None)

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.teacher or self._predictor).labels

    @property
    def manifest(self) -> Manifest:
        """With the plans that may run now."""
        return certified_as(self._untaught.manifest, self.certificate, self.teacher)

    def bundle(self) -> Bundle:
        if self.teacher is None:
            return self._untaught
        taught = structs.replace(self.certificate or Taught([], self.teacher.replace), labels=list(self.teacher.taught))
        manifest = structs.replace(self._untaught.manifest, taught=taught)
        tables = {**self._untaught.tables, **self.teacher.tables()}
        return Bundle(manifest, self._untaught.stages, tables, self._untaught.shell)

    def certify(self, certificate: Taught | None) -> None:
        """Use the plans that were certified for the model as it is taught now, or with None the conversion's own."""
        self.certificate = certificate
        self.revision += 1
        self._referrals.clear()
        choice = self._predictor.policy.setting(self.manifest)
        if choice != self._choice:
            self._choice, self.setting, self.early = choice, choice[1], self._predictor.mode(*choice)

    def answer(self, mode: Mode, raw: np.ndarray) -> Prediction:
        """The answer along any route, with all that was taught."""
        teacher = self.teacher
        if teacher is None:
            return self._predictor.answer(mode, raw)
        if not teacher.keeps_exits:
            return self.revise(self._predictor.answer(self.whole, raw))
        referrals = self._referrals.get(mode)
        if referrals is None:
            referrals = self._referrals[mode] = self._bind_guards(teacher, mode)
        said = self._predictor.answer(mode, raw, referrals)
        return self.revise(said, mode.alarm) if said.exit is None else among_labels(said, teacher.labels)

    @staticmethod
    def _bind_guards(teacher: Teacher, mode: Mode) -> Referrals:
        gates = [gate for _, _, gate in mode.route[:-1] if gate]
        guards = ((gate, teacher.guard(mode.indices[gate.number])) for gate in gates)
        return {gate.number: guard.bound_to(gate.head.features) for gate, guard in guards if guard}

    def revise(self, said: Prediction, alarm: float | None = None) -> Prediction:
        """The taught answer, given the whole model's own for the sample that ran last."""
        if self.teacher is None:
            return said
        new, labels = self.teacher.revise(self._final, said.index, said.confidence, said.novelty), self.teacher.labels
        unknown = new.novelty > (self.whole.alarm if alarm is None else alarm)
        revised = Prediction(
            new.index, labels[new.index], new.confidence, None, unknown, new.novelty, False,
            new.scores.tobytes(), self.teacher, labels, said.kl, said.z,
        )  # fmt: skip
        return without_output(revised, _SIGMOIDS) if self._final.sigmoids and not self.teacher.replace else revised

    @cached_property
    def visit(self) -> Callable[[np.ndarray], Iterator[tuple[int, Head, int, float]]]:
        """Asks the exits of every plan, since `tune` or a stream may choose any of them later."""
        return self._predictor.cascade.visitor()

    @property
    def names(self) -> Names:
        return self._new_names if self.teacher and self.teacher.replace else self._own_names

    @cached_property
    def _own_names(self) -> Names:
        return Names(self._predictor.labels)

    @cached_property
    def _new_names(self) -> Names:
        return Names(())

    def learn(self, raw: np.ndarray, label: str) -> None:
        """`label` is exact: see `names`."""
        teacher = self.teacher or self._begin(replace=False)
        sightings = self._sight(raw, at_exits=teacher.keeps_exits)
        distance, spots = (self._final.spreads[name] for name in ("distance", "spots"))
        far = (self._final.distance(self._final.rows[sightings[-1].answer]) - distance.centre) / distance.width
        teacher.learn(self._final, label, sightings, max(far, (self._final.spots(raw) - spots.centre) / spots.width))
        if self.warns and self.early.exits and (self.teacher is None or self.certificate):
            log.warning(
                "Early exits stay on, but their bound is not certified for the model as it is now taught. "
                "`edge-pad learn --holdout` certifies it."
            )
        self.teacher = teacher
        self.certify(None)

    def _sight(self, raw: np.ndarray, at_exits: bool) -> list[Sighting]:
        if at_exits:
            heads = self.visit(raw)
        else:
            _, best, certainty, _ = follow(self.whole.route, raw)
            heads = iter([(0, self._final, best, certainty)])
        seen = {
            index: Sighting(unit_length(head.features, head.width), head.answers[best], certainty)
            for index, head, best, certainty in heads
        }
        if not all(math.isfinite(one.certainty) and np.isfinite(one.unit).all() for one in seen.values()):
            raise not_finite()
        return [seen[index] for index in sorted(seen)]

    def reset(self, keep_classes: bool) -> None:
        teacher = None if keep_classes else self._begin(replace=True)
        if self.warns and teacher and self.early.exits:
            log.warning(f"Early exits are off ({', '.join(self.early.exits)}): they know only the model's own classes.")
        self.teacher = teacher
        self.certify(None)

    def judge(self, rule: str) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        """A function that gives how much a label for a raw sample would help, and its features at unit length."""
        require_choice("The rule", rule, QUERY_RULES)
        final, teacher = self._final, self.teacher
        if teacher is None and self._untaught.manifest.has_tables:
            teacher = Teacher.start(self._untaught, replace=False)
        if teacher is None and rule != "margin":
            raise EdgePadError(f"The rule {rule!r} needs a bundle that was converted with --data. Use 'margin'.")

        def judged(raw: np.ndarray) -> tuple[float, np.ndarray]:
            lead = follow(self.whole.route, raw)[2]
            return teacher.doubt(final, rule) if teacher else math.exp(-lead), unit_length(final.features, final.width)

        return judged

    def _begin(self, replace: bool) -> Teacher:
        self._require_no_selection()
        if not self._untaught.manifest.has_tables:
            raise EdgePadError(
                "Teaching needs the tables that samples give, and this bundle was made without any. Convert the model "
                "again with --data; unlabelled pictures or a video will do."
            )
        if self._final.sigmoids and not replace:
            raise EdgePadError(_SIGMOIDS)
        return Teacher.start(self._untaught, replace)

    def _require_no_selection(self) -> None:
        policy = self._predictor.policy
        if policy.target_accuracy or policy.ensand:
            raise EdgePadError("A target accuracy and EnsAND hold only for an untaught model. Load it without them.")
