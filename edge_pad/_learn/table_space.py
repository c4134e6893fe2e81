"""Teaching beside a model's own classes, where the conversion's tables say where those lie.

The regression starts as if it had seen samples drawn from the tables, each labelled "as the model says". One more input
says how unfamiliar a sample is: a new class whose members have little in common, such as "no flower", is found by that.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from edge_pad._engine import squared_distance
from edge_pad._format import Manifest, Tables
from edge_pad._learn.lessons import Lesson, Sighting, stacked
from edge_pad._learn.reach import Reach, chance_likeness
from edge_pad._learn.space import Space, orthonormal, posterior_step, signed_root
from edge_pad._learn.variational import BIAS, PRECISION, GaussianLayer

UNFAMILIAR = 2.2  # standard deviations of distance at which the extra input is half on

_IMAGINED = 40  # samples that each of the model's classes counts as
_MOST_IMAGINED = 400
_USUALLY_UNFAMILIAR = (0.035, 0.0025)  # the extra input's mean and variance among the imagined samples
_BALANCE = 0.25  # the power by which a label with fewer samples than usual is lifted
_CORRECTION_WEIGHT = 4.0  # a sample that the model gets wrong lies among its old class, and must outweigh neighbours


class TableSpace(Space):
    def __init__(self, manifest: Manifest, tables: Tables, replaces: bool, stored: GaussianLayer | None = None) -> None:
        """`tables` are the novelty tables at the model's end. A `stored` posterior takes the place of the prior."""
        self.tables, self._replaces, self._stored = tables, replaces, stored
        self._centres, self.middle = tables["centre"][:-1], tables["centre"][-1]
        self._usual = manifest.final.spreads["distance"]
        self._row_of = np.full(len(manifest.labels), len(manifest.classes))
        self._row_of[manifest.classes] = np.arange(len(manifest.classes))
        # The covariance within a class is diag(diagonal) + factor' factor.
        basis, scale = tables["basis"], np.maximum(tables["scale"], 1e-3)
        lengths = np.minimum(np.square(basis).sum(1, keepdims=True), 1 - 1e-4)
        self._diagonal, self._factor = scale**-2.0, basis / np.sqrt(1 - lengths) / scale
        between = np.square(self._centres - self.middle).sum(1).mean()
        self.scale = np.float32(math.sqrt(self._diagonal.sum() + np.square(self._factor).sum() + between))
        level = np.ones(len(self.middle))
        self.common = orthonormal(np.vstack([signed_root(self.middle), level, self.middle, self._factor[::-1]]))

    def features(self, seen: Sighting) -> np.ndarray:
        return self.likeness(seen.unit)

    def inputs(self, seen: Sighting) -> np.ndarray:
        squares = squared_distance(self.tables, seen.unit - self.tables["centre"][self._row_of[seen.answer]])
        far = (np.log(squares + 1e-12) - self._usual.centre) / self._usual.width
        unfamiliar = (0.5 + 0.5 * np.tanh(far - UNFAMILIAR))[..., None] * (not self._replaces)
        scaled = (seen.unit - self.middle) / self.scale
        return np.concatenate([scaled, unfamiliar, np.broadcast_to(BIAS, unfamiliar.shape)], -1, dtype=np.float32)

    def solve(self, seen: Sighting, rows: np.ndarray, corrects: np.ndarray, outputs: int) -> np.ndarray:
        prior, inputs = self.prior, self.inputs(seen)
        start = np.pad(prior.weights, ((0, outputs - len(prior.weights)), (0, 0)))
        errors = (rows[:, None] == np.arange(outputs)) - inputs @ start.T
        noise = 1 / (PRECISION * np.where(corrects, _CORRECTION_WEIGHT, 1))
        return start + posterior_step(inputs, inputs @ prior.covariance, errors, noise)

    def variance(self, seen: Sighting) -> float:
        inputs = self.inputs(seen)
        return max(float(inputs @ self.prior.covariance @ inputs), 0.0)

    def lifts(self, counts: np.ndarray) -> np.ndarray:
        usual = counts.sum() / max(len(counts), 1) if self._replaces else np.maximum(counts, _IMAGINED)
        return (usual / np.maximum(counts, 1)) ** _BALANCE

    def reach(self, lessons: Sequence[Lesson], is_new: bool, alarm: float) -> Reach:
        samples = self.features(stacked([lesson.seen for lesson in lessons]))
        return Reach.around(samples, chance_likeness(len(self.middle)), alarm)

    @cached_property
    def prior(self) -> GaussianLayer:
        if self._stored is not None:
            return self._stored
        means, diagonal, factor = self._classes()
        evidence = PRECISION * min(_IMAGINED * len(means), _MOST_IMAGINED)
        # The weights start with a variance of 1: wide, since the imagined samples hold them in place.
        start, spread = 1 / (1 + evidence * diagonal), np.vstack([factor, means / math.sqrt(len(means))])
        taken = posterior_step(spread, spread * start, spread * start, np.full(len(spread), 1 / evidence))
        covariance = np.diag(start) - taken
        weights = evidence * covariance @ means.mean(0)
        return GaussianLayer(weights[None].astype(np.float32), covariance.astype(np.float32))

    def room_before(self, weights: np.ndarray) -> np.ndarray:
        """For each class: by how many of its standard deviations the output of `weights` lies below zero."""
        means, diagonal, factor = self._classes()
        variance = diagonal @ np.square(weights) + np.square(factor @ weights).sum()
        return -(means @ weights) / np.sqrt(variance + 1e-12)

    def _classes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each class's mean input, and their shared covariance as diag(diagonal) + factor' factor."""
        constants = np.tile([_USUALLY_UNFAMILIAR[0], *BIAS], (len(self._centres), 1))
        means = np.column_stack([(self._centres - self.middle) / self.scale, constants])
        diagonal = np.append(self._diagonal / self.scale**2, [_USUALLY_UNFAMILIAR[1], 0])
        return means, diagonal, np.pad(self._factor / self.scale, ((0, 0), (0, 2)))
