"""What teaching makes of a model's last hidden layer: the inputs of one Bayesian linear regression, and a likeness.

Output 0 of the regression is "as the model says", and one for each taught label follows. The spaces differ in what
they know besides the lessons, and so in their prior.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edge_pad._engine import squared_distance
from edge_pad._format import Manifest, Tables
from edge_pad._learn.lessons import ByLabel, Lesson, Sighting, stacked
from edge_pad._learn.reach import Reach, chance_likeness
from edge_pad._learn.variational import BIAS, PRECISION, GaussianLayer

ROOT_FLOOR = 1e-6

# For `TableSpace`:
UNFAMILIAR = 2.2  # standard deviations of distance at which the extra input is half on

_IMAGINED = 40  # samples that each of the model's classes counts as
_MOST_IMAGINED = 400
_USUALLY_UNFAMILIAR = (0.035, 0.0025)  # the extra input's mean and variance among the imagined samples
_BALANCE = 0.25  # the power by which a label with fewer samples than usual is lifted
_CORRECTION_WEIGHT = 4.0  # a sample that the model gets wrong lies among its old class, and must outweigh neighbours

# For `LessonSpace`:
CLUTTERED = 8  # pictures of nothing, which come first; more changed nothing that was measured
_BLANK = (0, 128, 255)
_SIDE = 224

# Chosen on pictures that no figure is reported on; benchmarks/sensor.py prints what other values give there.
_ONE_VIEW = (0.12, 0.3)  # the mean likeness of layouts, from that of unrelated photographs to that of a fixed camera's
_LAYOUT_SHARE = 0.6
_VIEW_EDGE = 0.26  # the likeness, beyond chance, that a picture of the same view keeps in any light
_NOISE = 0.7  # of a lesson's target, as a part of the lessons' own spread
_NOISE_BESIDE = 0.3  # the same beside the model's classes, where a lesson's length is 1
_LIFT_BESIDE = 1.75  # a class's other members score only about a half, and must beat the model's own answer
_SURER = 0.25  # logits by which the model may be surer of an answer than it was in a lesson, and still be overruled
_UNSURE = 2.2  # logits, or a chance of 90%: a new class overrules any answer below this


def signed_root(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.abs(x) + np.float32(ROOT_FLOOR))


def orthonormal(directions: np.ndarray) -> np.ndarray:
    """Rows that span the first of `directions`: so few that most of a narrow layer is left."""
    directions = directions[: max(directions.shape[1] // 4, 1)]
    directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12)
    _, sizes, rows = np.linalg.svd(directions, full_matrices=False)
    return rows[sizes > 1e-3].astype(np.float32)


def posterior_step(inputs: np.ndarray, gains: np.ndarray, errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How far samples move the weights' mean, by a system as small as the samples or the inputs.

    Args:
        gains: `inputs` times the prior's covariance.
        errors: The targets, less what the prior's mean predicts.
        noise: Each sample's variance.
    """
    inputs, gains = inputs.astype(np.float64), gains.astype(np.float64)
    if len(inputs) <= inputs.shape[1]:
        return np.linalg.solve(gains @ inputs.T + np.diag(noise), errors).T @ gains
    weighted = gains.T / noise
    return np.linalg.solve(np.eye(len(weighted)) + weighted @ inputs, weighted @ errors).T


class Space(ABC):
    common: np.ndarray  # orthonormal rows along which all samples agree or vary, so that unrelated ones look alike
    layout_share = 0.0  # how much a picture's layout counts beside the model's features

    def likeness(self, unit: np.ndarray) -> np.ndarray:
        """Vectors of length 1, whose dot product says how alike their samples are.

        The root keeps a few strong units from deciding alone.
        """
        rest = signed_root(unit)
        rest -= (rest @ self.common.T) @ self.common
        return rest / np.sqrt(np.square(rest).sum(-1, keepdims=True) + np.float32(1e-12))

    @abstractmethod
    def features(self, seen: Sighting) -> np.ndarray:
        """What a label's `Reach` compares."""

    @abstractmethod
    def inputs(self, seen: Sighting) -> np.ndarray:
        """What the regression's weights multiply."""

    @abstractmethod
    def solve(self, seen: Sighting, rows: np.ndarray, corrects: np.ndarray, outputs: int) -> np.ndarray:
        """The weights, after the stacked lessons with these outputs. `corrects` marks those that mend a mistake."""

    @abstractmethod
    def variance(self, seen: Sighting) -> float:
        """Of each output, before any lesson."""

    @abstractmethod
    def lifts(self, counts: np.ndarray) -> np.ndarray:
        """A factor for each taught label's output, given its number of lessons."""

    @abstractmethod
    def reach(self, lessons: Sequence[Lesson], is_new: bool, alarm: float) -> Reach:
        """Of one label. `alarm` is the novelty that its edge is to have."""


class TableSpace(Space):
    """Teaching beside a model's own classes, where the conversion's tables say where those lie.

    The regression starts as if it had seen samples drawn from the tables, each labelled "as the model says". One more
    input says how unfamiliar a sample is: a new class whose members have little in common, such as "no flower", is
    found by that.
    """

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


