"""What every head of a network says about held-out samples. Any thresholds can then be replayed without running it."""

import math
from dataclasses import dataclass

import numpy as np

from edge_pad._base import softmax
from edge_pad._engine import Cascade, novelty_by_rule, novelty_signals
from edge_pad._format import RULES, SIGNALS, Network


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
    def __init__(self, network: Network) -> None:
        cascade = Cascade(network)
        self.final, self._visit, self._structure = cascade.final, cascade.visitor(), network.structure
        self._answers: list[np.ndarray] = []
        self._values: list[np.ndarray] = []  # for each head: its certainty, and then its signals
        self._beliefs: list[np.ndarray] = []

    def add(self, raw: np.ndarray, truth: int | None) -> bool:
        """Run one raw sample. False means that it made the model give NaN, and was left out."""
        heads = len(self._structure.exits) + 1
        answers, values = np.zeros(heads, int), np.zeros((heads, 1 + len(SIGNALS)))
        for index, head, best, certainty in self._visit(raw):
            signals = novelty_signals(head, best, raw)
            answers[index] = head.answers[best]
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
