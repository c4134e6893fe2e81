"""The fitting samples as the scores want them, and the tables of the model's last hidden layer."""

from dataclasses import dataclass, replace

import numpy as np

from edge_pad._base import log
from edge_pad._engine import open_runner
from edge_pad._format import as_stored, prefixed
from edge_pad_converter._fit.heads import Examples, fit_means_and_sigmas, fit_ridge
from edge_pad_converter._fit.novelty import fit_novelty, fit_spots, reserve
from edge_pad_converter._graph import Classifier
from edge_pad_converter._prepare import Activations, FeatureSource, Problem

LABEL_BOOST = 4.0  # logits added to the true class, where accuracy rather than agreement is bounded
_ALWAYS_COVERED = 0.003  # a class with this share of the samples gets a table even beyond the allowance


def table_allowance(problem: Problem) -> int:
    """Bytes for all tables and heads, less a little for their files' headers."""
    return int(0.96 * max(500_000, len(problem.model.graph.content) / 10))


@dataclass(frozen=True)
class HeadTargets:
    """What heads are to learn, for any features."""

    classes: np.ndarray  # those that get a row in the tables
    covered: np.ndarray  # the positions of the samples of those classes
    examples: Examples  # of all the samples; rows are meaningless outside `covered`
    reserved: np.ndarray  # bool: the samples that novelty tables leave out, so that they can show what is usual
    last_layer: np.ndarray | None  # the model's own weights, from its last hidden layer to the logits

    def at(self, source: FeatureSource) -> "HeadTargets":
        """Where a source has the last hidden layer's channels, the model's last layer is a guess at its head."""
        channels, cells = source.cut.shape[-1], source.pooling.rows * source.pooling.columns
        if self.last_layer is None or self.last_layer.shape[1] != channels:
            return self
        in_cell = np.pad(self.last_layer, ((0, 0), (0, source.width // cells - channels)))
        return replace(self, examples=replace(self.examples, guess=np.tile(in_cell, cells)))

    def on(self, features: np.ndarray, among: np.ndarray | None = None) -> Examples:
        chosen = self.covered if among is None else self.covered[among[self.covered]]
        return replace(self.examples, features=features).subset(chosen)


def _last_layer(model: Classifier, activations: Activations, classes: np.ndarray) -> np.ndarray | None:
    """Found by running it on shuffled activations, which works for any op and any quantization."""
    width, end = activations.hidden.shape[1], model.before_softmax or model.graph.cuts[-1]
    wanted = any(source.cut.shape[-1] == width for source in activations.features)
    if not wanted or model.hidden.size != width or model.hidden.position >= end.position:
        return None
    runner, count = open_runner(model.graph.stage(model.hidden.tensor, [end.tensor])), 3 * width + 100
    picks = np.random.default_rng(0).integers(len(activations.hidden), size=(count, width))
    probes, port = np.take_along_axis(activations.hidden, picks, 0), runner.input
    outputs = np.empty((count, end.size), np.float32)
    for probe, output in zip(probes, outputs, strict=True):
        stored = probe if port.array.dtype.kind == "f" else np.rint(probe / port.scale + port.zero)
        port.array[...] = stored.reshape(port.array.shape)
        runner.invoke()
        output[:] = runner.outputs[0].real().ravel()
    logits = model.as_logits(outputs)[:, classes]
    ones = np.ones(count, np.float32)
    examples = Examples(probes, logits.argmax(1), ones > 0, logits - logits.mean(1, keepdims=True), ones)
    return fit_ridge(examples)["weights"]


def head_targets(problem: Problem, activations: Activations) -> HeadTargets:
    count = len(activations.answers)
    wanted, logits = activations.answers, activations.logits
    typical = np.ones(count, bool) if activations.truth is None else activations.answers == activations.truth
    if problem.options.metric == "accuracy_drop" and activations.truth is not None:
        wanted, logits = activations.truth, logits.copy()
        logits[np.arange(count), wanted] += LABEL_BOOST
    sizes = np.bincount(wanted, minlength=problem.model.classes)
    affordable = table_allowance(problem) // 2 // (6 * activations.hidden.shape[1])
    room = max(affordable, int((sizes >= _ALWAYS_COVERED * count).sum()))
    classes = np.sort(np.argsort(-sizes, kind="stable")[: min(max(room, 2), np.count_nonzero(sizes))])
    if len(classes) < len(sizes):
        log.warning(
            f"{len(classes)} of the {len(sizes)} classes have tables; the others have few samples or none. Exits never "
            "answer those, and inputs of them may be flagged as unknown."
        )
    # Rare classes weigh as much as common ones, up to a limit that keeps a stray sample from ruling the fit.
    weights = np.minimum(count / (len(classes) * sizes[wanted]), 10).astype(np.float32)
    logits = logits[:, classes] - logits[:, classes].mean(1, keepdims=True)
    rows = np.searchsorted(classes, wanted)
    examples = Examples(activations.hidden, rows, typical, logits, weights / weights.mean(), problem.options.seed)
    covered = np.flatnonzero(np.isin(wanted, classes))
    return HeadTargets(classes, covered, examples, reserve(wanted), _last_layer(problem.model, activations, classes))


def final_tables(targets: HeadTargets, activations: Activations) -> dict[str, np.ndarray]:
    examples = targets.on(activations.hidden)
    novelty = fit_novelty(targets.on(activations.hidden, ~targets.reserved), activations.hidden.shape[1])
    parts = {"prior": fit_means_and_sigmas(examples), "novelty": novelty, "spots": fit_spots(activations.spots)}
    return as_stored({name: t for prefix, tables in parts.items() for name, t in prefixed(prefix, tables).items()})
