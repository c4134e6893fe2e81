"""Corrections and new classes on top of a bundle, learned from its last hidden layer.

The learner gets one extra class, "as the model says". It starts as if it had seen samples of that class drawn from the
bundle's own tables, so the model's classes need no samples on the device and keep the model's own ranking.

One more input says how unfamiliar the sample is. A new class whose members have little in common, such as "no flower",
is found by that alone.
"""

import dataclasses
import math
from dataclasses import dataclass

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, softmax
from edge_pad._data import LabelIndex
from edge_pad._engine import FinalHead, squared_distance, unit_length
from edge_pad._format import TAUGHT, Bundle, Manifest, Tables, Taught, checked, prefixed, under
from edge_pad._learn.variational import BIAS, PRECISION, SHARPNESS, Layer, Net, worth

_IMAGINED = 40  # samples that each of the model's classes counts as
_MOST_IMAGINED = 400
_PRIOR_VARIANCE = 1.0  # wide, since the imagined samples hold the net in place
_FRESH_VARIANCE = 0.1  # where the classes are replaced, and there are none
_UNFAMILIAR = 2.2  # standard deviations of distance at which that input is half on
_USUALLY_UNFAMILIAR = (0.035, 0.0025)  # its mean and variance among the imagined samples
_BALANCE = 0.25  # the power by which a class with fewer samples than the imagined ones is lifted
_CORRECTION_WEIGHT = 4.0  # a sample that the model gets wrong lies among its old class, and must outweigh neighbours
_FEWEST_FOR_NOVELTY = 5


def without_teaching(bundle: Bundle) -> Bundle:
    tables = {name: table for name, table in bundle.tables.items() if not name.startswith(f"{TAUGHT}/")}
    return dataclasses.replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, taught=None), tables=tables)


def _variances(tables: Tables) -> tuple[np.ndarray, np.ndarray]:
    """The within-class covariance of unit-length features, as diag(diagonal) + factor' factor."""
    lengths = np.minimum(np.square(tables["basis"]).sum(1, keepdims=True), 1 - 1e-4)
    scale = np.maximum(tables["scale"], 1e-3)
    return scale**-2.0, tables["basis"] / np.sqrt(1 - lengths) / scale


@dataclass(frozen=True)
class Revision:
    index: int
    confidence: float
    novelty: float
    scores: np.ndarray


