"""What any thresholds would have done on recorded samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._bound.evidence import Evidence
from edge_pad._bound.records import Record
from edge_pad._bound.walk import first_taken, losses_of
from edge_pad._format import Metric


@dataclass(frozen=True)
class Replay:
    """A "taken" array holds, for each sample, the position in `records` of the head that answers it."""

    records: list[Record]  # of one plan's exits in their order, and then of the whole model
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

    def among(self, chosen: np.ndarray) -> "Replay":
        truth = None if self.truth is None else self.truth[chosen]
        return Replay([record.among(chosen) for record in self.records], truth, self.evidence.among(chosen))


def _pick(columns: Sequence[np.ndarray], taken: np.ndarray) -> np.ndarray:
    return np.array(columns)[taken, np.arange(len(taken))]
