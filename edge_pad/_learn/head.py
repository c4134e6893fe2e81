"""Corrections and new classes on top of a model, from its last hidden layer.

A head is a function of its lessons, and never changes: teaching or forgetting one gives another head. A line cannot say
"none of these", so after the regression, the best label's `Reach` has the last word.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, softmax
from edge_pad._engine import alarm_at, unit_length
from edge_pad._format import Bundle, Tables, checked, rows_of, under
from edge_pad._learn.layout import NO_LAYOUT, LayoutReader, Viewpoint
from edge_pad._learn.lessons import ByLabel, Lesson, Sighting, remember, stacked
from edge_pad._learn.reach import Reach
from edge_pad._learn.space import LessonSpace, Space, TableSpace, one_view
from edge_pad._learn.variational import SHARPNESS, worth

USUAL_FALSE_ALARMS = 0.05

# A line need not fit every lesson, yet each must win on its own picture. So a lesson adds to its label's score, from
# nothing at this cosine to 2 at its own features.
PULL_FROM, PULL = 0.95, 40.0
# A camera counts as turned where shifted lessons fit better by this much. The slope makes that lead a novelty.
TURNED, TURN_SLOPE = 0.05, 10.0


@dataclass(frozen=True)
class Basis:
    bundle: Bundle
    replaces: bool  # the model's own classes are gone
    nothing: np.ndarray  # the features of `pictures_of_nothing`: (0, width) for other models than those of pictures

    keeps_crop = False  # every part of a sensor's picture counts, whatever was cropped for the model's own classes

    @property
    def own(self) -> list[str]:
        return [] if self.replaces else self.bundle.manifest.labels

    @property
    def sights_exits(self) -> bool:
        """Exits know only the model's own classes."""
        return not self.replaces

    @property
    def has_own_novelty(self) -> bool:
        """Does the conversion's own measure of novelty still count, and so set the scale of it?"""
        return self.bundle.manifest.has_tables and not self.replaces

    @cached_property
    def usual_alarm(self) -> float:
        alarms = self.bundle.manifest.whole.alarms["distance"] if self.has_own_novelty else None
        return max(alarm_at(alarms, USUAL_FALSE_ALARMS), 1.0)

    @property
    def sees_layout(self) -> bool:
        return bool(len(self.nothing))

    @cached_property
    def layout(self) -> Callable[[np.ndarray], np.ndarray]:
        return LayoutReader(self.bundle.manifest.input) if self.sees_layout else lambda _: NO_LAYOUT

    @cached_property
    def table_space(self) -> TableSpace:
        return TableSpace(self.bundle.manifest, self.novelty_tables("final"), replaces=False)

    def novelty_tables(self, head: str) -> Tables:
        tables = under(f"{head}/novelty", self.bundle.tables)
        width, kept, classes = rows_of(tables, "scale"), rows_of(tables, "basis"), len(self.bundle.manifest.classes)
        checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
        return tables


@dataclass(frozen=True, slots=True)
class Revision:
    index: int
    novelty: float
    scores: np.ndarray  # near 1 for the right class, and near 0 for the others


