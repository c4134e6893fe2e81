"""Fitting and held-out samples, with no near-duplicate on both sides and no burst counted as many samples."""

import math
from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._bound import copy_radius, distinct, near_any, sketch, spaced_in_time, typical_distance
from edge_pad._datasets import Footage, Samples
from edge_pad._format import Input

MAX_FITTING = 50_000
MAX_HELD_OUT = 20_000

_OWN_HELD_OUT = 5000
_SECONDS_APART = 1.0  # between a video's fitting frames and its held-out ones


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


def _limited(part: Part, limit: int, rng: np.random.Generator) -> Part:
    """At most `limit` samples, in short runs so that bursts can still be seen."""
    if len(part) <= limit:
        return part
    runs = np.array_split(part.positions, math.ceil(len(part) / 4))
    return part.keeping(np.sort(np.concatenate([runs[i] for i in rng.permutation(len(runs))[: limit // 4]])))


def _split_by_time(data: Part, footage: Footage) -> tuple[Part, Part]:
    """The last third of each video is held out."""
    clips, times = footage.clips[data.positions], footage.times[data.positions]
    lengths = np.zeros(clips.max() + 1)
    np.maximum.at(lengths, clips, times)
    boundary = 2 / 3 * lengths[clips]
    early, late = times < np.maximum(boundary - _SECONDS_APART, boundary / 2), times >= boundary
    if not early.any():
        raise EdgePadError("The video has too few frames to fit on. Give a longer one, or leave out --data.")
    return data.keeping(data.positions[early]), data.keeping(data.positions[late])


def own_split(data: Part, spec: Input, needed: int, seed: int) -> tuple[Part, Part]:
    """Hold out one sample each from a part of the groups of near-duplicates, and fit on what is near none of them."""
    if isinstance(data.samples, Footage):
        return given_split(*_split_by_time(data, data.samples), spec, seed)
    rng = np.random.default_rng(seed)
    positions, sketches = sketch(data.samples, spec, _limited(data, MAX_FITTING + _OWN_HELD_OUT, rng).positions)
    groups, radius = distinct(sketches, typical_distance(sketches, data.truth(positions)))
    if len(groups) < 2:
        raise EdgePadError("At least two different samples are needed, and several hundred for early exits.")
    count = min(max(min(len(groups) // 3, _OWN_HELD_OUT), 3 * needed), len(groups) // 2)
    held = np.sort(rng.permutation(groups)[:count])
    free = ~near_any(sketches, sketches[held], radius)
    free[groups], free[held] = True, False
    if len(groups) < 0.9 * len(positions):
        log.warning(f"Many samples are near-duplicates: {len(positions)} count as {len(groups)} different ones.")
    return data.keeping(rng.permutation(positions[free])), data.keeping(positions[held])


def given_split(data: Part, holdout: Part, spec: Input, seed: int) -> tuple[Part, Part]:
    """The user's own split. Copies and bursts count once, and copies of fitting samples not at all."""
    rng = np.random.default_rng(seed)
    fitting, fitting_sketches = sketch(data.samples, spec, rng.permutation(data.positions)[:MAX_FITTING])
    spaced = holdout.keeping(spaced_in_time(holdout.samples, holdout.positions))
    positions, sketches = sketch(holdout.samples, spec, _limited(spaced, MAX_HELD_OUT, rng).positions)
    # The held-out samples may all be one burst, which only the fitting samples' variety shows.
    typical = max(
        typical_distance(sketches, holdout.truth(positions)), typical_distance(fitting_sketches, data.truth(fitting))
    )
    kept, _ = distinct(sketches, typical)
    repeated = near_any(sketches[kept], fitting_sketches, copy_radius(sketches, typical))
    if repeated.all():  # one is needed to calibrate on, and is far too few to certify anything
        repeated[0] = False
    count = int((~repeated).sum())
    if count < 0.95 * len(positions):
        log.warning(
            f"The {len(positions)} held-out samples count as {count}: {len(positions) - len(kept)} are copies or "
            f"bursts of each other, and {repeated.sum()} are also in the fitting data."
        )
    return data.keeping(fitting), holdout.keeping(positions[kept[~repeated]])
