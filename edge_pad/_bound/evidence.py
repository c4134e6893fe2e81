"""What held-out samples prove when some are copies of each other. Copies add no confidence, and keep their weight.

A sample and its copies make a scene. Every test must pass twice: on one sample of each scene, and on the rate among
all samples, taken as if it came from only as many independent ones as the scenes are worth. See docs/trust.md.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._base import upper_limit

FITTED = -1  # the scene of a sample that repeats one that was fitted or taught: it has weight, but proves nothing

# A fixed camera keeps returning to a few views, such as the empty one by day and by night. So the largest scenes are
# taken to recur, with the answers that they got. Other large ones stand for scenes that have not been seen yet.
_RECURRING = 5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Evidence:
    scenes: np.ndarray  # for each sample, a number that it shares with its copies, or FITTED

    @classmethod
    def of_distinct(cls, count: int) -> "Evidence":
        return cls(np.arange(count))

    def among(self, chosen: np.ndarray) -> "Evidence":
        return Evidence(self.scenes[chosen])

    def with_fitted(self, fitted: np.ndarray) -> "Evidence":
        """`fitted` marks samples that were fitted or taught. Their copies prove nothing either."""
        return Evidence(np.where(np.isin(self.scenes, self.scenes[fitted]), FITTED, self.scenes))

    @cached_property
    def firsts(self) -> np.ndarray:
        """The index of one sample of each scene, in order."""
        scenes, firsts = np.unique(self.scenes, return_index=True)
        return np.sort(firsts[scenes != FITTED])

    @property
    def has_copies(self) -> bool:
        return len(self.firsts) < len(self.scenes)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each scene and of each sample, where no recurring scene weighs more than the largest other one."""
        scenes, members, sizes = np.unique(self.scenes, return_inverse=True, return_counts=True)
        real = scenes != FITTED
        cap = np.sort(sizes[real])[::-1][: _RECURRING + 1].min(initial=len(self.scenes))
        weights = np.minimum(sizes, cap) * real
        return weights.astype(float), (weights / sizes)[members]

    @cached_property
    def count(self) -> int:
        """How many independent samples these are worth: all, without copies, and never more than there are scenes.

        A rare loss that takes whole scenes has variance sum(w^2 p) and mean sum(w p). Their ratio is the number of
        samples that act as one. Scenes that linger may be the hard ones, so the chance p is taken to grow with w.
        """
        weights = self._weights[0]
        if not weights.any():
            return 0
        return math.floor(weights.sum() * np.sum(weights**2) / np.sum(weights**3) + _ROUNDING)

    def trials(self, losses: np.ndarray) -> list[np.ndarray]:
        """The sets of independent losses, each 1, 0 or -1, that must all pass a test for `losses` to pass it."""
        if not self.has_copies or not self.count:
            return [losses[self.firsts]]
        # A recurring scene counts in full against the exits, but cannot make up for their losses elsewhere.
        weights = max(np.ones(len(losses)), self._weights[1], key=lambda w: np.average(losses, weights=w))
        harms = math.ceil(self.count * np.average(losses > 0, weights=weights) - _ROUNDING)
        mends = math.floor(self.count * np.average(losses < 0, weights=weights) + _ROUNDING)
        return [losses[self.firsts], np.repeat([1, -1, 0], [harms, mends, self.count - harms - mends])]

    def upper_limit(self, events: np.ndarray, level: float) -> float:
        """On the rate of what `events` marks."""
        return max(upper_limit(int(trial.sum()), len(trial), level) for trial in self.trials(events.astype(int)))
