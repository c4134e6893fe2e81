"""Corrections and new classes on top of a bundle, learned from its last hidden layer.

The learner gets one extra class, "as the model says". It starts as if it had seen samples of that class drawn from the
bundle's own tables, so the model's classes need no samples on the device and keep the model's own ranking.

One more input says how unfamiliar the sample is. A new class whose members have little in common, such as "no flower",
is found by that alone. A line cannot say "none of these", so a label's `Reach` has the last word.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, damaged, softmax
from edge_pad._engine import FinalHead, alarm_at, squared_distance, unit_length
from edge_pad._format import TAUGHT, Bundle, Tables, Taught, checked, prefixed, rows_of, under
from edge_pad._learn.guard import Guard, fit_guard
from edge_pad._learn.lessons import Lesson, Sighting, lesson_tables, read_lessons, remember
from edge_pad._learn.prior import IMAGINED, UNFAMILIAR, imagined_net, room_before
from edge_pad._learn.reach import Centre, Reach
from edge_pad._learn.space import Space
from edge_pad._learn.variational import SHARPNESS, Net, worth

_BALANCE = 0.25  # the power by which a class with fewer samples than the imagined ones is lifted
_CORRECTION_WEIGHT = 4.0  # a sample that the model gets wrong lies among its old class, and must outweigh neighbours
_USUAL_FALSE_ALARMS = 0.05
_SAME_SAMPLE = 0.9999


def _novelty_tables(bundle: Bundle, head: str) -> Tables:
    tables = under(f"{head}/novelty", bundle.tables)
    width, kept, classes = rows_of(tables, "scale"), rows_of(tables, "basis"), len(bundle.manifest.classes)
    checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
    return tables


@dataclass(frozen=True, slots=True)
class Revision:
    index: int
    confidence: float
    novelty: float
    scores: np.ndarray


class Teacher:
    """Row 0 of the net is "as the model says", and the taught labels follow. A `head` holds the last sample."""

    def __init__(self, bundle: Bundle, taught: Taught, tables: Tables) -> None:
        self._bundle, manifest = bundle, bundle.manifest
        self.replace, self.taught = taught.replace, list(taught.labels)
        self.own = [] if taught.replace else manifest.labels
        self.space = space = Space(_novelty_tables(bundle, "final"))
        count, old = len(self.taught), rows_of(tables, "scatter")
        self.net = Net.from_tables(tables, space.width + 1, 0, count + 1)
        counts, means, scatter = checked(tables, {"counts": (count,), "centres": (old, space.width), "scatter": (old,)})
        self.counts = counts.copy()
        self.centres = [Centre(*pair) for pair in zip(means, scatter.tolist(), strict=True)]  # of format 1's labels
        self.centre_width = 2 * manifest.final.spreads["distance"].width  # such a label may vary more than the others
        exits = range(len(manifest.exits)) if self.keeps_exits else ()
        widths = [*(len(_novelty_tables(bundle, f"exits/{index}")["scale"]) for index in exits), space.width]
        self._lessons = read_lessons(under("lessons", tables), count, widths, space)
        if old > count or not all(self._lessons[old:]) or len(set(self.taught)) < count:
            raise damaged("its taught labels do not match its taught samples")
        self._alarm = max(alarm_at(manifest.whole.alarms["distance"], _USUAL_FALSE_ALARMS), 1.0)
        self._reaches: dict[int, Reach] = {}
        self._index()

    @classmethod
    def start(cls, bundle: Bundle, replace: bool) -> "Teacher":
        space, none = Space(_novelty_tables(bundle, "final")), np.zeros(0, np.float32)
        state = {"counts": none, "centres": none.reshape(0, space.width), "scatter": none}
        return cls(bundle, Taught([], replace), {**imagined_net(space, replace).tables(), **state})

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> "Teacher | None":
        taught = bundle.manifest.taught
        return None if taught is None else cls(bundle, taught, under(TAUGHT, bundle.tables))

    def tables(self) -> dict[str, np.ndarray]:
        state = {**self.net.tables(), "counts": self.counts, **prefixed("lessons", lesson_tables(self._lessons))}
        state["centres"] = np.array([c.mean for c in self.centres], np.float32).reshape(-1, self.space.width)
        state["scatter"] = np.array([c.scatter for c in self.centres], np.float32)
        return prefixed(TAUGHT, state)

    @property
    def keeps_exits(self) -> bool:
        """Exits know only the model's own classes, and format 1 did not note how they saw the taught samples."""
        return not self.replace and not self.centres

    def _index(self) -> None:
        own = set(self.own)
        self.labels = (*self.own, *(label for label in self.taught if label not in own))
        position = {label: index for index, label in reversed(list(enumerate(self.labels)))}
        self.positions = np.array([position[label] for label in self.taught], int)
        self._rows = {index: row for row, index in enumerate(self.positions.tolist())}
        self._balance()

    def _balance(self) -> None:
        usual = self.counts.sum() / max(len(self.counts), 1) if self.replace else np.maximum(self.counts, IMAGINED)
        self.lifts = ((usual / np.maximum(self.counts, 1)) ** _BALANCE).astype(np.float32)

    def _features(self, head: FinalHead) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer at unit length, and the net's input."""
        usual, unit = head.spreads["distance"], unit_length(head.features, head.width)
        far = (head.distance(head.rows[int(head.scores.argmax())]) - usual.centre) / usual.width
        unfamiliar = 0 if self.replace else 0.5 + 0.5 * math.tanh(far - UNFAMILIAR)
        return unit, np.append(self.space.scaled(unit), np.float32(unfamiliar))

    def learn(self, head: FinalHead, label: str, sightings: Sequence[Sighting], novelty: float) -> None:
        """`sightings` are those of each exit, if exits are kept, and of `head`. `novelty` is the model's own."""
        if label not in self.taught:
            self.taught.append(label)
            self.net.add_class()
            self.counts = np.pad(self.counts, (0, 1))
            self._lessons.append([])
            self._index()
        row = self.taught.index(label)
        unit, x = self._features(head)
        corrects = self.positions[row] < len(self.own) and self.positions[row] != sightings[-1].answer
        self.net.update(x, row + 1, weight=_CORRECTION_WEIGHT if corrects else 1.0)
        self.counts[row] += 1
        self._balance()
        if row < len(self.centres):
            self.centres[row].add(unit, float(self.counts[row]), self.space.tables)
        else:
            remember(self._lessons[row], Lesson(sightings, novelty > self._alarm, self.space.likeness(unit)))
            self._reaches.pop(row, None)

    def remembers(self, unit: np.ndarray) -> bool:
        """Was a sample with these features taught, as far as the lessons tell?"""
        likeness = self.space.likeness(unit)
        rows = range(len(self.centres), len(self.taught))
        return any((self.reach(row).samples @ likeness).max() > _SAME_SAMPLE for row in rows)

    def reach(self, row: int) -> Reach:
        if row not in self._reaches:
            self._reaches[row] = Reach.of(self._lessons[row], self._alarm)
        return self._reaches[row]

    def guard(self, exit: int) -> Guard | None:
        """For the bundle's exit of this index. None where every taught sample only confirmed the model."""
        changed, room = {}, {}
        for row, (position, lessons) in enumerate(zip(self.positions.tolist(), self._lessons, strict=True)):
            if seen := [lesson.sightings[exit] for lesson in lessons if lesson.sightings[-1].answer != position]:
                weights = self.net.output.weights
                changed[position] = seen
                room[position] = room_before(self.space, self.lifts[row] * weights[row + 1] - weights[0])
        if not changed:
            return None
        manifest, tables = self._bundle.manifest, _novelty_tables(self._bundle, f"exits/{exit}")
        thresholds = [
            setting.thresholds[plan.exits.index(exit)]
            for plan in manifest.plans
            for setting in [*plan.settings, plan.uncertified]
            if setting and exit in plan.exits
        ]
        boldest = min((threshold for threshold in thresholds if threshold is not None), default=-math.inf)
        return fit_guard(tables, manifest.classes, changed, room, boldest)

    def _scores(self, head: FinalHead, x: np.ndarray) -> np.ndarray:
        """Near 1 for the right class and near 0 for the others."""
        means = self.net.mean(x)
        scores = self._own_scores(head, max(means[0], 0))
        scores[self.positions] += means[1:] * self.lifts
        return scores

    def _own_scores(self, head: FinalHead, weight: float) -> np.ndarray:
        scores = np.zeros(len(self.labels), np.float32)
        if not self.replace:
            scores[: len(self.own)] = weight * softmax(head.logits(head.scores))
        return scores

    def doubt(self, head: FinalHead, rule: str) -> float:
        """How much a label would help, from 0 up."""
        x = self._features(head)[1]
        scores, variance = self._scores(head, x), self.net.variance(x)[0]
        value = worth(rule, scores, np.full(max(len(scores), 1), variance))
        return math.exp(SHARPNESS * value / 2) if rule == "margin" and len(scores) > 1 else max(value, 0.0)

    def revise(self, head: FinalHead, own_index: int, own_confidence: float, own_novelty: float) -> Revision:
        """The taught answer, given the model's own."""
        if not self.labels:
            raise EdgePadError("The model's classes were replaced, and no new ones are taught yet. Teach some first.")
        unit, x = self._features(head)
        scores = self._scores(head, x)
        index, novelty = int(scores.argmax()), own_novelty
        unchanged = index == own_index and not self.replace
        if index in self._rows:
            claimed, novelty = self._judge(self._rows[index], unit, own_novelty)
            if not (claimed or unchanged or self.replace):
                return Revision(own_index, own_confidence, own_novelty, self._own_scores(head, 1.0))
        confidence = own_confidence if unchanged else float(softmax(SHARPNESS * scores)[index])
        return Revision(index, confidence, novelty, scores)

    def _judge(self, row: int, unit: np.ndarray, own_novelty: float) -> tuple[bool, float]:
        """Whether a taught label claims the sample, and the sample's novelty under that label."""
        is_new = self.positions[row] >= len(self.own)
        if row < len(self.centres):
            centre = self.centres[row]
            if (expected := centre.expected(float(self.counts[row]))) is None:
                return True, 0.0 if is_new else own_novelty
            distance = squared_distance(self.space.tables, unit - centre.mean)
            novelty = math.log(distance / expected + 1e-12) / self.centre_width
            return True, novelty if is_new else min(novelty, own_novelty)
        reach = self.reach(row)
        claimed, novelty = reach.judge(self.space.likeness(unit))
        if is_new:
            return claimed, novelty
        return claimed, min(novelty, own_novelty) if reach.strange else own_novelty

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return SHARPNESS * scores

    def output(self, scores: np.ndarray) -> np.ndarray:
        return softmax(SHARPNESS * scores)
