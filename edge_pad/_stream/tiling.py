"""Tiles: where they lie on a picture, and how the objects that they and the whole picture show become one answer."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from edge_pad._base import Size
from edge_pad._format import Input
from edge_pad._sources import Region
from edge_pad._tasks import Box, DetectedObject, Detections, detections_from

_SMALL = 2.0  # a picture that is shrunk by no more than this to fit the model gets no tiles
_MOST_GAIN = 3.2  # how much larger an object is in a tile than in the whole picture; 16:9 then takes eight tiles
_LEAST_SHRINKING = 1.5  # of a tile; a camera's single pixels hold little but noise
_OVERLAP = 1 / 6  # of a tile's side, at least
_NEARLY_ALL = 0.85  # of the picture's short side; a tile that long grows to cover it, which saves a second row
_AT_THE_SEAM = 0.02  # of a tile's side; a box that ends this near to a seam is taken to be cut off by it
_SAME_OBJECT = 0.5  # the IoU of two boxes, in the part of the picture that both of their views cover
_PART_OF_IT = 0.7  # the share of a cut box that lies within another


def shrinking(size: Size, spec: Input) -> float:
    """How many times as large as the model's input a picture is."""
    return max(size.width / spec.shape[1], size.height / spec.shape[0])


def tiles_for(size: Size, spec: Input) -> list[Region]:
    """They have about the shape of the model's input, and cover the picture. There are at most 16."""
    if shrinking(size, spec) <= _SMALL:
        return []
    scale = max(shrinking(size, spec) / _MOST_GAIN, _LEAST_SHRINKING)
    short = min(size.width / spec.shape[1], size.height / spec.shape[0])
    if _NEARLY_ALL * short <= scale < short:
        scale = short
    across, down = _spans(size.width, spec.shape[1] * scale), _spans(size.height, spec.shape[0] * scale)
    return [Region(x, y, width, height) for y, height in down for x, width in across]


def _spans(length: int, side: float) -> list[tuple[int, int]]:
    """The start and the length of each tile, along one side of the picture."""
    side = min(round(side), length)
    count = 1 + math.ceil((length - side) / (side * (1 - _OVERLAP)))
    return [(round(start), side) for start in np.linspace(0, length - side, count).tolist()]


def _area(box: Box) -> float:
    return max(box[2] - box[0], 0.0) * max(box[3] - box[1], 0.0)


def _shared(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def _spanning(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _iou(a: Box, b: Box) -> float:
    shared = _area(_shared(a, b))
    return shared and shared / (_area(a) + _area(b) - shared)


@dataclasses.dataclass
class _Sighting:
    """An object as one view shows it, or as several do. The boxes are in the whole picture's pixels."""

    label: str
    confidence: float
    box: Box
    covered: Box  # by its views
    views: set[Region]
    is_cut: bool  # by a seam, so the object may go on beyond its box

    @classmethod
    def of(cls, found: DetectedObject, view: Region, size: Size) -> "_Sighting":
        assert found.box is not None
        x, y, width, height = view
        box = found.box[0] + x, found.box[1] + y, found.box[2] + x, found.box[3] + y
        covered, near = (x, y, x + width, y + height), _AT_THE_SEAM * max(width, height)
        edges = zip(box, covered, (0, 0, *size), strict=True)
        is_cut = any(seam != border and abs(edge - seam) < near for edge, seam, border in edges)
        return cls(found.label, found.confidence, box, covered, {view}, is_cut)

    def likeness(self, other: "_Sighting") -> float:
        """Above 0 if `other` is this object again, or a part of it. What one view tells apart stays apart."""
        if other.label != self.label or other.views == self.views or not _area(_shared(self.box, other.box)):
            return 0.0
        overlap = _iou(_shared(self.box, other.covered), _shared(other.box, self.covered))
        is_again = overlap >= _SAME_OBJECT and not other.views & self.views
        is_part = other.is_cut and _area(_shared(self.box, other.box)) >= _PART_OF_IT * _area(other.box)
        return overlap if is_again or is_part else 0.0

    def take_in(self, other: "_Sighting") -> None:
        if self.is_cut:
            self.box, self.covered = _spanning(self.box, other.box), _spanning(self.covered, other.covered)
        self.confidence = max(self.confidence, other.confidence)
        self.views |= other.views


def merged(answers: Mapping[Region, Detections], size: Size, threshold: float, exit: str | None) -> Detections:
    """One answer from those for some views of a picture. A class that is there in any of them is there in the result.

    An object has the box of a view that shows all of it, or else the span of its parts, and the best of their scores.
    """

    def rank(seen: _Sighting) -> tuple[bool, bool, float]:
        return seen.confidence <= threshold, seen.is_cut, -(_area(seen.box) if seen.is_cut else seen.confidence)

    sightings = [_Sighting.of(found, view, size) for view, answer in answers.items() for found in answer._candidates]
    objects: list[_Sighting] = []
    for seen in sorted(sightings, key=rank):
        left, _, right, _ = seen.box
        beside = (known for known in objects if known.box[0] < right and known.box[2] > left)  # only to save time
        likest = max(beside, key=lambda known: known.likeness(seen), default=None)
        if likest and likest.likeness(seen):
            likest.take_in(seen)
        else:
            objects.append(seen)
    objects.sort(key=lambda seen: -seen.confidence)
    names = next(iter(answers.values()))._best
    best = {name: max(answer._best[name] for answer in answers.values()) for name in names}
    return detections_from([DetectedObject(o.label, o.confidence, o.box) for o in objects], best, threshold, exit)
