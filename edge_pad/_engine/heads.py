"""The places where an answer can be given, bound to the tensors that they read: exits, and the model's end."""

import math
from collections.abc import Callable

import numpy as np

from edge_pad._base import EdgePadError, bind_kernel, damaged, kernel, log_odds, sigmoid, softmax
from edge_pad._engine.novelty import SpotCheck, bind_distance, bind_spots
from edge_pad._engine.pooling import bind_pooling, cell_width
from edge_pad._engine.port import Port
from edge_pad._engine.scores import best_and_gap, best_and_gap_numpy, score_named
from edge_pad._format import Exit, Final, Structure, Tables, checked, under

UNSEEN_CLASS_DEFICIT = 20.0  # how far below the other logits an exit puts the classes that it has no table for


def least_probability(port: Port) -> float:
    """The least probability that the output can tell from zero."""
    return 1e-12 if port.array.dtype.kind == "f" else port.scale / 2


def class_count(port: Port) -> int:
    return max(port.array.size, 2)


def as_logits(values: np.ndarray, probabilities: bool, floor: float = 1e-12) -> np.ndarray:
    """Real outputs (..., size) as one logit for each class."""
    if values.shape[-1] == 1:
        values = np.concatenate([1 - values if probabilities else 0 * values, values], axis=-1)
    return np.log(np.maximum(values, floor)) if probabilities else values


def _read_numpy(tensor: np.ndarray, scale: float, zero: float, floor: float, values: np.ndarray) -> tuple[int, float]:
    values[-len(tensor) :] = (tensor.astype(np.float32) - np.float32(zero)) * np.float32(scale)
    if len(tensor) == 1:
        values[0] = 1 - values[1] if floor else 0
    best, gap = best_and_gap_numpy(values)
    if not np.isfinite(values).all():
        return best, math.nan
    top = float(values[best])
    return best, math.log(max(top, floor) / max(float(np.partition(values, -2)[-2]), floor)) if floor else gap


@kernel(_read_numpy, exact=True)
def _read(tensor: np.ndarray, scale: float, zero: float, floor: float, values: np.ndarray) -> tuple[int, float]:
    first = len(values) - len(tensor)
    finite = True
    for i in range(len(tensor)):
        values[first + i] = (np.float32(tensor[i]) - np.float32(zero)) * np.float32(scale)
        finite &= math.isfinite(values[first + i])
    if first:
        values[0] = 1 - values[1] if floor else 0
    best, gap = best_and_gap(values)
    if not finite:
        return best, math.nan
    if floor:
        second = floor
        for i in range(len(values)):
            if i != best and values[i] > second:
                second = values[i]
        gap = math.log(max(values[best], floor) / second)
    return best, gap


def bind_output(port: Port, probabilities: bool) -> tuple[Callable[[], tuple[int, float]], np.ndarray]:
    """A function that returns the answer and its lead in logits, and the array that it fills with a value a class."""
    values = np.zeros(class_count(port), np.float32)
    floor = least_probability(port) if probabilities else 0.0
    return bind_kernel(_read, port.array.reshape(-1), port.scale, port.zero, floor, values), values


def _nothing_unusual(_: object) -> float:
    """A bundle made without samples has nothing to compare an input with."""
    return 0.0


class Head:
    """Call `pool()`, then `score()` for a position and a certainty, then `distance(rows[position])` if it is wanted."""

    name: str | None
    score: Callable[[], tuple[int, float]]
    scores: np.ndarray
    answers: list[int]  # the class at each position of `scores`
    rows: list[int]  # the table row of each position

    def __init__(
        self, structure: Structure, spec: Exit | Final, port: Port, tables: Tables, spots: SpotCheck, by_cell: bool
    ) -> None:
        pooling, classes = spec.pooling, len(structure.classes)
        self.pool, self.features = bind_pooling(port, pooling)
        self.novelty_tables = under("novelty", tables)
        self.width = cell_width(port.array.shape, pooling) if by_cell else len(self.features)
        self.distance: Callable[[int], float] = _nothing_unusual
        if structure.has_tables:
            self.distance = bind_distance(self.novelty_tables, self.features, self.width, classes)
        self.spreads = spec.spreads
        self.spots = spots

    def novelty(self, position: int, raw: np.ndarray) -> float:
        """In standard deviations above the usual, for the sample that was pooled last."""
        signals = {"distance": self.distance(self.rows[position]), "spots": self.spots(raw)}
        return max((value - self.spreads[name].centre) / self.spreads[name].width for name, value in signals.items())

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """A copy of `scores` as one logit for each of the model's classes."""
        raise NotImplementedError

    def output(self, scores: np.ndarray) -> np.ndarray:
        """A copy of `scores` in the form of the model's own output."""
        raise NotImplementedError


