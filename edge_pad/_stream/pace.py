"""How often to audit a shortcut. Any rule would keep the bound; this one spends the budget where it buys most.

A changed answer has a price in runs of the model, 1 / L, which falls as more can be spent. So a shortcut is worth
taking where its risk r is under L. Auditing it with a chance p costs p runs, and lets r (1 - p) changes through. An
audit that finds a change charges (1 - p) / p at once, and a balance B that has fallen forces audits at 1 / (1 + B).
That is counted in two ways, and the greater p is taken:

- What the balance is worth grows about as its logarithm. So its swings cost as much as their variance, r (1 - p)² / p,
  over 2 (1 + B) changes. The sum of the three costs is least at p = sqrt(k / (L - r + k)), where k = r / 2 (1 + B).
- Until an advance is earned, which takes n more frames, nothing mends the balance, and it costs n / (1 + B) audits.
  The sum of that, after a charge, and of this audit is least at p = (1 + sqrt(r n / (1 + B))) / (1 + B).

benchmarks/streams_fit.py has the search that finds the two constants.
"""

import math

from edge_pad._bound import Ledger

HORIZON = 20.0  # the balance is to be spent over as many frames as earn this many changed answers
HEADROOM = 3.5  # L over the share that may change, since most shortcuts are far safer than L
# A stream of known length is paced as if it were this share longer. Spending the last of the balance would gain about
# 2% of the speed, and take half of all runs over the budget.
_BEYOND_THE_END = 0.25
_RESERVE = 20.0  # changed answers
_MOST_AT_HAND = 100.0  # changed answers; a greater balance only makes audits rarer, and no shortcut bolder


class Pace:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def share(self) -> float:
        """The share of answers that may change from now on, and leave a balance that keeps audits rare."""
        ledger = self._ledger
        if not ledger.budget:
            return 0.0
        unpaid, left = ledger.frames_unpaid(), (ledger.length or 0) - ledger.frames
        frames = min(unpaid + HORIZON / ledger.budget, left if left > 0 else math.inf)
        return self._spendable(frames) / (frames + _RESERVE / ledger.budget)

    def _spendable(self, frames: float) -> float:
        """Over the next `frames`. Of a long file's advance, what belongs to much later frames is kept for them."""
        ledger = self._ledger
        earned = ledger.budget * (frames - ledger.frames_unpaid())  # negative where the advance reaches further
        kept = max(-earned - _MOST_AT_HAND, 0.0)
        return min(max(ledger.balance + max(earned, 0.0) - kept, 0.0), _MOST_AT_HAND + ledger.budget * frames)

    def audit_chance(self, risk: float) -> float:
        ledger = self._ledger
        if not ledger.budget:
            return 1.0
        frames, left, unpaid = HORIZON / ledger.budget, (ledger.length or 0) - ledger.frames, ledger.frames_unpaid()
        if ledger.length and left > 0:
            frames = min(frames, left + _BEYOND_THE_END * ledger.length)
        limit = min(HEADROOM * self._spendable(frames) / frames, 0.5)  # over a half, it is likelier wrong than right
        if risk >= limit:
            return 1.0
        least = 1 / (1 + ledger.balance)
        caution = 0.5 * risk * least
        for_swings = math.sqrt(caution / (limit - risk + caution))
        return min(max(for_swings, least * (1 + math.sqrt(risk * unpaid * least))), 1.0)
