"""Fitting samples, in the form that every head is fitted on."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Examples:
    """Fitting samples. Classes are counted by table row."""

    features: np.ndarray  # (N, F)
    rows: np.ndarray  # (N,) the class that the exit should answer
    typical: np.ndarray  # (N,) bool: the samples that prior tables are made of
    logits: np.ndarray  # (N, K) the scores that a learned head should imitate
    weights: np.ndarray  # (N,) larger for rare classes, with mean 1
    seed: int = 0
    guess: np.ndarray | None = None  # (K, F) weights that may be nearly right already, up to a factor

    @property
    def classes(self) -> int:
        return self.logits.shape[1]

    def subset(self, index: np.ndarray) -> "Examples":
        per_sample = ("features", "rows", "typical", "logits", "weights")
        return replace(self, **{name: getattr(self, name)[index] for name in per_sample})

    def by_class(self) -> list[np.ndarray]:
        """For each class, its typical samples' positions. A class that has none borrows its others, or everyone's."""
        members = [np.flatnonzero(self.rows == row) for row in range(self.classes)]
        everyone = np.arange(len(self.rows))
        return [next(i for i in (own[self.typical[own]], own, everyone) if len(i)) for own in members]
