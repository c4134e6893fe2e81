"""Candidate exits: a head at a site, with its cost and its cross-validated record on the fitting samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad import _novelty
from edge_pad._manifest import Metric
from edge_pad._pooling import bind_pooling, cell_width
from edge_pad._scores import all_scores
from edge_pad._scores._base import Score, gaps
from edge_pad._stats import sigmoid
from edge_pad._tables import Tables, as_stored, prefixed, stored_bytes
from edge_pad_converter import _logistic
from edge_pad_converter._activations import Activations, Site, progress
from edge_pad_converter._options import Options
from edge_pad_converter._priors import Lesson
from edge_pad_converter._profile import seconds

_FOLDS = 4
_ENOUGH_TO_SPARE = 12_000  # from here one fold is enough, and its head ships as it is
_MOST_TRIALS = 6000
_COLD = 1.2  # a head runs just after a stage has taken the cache, so it is slower than in a timing loop


@dataclass(frozen=True, eq=False)
class Candidate:
    site: Site
    score: Score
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
            slopes, intercept = _logistic.fit(columns, event.astype(float))
            return sigmoid(columns @ slopes + intercept)

        smooth = chance(self.losses > 0)
        if (self.losses < 0).any():  # a change is never taken for a sure gain, so that the path starts with no change
            smooth = np.maximum(smooth - chance(self.losses < 0), 0.1 * chance(self.changed))
        trust = 0.5 * count**2 / (count**2 + 4000**2) * (self.losses >= 0).all()
        return (1 - trust) * smooth + trust * self.losses


def losses_of(metric: Metric, said: np.ndarray, whole: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    if metric == "disagreement":
        return (said != whole).astype(np.int8)
    return (whole == truth).astype(np.int8) - (said == truth)


def scores_for(options: Options) -> list[Score]:
    """The paper's scores never won a plan on their own merit, so `auto` does not spend time on them."""
    return [s for s in all_scores().values() if s.option == options.score or (options.score == "auto" and s.by_gap)]


def trial_count(samples: int) -> int:
    """The first this many fitting samples are the planner's trials."""
    return min(samples // _FOLDS, _MOST_TRIALS) if samples >= _ENOUGH_TO_SPARE else samples


def _cross_validate(score: Score, features: np.ndarray, lesson: Lesson) -> tuple[np.ndarray, Tables] | None:
    positions, trials = np.arange(len(features)), trial_count(len(features))
    folds = [positions < trials] if trials < len(features) else [positions % _FOLDS == n for n in range(_FOLDS)]
    scores = np.zeros((trials, len(lesson.classes)), np.float32)
    for fold in folds:
        examples = lesson.on(features, ~fold)
        tables = score.fit(examples if len(examples.rows) else lesson.on(features))
        if tables is None:
            return None
        stored = as_stored(tables)
        scores[fold[:trials]] = score.apply(stored, features[fold])
    return scores, stored


def _seconds(site: Site, score: Score, tables: Tables, seen: Activations, classes: int) -> float:
    port = seen.ports[site]
    pool, features = bind_pooling(port, site.pooling)
    run = score.bound_to(tables, features, np.zeros(classes, np.float32))
    copy = np.empty_like(port.array)
    return _COLD * float(seconds([pool, run, lambda: np.copyto(copy, port.array)], repeats=3).sum())


def candidates(
    sites: list[Site], scores: list[Score], seen: Activations, lesson: Lesson, options: Options
) -> list[Candidate]:
    found, trials = [], trial_count(len(seen.answers))
    whole, truth = seen.answers[:trials], None if seen.truth is None else seen.truth[:trials]
    lead = gaps(seen.logits[:trials])
    for site in progress(sites, len(sites), "heads"):
        features = seen.features[site]
        novelty_size = 2 * cell_width(site.cut.shape, site.pooling) * (len(lesson.classes) + 18)
        for score in scores:
            if result := _cross_validate(score, features, lesson.at(site)):
                ranked, tables = result
                said = lesson.classes[ranked.argmax(1)]
                found.append(Candidate(
                    site, score, _seconds(site, score, tables, seen, len(lesson.classes)),
                    stored_bytes(tables) + novelty_size, tables if trials < len(features) else None,
                    score.certainty(ranked), losses_of(options.metric, said, whole, truth), said != whole, lead,
                ))  # fmt: skip
    return found


def exit_tables(candidate: Candidate, seen: Activations, lesson: Lesson) -> dict[str, np.ndarray]:
    site = candidate.site
    examples = lesson.at(site).on(seen.features[site])
    head = candidate.tables or candidate.score.fit(examples)
    assert head is not None  # it was fitted on fewer samples before
    novelty = _novelty.fit(examples, cell_width(site.cut.shape, site.pooling))
    return as_stored({**prefixed("score", head), **prefixed("novelty", novelty)})
