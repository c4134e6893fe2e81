"""The live audit: does the bound still hold on what the device sees now?"""

import math
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np

from edge_pad._base import log

# The alarm is a CUSUM test of the bound against three times the bound. While the bound holds, false alarms are on
# average at least this many audited samples apart (Lorden, 1971).
_QUIET_RUN = 100_000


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
    def __init__(self, share: float, bound: float) -> None:
        self._share, self._bound = share, min(max(bound, 1e-6), 0.99)
        worse = min(3 * self._bound, (1 + self._bound) / 2)
        self._steps = (math.log((1 - worse) / (1 - self._bound)), math.log(worse / self._bound))
        self._random = random.Random().random
        self._exits: Counter[str | None] = Counter()
        self._audited = self._changed = 0
        self._evidence, self._alarm = 0.0, False

    def count(self, exit: str | None, raw: np.ndarray) -> bool:
        """Note a prediction, and say whether to audit it."""
        self._exits[exit] += 1
        return self._random() < self._share

    def record(self, changed: bool) -> None:
        self._audited += 1
        self._changed += changed
        self._evidence = max(0.0, self._evidence + self._steps[changed])
        if self._evidence > math.log(_QUIET_RUN) and not self._alarm:
            self._alarm = True
            log.warning(
                f"Early exits now change more than {self._bound:.1%} of answers, so the inputs have probably shifted. "
                "Convert again with recent samples, and turn early exits off until then."
            )

    def report(self) -> AuditReport:
        total = sum(self._exits.values())
        shares = {exit: count / total for exit, count in self._exits.items()}
        disagreement = self._changed / self._audited if self._audited else None
        return AuditReport(total, shares, self._audited, self._changed, disagreement, self._bound, self._alarm)
