"""What `predict` returns."""

from collections.abc import Sequence
from typing import Protocol

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, softmax


class _Source(Protocol):
    def logits(self, scores: np.ndarray) -> np.ndarray: ...

    def output(self, scores: np.ndarray) -> np.ndarray: ...


class Prediction(msgspec.Struct, eq=False, gc=False):  # a Struct is built several times faster than a dataclass
    """One answer. Only `Model.predict` makes these."""

    index: int
    label: str
    confidence: float  # the calibrated chance that the answer is right
    exit: str | None  # None when the whole model ran
    unknown: bool  # unlike the fitting data?
    novelty: float  # the score behind `unknown`; higher is stranger
    abstained: bool  # the answer misses the target accuracy or the EnsAND rule, so refer it to a person
    _scores: bytes  # float32; copying them out as bytes is the quickest way
    _source: _Source
    _labels: Sequence[str]
    kl: np.ndarray | None = None  # for each class, with `scores=True`; lower is closer
    z: np.ndarray | None = None

    def __repr__(self) -> str:
        shown = ("index", "label", "confidence", "exit", "unknown", "novelty", "abstained")
        return f"Prediction({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def output(self) -> np.ndarray:
        """The model's own output, dequantized. After an early exit, that exit's class scores in the same form."""
        return self._source.output(np.frombuffer(self._scores, np.float32))

    def top(self, k: int = 3) -> list[tuple[str, float]]:
        """The best `k` labels with their chances. The runners-up share what `confidence` leaves."""
        if k < 1:
            raise EdgePadError(f"k must be at least 1, not {k}.")
        logits = self._source.logits(np.frombuffer(self._scores, np.float32))
        others = [int(index) for index in np.argsort(-logits, kind="stable") if index != self.index]
        chances = softmax(logits[others]) * (1 - self.confidence) if others else []
        rest = [
            (self._labels[i], min(float(p), self.confidence)) for i, p in zip(others[: k - 1], chances, strict=False)
        ]
        return [(self.label, self.confidence), *rest]
