"""The places where an answer can be given, bound to the tensors that they read: exits, and the model's end."""

import math
from collections.abc import Callable

import numpy as np

from edge_pad._base import EdgePadError, damaged, log_odds, sigmoid, softmax
from edge_pad._engine.novelty import bind_distance
from edge_pad._engine.output import as_logits, bind_output, class_count, least_probability
from edge_pad._engine.pooling import bind_pooling, cell_width
from edge_pad._engine.port import Port
from edge_pad._engine.scores import score_named
from edge_pad._engine.spots import SpotCheck, bind_spots
from edge_pad._format import Exit, Final, Structure, Tables, checked, under

UNSEEN_CLASS_DEFICIT = 20.0  # how far below the other logits an exit puts the classes that it has no table for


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