class Teacher:
    """Reads the sample that last ran through `head`. Row 0 of the net is "as the model says"."""

    def __init__(self, manifest: Manifest, head: FinalHead, taught: Taught, tables: Tables) -> None:
        self._head, self._replace, self._taught = head, taught.replace, list(taught.labels)
        self._own = [] if taught.replace else manifest.labels
        count = len(self._taught)
        self._net = Net.from_tables(tables, head.width + 1, 0, count + 1)
        shapes = {"counts": (count,), "centres": (count, head.width), "scatter": (count,)}
        self._counts, self._centres, self._scatter = (table.copy() for table in checked(tables, shapes))
        self._middle, self._scale = self._frame(head.novelty_tables)
        self._index()

    @staticmethod
    def _frame(tables: Tables) -> tuple[np.ndarray, np.float32]:
        """The centre and scale that give the fitting samples a mean squared length of 1."""
        diagonal, factor = _variances(tables)
        middle = tables["centre"][-1]
        total = diagonal.sum() + np.square(factor).sum() + np.square(tables["centre"][:-1] - middle).sum(1).mean()
        return middle, np.float32(math.sqrt(total))

    @classmethod
    def start(cls, manifest: Manifest, head: FinalHead, replace: bool) -> "Teacher":
        tables = head.novelty_tables
        middle, scale = cls._frame(tables)
        constants = np.tile([_USUALLY_UNFAMILIAR[0], *BIAS], (len(manifest.classes), 1))
        means = np.column_stack([(tables["centre"][:-1] - middle) / scale, constants])
        diagonal, factor = _variances(tables)
        factor = np.pad(factor / scale, ((0, 0), (0, 2)))
        within = np.diag([*diagonal / scale**2, _USUALLY_UNFAMILIAR[1], 0]) + factor.T @ factor
        moments = within + means.T @ means / len(means)
        evidence = 0 if replace else PRECISION * min(_IMAGINED * len(means), _MOST_IMAGINED)
        prior = np.eye(len(moments)) / (_FRESH_VARIANCE if replace else _PRIOR_VARIANCE)
        covariance = np.linalg.inv(prior + evidence * moments)
        net = Net([], Layer((evidence * covariance @ means.mean(0))[None], (covariance + covariance.T) / 2))
        none = np.zeros(0, np.float32)
        state = {**net.tables(), "counts": none, "centres": none.reshape(0, head.width), "scatter": none}
        return cls(manifest, head, Taught([], replace), state)

    @classmethod
    def from_bundle(cls, bundle: Bundle, head: FinalHead) -> "Teacher | None":
        taught = bundle.manifest.taught
        return None if taught is None else cls(bundle.manifest, head, taught, under(TAUGHT, bundle.tables))

    def into(self, bundle: Bundle) -> Bundle:
        state = {**self._net.tables(), "counts": self._counts, "centres": self._centres, "scatter": self._scatter}
        manifest = msgspec.structs.replace(bundle.manifest, taught=Taught(self._taught, self._replace))
        return dataclasses.replace(bundle, manifest=manifest, tables={**bundle.tables, **prefixed(TAUGHT, state)})

    def _index(self) -> None:
        own = set(self._own)
        self.labels = (*self._own, *(label for label in self._taught if label not in own))
        self._finder = LabelIndex(self.labels)
        position = {label: index for index, label in reversed(list(enumerate(self.labels)))}
        self._positions = [position[label] for label in self._taught]

    def _features(self) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer at unit length, and the net's input."""
        head, usual = self._head, self._head.spreads["distance"]
        unit = unit_length(head.features, head.width)
        far = (head.distance(head.rows[int(head.scores.argmax())]) - usual.centre) / usual.width
        unfamiliar = 0 if self._replace else 0.5 + 0.5 * math.tanh(far - _UNFAMILIAR)
        return unit, np.append((unit - self._middle) / self._scale, np.float32(unfamiliar))

    def learn(self, label: str) -> None:
        known = self._finder.find(label)
        label = label.strip() if known is None else self.labels[known]
        if label not in self._taught:
            self._taught.append(label)
            self._net.add_class()
            self._counts, self._scatter = np.pad(self._counts, (0, 1)), np.pad(self._scatter, (0, 1))
            self._centres = np.pad(self._centres, ((0, 1), (0, 0)))
            self._index()
        row = self._taught.index(label)
        unit, x = self._features()
        corrects = self._positions[row] < len(self._own) and self._positions[row] != self._head.scores.argmax()
        self._net.update(x, row + 1, weight=_CORRECTION_WEIGHT if corrects else 1.0)
        self._counts[row] += 1  # Welford's running mean and scatter
        offset = unit - self._centres[row]
        self._centres[row] += offset / self._counts[row]
        self._scatter[row] += squared_distance(self._head.novelty_tables, offset) * (1 - 1 / self._counts[row])

    def _scores(self, x: np.ndarray) -> np.ndarray:
        """Near 1 for the right class and near 0 for the others."""
        means = self._net.mean(x)
        scores = np.zeros(len(self.labels), np.float32)
        if not self._replace:
            scores[: len(self._own)] = max(means[0], 0) * softmax(self._head.logits(self._head.scores))
        if self._taught:
            usual = self._counts.mean() if self._replace else np.maximum(self._counts, _IMAGINED)
            scores[self._positions] += means[1:] * (usual / np.maximum(self._counts, 1)) ** _BALANCE
        return scores

    def worth(self, rule: str) -> float:
        x = self._features()[1]
        scores, variance = self._scores(x), self._net.variance(x)[0]
        return worth(rule, scores, np.full(max(len(scores), 1), variance))

    def revise(self, own_index: int, own_confidence: float, own_novelty: float) -> Revision:
        """The taught answer, given the model's own."""
        if not self.labels:
            raise EdgePadError("The model's classes were replaced, and no new ones are taught yet. Teach some first.")
        unit, x = self._features()
        scores = self._scores(x)
        index = int(scores.argmax())
        unchanged = index == own_index and not self._replace
        confidence = own_confidence if unchanged else float(softmax(SHARPNESS * scores)[index])
        novelty = own_novelty
        if index in self._positions:
            near_taught = self._novelty(self._positions.index(index), unit, index < len(self._own))
            novelty = min(novelty, near_taught) if index < len(self._own) else near_taught
        return Revision(index, confidence, novelty, scores)

    def _novelty(self, row: int, unit: np.ndarray, old: bool) -> float:
        """On the scale of the bundle's own: 0 for a typical member. Too few samples cannot say what is untypical."""
        count = float(self._counts[row])
        if count < _FEWEST_FOR_NOVELTY or self._scatter[row] <= 0:
            return math.inf if old else 0.0
        expected = float(self._scatter[row]) / (count - 1) * (count + 1) / count
        distance = squared_distance(self._head.novelty_tables, unit - self._centres[row])
        # A new class may vary more than the old ones, and its scatter is only an estimate, so allow twice their width.
        return math.log(distance / expected + 1e-12) / (2 * self._head.spreads["distance"].width)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return SHARPNESS * scores

    def output(self, scores: np.ndarray) -> np.ndarray:
        return softmax(SHARPNESS * scores)
