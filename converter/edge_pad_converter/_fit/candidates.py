"""Candidate exits: a head at a cut, with its cost and its cross-validated record on the fitting samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._bound import fit_logistic, losses_of
from edge_pad._engine import Runner, Score, bind_pooling, cell_width, gaps
from edge_pad._format import Metric, Tables, as_stored, prefixed, stored_bytes
from edge_pad_converter._fit.heads import TRAINED, Method
from edge_pad_converter._fit.novelty import fit_novelty
from edge_pad_converter._fit.targets import HeadTargets
from edge_pad_converter._graph import seconds, shares_after
from edge_pad_converter._prepare import Activations, FeatureSource, progress

_CLOSE = 0.5  # of the median lead
_LEAST_SHARE = 0.15  # of new inputs, about this many are close calls even for a model that is seldom wrong
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, however early they stop
_FOLDS = 4
_ENOUGH_TRIALS, _MOST_TRIALS = 3000, 6000  # with twice enough samples, one fold does
_MANY_TRIALS = 4000
_SLOW_MODEL = 0.02  # seconds. Beside it a head costs too little to be worth timing with cold caches.


@dataclass(frozen=True)
class CloseCalls:
    """Close calls for the planner, where the fitting samples have too few. The first few trials are as hard as all.

    A model is sure of the samples that it was trained on. Among those, a rough exit seems as good as the model itself,
    and no threshold is ever low, though new inputs will need both. So some trials are made harder: the model's lead
    shrinks, and each exit's shrinks with it, while the exit's own error stays. Each array has an entry for each trial.
    """

    rows: np.ndarray  # the place of the model's answer among an exit's scores; -1 where it has none
    leads: np.ndarray  # of the model's answer, in logits, as they were
    shrinkage: np.ndarray

    @classmethod
    def among(cls, logits: np.ndarray, classes: np.ndarray) -> "CloseCalls":
        answers, leads = logits.argmax(1), gaps(logits)
        rows = np.where(np.isin(answers, classes), np.searchsorted(classes, answers), -1)
        line, shrinkage = _CLOSE * np.median(leads), np.zeros(len(leads), np.float32)
        clear = np.flatnonzero((leads > line) & (rows >= 0))
        missing = min(int(_LEAST_SHARE * len(leads) - np.sum(leads <= line)), len(clear))
        if missing > 0:
            chosen = clear[np.arange(missing) * len(clear) // missing]
            shrinkage[chosen] = leads[chosen] - line * (np.arange(1, missing + 1) * _GOLDEN % 1)
        return cls(rows, leads, shrinkage)

    def harder(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An exit's scores for the first trials, and the model's leads, as the planner is to see them."""
        rows, leads, shrinkage = (part[: len(scores)] for part in (self.rows, self.leads, self.shrinkage))
        if not shrinkage.any() or scores.shape[1] < 2:
            return scores, leads
        is_answer = rows[:, None] == np.arange(scores.shape[1])
        margins = (scores * is_answer).sum(1) - np.where(is_answer, -np.inf, scores).max(1)
        scale = max(margins[rows >= 0].sum() / leads[rows >= 0].sum(), 0)  # of the exit's scores, against logits
        return scores - is_answer * (scale * shrinkage)[:, None], leads - shrinkage


@dataclass(frozen=True, eq=False)
class CandidateExit:
    source: FeatureSource
    method: Method
    cost: float  # to pool, score and hand the tensor on, as a share of the whole model's time
    size: int  # bytes of tables
    tables: Tables | None  # None where it is yet to be fitted on all the samples
    certainty: np.ndarray  # for each trial sample, from a head that was not fitted on it
    losses: np.ndarray
    changed: np.ndarray
    lead: np.ndarray  # of the whole model's own answer, in logits

    def on_first(self, count: int) -> "CandidateExit":
        """With its record on fewer trials."""
        records = ("certainty", "losses", "changed", "lead")
        return replace(self, **{name: getattr(self, name)[:count] for name in records})

    @cached_property
    def order(self) -> np.ndarray:
        """Trial samples, the most certain first."""
        return np.argsort(-self.certainty, kind="stable")

    @cached_property
    def risk(self) -> np.ndarray:
        """The expected loss of each trial sample. Thresholds set on the few real mistakes alone would overfit.

        The model's own lead marks the hard samples, so that an exit is not flattered by easy ones that left earlier.
        """
        count = len(self.order)
        rank = np.empty(count)
        rank[self.order] = (np.arange(count) + 0.5) / count
        columns = np.column_stack([self.certainty, np.log(rank / (1 - rank)), self.lead])

        def chance(event: np.ndarray) -> np.ndarray:
            slopes, intercept = fit_logistic(columns, event.astype(float))
            return sigmoid(columns @ slopes + intercept)

        smooth = chance(self.losses > 0)
        if (self.losses < 0).any():  # a change is never taken for a sure gain, so that the path starts with no change
            return np.maximum(smooth - chance(self.losses < 0), 0.1 * chance(self.changed))
        # With many samples, the mistakes themselves say something that the smooth curve misses.
        own_weight = 0.5 * count**2 / (count**2 + _MANY_TRIALS**2)
        return (1 - own_weight) * smooth + own_weight * self.losses


