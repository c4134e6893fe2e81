"""Teaching from the lessons alone, so that nothing about a conversion's samples can sway it.

Tables that were fitted on the same camera's unlabelled pictures would: they take the difference between its states for
noise within a class, and its light on those days for all light. What is common to all pictures comes from pictures of
nothing instead. Where the lessons show one view, their layout counts as much as the model's features.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from edge_pad._learn.lessons import ByLabel, Lesson, Sighting, stacked
from edge_pad._learn.reach import Reach, chance_likeness
from edge_pad._learn.space import Space, orthonormal, posterior_step, signed_root
from edge_pad._learn.variational import PRECISION

CLUTTERED = 8  # they come first; more changed nothing that was measured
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
