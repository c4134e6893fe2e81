"""Finding copies and bursts: samples that nearly repeat each other, and so make one scene."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from edge_pad._bound.evidence import Evidence
from edge_pad._datasets import Footage, Samples
from edge_pad._engine import Port, as_grid, bind_pooling
from edge_pad._format import Input, Pooling, Structure

_SKETCH = 192
_BLOCK = 512
_FEWEST_DIMENSIONS = 16  # with fewer, independent samples lie close together too, so only exact copies can be told
_SURVEYED = 1000
# Distances as parts of the typical distance between two samples of one class.
_EXACT = 0.003
_COPY = 0.05
_NEIGHBOUR = 0.15  # samples that stand next to each other are seldom this close by chance
_SHUFFLED_STEP = 0.07  # from a frame to its nearest, wherever that stands
_STEP = 0.4  # from a frame to the next
_WIDEST = 0.5
_IN_BURSTS = 0.4  # the share of samples that must be such a step apart


def sketch(samples: Samples, spec: Input, positions: Iterable[int] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The readable positions, and a thumbnail of each in which sensor noise and small shifts average out."""
    port = Port(np.zeros((1, *spec.shape), np.float32))
    height, width, _ = as_grid(port.array.shape)
    pool, pooled = bind_pooling(port, Pooling(min(height, 8 if width > 1 else 32), min(width, 8)))
    mixer = np.random.default_rng(0).standard_normal((len(pooled), _SKETCH)) if len(pooled) > _SKETCH else None
    readable, sketches = [], []
    for position, raw in samples.read(spec, positions):
        port.array[0] = np.clip(raw, -1e30, 1e30) if raw.dtype.kind == "f" else raw
        pool()
        readable.append(position)
        sketches.append(pooled.astype(float) if mixer is None else pooled @ mixer)
    return np.array(readable), np.array(sketches)


def _mean_step(sketches: np.ndarray) -> float:
    """The root mean square distance from each sketch to the next. The longest few are capped, as they may be wild."""
    squares = np.square(np.diff(sketches, axis=0)).sum(1)
    return math.sqrt(np.minimum(squares, np.quantile(squares, 0.98, method="lower")).mean()) if len(squares) else 0.0


def typical_distance(sketches: np.ndarray, classes: np.ndarray | None) -> float:
    """Between two samples of one class. A class may be one single burst, so other classes set a floor."""
    shuffled = np.random.default_rng(0).permutation(len(sketches))
    by_class = shuffled if classes is None else shuffled[np.argsort(classes[shuffled], kind="stable")]
    return max(_mean_step(sketches[by_class]), _mean_step(sketches[shuffled]) / 2)


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = a @ b.T
    distances *= -2
    distances += np.square(a).sum(1)[:, None]
    distances += np.square(b).sum(1)
    return distances


def copy_radius(sketches: np.ndarray, typical: float) -> float:
    """How close a sample must lie to another to be a copy of it."""
    return (_COPY if sketches.shape[1] >= _FEWEST_DIMENSIONS else _EXACT) * typical


def _burst_radius(sketches: np.ndarray, typical: float) -> float | None:
    """How far a burst reaches, if much of the data runs in bursts, in order or shuffled."""
    steps = {_STEP: np.linalg.norm(np.diff(sketches, axis=0), axis=1)}
    if sketches.shape[1] >= _FEWEST_DIMENSIONS and len(sketches) > 1:
        surveyed = sketches[:: math.ceil(len(sketches) / _SURVEYED)]
        nearest_other = [np.partition(block, 1, axis=1)[:, 1] for block in _distance_blocks(surveyed, sketches)]
        steps[_SHUFFLED_STEP] = np.sqrt(np.maximum(np.concatenate(nearest_other), 0))
    for most, distances in steps.items():
        short = distances[distances < most * typical]
        if len(short) > max(_IN_BURSTS * len(distances), 2):
            return float(np.clip(3 * np.median(short), 2 * copy_radius(sketches, typical), _WIDEST * typical))
    return None


def _distance_blocks(sketches: np.ndarray, others: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(sketches), _BLOCK):
        yield _squared_distances(sketches[start : start + _BLOCK], others)


def near_any(sketches: np.ndarray, others: np.ndarray, radius: float) -> np.ndarray:
    return np.concatenate([(block <= radius**2).any(1) for block in _distance_blocks(sketches, others)])


def _scenes_within(sketches: np.ndarray, radius: float) -> np.ndarray:
    """For each sketch, the index of an earlier one within `radius` that starts a scene, or else its own."""
    scenes = np.full(len(sketches), -1)
    radius = max(radius, 1e-6 * float(np.median(np.linalg.norm(sketches, axis=1))))  # beyond the sums' rounding
    for start in range(0, len(sketches), _BLOCK):
        block, own = sketches[start : start + _BLOCK], scenes[start : start + _BLOCK]
        if start:
            firsts = np.unique(scenes[:start])
            distances = _squared_distances(block, sketches[firsts])
            own[:] = np.where(distances.min(1) <= radius**2, firsts[distances.argmin(1)], -1)
        close = _squared_distances(block, block) <= radius**2
        for index in range(len(block)):
            if own[index] < 0:
                own[close[index] & (own < 0)] = own[index] = start + index
    return scenes


def find_scenes(sketches: np.ndarray, typical: float) -> tuple[np.ndarray, float]:
    """For each sketch, the index of the first of its copies or its burst; and how far such a scene may reach."""
    if (radius := _burst_radius(sketches, typical)) is not None:
        return _scenes_within(sketches, radius), radius
    radius = copy_radius(sketches, typical)
    reach = radius * _NEIGHBOUR / _COPY
    starts_run = np.append(True, np.linalg.norm(np.diff(sketches, axis=0), axis=1) > reach)
    starts = np.flatnonzero(starts_run)
    return starts[_scenes_within(sketches[starts], radius)][np.cumsum(starts_run) - 1], reach


def spaced_in_time(samples: Samples, positions: np.ndarray) -> np.ndarray:
    """Of a video's frames, one for each second. Other samples all stay."""
    if not isinstance(samples, Footage):
        return positions
    seconds = np.column_stack([samples.clips, samples.times // 1])[positions]
    return positions[np.unique(seconds, axis=0, return_index=True)[1]]


def weigh(
    samples: Samples, bundle: Structure, positions: np.ndarray, classes: np.ndarray | None
) -> tuple[np.ndarray, Evidence]:
    """Those of `positions` to test on, and what they can prove. `classes` is for all of `samples`.

    They may all be one burst, which only the variety of the bundle's fitting samples shows.
    """
    positions, sketches = sketch(samples, bundle.input, spaced_in_time(samples, positions))
    typical = typical_distance(sketches, None if classes is None else classes[positions])
    return positions, Evidence(find_scenes(sketches, max(typical, bundle.variety))[0])
