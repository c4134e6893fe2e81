"""The fitting samples as the scores want them, and the tables of the model's last hidden layer."""

from dataclasses import dataclass, replace

import numpy as np

from edge_pad import _novelty, _spots
from edge_pad._errors import log
from edge_pad._interpreter import Runner
from edge_pad._output import as_logits
from edge_pad._scores import z
from edge_pad._scores._base import Examples
from edge_pad._scores.learned import fit_ridge
from edge_pad._tables import as_stored, prefixed
from edge_pad_converter._activations import Activations, Site
from edge_pad_converter._classifier import Classifier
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
    last_layer: np.ndarray | None  # the model's own weights, from its last hidden layer to the logits

    def at(self, site: Site) -> "Lesson":
        """Where a site has the last hidden layer's channels, the model's last layer is a guess at its head."""
        channels, cells = site.cut.shape[-1], site.pooling.rows * site.pooling.columns
        if self.last_layer is None or self.last_layer.shape[1] != channels:
            return self
        in_cell = np.pad(self.last_layer, ((0, 0), (0, site.width // cells - channels)))
        return replace(self, examples=replace(self.examples, guess=np.tile(in_cell, cells)))

    def on(self, features: np.ndarray, among: np.ndarray | None = None) -> Examples:
        chosen = self.covered if among is None else self.covered[among[self.covered]]
        return replace(self.examples, features=features).subset(chosen)


def _last_layer(model: Classifier, seen: Activations, classes: np.ndarray) -> np.ndarray | None:
    """Found by running it on shuffled activations, which works for any op and any quantization."""
    width, end = seen.hidden.shape[1], model.before_softmax or model.graph.cuts[-1]
    wanted = any(site.cut.shape[-1] == width for site in seen.features)
    if not wanted or model.hidden.size != width or model.hidden.position >= end.position:
        return None
    runner, count = Runner(model.graph.stage(model.hidden.tensor, [end.tensor])), 3 * width + 100
    picks = np.random.default_rng(0).integers(len(seen.hidden), size=(count, width))
    probes, port = np.take_along_axis(seen.hidden, picks, 0), runner.input
    outputs = np.empty((count, end.size), np.float32)
    for probe, output in zip(probes, outputs, strict=True):
        stored = probe if port.array.dtype.kind == "f" else np.rint(probe / port.scale + port.zero)
        port.array[...] = stored.reshape(port.array.shape)
        runner.invoke()
        output[:] = runner.outputs[0].real().ravel()
    logits = as_logits(outputs, model.kind == "probabilities" and not model.before_softmax, floor=1e-6)[:, classes]
    ones = np.ones(count, np.float32)
    return fit_ridge(Examples(probes, logits.argmax(1), ones > 0, logits - logits.mean(1, keepdims=True), ones))[
        "weights"
    ]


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
    return Lesson(
        classes, np.flatnonzero(np.isin(targets, classes)), examples, _last_layer(problem.model, seen, classes)
    )


def final_tables(lesson: Lesson, seen: Activations) -> dict[str, np.ndarray]:
    examples = lesson.on(seen.hidden)
    novelty = _novelty.fit(examples, seen.hidden.shape[1])
    parts = {"prior": z.fit(examples), "novelty": novelty, "spots": _spots.fit(seen.spots)}
    return as_stored({name: t for prefix, tables in parts.items() for name, t in prefixed(prefix, tables).items()})
