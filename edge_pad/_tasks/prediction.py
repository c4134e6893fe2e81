"""What `predict` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, softmax
from edge_pad._engine import UNSEEN_CLASS_DEFICIT, FinalHead

_FIELDS = ("index", "label", "confidence", "exit", "unknown", "novelty", "abstained")


class _Source(Protocol):
    def logits(self, scores: np.ndarray) -> np.ndarray: ...

    def output(self, scores: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class _Detached:
    """Stands in for the head that answered, which holds an interpreter and so cannot be pickled."""

    kept_logits: np.ndarray
    kept_output: np.ndarray | str  # or why there is none

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.kept_logits

    def output(self, scores: np.ndarray) -> np.ndarray:
        if isinstance(self.kept_output, str):
            raise EdgePadError(self.kept_output)
        return self.kept_output.copy()


@dataclass(frozen=True, slots=True)
class _Widened:
    """An exit of a taught model, which answers with chances over all labels as the model's end does."""

    head: _Source
    labels: int

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = self.head.logits(scores)
        return np.pad(logits, (0, self.labels - len(logits)), constant_values=logits.min() - UNSEEN_CLASS_DEFICIT)

    def output(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.logits(scores))


class Prediction(msgspec.Struct, eq=False, gc=False):  # a Struct is built several times faster than a dataclass
    """One answer. Only a model or a stream makes these."""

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
    reused: bool = False  # a stream gave its last answer again, without running the model
    age: int = 0  # frames since the model last ran

    def __repr__(self) -> str:
        shown = (*_FIELDS, "reused", "age") if self.reused else _FIELDS
        return f"Prediction({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            output: np.ndarray | str = self.output
        except EdgePadError as error:
            output = str(error)
        detached = msgspec.structs.replace(self, _source=_Detached(logits_of(self), output))
        return Prediction, msgspec.structs.astuple(detached)

    def as_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, ready for `json.dumps` or a data frame."""
        fields = {name: getattr(self, name) for name in (*_FIELDS, "reused", "age")}
        if self.kl is not None and self.z is not None:
            for name, scores in (("kl", self.kl), ("z", self.z)):
                fields[name] = [float(score) if np.isfinite(score) else None for score in scores]
        return fields

    @property
    def output(self) -> np.ndarray:
        """The model's own output, dequantized. After an early exit, that exit's class scores in the same form."""
        return self._source.output(np.frombuffer(self._scores, np.float32))

    def top(self, k: int = 3) -> list[tuple[str, float]]:
        """The best `k` labels with their chances. The runners-up share what `confidence` leaves."""
        if k < 1:
            raise EdgePadError(f"k must be at least 1, not {k}.")
        logits = logits_of(self)
        others = [int(index) for index in np.argsort(-logits, kind="stable") if index != self.index]
        chances = softmax(logits[others]) * (1 - self.confidence) if others else []
        rest = [
            (self._labels[i], min(float(p), self.confidence)) for i, p in zip(others[: k - 1], chances, strict=False)
        ]
        return [(self.label, self.confidence), *rest]


def logits_of(prediction: Prediction) -> np.ndarray:
    """One logit for each of the model's labels, whichever head answered."""
    return prediction._source.logits(np.frombuffer(prediction._scores, np.float32))


def scores_of(prediction: Prediction) -> tuple[np.ndarray, float]:
    """A read-only float32 for each label, and a floor: they are logits if that is 0, else chances that are no finer."""
    source = prediction._source
    if isinstance(source, FinalHead):
        return np.frombuffer(prediction._scores, np.float32), source.floor
    return np.frombuffer(logits_of(prediction).astype(np.float32).tobytes(), np.float32), 0.0


def among_labels(early: Prediction, labels: Sequence[str]) -> Prediction:
    """An exit's prediction, changed in place to cover the labels of a taught model."""
    early._source, early._labels = _Widened(early._source, len(labels)), labels
    return early


def without_output(prediction: Prediction, reason: str) -> Prediction:
    """Changed in place, so that asking for `output` raises rather than misleads."""
    prediction._source = _Detached(logits_of(prediction), reason)
    return prediction
