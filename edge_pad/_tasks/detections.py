"""What `predict` returns for a detector or a multi-label model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

Box = tuple[float, float, float, float]  # left, top, right and bottom, in the picture's pixels


class DetectedObject(NamedTuple):
    label: str
    confidence: float  # the model's own score
    box: Box | None  # None for a multi-label model, which does not say where


class Detections(msgspec.Struct, eq=False, gc=False):
    """One answer. Only a model or a stream makes these. The boxes of a reused one are `age` frames old."""

    objects: list[DetectedObject]  # the most confident first
    counts: dict[str, int]  # for every watched class
    _candidates: tuple[DetectedObject, ...]  # the objects, and after them some that fell short of the threshold
    _best: dict[str, float]  # each class's highest score anywhere, or an upper limit for it
    exit: str | None = None  # the inexact way by which a stream got it; None if it is the whole model's
    reused: bool = False
    age: int = 0

    def __repr__(self) -> str:
        shown = ("objects", "reused", "age") if self.reused else ("objects",)
        return f"Detections({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def as_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, ready for `json.dumps`."""
        objects = [found._asdict() for found in self.objects]
        return {"objects": objects, "counts": dict(self.counts), "reused": self.reused, "age": self.age}


def detections_from(
    candidates: Sequence[DetectedObject], best: dict[str, float], threshold: float, exit: str | None = None
) -> Detections:
    """`candidates` are in order of falling confidence, and `best` has every watched class."""
    objects = [found for found in candidates if found.confidence > threshold]
    counts = dict.fromkeys(best, 0)
    for found in objects:
        counts[found.label] += 1
    return Detections(objects, counts, tuple(candidates), best, exit)
