"""The fitting samples as the scores want them, and the tables of the model's last hidden layer."""

from dataclasses import dataclass, replace

import numpy as np

from edge_pad import _novelty, _spots
from edge_pad._errors import log
from edge_pad._scores import z
from edge_pad._scores._base import Examples
from edge_pad._tables import as_stored, prefixed
from edge_pad_converter._activations import Activations
from edge_pad_converter._problem import Problem

_LABEL_BOOST = 4.0  # logits added to the true class, where accuracy rather than agreement is bounded
_ALWAYS_COVERED = 0.003  # a class with this share of the samples gets a table even beyond the allowance


def table_allowance(problem: Problem) -> int:
    """Bytes for all tables and heads, less a little for their files' headers."""
    return int(0.96 * max(500_000, len(problem.model.graph.content) / 10))


@dataclass(frozen=True)
class Lesson:
    """What heads are to learn, for any features."""

    classes: np.ndarray  # those that get a row in the tables
    covered: np.ndarray  # the positions of the samples of those classes
    examples: Examples  # of all the samples; rows are meaningless outside `covered`

    def on(self, features: np.ndarray, among: np.ndarray | None = None) -> Examples:
        chosen = self.covered if among is None else self.covered[among[self.covered]]
        return replace(self.examples, features=features).subset(chosen)


def lesson(problem: Problem, seen: Activations) -> Lesson:
    count = len(seen.answers)
    targets, logits = seen.answers, seen.logits
    typical = np.ones(count, bool) if seen.truth is None else seen.answers == seen.truth
    if problem.options.metric == "accuracy_drop" and seen.truth is not None:
        targets, logits = seen.truth, logits.copy()
        logits[np.arange(count), targets] += _LABEL_BOOST
    sizes = np.bincount(targets, minlength=problem.model.classes)
    room = max(
        table_allowance(problem) // 2 // (6 * seen.hidden.shape[1]), int((sizes >= _ALWAYS_COVERED * count).sum())
    )
    classes = np.sort(np.argsort(-sizes, kind="stable")[: min(max(room, 2), np.count_nonzero(sizes))])
    if len(classes) < len(sizes):
        log.warning(
            f"{len(classes)} of the {len(sizes)} classes have tables; the others have few samples or none. Exits never "
            "answer those, and inputs of them may be flagged as unknown."
        )
    # Rare classes weigh as much as common ones, up to a limit that keeps a stray sample from ruling the fit.
    weights = np.minimum(count / (len(classes) * sizes[targets]), 10).astype(np.float32)
    logits = logits[:, classes] - logits[:, classes].mean(1, keepdims=True)
    rows = np.searchsorted(classes, targets)
    examples = Examples(seen.hidden, rows, typical, logits, weights / weights.mean(), problem.options.seed)
    return Lesson(classes, np.flatnonzero(np.isin(targets, classes)), examples)


def final_tables(lesson: Lesson, seen: Activations) -> dict[str, np.ndarray]:
    examples = lesson.on(seen.hidden)
    novelty = _novelty.fit(examples, seen.hidden.shape[1])
    parts = {"prior": z.fit(examples), "novelty": novelty, "spots": _spots.fit(seen.spots)}
    return as_stored({name: t for prefix, tables in parts.items() for name, t in prefixed(prefix, tables).items()})
