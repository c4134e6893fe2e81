"""The task of a classifier: one class for the whole picture, or none where the model cannot vouch for it."""

import math
from collections.abc import Sequence

import numpy as np

from edge_pad._base import EdgePadError, bind_kernel, kernel, log_odds
from edge_pad._tasks.prediction import Prediction, scores_of
from edge_pad._tasks.task import UNKNOWN, Question, Reading

TIE = math.log(2) - 1e-6  # an answer with more than half the best one's probability is a near tie

_FAR = 50.0  # logits; no class counts as further ahead or behind than this
_LOGITS_FOR_A_SPREAD = 4.0  # novelty is in standard deviations, and moves about a quarter as far as logits do


def _lead_numpy(scores: np.ndarray, index: int, floor: float) -> float:
    own, rival = float(scores[index]), float(np.delete(scores, index).max(initial=-np.inf))
    lead = math.log(max(own, floor) / max(rival, floor)) if floor else own - rival
    return min(max(lead, -_FAR), _FAR)


@kernel(_lead_numpy, exact=True)
def _lead(scores: np.ndarray, index: int, floor: float) -> float:
    own, rival = np.float64(scores[index]), -np.inf
    for i in range(len(scores)):
        if i != index and scores[i] > rival:
            rival = np.float64(scores[i])
    lead = math.log(max(own, floor) / max(rival, floor)) if floor else own - rival
    return min(max(lead, -_FAR), _FAR)


class ClassTask:
    """An answer is changed if its class is, or `unknown`, or `abstained`, or its side of `min_confidence`.

    `alarm` is the novelty above which an input is unknown, and `abstain_below` the confidence under which an answer
    abstains. They only go into the margin, and None says that there is no such line.
    """

    subjects = (None,)

    def __init__(self, question: Question, alarm: float | None = None, abstain_below: float | None = None) -> None:
        if question.threshold:
            raise EdgePadError(
                "--threshold is for a detector, or goes with --classes. For a classifier, use --min-confidence."
            )
        self._min_confidence, self._alarm = question.min_confidence, alarm
        self._slack = TIE if question.forgive_ties else 0.0
        self._confidence_lines = [log_odds(line) for line in (question.min_confidence, abstain_below) if line]
        self._lead = bind_kernel(_lead, then=(np.frombuffer(bytes(4), np.float32), 0, 0.0))

    def set_zone(self, corners: Sequence[tuple[float, float]]) -> None:
        """A classifier refuses a question with a zone, so there are no corners."""

    def in_zone(self, answer: Prediction) -> Prediction:
        return answer

    def summary(self, answer: Prediction) -> str:
        return f"{answer.label} {answer.confidence:.0%}"

    def readings(self, answer: Prediction) -> dict[str | None, Reading]:
        if answer.unknown or answer.abstained:
            return {None: Reading(UNKNOWN, answer.confidence)}
        if answer.confidence < self._min_confidence:
            return {None: Reading(UNKNOWN, answer.confidence, "threshold")}
        return {None: Reading(answer.label, answer.confidence)}

    def loss(self, given: Prediction, whole: Prediction) -> float:
        if self._doubts(given) != self._doubts(whole):
            return 1.0
        if given.index == whole.index:
            return 0.0
        return float(not self._slack or self._class_lead(given, whole) <= -self._slack)

    def margin(self, given: Prediction, computed: Prediction) -> float:
        margin = self._class_lead(given, computed) + self._slack
        for line in self._confidence_lines:
            above = log_odds(computed.confidence) - line
            margin = min(margin, above if log_odds(given.confidence) >= line else -above)
        if self._alarm is not None:
            above = _LOGITS_FOR_A_SPREAD * (computed.novelty - self._alarm)
            margin = min(margin, above if given.unknown else -above)
        return max(margin, -_FAR)

    def _doubts(self, answer: Prediction) -> tuple[bool, bool, bool]:
        return answer.unknown, answer.abstained, answer.confidence < self._min_confidence

    def _class_lead(self, given: Prediction, computed: Prediction) -> float:
        scores, floor = scores_of(computed)
        return float(self._lead(scores, given.index, floor)) if given.index < len(scores) else -_FAR
