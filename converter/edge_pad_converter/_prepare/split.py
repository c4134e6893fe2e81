"""Fitting and held-out samples, with no near-duplicate on both sides and no burst counted as many samples."""

import math
from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._data import Samples
from edge_pad._engine import Port, as_grid, bind_pooling
from edge_pad._format import Input, Pooling

MAX_FITTING = 50_000
MAX_HELD_OUT = 20_000

_OWN_HELD_OUT = 5000
_SKETCH = 192
_BLOCK = 512
# Distances as parts of the typical distance between two samples of one class.
_DUPLICATE = 0.1
_CONSECUTIVE = 0.4


@dataclass(frozen=True)
class Part:
    """Some of a data set's samples."""

    samples: Samples
    positions: np.ndarray
    classes: np.ndarray | None  # for all of `samples`

    def __len__(self) -> int:
        return len(self.positions)

    def truth(self, positions: np.ndarray) -> np.ndarray | None:
        return None if self.classes is None else self.classes[positions]

    def keeping(self, positions: np.ndarray) -> "Part":
        return Part(self.samples, positions, self.classes)


def _sketches(part: Part, spec: Input) -> tuple[np.ndarray, np.ndarray]:
    """The readable positions, and a thumbnail of each in which sensor noise and small shifts average out."""
    port = Port(np.zeros((1, *spec.shape), np.float32))
    height, width, channels = as_grid(port.array.shape)
    pool, pooled = bind_pooling(port, Pooling(min(height, 8 if width > 1 else 32), min(width, 8)))
    mixer = np.random.default_rng(0).standard_normal((len(pooled), _SKETCH), np.float32) if channels > 3 else None
    positions, sketches = [], []
    for position, raw in part.samples.read(spec, part.positions):
        port.array[0] = raw
        pool()
        positions.append(position)
        sketches.append(pooled.copy() if mixer is None else pooled @ mixer)
    return np.array(positions), np.array(sketches) - np.mean(sketches, axis=0)


def _radius(sketches: np.ndarray, classes: np.ndarray | None, rng: np.random.Generator) -> tuple[float, bool]:
    """How close two samples must be to count as one, and whether the data runs in bursts."""
    order = np.lexsort((rng.random(len(sketches)), np.zeros(len(sketches)) if classes is None else classes))
    typical = math.sqrt(np.square(np.diff(sketches[order], axis=0)).sum(1).mean())
    everyone = math.sqrt(2 * np.square(sketches).sum(1).mean())
    typical = max(typical, everyone / 2)  # a class may be one single burst
    neighbours = np.linalg.norm(np.diff(sketches, axis=0), axis=1)
    if np.mean(neighbours < _CONSECUTIVE * typical) > 0.4:
        step = float(np.median(neighbours[neighbours < _CONSECUTIVE * typical]))
        return float(np.clip(3 * step, _DUPLICATE * typical, 1.25 * _CONSECUTIVE * typical)), True
    return _DUPLICATE * typical, False


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distances = a @ b.T
    distances *= -2
    distances += np.square(a).sum(1)[:, None]
    distances += np.square(b).sum(1)
    return distances


def _near_any(sketches: np.ndarray, others: np.ndarray, radius: float) -> np.ndarray:
    blocks = [sketches[start : start + _BLOCK] for start in range(0, len(sketches), _BLOCK)]
    return np.concatenate([(_squared_distances(block, others) <= radius**2).any(1) for block in blocks])


def _apart(sketches: np.ndarray, radius: float) -> np.ndarray:
    """The first sample of each group of near-duplicates."""
    kept: list[int] = []
    for start in range(0, len(sketches), _BLOCK):
        block = sketches[start : start + _BLOCK]
        taken, close = _near_any(block, sketches[kept], radius), _squared_distances(block, block) <= radius**2
        for index in range(len(block)):
            if not taken[index]:
                kept.append(start + index)
                taken |= close[index]
    return np.array(kept)


def _limited(part: Part, limit: int, rng: np.random.Generator) -> Part:
    """At most `limit` samples, in short runs so that bursts can still be seen."""
    if len(part) <= limit:
        return part
    runs = np.array_split(part.positions, math.ceil(len(part) / 4))
    return part.keeping(np.sort(np.concatenate([runs[i] for i in rng.permutation(len(runs))[: limit // 4]])))


def own_split(data: Part, spec: Input, needed: int, seed: int) -> tuple[Part, Part]:
    """Hold out one sample each from a part of the groups of near-duplicates, and fit on what is near none of them."""
    rng = np.random.default_rng(seed)
    positions, sketches = _sketches(_limited(data, MAX_FITTING + _OWN_HELD_OUT, rng), spec)
    groups = np.arange(len(positions))
    if len(positions) > 1:
        radius, _ = _radius(sketches, data.truth(positions), rng)
        groups = _apart(sketches, radius)
    if len(groups) < 2:
        raise EdgePadError("At least two different samples are needed, and several hundred for early exits.")
    count = min(max(min(len(groups) // 3, _OWN_HELD_OUT), 3 * needed), len(groups) // 2)
    held = np.sort(rng.permutation(groups)[:count])
    free = ~_near_any(sketches, sketches[held], radius)
    free[groups], free[held] = True, False
    if len(groups) < 0.9 * len(positions):
        log.warning(f"Many samples are near-duplicates: {len(positions)} count as {len(groups)} different ones.")
    return data.keeping(rng.permutation(positions[free])), data.keeping(positions[held])


def given_split(data: Part, holdout: Part, spec: Input, seed: int) -> tuple[Part, Part]:
    """The user's own split, in which a burst of held-out frames counts once."""
    rng = np.random.default_rng(seed)
    positions, sketches = _sketches(_limited(holdout, MAX_HELD_OUT, rng), spec)
    if len(positions) > 1:
        radius, bursts = _radius(sketches, holdout.truth(positions), rng)
        if bursts:
            kept = positions[_apart(sketches, radius)]
            log.warning(f"The held-out samples are bursts of frames: {len(positions)} count as {len(kept)}.")
            positions = kept
    return data.keeping(rng.permutation(data.positions)[:MAX_FITTING]), holdout.keeping(positions)
