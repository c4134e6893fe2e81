"""What every head of a network says about held-out samples. Any thresholds can then be replayed without running it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import sigmoid, softmax
from edge_pad._bound.evidence import Evidence
from edge_pad._bound.walk import first_taken, losses_of
from edge_pad._engine import Cascade, Head, novelty_by_rule, novelty_signals
from edge_pad._format import RULES, SIGNALS, Metric


@dataclass(frozen=True)
class Record:
    """What one head said about each sample."""

    answers: np.ndarray
    certainty: np.ndarray
    novelty: dict[str, np.ndarray]  # for each rule
    eligible: np.ndarray  # bool: not too strange to leave here
    belief: np.ndarray  # the chance that its answer is right: 0 or 1 with labels, and otherwise the model's own view
    referred: np.ndarray | None = None  # bool: instead of leaving here, it goes straight to the whole model

    def among(self, chosen: np.ndarray) -> "Record":
        novelty = {rule: values[chosen] for rule, values in self.novelty.items()}
        referred = None if self.referred is None else self.referred[chosen]
        columns = self.answers[chosen], self.certainty[chosen], novelty, self.eligible[chosen], self.belief[chosen]
        return Record(*columns, referred)


class Recorder:
    def __init__(self, cascade: Cascade) -> None:
        self.final, self._visit, self._structure = cascade.final, cascade.visitor(), cascade.network.structure
        self._answers: list[np.ndarray] = []
        self._values: list[np.ndarray] = []  # for each head: its certainty, and then its signals
        self._beliefs: list[np.ndarray] = []
        self.last: dict[int, tuple[Head, int]] = {}  # by index: each head as the last sample left it, and its best row

    def add(self, raw: np.ndarray, truth: int | None) -> bool:
        """Run one raw sample. False means that it made the model give NaN, and was left out."""
        heads = len(self._structure.exits) + 1
        answers, values = np.zeros(heads, int), np.zeros((heads, 1 + len(SIGNALS)))
        for index, head, best, certainty in self._visit(raw):
            signals = novelty_signals(head, best, raw)
            answers[index], self.last[index] = head.answers[best], (head, best)
            values[index] = [certainty, *(signals[name] for name in SIGNALS)]
        if not np.isfinite(values).all():
            return False
        chances = softmax(self.final.logits(self.final.scores))
        self._beliefs.append(chances[answers] if truth is None else answers == truth)
        self._answers.append(answers)
        self._values.append(values)
        return True

    def records(self) -> list[Record]:
        """One for each exit, and then one for the whole model."""
        answers, values, beliefs = np.array(self._answers), np.array(self._values), np.array(self._beliefs, float)
        heads = [(exit.spreads, exit.novelty_limit) for exit in self._structure.exits]
        records = []
        for index, (spreads, limit) in enumerate([*heads, (self._structure.final.spreads, None)]):
            certainty, *columns = values[:, index].T
            signals = dict(zip(SIGNALS, columns, strict=True))
            novelty = {rule: novelty_by_rule(rule, signals, spreads) for rule in RULES}
            eligible = novelty["distance"] <= (math.inf if limit is None else limit)
            records.append(Record(answers[:, index], certainty, novelty, eligible, beliefs[:, index]))
        return records


@dataclass(frozen=True)
class Replay:
    """A "taken" array holds, for each sample, the position in `records` of the head that answers it."""

    records: list[Record]  # of the exits in their order, and then of the whole model
    truth: np.ndarray | None
    evidence: Evidence

    def __len__(self) -> int:
        return len(self.whole)

    @property
    def whole(self) -> np.ndarray:
        """The whole model's answers."""
        return self.records[-1].answers

    def taken(self, thresholds: np.ndarray) -> np.ndarray:
        passes = np.zeros((len(thresholds), len(self)), bool)
        for row, record, threshold in zip(passes, self.records[:-1], thresholds, strict=True):
            row[:] = record.eligible & (record.certainty >= threshold)
        taken = first_taken(passes)
        for number, record in enumerate(self.records[:-1]):
            if record.referred is not None:
                taken[(taken == number) & record.referred] = len(thresholds)
        return taken

    def answers(self, taken: np.ndarray) -> np.ndarray:
        return _pick([record.answers for record in self.records], taken)

    def losses(self, metric: Metric, thresholds: np.ndarray) -> np.ndarray:
        return losses_of(metric, self.answers(self.taken(thresholds)), self.whole, self.truth)

    def novelty(self, rule: str, taken: np.ndarray) -> np.ndarray:
        return _pick([record.novelty[rule] for record in self.records], taken)

    def confidence(self, taken: np.ndarray, calibration: Sequence[tuple[float, float]]) -> np.ndarray:
        curves = zip(self.records, calibration, strict=True)
        return sigmoid(_pick([slope * record.certainty + intercept for record, (slope, intercept) in curves], taken))

    def through(self, exits: Sequence[int]) -> "Replay":
        """With only these of its exits."""
        return Replay([self.records[index] for index in (*exits, -1)], self.truth, self.evidence)

    def among(self, chosen: np.ndarray) -> "Replay":
        truth = None if self.truth is None else self.truth[chosen]
        return Replay([record.among(chosen) for record in self.records], truth, self.evidence.among(chosen))


def _pick(columns: Sequence[np.ndarray], taken: np.ndarray) -> np.ndarray:
    return np.array(columns)[taken, np.arange(len(taken))]
