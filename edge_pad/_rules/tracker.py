"""Follows objects from one run of the model to the next, however far apart their boxes lie by then.

A box goes to the track whose predicted box is nearest. Matching by overlap, as SORT and ByteTrack do, would need a run
on nearly every frame. As in ByteTrack, boxes under the threshold keep a track going.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_pad._rules.track import Track
from edge_pad._sources import Frame
from edge_pad._tasks import DetectedObject

_SAME_OBJECT = 0.5  # the share of a box that it must have in common with a better one
_TO_START, _TO_GO_ON = 0.7, 0.3  # the least scores for a track, as shares of the threshold
# Distances are in a track's sizes. So much is added for a box of another class, and for a track that is new or missing.
_OTHER_CLASS, _UNSTEADY = 0.2, 0.3
_AT_REST, _IN_MOTION, _AT_FIRST = 0.4, 0.9, 1.6  # how far from its predicted place an object may be found
_PIXELS_ACROSS, _NOISE, _CHANGED = 480, 15, 0.1  # a box is still if few of its pixels change by over 15 grey levels
_BORDER = 0.02  # of the frame; a box this near to its edge may be cut off by it
_MOST_BOXES, _MOST_TRACKS = 300, 1000


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._pixels = np.zeros(0, np.int16)  # some of the last look's

    def look(self, frame: Frame, candidates: Sequence[DetectedObject], threshold: float) -> None:
        """`candidates` are all that the model found in the frame, the best first."""
        found = _distinct([one for one in candidates[:_MOST_BOXES] if one.confidence > _TO_GO_ON * threshold])
        self.tracks = [track for track in self.tracks[-_MOST_TRACKS:] if not track.is_over(frame.time)]
        is_still = self._still_pixels(frame, found)
        matches = dict(self._matches(frame.time, found, is_still)) if self.tracks and found else {}
        entering = [one for one, still in zip(found, is_still, strict=True) if not still and _is_cut_off(one, frame)]
        for track in self.tracks:
            track.see(frame.time, matches.get(track), matches.get(track) in entering)
        new = (one for one in found if one.confidence > _TO_START * threshold and one not in matches.values())
        self.tracks += [Track(frame.time, one, threshold) for one in new]

    def _still_pixels(self, frame: Frame, found: list[DetectedObject]) -> list[bool]:
        """For each box: are its pixels as they were at the last look? Then nothing has come there from elsewhere."""
        step = max(frame.size) // _PIXELS_ACROSS + 1
        before, self._pixels = self._pixels, frame.rgb()[::step, ::step, 1].astype(np.int16)
        changed = np.abs(self._pixels - (before if before.shape == self._pixels.shape else 0)) > _NOISE
        cells = np.array([one.box for one in found], int).clip(0) // step
        return [part.sum() < _CHANGED * part.size for part in (changed[y0:y1, x0:x1] for x0, y0, x1, y1 in cells)]

    def _matches(self, time: float, found: list[DetectedObject], is_still: list[bool]) -> Iterator[tuple[Track, Any]]:
        """The nearest pair first. The distance is that of two corners, so a box's size counts too."""
        tracks = self.tracks
        offsets = np.array([one.box for one in found]) - np.array([[track.box_at(time)] for track in tracks])
        distances = np.sqrt(np.square(offsets).sum(axis=2) / 2) / [[track.size] for track in tracks]
        distances += _OTHER_CLASS * np.array([[one.label != track.label for one in found] for track in tracks])
        reaches = [[_AT_REST if one.is_at_rest else _AT_FIRST if one.looks == 1 else _IN_MOTION] for one in tracks]
        distances[distances > np.where(is_still, _AT_REST, reaches)] = np.inf
        # Within reach, steady tracks and sure boxes come first.
        distances += _UNSTEADY * np.array([[track.is_missing or track.looks == 1] for track in tracks])
        distances -= [one.confidence for one in found]
        while np.isfinite(distances.min()):
            row, column = divmod(int(distances.argmin()), len(found))
            distances[row, :] = distances[:, column] = np.inf
            yield tracks[row], found[column]


def _is_cut_off(found: Any, frame: Frame) -> bool:
    return bool(min(*found.box[:2], *np.subtract(frame.size, found.box[2:])) < _BORDER * min(frame.size))


def _distinct(found: Sequence[DetectedObject]) -> list[DetectedObject]:
    """One box for each object. A model's own NMS leaves a box for each class, and some inside others."""
    boxes, labels = np.reshape([one.box for one in found], (-1, 4)), np.array([one.label for one in found])
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(boxes[:, None, :2], boxes[:, :2])
    shared = sides.clip(0).prod(axis=2)
    areas = shared.diagonal()
    # A person in front of a car is inside its box, so two classes must share that much of the larger box.
    whole = np.where(labels[:, None] == labels, np.minimum.outer(areas, areas), np.maximum.outer(areas, areas))
    is_same, kept = shared > _SAME_OBJECT * whole, list[int]()
    for number in range(len(found)):
        if not is_same[number, kept].any():
            kept.append(number)
    return [found[number] for number in kept]
