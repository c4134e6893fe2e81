"""Follows objects from one run of the model to the next, however far apart their boxes lie by then.

A box goes to the track whose predicted box is nearest. Matching by overlap, as SORT and ByteTrack do, would need a run
on nearly every frame. As in ByteTrack, boxes under the threshold keep a track going.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_pad._rules.track import Track
from edge_pad._tasks import DetectedObject

_SAME_OBJECT = 0.6  # the share of a box that it must have in common with a better one
_TO_START, _TO_GO_ON = 0.6, 0.3  # the least scores for a track, as shares of the threshold
# Distances are in a track's sizes. So much is added for a box of another class, and for a track that is new or missing.
_OTHER_CLASS, _UNSTEADY = 0.2, 0.3
_MOST_BOXES, _MOST_TRACKS = 300, 1000


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def see(self, time: float, candidates: Sequence[DetectedObject], threshold: float) -> None:
        """`candidates` are all that one run of the model found, the best first."""
        found = _distinct([one for one in candidates[:_MOST_BOXES] if one.confidence > _TO_GO_ON * threshold])
        self.tracks = [track for track in self.tracks[-_MOST_TRACKS:] if not track.is_over(time)]
        matches = dict(self._matches(time, found))
        for number, track in enumerate(self.tracks):
            if number in matches:
                track.see(time, found[matches[number]])
            else:
                track.miss(time)
        new = (one for number, one in enumerate(found) if number not in matches.values())
        self.tracks += [Track(time, one) for one in new if one.confidence > _TO_START * threshold]

    def _matches(self, time: float, found: Sequence[DetectedObject]) -> Iterator[tuple[int, int]]:
        """The positions of a track and of its box, the nearest pair first."""
        if not (self.tracks and found):
            return
        predicted = np.array([track.box_at(time) for track in self.tracks])
        sizes, reaches = np.array([(track.size, track.reach) for track in self.tracks]).T[..., None]
        offsets = np.array([one.box for one in found]) - predicted[:, None]
        distances = np.sqrt(np.square(offsets).sum(axis=2) / 2) / sizes  # of the two corners, so a size counts too
        distances += _OTHER_CLASS * np.array([[one.label != track.label for one in found] for track in self.tracks])
        distances[distances > reaches] = np.inf
        # Within reach, steady tracks and sure boxes come first.
        distances += _UNSTEADY * np.array([[track.is_missing or track.looks == 1] for track in self.tracks])
        distances -= [one.confidence for one in found]
        while np.isfinite(distances.min()):
            track, box = divmod(int(distances.argmin()), len(found))
            distances[track, :] = distances[:, box] = np.inf
            yield track, box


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