class ExitHead(Head):
    def __init__(self, structure: Structure, exit: Exit, port: Port, tables: Tables, final: "FinalHead") -> None:
        super().__init__(structure, exit, port, tables, final.spots, by_cell=True)
        self.name = exit.name
        self.answers, self.rows = structure.classes, list(range(len(structure.classes)))
        self.scores = np.zeros(len(self.answers), np.float32)
        self.score = score_named(exit.score).bound_to(under("score", tables), self.features, self.scores)
        self._structure, self._output_size, self._sigmoids = structure, final.output_size, final.sigmoids

    def logits(self, scores: np.ndarray) -> np.ndarray:
        logits = np.full(len(self._structure.labels), scores.min() - UNSEEN_CLASS_DEFICIT, np.float32)
        logits[self.answers] = scores
        return logits

    def output(self, scores: np.ndarray) -> np.ndarray:
        if self._sigmoids:
            raise EdgePadError(
                "This model has one sigmoid for each label, and an early exit only ranks them. For its output, call "
                "predict with early_exit=False."
            )
        logits, probabilities = self.logits(scores), self._structure.final.kind == "probabilities"
        if self._output_size == 1:
            return sigmoid(np.diff(logits)) if probabilities else np.diff(logits)
        return softmax(logits) if probabilities else logits


class FinalHead(Head):
    def __init__(self, structure: Structure, output: Port, hidden: Port, tables: Tables) -> None:
        classes = len(structure.classes)
        spots = bind_spots(under("spots", tables), structure.input) if classes else _nothing_unusual
        super().__init__(structure, structure.final, hidden, tables, spots, by_cell=False)
        embeds = structure.final.kind == "embedding"
        if not embeds and (class_count(output) != len(structure.labels) or output.array.dtype.kind not in "fiu"):
            raise damaged(f"it has {len(structure.labels)} labels for an output of {output.array.size} values")
        self.name = None
        self._probabilities, self.output_size = structure.final.kind == "probabilities", output.array.size
        if embeds:
            self.score, self.scores = self._score_without_classes, np.zeros(1, np.float32)
        elif classes:
            self.score, self.scores = bind_output(output, self._probabilities)
        else:
            self._read, self.scores = bind_output(output, self._probabilities)
            self.score = self._score_by_own_probability
        rounding = 0.0 if output.array.dtype.kind == "f" else self.output_size * output.scale
        adds_up = abs(float(output.real().sum()) - 1) <= 0.01 + rounding  # the interpreter has run once, on zeros
        self.sigmoids = self._probabilities and self.output_size > 1 and not adds_up
        self.answers = list(range(len(self.scores)))
        row_of = {answer: row for row, answer in enumerate(structure.classes)}
        self.rows = [row_of.get(answer, classes) for answer in self.answers]
        self.classes, self.priors = structure.classes, under("prior", tables)
        if classes:
            checked(self.priors, {"mean": (classes, self.width), "sigma": (classes, self.width)})
        self.floor = least_probability(output) if self._probabilities else 0.0

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return as_logits(scores, self._probabilities)

    def output(self, scores: np.ndarray) -> np.ndarray:
        return scores[-self.output_size :].copy()

    def _score_by_own_probability(self) -> tuple[int, float]:
        """With no samples to calibrate on, the certainty is the log-odds that the model itself gives its answer."""
        best, gap = self._read()
        if math.isnan(gap):
            return best, gap
        chance = self.scores.item(best) if self._probabilities else float(softmax(self.scores).max())
        return best, log_odds(chance)

    def _score_without_classes(self) -> tuple[int, float]:
        """An embedding model has no answer of its own."""
        return 0, 0.0 if np.isfinite(self.features).all() else math.nan