class TaughtHead:
    keeps_bound = False  # a lesson can change the whole model's answer on inputs that leave early

    def __init__(self, basis: Basis, lessons: ByLabel, weights: np.ndarray | None = None) -> None:
        self.basis, self.by_label, self._weights = basis, lessons, weights
        self.taught, own = list(lessons), set(basis.own)
        self.labels = (*basis.own, *(label for label in self.taught if label not in own))
        position = {label: index for index, label in reversed(list(enumerate(self.labels)))}
        self.positions = np.array([position[label] for label in self.taught], int)  # of each taught label
        self._rows = {index: row for row, index in enumerate(self.positions.tolist())}
        self.lessons = [lesson for own in lessons.values() for lesson in own]
        self.counts = np.array([sum(bool(lesson.name) for lesson in own) for own in lessons.values()], np.float32)
        self._reaches: dict[int, Reach] = {}

    def with_lessons(self, lessons: Iterable[Lesson]) -> "TaughtHead":
        by_label = dict(self.by_label)
        for lesson in lessons:
            by_label[lesson.label] = remember(by_label.get(lesson.label, ()), lesson)
        return type(self)(self.basis, by_label)

    def without(self, leaves: Callable[[Lesson], bool]) -> "TaughtHead":
        """A label goes with its last lesson."""
        return TaughtHead(self.basis, self._lessons_without(leaves))

    def _lessons_without(self, leaves: Callable[[Lesson], bool]) -> ByLabel:
        kept = {label: [x for x in own if not (x.name and leaves(x))] for label, own in self.by_label.items()}
        return {label: own for label, own in kept.items() if own}

    def tables(self) -> dict[str, np.ndarray]:
        """The weights follow from the lessons. They are stored all the same, so that loading need not solve."""
        return {"nothing": self.basis.nothing, **({"weights": self.weights} if self.taught else {})}

    def is_new(self, row: int) -> bool:
        return bool(self.positions[row] >= len(self.basis.own))

    def is_strange(self, row: int) -> bool:
        """Were many of this label's lessons unknown to the model, so that they extend what is familiar?"""
        lessons = self.by_label[self.taught[row]]
        return 3 * sum(lesson.strange for lesson in lessons) >= len(lessons)

    @cached_property
    def space(self) -> Space:
        """The tables help, unless a new label is a view that they were fitted on: then they contradict its lessons."""
        basis = self.basis
        contradicted = any(
            self.is_new(row) and not self.is_strange(row) and one_view(own if len(own) > 1 else self.lessons)
            for row, own in enumerate(self.by_label.values())
        )
        if basis.has_own_novelty and not contradicted:
            return basis.table_space
        return LessonSpace(self.by_label, basis.nothing, basis.own)

    @property
    def weights(self) -> np.ndarray:
        """(1 + taught labels, inputs). They are solved for when they are first needed."""
        if self._weights is None:
            rows = {label: row for row, label in enumerate(self.taught)}
            named = [lesson for lesson in self.lessons if lesson.name]
            if not named:
                return self.basis.table_space.prior.weights
            seen, own = stacked([lesson.seen for lesson in named]), np.array([rows[lesson.label] for lesson in named])
            corrects = (self.positions[own] < len(self.basis.own)) & (self.positions[own] != seen.answer)
            self._weights = self.space.solve(seen, own + 1, corrects, len(rows) + 1).astype(np.float32)
        return self._weights

    @cached_property
    def lifts(self) -> np.ndarray:
        return self.space.lifts(self.counts).astype(np.float32)

    def reach(self, row: int) -> Reach:
        if row not in self._reaches:
            lessons = self.by_label[self.taught[row]]
            self._reaches[row] = self.space.reach(lessons, self.is_new(row), self.basis.usual_alarm)
        return self._reaches[row]

    @cached_property
    def centres(self) -> list[Any]:
        """Of the first taught labels, if format 1 kept those in place of a reach."""
        return []

    def shows_viewpoint(self, row: int) -> bool:
        """Is this a sensor's state whose lessons have their edges in the same places? A passing car's do not."""
        return self.basis.replaces and isinstance(self.space, LessonSpace) and self.space.views[self.taught[row]] == 1

    @cached_property
    def viewpoint(self) -> Viewpoint:
        return Viewpoint([np.array([lesson.seen.layout for lesson in own]) for own in self.by_label.values()])

    def layout(self, raw: np.ndarray) -> np.ndarray:
        """That of a sample, if the answer depends on it."""
        return self.basis.layout(raw) if self.space.layout_share else NO_LAYOUT

    def nearest(self, seen: Sighting) -> float:
        """The cosine between a sample's features and those of the nearest lesson."""
        return float(self._cosines(seen).max()) if self.lessons else 0.0

    def _cosines(self, seen: Sighting) -> np.ndarray:
        features = self.space.features(seen)
        return self.directions @ unit_length(features, len(features))

    @cached_property
    def directions(self) -> np.ndarray:
        features = self.space.features(stacked([lesson.seen for lesson in self.lessons]))
        return unit_length(features, features.shape[1])

    @cached_property
    def pulls(self) -> np.ndarray:
        """For each lesson: its label's position, or -1 if it does not pull its near-copies."""
        pairs = zip(self.positions, self.by_label.values(), strict=True)
        return np.array([at if x.name else -1 for at, own in pairs for x in own], int)

    def doubt(self, seen: Sighting, chances: np.ndarray, rule: str) -> float:
        """How much a label would help, from 0 up."""
        scores = self._scores(seen, chances)[0]
        if rule == "margin" and len(scores) > 1:
            return math.exp(SHARPNESS * worth(rule, scores, scores) / 2)
        variance = self.space.variance(seen) * max(1 - self.nearest(seen) ** 2, 0)
        return max(worth(rule, scores, np.full(len(scores), variance)), 0.0)

    def _scores(self, seen: Sighting, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The taught scores, and the model's own chances, both over all labels."""
        own = np.zeros(len(self.labels), np.float32)
        own[: len(self.basis.own)] = chances[: len(self.basis.own)]
        means = self.weights @ self.space.inputs(seen)
        scores = np.float32(max(means[0], 0)) * own
        scores[self.positions] += means[1:] * self.lifts
        if self.lessons:
            cosines = self._cosines(seen)
            if (position := self.pulls[cosines.argmax()]) >= 0:
                scores[position] += PULL * max(float(cosines.max()) - PULL_FROM, 0)
        return scores, own

    def revise(self, seen: Sighting, chances: np.ndarray, own_novelty: float) -> Revision:
        """The taught answer, given the model's own chances and novelty."""
        if not self.labels:
            raise EdgePadError("The model's classes were replaced, and no new ones are taught yet. Teach some first.")
        scores, own = self._scores(seen, chances)
        index = int(scores.argmax())
        if index not in self._rows:
            return Revision(index, own_novelty, scores)
        claimed, novelty = self._judge(self._rows[index], seen, own_novelty)
        if claimed or self.basis.replaces or index == seen.answer:
            return Revision(index, novelty, scores)
        return Revision(seen.answer, own_novelty, own)

    def _judge(self, row: int, seen: Sighting, own_novelty: float) -> tuple[bool, float]:
        """Whether a taught label claims the sample, and the sample's novelty under that label."""
        claimed, novelty = self.reach(row).judge(self.space.features(seen), seen.answer, seen.certainty)
        if self.shows_viewpoint(row):
            turned = TURN_SLOPE * (self.viewpoint.lead_of_shifted(seen.layout) - TURNED)
            novelty = max(novelty, self.basis.usual_alarm + turned)
        if self.is_new(row):
            return claimed, novelty
        return claimed, min(novelty, own_novelty) if self.is_strange(row) else own_novelty

    @property
    def no_exits_because(self) -> str | None:
        if self.basis.replaces:
            return "The model's classes were replaced, and its exits know only those."
        if isinstance(self.space, LessonSpace):  # guards are made from the tables
            return "They were fitted on pictures of the view that was taught, under other labels."
        return None

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return SHARPNESS * scores

    def output(self, scores: np.ndarray) -> np.ndarray:
        return softmax(SHARPNESS * scores)
