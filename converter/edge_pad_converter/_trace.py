"""One pass over the held-out samples, through the runtime itself and the tables as they will be stored."""

from dataclasses import dataclass

import numpy as np

from edge_pad import _bundle
from edge_pad._cascade import Cascade, visit_all
from edge_pad._errors import EdgePadError, log
from edge_pad._interpreter import Runner
from edge_pad._novelty import SIGNALS
from edge_pad._output import bind_output
from edge_pad._preprocess import bind_input
from edge_pad._stats import softmax
from edge_pad._tables import under
from edge_pad_converter._activations import digest, progress
from edge_pad_converter._classifier import Classifier
from edge_pad_converter._problem import Problem
from edge_pad_converter._search import Found

_CHECKED = 32  # samples on which the stages are compared with the uncut model
_SHOWN_UNITS = 4


@dataclass(frozen=True)
class Record:
    """What one head said about each sample."""

    answers: np.ndarray
    certainty: np.ndarray
    signals: dict[str, np.ndarray]
    belief: np.ndarray  # the chance that its answer is right: 0 or 1 with labels, and otherwise the model's own view


@dataclass(frozen=True)
class Trace:
    positions: np.ndarray
    truth: np.ndarray | None
    exits: list[Record]
    final: Record
    units: dict[int, np.ndarray]  # activations of the hidden units that best tell the classes apart
    unquantized: np.ndarray | None  # the answers of the model as it was given


class _Uncut:
    def __init__(self, problem: Problem, model: Classifier) -> None:
        self._runner = Runner(model.graph.content)
        self._fill = bind_input(problem.input, self._runner.input)
        self._read, self.values = bind_output(self._runner.outputs[0], model.kind == "probabilities")

    def __call__(self, raw: np.ndarray) -> int:
        self._fill(raw)
        self._runner.invoke()
        return self._read()[0]


def _telling_units(bundle: _bundle.Bundle) -> np.ndarray:
    prior = under("final/prior", bundle.tables)
    return np.argsort(-prior["mean"].std(0) / prior["sigma"].mean(0))[:_SHOWN_UNITS]


def trace(problem: Problem, found: Found) -> Trace:
    cascade, part = Cascade(found.bundle), problem.held_out
    plans = [[found.exits.index(exit) for exit in draft.exits] for draft in found.drafts] or [[]]
    routes = [(exits, cascade.route(exits, [0.0] * len(exits))) for exits in plans]
    uncut, given = _Uncut(problem, problem.model), problem.unquantized and _Uncut(problem, problem.unquantized)
    shown, final = _telling_units(found.bundle), len(found.exits)
    rows: list[np.ndarray] = []
    positions, units, given_answers, repeats = [], [], [], 0
    for position, sample in progress(part.samples.read(problem.input, part.positions), len(part), "certify"):
        if digest(sample) in found.digests:
            repeats += 1
            continue
        raw, row = sample.ravel(), np.zeros((final + 1, 3 + len(SIGNALS)))
        for exits, route in routes:
            for gate, best, certainty in visit_all(route, raw):
                signals = gate.head.signals(best, raw)
                row[[*exits, final][gate.place], 1:] = gate.head.answers[best], certainty, *map(signals.get, SIGNALS)
        if not np.isfinite(row).all():
            raise EdgePadError(f"{part.samples.name(position)} makes the model give NaN. Check --mean and --std.")
        chances, answers = softmax(cascade.final.logits(cascade.final.scores)), row[:, 1].astype(int)
        row[:, 0] = chances[answers] if part.classes is None else answers == part.classes[position]
        if len(rows) < _CHECKED:
            uncut(raw)
            if not np.allclose(uncut.values, cascade.final.scores, rtol=1e-3, atol=1e-4):
                raise EdgePadError("Cutting this model changes its output. Please report this, with the model's ops.")
        rows.append(row)
        positions.append(position)
        units.append(cascade.final.features[shown])
        given_answers += [given(raw)] if given else []
    if repeats:
        log.warning(f"{repeats} held-out samples are also in the fitting data, and do not count towards the bound.")
    if not rows:
        raise EdgePadError("Every held-out sample is also in --data. Give other samples, or leave out --holdout.")
    records = [
        Record(answers.astype(int), certainty, dict(zip(SIGNALS, signals, strict=True)), belief)
        for belief, answers, certainty, *signals in np.transpose(rows, (1, 2, 0))
    ]
    kept = np.array(positions)
    activations = dict(zip(shown.tolist(), np.transpose(units), strict=True))
    return Trace(
        kept, part.truth(kept), records[:-1], records[-1], activations, np.array(given_answers) if given else None
    )
