"""The bound on a stream: random audits, paid for from a balance that cannot go negative.

Each frame adds the budget to the balance B. A shortcut's answer is checked with a chance p of at least 1 / (1 + B). If
it is checked, the whole model's answer is given instead, and the shortcut's loss, from 0 to 1, times (1 - p) / p is
taken from B. In expectation that charge equals the loss that goes out unchecked, and the charges never exceed the
budget times the frames. A stream of known length gets its frames' budget in advance, and no more until that is earned.
"""

import math
import random

MOST_SAVED = 500.0  # changed answers; a quiet night pays for no more than this on a bad morning

_Z = 1.96  # the interval is for 95%


def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """Wilson and Hilferty's approximation."""
    spread = variance / (9 * mean**2)
    return mean * max(1 - spread + z * math.sqrt(spread), 0) ** 3


class Ledger:
    """For each frame: `audit` if a shortcut would answer, `charge` if that is checked, and then `credit`."""

    def __init__(self, budget: float, seed: int | None = None, length: int | None = None) -> None:
        self.budget, self.length = budget, length
        self.balance = self.advance = min(budget * (length or 0), MOST_SAVED)
        self.frames = self.audits = self.unchecked = 0
        self._random = random.Random(seed).random
        self._chance = self._least_chance = 1.0
        self._charged = self._variance = 0.0

    def audit(self, wanted: float) -> bool:
        """Must the whole model check this answer? `wanted` may depend on anything but the whole model's answer."""
        self._chance = chance = max(wanted, 1 / (1 + self.balance))  # so that the balance can pay for a change
        if chance < self._least_chance:
            self._least_chance = chance
        if self._random() < chance:
            self.audits += 1
            return True
        self.unchecked += 1
        return False

    def charge(self, loss: float) -> None:
        """What the last audit found."""
        charge = loss * (1 - self._chance) / self._chance
        self.balance = max(self.balance - charge, 0.0)  # only rounding could take it lower
        self._charged += charge
        self._variance += loss * charge / self._chance

    def credit(self) -> None:
        """A frame has been answered."""
        self.frames += 1
        earned = self.budget * self.frames - self.advance
        if earned > 0 and self.balance < MOST_SAVED:
            self.balance = min(self.balance + min(earned, self.budget), MOST_SAVED)

    def frames_unpaid(self) -> float:
        """The frames from now on that will add nothing to the balance, since their budget was given in advance."""
        return self.advance and max(self.advance / self.budget - self.frames, 0.0)

    def estimate(self) -> tuple[float, float, float]:
        """The share of answers so far that were changed: an unbiased estimate, and the ends of a 95% interval.

        The interval is Fay and Feuer's for a weighted sum of rare events. Its upper end allows for one more change, at
        the largest weight that an audit has had, so it is above zero even when no audit has found anything.
        """
        if not self.unchecked:
            return 0.0, 0.0, 0.0
        charged, variance, heaviest = self._charged, self._variance, 1 / self._least_chance
        low = _gamma_quantile(charged, variance, -_Z) if charged else 0.0
        high = _gamma_quantile(charged + heaviest, variance + heaviest**2, _Z)
        estimate, low, high = (min(count, self.unchecked) / self.frames for count in (charged, low, high))
        return estimate, low, high
