"""Fitting and held-out samples, with the scenes that say what the held-out ones can prove."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_pad import _bound
from edge_pad._base import EdgePadError, log
from edge_pad._bound import FITTED, Evidence
from edge_pad._datasets import Footage, Samples
from edge_pad._format import Input

MAX_FITTING = 50_000
MAX_HELD_OUT = 20_000

_OWN_HELD_OUT = 5000
_CERTIFYING_WORK = 1e13  # multiplications of the whole model: five to ten minutes on one core
_SECONDS_APART = 1.0  # between a video's fitting frames and its held-out ones


@dataclass(frozen=True)
class Subset:
    """Some of a data set's samples."""

    samples: Samples
    positions: np.ndarray
    classes: np.ndarray | None  # for all of `samples`
    scenes: np.ndarray | None = None  # likewise, where they have been found

    def __len__(self) -> int:
        return len(self.positions)

    def truth(self, positions: np.ndarray) -> np.ndarray | None:
        return None if self.classes is None else self.classes[positions]

    def keeping(self, positions: np.ndarray) -> "Subset":
        return replace(self, positions=positions)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.positions if self.scenes is None else self.scenes[self.positions])


def most_held_out(work: float, needed: int) -> int:
    """A slow model gets as many as there is time for, but always well over the number that the bound needs."""
    return min(max(int(_CERTIFYING_WORK / max(work, 1)), 3 * needed), MAX_HELD_OUT)


def _held_out(part: Subset, positions: np.ndarray, scenes: np.ndarray) -> Subset:
    every_scene = np.full(len(part.samples), FITTED)
    every_scene[positions] = scenes
    return replace(part, positions=positions, scenes=every_scene)


def _limited(part: Subset, limit: int, rng: np.random.Generator) -> Subset:
    """At most `limit` samples, in short runs so that bursts can still be seen."""
    if len(part) <= limit:
        return part
    runs = np.array_split(part.positions, math.ceil(len(part) / 4))
    return part.keeping(np.sort(np.concatenate([runs[i] for i in rng.permutation(len(runs))[: limit // 4]])))


def _split_by_time(data: Subset, footage: Footage) -> tuple[Subset, Subset]:
    """The last third of each video is held out."""
    clips, times = footage.clips[data.positions], footage.times[data.positions]
    lengths = np.zeros(clips.max() + 1)
    np.maximum.at(lengths, clips, times)
    boundary = 2 / 3 * lengths[clips]
    early, late = times < np.maximum(boundary - _SECONDS_APART, boundary / 2), times >= boundary
    if not early.any():
        raise EdgePadError("The video has too few frames to fit on. Give a longer one, or leave out --data.")
    return data.keeping(data.positions[early]), data.keeping(data.positions[late])


def own_split(data: Subset, spec: Input, needed: int, seed: int, most: int = MAX_HELD_OUT) -> tuple[Subset, Subset]:
    """Hold out a part of the scenes, and fit on what is near none of them."""
    if isinstance(data.samples, Footage):
        return given_split(*_split_by_time(data, data.samples), spec, seed, most)
    rng = np.random.default_rng(seed)
    positions, sketches = _bound.sketch(data.samples, spec, _limited(data, MAX_FITTING + _OWN_HELD_OUT, rng).positions)
    scenes, radius = _bound.find_scenes(sketches, _bound.typical_distance(sketches, data.truth(positions)))
    firsts = Evidence(scenes).firsts
    if len(firsts) < 2:
        raise EdgePadError("At least two different samples are needed, and several hundred for early exits.")
    count = min(max(min(len(firsts) // 3, _OWN_HELD_OUT, most), 3 * needed), len(firsts) // 2)
    held = np.sort(rng.permutation(firsts)[:count])
    free, is_held = ~_bound.near_any(sketches, sketches[held], radius), np.isin(scenes, held)
    free[firsts], free[is_held] = True, False
    fitting = rng.permutation(positions[free])
    # Copies are tested at the same odds as firsts, from either side, so a large scene keeps its weight.
    tested = rng.random(len(scenes)) < count / len(firsts)
    tested[firsts] = is_held[firsts]
    if len(firsts) < 0.9 * len(positions):
        log.warning(f"Many samples are near-duplicates: {len(positions)} show only {len(firsts)} different scenes.")
    return data.keeping(fitting), _held_out(data, positions[tested], np.where(is_held, scenes, FITTED)[tested])


def given_split(
    data: Subset, holdout: Subset, spec: Input, seed: int, most: int = MAX_HELD_OUT
) -> tuple[Subset, Subset]:
    """The user's own split. Held-out samples that repeat fitting ones prove nothing."""
    rng = np.random.default_rng(seed)
    fitting, fitting_sketches = _bound.sketch(data.samples, spec, rng.permutation(data.positions)[:MAX_FITTING])
    spaced = holdout.keeping(_bound.spaced_in_time(holdout.samples, holdout.positions))
    positions, sketches = _bound.sketch(holdout.samples, spec, _limited(spaced, most, rng).positions)
    # The held-out samples may all be one burst, which only the fitting samples' variety shows.
    among_fitting = _bound.typical_distance(fitting_sketches, data.truth(fitting))
    typical = max(_bound.typical_distance(sketches, holdout.truth(positions)), among_fitting)
    scenes, _ = _bound.find_scenes(sketches, typical)
    firsts = Evidence(scenes).firsts
    repeated = firsts[_bound.near_any(sketches[firsts], fitting_sketches, _bound.copy_radius(sketches, typical))]
    # One scene is needed to calibrate on, and is far too few to certify anything.
    evidence = Evidence(scenes).with_fitted(repeated[1:] if len(repeated) == len(firsts) else repeated)
    if evidence.count < 0.95 * len(positions):
        log.warning(
            f"The {len(positions)} held-out samples prove only as much as {evidence.count} different ones: "
            f"{len(positions) - len(firsts)} repeat others, and {len(repeated)} are also in the fitting data."
        )
    return data.keeping(fitting), _held_out(holdout, positions, evidence.scenes)
