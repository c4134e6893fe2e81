"""Candidate exits: a head at a cut, with its cost and its cross-validated record on the fitting samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._bound import losses_of
from edge_pad._engine import Score, bind_pooling, cell_width, gaps
from edge_pad._format import Tables, as_stored, prefixed, stored_bytes
from edge_pad_converter._fit.logistic import fit_logistic
from edge_pad_converter._fit.methods import Method
from edge_pad_converter._fit.priors import fit_novelty
from edge_pad_converter._fit.targets import HeadTargets
from edge_pad_converter._graph import seconds
from edge_pad_converter._prepare import Activations, FeatureSource, Options, progress

_FOLDS = 4
_ENOUGH_TO_SPARE = 12_000  # from here one fold is enough, and its head ships as it is
_MOST_TRIALS = 6000
_MANY_TRIALS = 4000
_COLD = 1.2  # a head runs just after a stage has taken the cache, so it is slower than in a timing loop


@dataclass(frozen=True, eq=False)
class Candidate:
    source: FeatureSource
    method: Method
    seconds: float  # to pool and score, and to hand the tensor on
    size: int  # bytes of tables
    tables: Tables | None  # None where it is yet to be fitted on all the samples
    certainty: np.ndarray  # for each trial sample, from a head that was not fitted on it
    losses: np.ndarray
    changed: np.ndarray
    lead: np.ndarray  # of the whole model's own answer, in logits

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
            smooth = np.maximum(smooth - chance(self.losses < 0), 0.1 * chance(self.changed))
            return smooth
        # With many samples, the mistakes themselves say something that the smooth curve misses.
        own_weight = 0.5 * count**2 / (count**2 + _MANY_TRIALS**2)
        return (1 - own_weight) * smooth + own_weight * self.losses


def trial_count(samples: int) -> int:
    """The first this many fitting samples are the planner's trials."""
    return min(samples // _FOLDS, _MOST_TRIALS) if samples >= _ENOUGH_TO_SPARE else samples


def _cross_validate(method: Method, features: np.ndarray, targets: HeadTargets) -> tuple[np.ndarray, Tables] | None:
    positions, trials = np.arange(len(features)), trial_count(len(features))
    folds = [positions < trials] if trials < len(features) else [positions % _FOLDS == n for n in range(_FOLDS)]
    scores = np.zeros((trials, len(targets.classes)), np.float32)
    for fold in folds:
        examples = targets.on(features, ~fold)
        tables = method.fit(examples if len(examples.rows) else targets.on(features))
        if tables is None:
            return None
        stored = as_stored(tables)
        scores[fold[:trials]] = method.score.apply(stored, features[fold])
    return scores, stored


def _seconds(source: FeatureSource, score: Score, tables: Tables, activations: Activations, classes: int) -> float:
    port = activations.ports[source]
    pool, features = bind_pooling(port, source.pooling)
    run = score.bound_to(tables, features, np.zeros(classes, np.float32))
    copy = np.empty_like(port.array)
    return _COLD * float(seconds([pool, run, lambda: np.copyto(copy, port.array)], repeats=3).sum())


def candidates(
    sources: list[FeatureSource],
    methods: list[Method],
    activations: Activations,
    targets: HeadTargets,
    options: Options,
) -> list[Candidate]:
    found, trials = [], trial_count(len(activations.answers))
    whole, truth = activations.answers[:trials], None if activations.truth is None else activations.truth[:trials]
    lead = gaps(activations.logits[:trials])
    for source in progress(sources, len(sources), "heads"):
        features = activations.features[source]
        novelty_size = 2 * cell_width(source.cut.shape, source.pooling) * (len(targets.classes) + 18)
        for method in methods:
            if result := _cross_validate(method, features, targets.at(source)):
                ranked, tables = result
                said = targets.classes[ranked.argmax(1)]
                candidate = Candidate(
                    source,
                    method,
                    seconds=_seconds(source, method.score, tables, activations, len(targets.classes)),
                    size=stored_bytes(tables) + novelty_size,
                    tables=tables if trials < len(features) else None,
                    certainty=method.score.certainty(ranked),
                    losses=losses_of(options.metric, said, whole, truth),
                    changed=said != whole,
                    lead=lead,
                )
                found.append(candidate)
    return found


def exit_tables(candidate: Candidate, activations: Activations, targets: HeadTargets) -> dict[str, np.ndarray]:
    source = candidate.source
    examples = targets.at(source).on(activations.features[source])
    head = candidate.tables or candidate.method.fit(examples)
    assert head is not None  # it was fitted on fewer samples before
    unreserved = targets.on(activations.features[source], ~targets.reserved)
    novelty = fit_novelty(unreserved, cell_width(source.cut.shape, source.pooling))
    return as_stored({**prefixed("score", head), **prefixed("novelty", novelty)})