def _clutter(seed: int) -> Image.Image:
    """Overlapping shapes, few large and many small. Their statistics are close to those of photographs."""
    rng = np.random.default_rng(seed)
    ground, contrast, count = rng.uniform(40, 210, 3), rng.uniform(20, 80), int(10 ** rng.uniform(1.3, 3))
    image = Image.new("RGB", (_SIDE, _SIDE), tuple(ground.astype(int).tolist()))
    draw = ImageDraw.Draw(image)
    for size in np.sort(0.6 * _SIDE * (count * rng.random(count)) ** -0.6)[::-1]:
        colour = np.clip(ground + rng.normal(0, contrast) + rng.normal(0, contrast / 3, 3), 0, 255)
        fill, middle = tuple(colour.astype(int).tolist()), rng.uniform(0, _SIDE, 2)
        if rng.random() < 0.5:
            draw.polygon((middle + rng.normal(0, size, (4, 2))).ravel().tolist(), fill)
        else:
            radii = size * rng.uniform(0.3, 1, 2)
            draw.ellipse([*(middle - radii), *(middle + radii)], fill)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))


def pictures_of_nothing() -> list[Image.Image]:
    """What a model's features share on these, they share on any picture, so it says nothing."""
    return [*map(_clutter, range(CLUTTERED)), *(Image.new("RGB", (_SIDE, _SIDE), (grey,) * 3) for grey in _BLANK)]


def one_view(lessons: Sequence[Lesson]) -> float:
    """From 0 to 1: how clearly these are pictures of one view."""
    if len(lessons) < 2:
        return 0.0
    layouts = np.array([lesson.seen.layout for lesson in lessons])
    between = (np.square(layouts.sum(0)).sum() - np.square(layouts).sum()) / (len(lessons) * (len(lessons) - 1))
    return float(np.interp(between, _ONE_VIEW, (0, 1)))


class LessonSpace(Space):
    """Teaching from the lessons alone, so that nothing about a conversion's samples can sway it.

    Tables that were fitted on the same camera's unlabelled pictures would: they take the difference between its states
    for noise within a class, and its light on those days for all light. What is common to all pictures comes from
    pictures of nothing instead. Where the lessons show one view, their layout counts as much as the model's features.
    """

    def __init__(self, lessons: ByLabel, nothing: np.ndarray, own: Sequence[str]) -> None:
        """`nothing` holds the features of `pictures_of_nothing`, or no row. `own` are the classes that are kept."""
        self._nothing, self._own = nothing, own
        roots, level = signed_root(nothing), np.ones(nothing.shape[1])
        self.common = orthonormal(np.vstack([level, roots[:CLUTTERED].sum(0), roots[CLUTTERED:]]))
        of_all = one_view([lesson for own in lessons.values() for lesson in own])
        self.views = {label: one_view(own) if len(own) > 1 else of_all for label, own in lessons.items()}
        self.layout_share = _LAYOUT_SHARE * sum(self.views.values()) / max(len(lessons), 1)

    def features(self, seen: Sighting) -> np.ndarray:
        likeness = self.likeness(seen.unit)
        return np.concatenate([likeness, seen.layout], -1) if self.layout_share else likeness

    def inputs(self, seen: Sighting) -> np.ndarray:
        features = self.features(seen)
        return np.concatenate([features, np.ones_like(features[..., :1])], -1)

    def solve(self, seen: Sighting, rows: np.ndarray, corrects: np.ndarray, outputs: int) -> np.ndarray:
        features = self.features(seen)
        variances = self._shares(self.layout_share, features.shape[1])
        if self._own:  # far from every lesson, and on pictures of nothing, the answer is as the model says
            clutter = self.likeness(self._nothing[:CLUTTERED])
            features = np.vstack([features, np.pad(clutter, ((0, 0), (0, features.shape[1] - clutter.shape[1])))])
            rows, middle = np.pad(rows, (0, len(clutter))), np.zeros(features.shape[1])
            usual, noise = np.eye(1, outputs)[0], np.full(len(rows), _NOISE_BESIDE)
        else:  # each label counts the same, however many lessons it has
            weights = 1 / ((outputs - 1) * np.bincount(rows)[rows])
            middle, usual = weights @ features, np.bincount(rows, weights, outputs)
            spread = weights @ np.square(features - middle) @ variances
            noise = _NOISE * (spread + 1e-6) / (len(rows) * weights)
        centred, errors = features - middle, (rows[:, None] == np.arange(outputs)) - usual
        slopes = posterior_step(centred, centred * variances, errors, noise)
        return np.column_stack([slopes, usual - slopes @ middle])

    def variance(self, seen: Sighting) -> float:
        return 1 / (PRECISION * _NOISE)

    def lifts(self, counts: np.ndarray) -> np.ndarray:
        return np.full(len(counts), _LIFT_BESIDE if self._own else 1.0)

    def reach(self, lessons: Sequence[Lesson], is_new: bool, alarm: float) -> Reach:
        seen, label, width = stacked([lesson.seen for lesson in lessons]), lessons[0].label, self._nothing.shape[1]
        features, view = self.features(seen), self.views[label]
        shares = self._shares(_LAYOUT_SHARE * view, features.shape[1])
        chance = chance_likeness(width) * (1 - _LAYOUT_SHARE * view)
        reach = Reach.around(features, chance, alarm, shares, tight=bool(self._own), view=(view, chance + _VIEW_EDGE))
        if not self._own or (is_new and view):
            return reach
        # Nothing says where the model's classes lie, so a label overrules only such answers as its lessons had.
        surest = np.full(len(self._own), _UNSURE if is_new else -np.inf)
        np.maximum.at(surest, seen.answer, seen.certainty + _SURER)
        return replace(reach, surest=surest)

    def _shares(self, layout_share: float, size: int) -> np.ndarray:
        return np.where(np.arange(size) < self._nothing.shape[1], 1 - layout_share, layout_share).astype(np.float32)