def _trial_count(samples: int) -> int:
    """How many fitting samples are the trials of the heads that are not on a trained preview."""
    return min(max(samples // _FOLDS, _ENOUGH_TRIALS), _MOST_TRIALS) if samples >= 2 * _ENOUGH_TRIALS else samples


def _cross_validate(
    method: Method, features: np.ndarray, targets: HeadTargets, trials: int
) -> tuple[np.ndarray, Tables] | None:
    """The trials' scores, each from a head that was not fitted on it, and the last such head."""
    positions, spare = np.arange(len(features)), trials <= len(features) // 2
    folds = [positions < trials] if spare else [positions % _FOLDS == n for n in range(_FOLDS)]
    scores = np.zeros((len(features), len(targets.classes)), np.float32)
    for fold in folds:
        examples = targets.on(features, ~fold)
        tables = method.fit(examples if len(examples.rows) else targets.on(features))
        if tables is None:
            return None
        stored = as_stored(tables)
        scores[fold] = method.score.apply(stored, features[fold])
    return scores[:trials], stored


@dataclass(frozen=True)
class Trials:
    """The first fitting samples, on which candidates are compared."""

    unseen: int  # how many of them no preview was trained on
    activations: Activations
    targets: HeadTargets
    metric: Metric
    reference: Runner  # the whole model, to time heads against
    whole_seconds: float  # its time

    @cached_property
    def _close_calls(self) -> CloseCalls:
        return CloseCalls.among(self.activations.logits, self.targets.classes)

    def candidates(self, sources: Sequence[FeatureSource], methods: Sequence[Method]) -> list[CandidateExit]:
        found = []
        for source in progress(sources, len(sources), "heads"):
            features = self.activations.features[source]
            if source.cut in source.track.heads:
                found += [self._trained(source, method) for method in methods if method is TRAINED]
                continue
            count = self.unseen if source.track.heads else _trial_count(len(features))
            for method in methods:
                if result := _cross_validate(method, features, self.targets.at(source), count):
                    ships = count <= len(features) // _FOLDS
                    found.append(self._candidate(source, method, *result, ships))
        return found

    def _trained(self, source: FeatureSource, method: Method) -> CandidateExit:
        weights, bias = (part[self.targets.classes] for part in source.track.heads[source.cut])
        tables = as_stored({"weights": weights, "bias": bias})
        scores = method.score.apply(tables, self.activations.features[source][: self.unseen])
        return self._candidate(source, method, scores, tables, ships=True)

    def _candidate(
        self, source: FeatureSource, method: Method, scores: np.ndarray, tables: Tables, ships: bool
    ) -> CandidateExit:
        count = len(scores)
        whole, truth, classes = self.activations.answers[:count], self.activations.truth, self.targets.classes
        calls = self._close_calls
        scores, leads = calls.harder(scores) if method.score.by_gap else (scores, calls.leads[:count])
        said = classes[scores.argmax(1)]
        novelty_size = 2 * cell_width(source.cut.shape, source.pooling) * (len(classes) + 18)
        return CandidateExit(
            source,
            method,
            cost=self._cost(source, method.score, tables),
            size=stored_bytes(tables) + novelty_size,
            tables=tables if ships else None,
            certainty=method.score.certainty(scores),
            losses=losses_of(self.metric, said, whole, None if truth is None else truth[:count]),
            changed=said != whole,
            lead=leads,
        )

    def _cost(self, source: FeatureSource, score: Score, tables: Tables) -> float:
        port = self.activations.ports[source]
        pool, features = bind_pooling(port, source.pooling)
        run = score.bound_to(tables, features, np.zeros(len(self.targets.classes), np.float32))
        copy = np.empty_like(port.array)

        def pass_through() -> None:
            pool()
            run()
            copy[...] = port.array

        if self.whole_seconds > _SLOW_MODEL:
            return float(seconds([pass_through])[0]) / self.whole_seconds
        return float(shares_after(self.reference, [pass_through])[0])


def exit_tables(candidate: CandidateExit, activations: Activations, targets: HeadTargets) -> dict[str, np.ndarray]:
    source = candidate.source
    examples = targets.at(source).on(activations.features[source])
    head = candidate.tables or candidate.method.fit(examples)
    assert head is not None  # it was fitted on fewer samples before
    unreserved = targets.on(activations.features[source], ~targets.reserved)
    novelty = fit_novelty(unreserved, cell_width(source.cut.shape, source.pooling))
    return as_stored({**prefixed("score", head), **prefixed("novelty", novelty)})
