"""The live audit: does the bound still hold on what the device sees now?"""

import math
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np

from edge_pad._base import log

# The alarm is a CUSUM test of the bound against three times the bound. While the bound holds, false alarms are on
# average at least this many independent samples apart (Lorden, 1971).
_QUIET_RUN = 100_000
# A camera's frames are not independent: one mistake comes again and again. So most audits of them are not evidence.
_REMEMBERED = 8  # inputs that a new one is compared with, so that several cameras may take turns
_ALIKE = 0.5  # a squared distance between two inputs' spots; unrelated ones lie about 2 apart
_FRAMES_APART = 300  # predictions between two pieces of evidence, while each input is like one before it
_RUN_APART = 10  # audits between two pieces of evidence, while every audit finds a change


@dataclass(frozen=True)
class AuditReport:
    predictions: int
    exit_shares: dict[str | None, float]  # None stands for the whole model
    audited: int  # a random share of all predictions; those that ran the whole model agree with it for free
    changed: int
    disagreement: float | None  # changed / audited
    bound: float
    alarm: bool  # the evidence says that the bound no longer holds; it stays set until the model is loaded again


class Auditor:
    """Call `count` for every prediction, and then `record` if it says so."""

    def __init__(self, share: float, bound: float, spots: np.ndarray, scale: np.ndarray) -> None:
        """Inputs are compared at the positions `spots`, where `scale` makes their usual variances sum to 1."""
        self._share, self._bound = share, min(max(bound, 1e-6), 0.99)
        worse = min(3 * self._bound, (1 + self._bound) / 2)
        self._steps = (math.log((1 - worse) / (1 - self._bound)), math.log(worse / self._bound))
        self._random = random.Random().random
        self._exits: Counter[str | None] = Counter()
        self._audited = self._changed = 0
        self._evidence, self._alarm = 0.0, False
        self._spots, self._scale = spots, scale
        self._recent = np.full((_REMEMBERED, len(spots)), np.inf, np.float32)
        self._predictions = self._run = 0
        self._last_evidence = -_FRAMES_APART

    def count(self, exit: str | None, raw: np.ndarray) -> bool:
        """Note a prediction, and say whether to audit it."""
        self._exits[exit] += 1
        self._predictions += 1
        self._recent[self._predictions % _REMEMBERED] = raw[self._spots]
        return self._random() < self._share

    def _is_fresh(self) -> bool:
        """Is the latest input independent evidence? Its own outcome has no say in that, which keeps the test fair."""
        if self._run % _RUN_APART:
            return False
        if self._predictions - self._last_evidence >= _FRAMES_APART:
            return True
        offsets = (self._recent - self._recent[self._predictions % _REMEMBERED]) * self._scale
        with np.errstate(over="ignore"):
            return int(np.count_nonzero(np.square(offsets).sum(1) < _ALIKE)) <= 1  # itself

    def record(self, changed: bool) -> None:
        self._audited += 1
        self._changed += changed
        if self._is_fresh():
            self._last_evidence = self._predictions
            self._evidence = max(0.0, self._evidence + self._steps[changed])
        self._run = self._run + 1 if changed else 0
        if self._evidence > math.log(_QUIET_RUN) and not self._alarm:
            self._alarm = True
            log.warning(
                f"Early exits now change more than {self._bound:.1%} of answers, so the inputs have probably shifted. "
                "Convert again with recent samples, and turn early exits off until then."
            )

    def report(self) -> AuditReport:
        total = self._predictions
        shares = {exit: count / total for exit, count in self._exits.items()}
        disagreement = self._changed / self._audited if self._audited else None
        return AuditReport(total, shares, self._audited, self._changed, disagreement, self._bound, self._alarm)
