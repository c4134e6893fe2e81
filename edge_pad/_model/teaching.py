"""What a loaded model has been taught."""

from collections.abc import Callable, Sequence

import numpy as np

from edge_pad._base import EdgePadError, log, require_choice
from edge_pad._engine import follow
from edge_pad._format import Bundle
from edge_pad._learn import QUERY_RULES, Teacher, without_teaching
from edge_pad._model.prediction import Prediction
from edge_pad._model.predictor import Mode, Predictor


class Teaching:
    """Not for two threads at once."""

    def __init__(self, bundle: Bundle, predictor: Predictor, whole: Mode, exits: Sequence[str]) -> None:
        self._untaught, self._predictor, self._whole, self._exits = without_teaching(bundle), predictor, whole, exits
        self.teacher = Teacher.from_bundle(bundle, predictor.cascade.final)
        self.revision = 0  # rises whenever an answer may have changed
        if self.teacher:
            self._require_no_selection()

    def answer(self, mode: Mode, raw: np.ndarray) -> Prediction:
        """The answer along any route, with all that was taught."""
        if self.teacher is None:
            return self._predictor.answer(mode, raw)
        return self.revise(self._predictor.answer(self._whole, raw))

    def bundle(self) -> Bundle:
        return self.teacher.into(self._untaught) if self.teacher else self._untaught

    def learn(self, raw: np.ndarray, label: str) -> None:
        if not isinstance(label, str) or not label.strip():
            raise EdgePadError(f"A label is a class's name, such as {self._predictor.labels[0]!r}, not {label!r}.")
        follow(self._whole.route, raw)
        teacher = self.teacher or self._begin(replace=False)
        teacher.learn(label)
        self.teacher = teacher
        self.revision += 1

    def reset(self, keep_classes: bool) -> None:
        self.teacher = None
        self.revision += 1
        if not keep_classes:
            self.teacher = self._begin(replace=True)

    def revise(self, said: Prediction) -> Prediction:
        """The taught answer, given the whole model's own for the sample that ran last."""
        if self.teacher is None:
            return said
        new, labels = self.teacher.revise(said.index, said.confidence, said.novelty), self.teacher.labels
        return Prediction(
            new.index, labels[new.index], new.confidence, None, new.novelty > self._whole.alarm, new.novelty, False,
            new.scores.tobytes(), self.teacher, labels, said.kl, said.z,
        )  # fmt: skip

    def judge(self, rule: str) -> Callable[[np.ndarray], float]:
        """A function that says how much a label for a raw sample would help."""
        require_choice("The rule", rule, QUERY_RULES)
        teacher = self.teacher or Teacher.start(self._untaught.manifest, self._predictor.cascade.final, replace=False)

        def worth(raw: np.ndarray) -> float:
            follow(self._whole.route, raw)
            return teacher.worth(rule)

        return worth

    def _begin(self, replace: bool) -> Teacher:
        self._require_no_selection()
        if self._exits:
            names = ", ".join(self._exits)
            log.warning(f"Early exits are off ({names}): their bound was certified for the model before teaching.")
        return Teacher.start(self._untaught.manifest, self._predictor.cascade.final, replace)

    def _require_no_selection(self) -> None:
        policy = self._predictor.policy
        if policy.target_accuracy or policy.ensand:
            raise EdgePadError("A target accuracy and EnsAND hold only for an untaught model. Load it without them.")
