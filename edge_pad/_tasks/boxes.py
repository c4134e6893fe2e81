"""Boxes as a decoder finds them, and the suppression of those that overlap a better one."""

from typing import NamedTuple

import numpy as np

from edge_pad._base import kernel

_MOST_CANDIDATES = 10_000  # suppression takes time by their square; a trained model gives a few hundred


class Candidates(NamedTuple):
    corners: np.ndarray  # (n, 4): left, top, right and bottom, in pixels
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,): positions among the classes that were asked for
    best: np.ndarray  # for each of those classes, its highest score, however low


def around(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)


def _mark_numpy(corners: np.ndarray, classes: np.ndarray, kept: np.ndarray, overlap: float) -> None:
    areas = (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])
    for i in range(len(kept)):
        if kept[i]:
            later = corners[i + 1 :]
            sides = np.maximum(np.minimum(later[:, 2:], corners[i, 2:]) - np.maximum(later[:, :2], corners[i, :2]), 0)
            shared = sides[:, 0] * sides[:, 1]
            overlaps = shared >= overlap * (areas[i] + areas[i + 1 :] - shared)
            kept[i + 1 :] &= ~overlaps | (classes[i + 1 :] != classes[i])


@kernel(_mark_numpy, exact=True)
def _mark(corners: np.ndarray, classes: np.ndarray, kept: np.ndarray, overlap: float) -> None:
    for i in range(len(kept)):
        if not kept[i]:
            continue
        a = corners[i]
        for j in range(i + 1, len(kept)):
            if kept[j] and classes[j] == classes[i]:
                b = corners[j]
                shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
                union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
                kept[j] = not shared >= overlap * union


def suppressed(found: Candidates, overlap: float) -> Candidates:
    """NMS of each class on its own, from this IoU up. Of equal scores the earlier goes first, as in OpenCV."""
    order = np.argsort(-found.scores, kind="stable")[:_MOST_CANDIDATES]
    if len(order) > 1:
        kept = np.ones(len(order), bool)
        corners = np.ascontiguousarray(found.corners[order], np.float64)
        _mark(corners, found.classes[order].astype(np.int64), kept, overlap)
        order = order[kept]
    return Candidates(found.corners[order], found.scores[order], found.classes[order], found.best)
