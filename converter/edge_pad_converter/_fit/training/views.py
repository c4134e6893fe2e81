"""Altered samples. The whole model labels each one, so an alteration need not keep the sample's class."""

from collections.abc import Sequence

import numpy as np

from edge_pad_converter._graph import Shape

_SHIFT = 0.1  # of a side, at most
_SMALLEST_CROP = 0.55  # of a side
_BLENDED = 0.5  # the share of the views that blend two samples


def _between(lines: np.ndarray, places: np.ndarray, axis: int, channels: int) -> np.ndarray:
    """Linear values along one axis of a matrix in which each place holds `channels` values."""
    last = lines.shape[axis] // channels - 1
    places = np.clip(places, 0, last)
    below = places.astype(int)
    part = np.expand_dims(np.repeat(places - below, channels).astype(np.float32), 1 - axis)
    first, second = (
        lines.take((channels * place[:, None] + np.arange(channels)).ravel(), axis).astype(np.float32, copy=False)
        for place in (below, np.minimum(below + 1, last))
    )
    return first + (second - first) * part


def _at(picture: np.ndarray, places: Sequence[np.ndarray]) -> np.ndarray:
    """Bilinear values at these rows and columns, which may lie between the pixels or beyond the edge."""
    (rows, columns), channels = places, picture.shape[2]
    lines = _between(picture.reshape(len(picture), -1), rows, 0, 1)  # NumPy is slow along a short last axis
    return _between(lines, columns, 1, channels).reshape(len(rows), len(columns), channels)


def _spread(count: int, start: float, length: float) -> np.ndarray:
    return start + (np.arange(count) + 0.5) * length / count - 0.5


def shrink(picture: np.ndarray, sizes: Sequence[Shape]) -> np.ndarray:
    """As the ops in front of a preview do it."""
    for size in sizes:
        picture = _at(picture, [_spread(count, 0, side) for count, side in zip(size, picture.shape, strict=False)])
    return picture


def cropped(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random part of a large picture, at the size of the whole."""
    scale, stretch = rng.uniform(_SMALLEST_CROP, 1), np.exp(rng.uniform(-0.2, 0.2))
    places = []
    for side, part in zip(picture.shape, (scale * stretch, scale / stretch), strict=False):
        length = side * min(part, 1)
        places.append(_spread(side, rng.uniform(0, side - length), length))
    return _at(picture, places)


def shifted(sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By whole steps along all but the last axis, since a small sample cannot afford the blur of a crop."""
    for axis, side in enumerate(sample.shape[:-1]):
        reach = round(side * _SHIFT)
        sample = sample.take(np.arange(side) + rng.integers(-reach, reach + 1), axis, mode="clip")
    return sample


def jittered(pictures: np.ndarray, hints: list[np.ndarray], mirror: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """A batch of pictures and then its hints, moved so little that the model need not label them again."""
    moved = [np.stack([shifted(picture, rng) for picture in pictures]), *hints]
    return [grids[:, :, ::-1] for grids in moved] if mirror and rng.random() < 0.5 else moved


def blend_share(rng: np.random.Generator) -> float:
    """How much of a second sample to blend in. Blends lie near the borders between classes, where exits go wrong."""
    return rng.uniform(0, 0.5) if rng.random() < _BLENDED else 0.0
