"""How often to audit a shortcut. Any rule would keep the bound; this one spends the budget where it buys most.

A changed answer has a price in runs of the model, 1 / L, which falls as more can be spent. So a shortcut is worth
taking where its risk r is under L. Auditing it with a chance p costs p runs, and lets r (1 - p) changes through. An
audit that finds a change charges (1 - p) / p at once, and such swings of the balance B cost too, since a low balance
forces audits. Count them as AVERSION / 2 (B + 1) changes times their variance, r (1 - p)² / p. The sum is least at

    p = sqrt(k / (L - r + k)), where k = AVERSION r / 2 (B + 1).

benchmarks/streams_fit.py shows what other values of the three constants would give.
"""

import math

from edge_pad._bound import Ledger

HORIZON = 20.0  # the balance is to be spent over as many frames as earn this many changed answers
HEADROOM = 2.5  # L over the share that may change, since most shortcuts are far safer than L
AVERSION = 1.0


class Pace:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def risk_limit(self) -> float:
        """L. It is at most a half, above which the shortcut is more likely wrong than right."""
        ledger = self._ledger
        if not ledger.budget:
            return 0.0
        frames, left = HORIZON / ledger.budget, (ledger.length or 0) - ledger.frames
        if 0 < left < frames:
            frames = left
        return min(HEADROOM * ledger.spendable(frames) / frames, 0.5)

    def audit_chance(self, risk: float) -> float:
        limit = self.risk_limit
        if risk >= limit:
            return 1.0
        caution = AVERSION * risk / (2 * (self._ledger.balance + 1))
        return self._ledger.chance(math.sqrt(caution / (limit - risk + caution)))
