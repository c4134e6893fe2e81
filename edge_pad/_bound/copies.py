"""Copies and bursts among held-out samples: finding them, and what the samples then prove.

A sample and its copies make a scene. Copies add no confidence, and keep their weight. So every test must pass twice: on
one sample of each scene, and on the rate among all samples, taken as if it came from only as many independent ones as
the scenes are worth. See docs/trust.md.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._base import upper_limit
from edge_pad._datasets import Footage, Samples
from edge_pad._engine import Port, as_grid, bind_pooling
from edge_pad._format import Input, Pooling, Structure

FITTED = -1  # the scene of a sample that repeats one that was fitted or taught: it has weight, but proves nothing

# A fixed camera keeps returning to a few views, such as the empty one by day and by night. So the largest scenes are
# taken to recur, with the answers that they got. Other large ones stand for scenes that have not been seen yet.
_RECURRING = 5
_ROUNDING = 1e-9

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


@dataclass(frozen=True)
class Evidence:
    scenes: np.ndarray  # for each sample, a number that it shares with its copies, or FITTED

    @classmethod
    def of_distinct(cls, count: int) -> "Evidence":
        return cls(np.arange(count))

    def among(self, chosen: np.ndarray) -> "Evidence":
        return Evidence(self.scenes[chosen])

    def with_fitted(self, fitted: np.ndarray) -> "Evidence":
        """`fitted` marks samples that were fitted or taught. Their copies prove nothing either."""
        return Evidence(np.where(np.isin(self.scenes, self.scenes[fitted]), FITTED, self.scenes))

    @cached_property
    def firsts(self) -> np.ndarray:
        """The index of one sample of each scene, in order."""
        scenes, firsts = np.unique(self.scenes, return_index=True)
        return np.sort(firsts[scenes != FITTED])

    @property
    def has_copies(self) -> bool:
        return len(self.firsts) < len(self.scenes)

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each scene and of each sample, where no recurring scene weighs more than the largest other one."""
        scenes, members, sizes = np.unique(self.scenes, return_inverse=True, return_counts=True)
        real = scenes != FITTED
        cap = np.sort(sizes[real])[::-1][: _RECURRING + 1].min(initial=len(self.scenes))
        weights = np.minimum(sizes, cap) * real
        return weights.astype(float), (weights / sizes)[members]

    @cached_property
    def count(self) -> int:
        """How many independent samples these are worth: all, without copies, and never more than there are scenes.

        A rare loss that takes whole scenes has variance sum(w^2 p) and mean sum(w p). Their ratio is the number of
        samples that act as one. Scenes that linger may be the hard ones, so the chance p is taken to grow with w.
        """
        weights = self._weights[0]
        if not weights.any():
            return 0
        return math.floor(weights.sum() * np.sum(weights**2) / np.sum(weights**3) + _ROUNDING)

    def trials(self, losses: np.ndarray) -> list[np.ndarray]:
        """The sets of independent losses, each 1, 0 or -1, that must all pass a test for `losses` to pass it."""
        if not self.has_copies or not self.count:
            return [losses[self.firsts]]
        # A recurring scene counts in full against the exits, but cannot make up for their losses elsewhere.
        weights = max(np.ones(len(losses)), self._weights[1], key=lambda w: np.average(losses, weights=w))
        harms = math.ceil(self.count * np.average(losses > 0, weights=weights) - _ROUNDING)
        mends = math.floor(self.count * np.average(losses < 0, weights=weights) + _ROUNDING)
        return [losses[self.firsts], np.repeat([1, -1, 0], [harms, mends, self.count - harms - mends])]

    def upper_limit(self, events: np.ndarray, level: float) -> float:
        """On the rate of what `events` marks."""
        return max(upper_limit(int(trial.sum()), len(trial), level) for trial in self.trials(events.astype(int)))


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
