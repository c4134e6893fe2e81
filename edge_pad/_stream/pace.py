"""How often to audit a shortcut. Any rule would keep the bound; this one spends the budget where it buys most."""

import math

from edge_pad._bound import Ledger


class Pace:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @property
    def risk_limit(self) -> float:
        ledger = self._ledger
        return min(4.7 * ledger.budget * ((ledger.balance + 10) / 25) ** 0.75, 0.6)

    def audit_chance(self, risk: float) -> float:
        limit = self.risk_limit
        if risk >= limit:
            return 1.0
        caution = 0.5 * risk / (self._ledger.balance + 1)
        return self._ledger.chance(math.sqrt(caution / (limit - risk + caution)))
