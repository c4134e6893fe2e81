"""Close calls for the planner, where the fitting samples have too few.

A model is sure of the samples that it was trained on. Among those, a rough exit seems as good as the model itself, and
no threshold is ever low, though new inputs will need both. So some trials are made harder: the model's lead shrinks,
and each exit's shrinks with it, while the exit's own error stays.
"""

from dataclasses import dataclass

import numpy as np

from edge_pad._engine import gaps

_CLOSE = 0.5  # of the median lead
_LEAST_SHARE = 0.15  # of new inputs, about this many are close calls even for a model that is seldom wrong
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however early they stop


@dataclass(frozen=True)
class CloseCalls:
    """For each trial. The first few are as hard as all of them."""

    rows: np.ndarray  # the place of the model's answer among an exit's scores; -1 where it has none
    leads: np.ndarray  # of the model's answer, in logits, as they were
    shrinkage: np.ndarray

    @classmethod
    def among(cls, logits: np.ndarray, classes: np.ndarray) -> "CloseCalls":
        answers, leads = logits.argmax(1), gaps(logits)
        rows = np.where(np.isin(answers, classes), np.searchsorted(classes, answers), -1)
        line, shrinkage = _CLOSE * np.median(leads), np.zeros(len(leads), np.float32)
        clear = np.flatnonzero((leads > line) & (rows >= 0))
        missing = min(int(_LEAST_SHARE * len(leads) - np.sum(leads <= line)), len(clear))
        if missing > 0:
            chosen = clear[np.arange(missing) * len(clear) // missing]
            shrinkage[chosen] = leads[chosen] - line * (np.arange(1, missing + 1) * _GOLDEN % 1)
        return cls(rows, leads, shrinkage)

    def harder(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An exit's scores for the first trials, and the model's leads, as the planner is to see them."""
        rows, leads, shrinkage = (part[: len(scores)] for part in (self.rows, self.leads, self.shrinkage))
        if not shrinkage.any() or scores.shape[1] < 2:
            return scores, leads
        is_answer = rows[:, None] == np.arange(scores.shape[1])
        margins = (scores * is_answer).sum(1) - np.where(is_answer, -np.inf, scores).max(1)
        scale = max(margins[rows >= 0].sum() / leads[rows >= 0].sum(), 0)  # of the exit's scores, against logits
        return scores - is_answer * (scale * shrinkage)[:, None], leads - shrinkage
