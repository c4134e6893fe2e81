"""The converter's data flow: model and samples, problem, draft plans, trace, certified bundle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_pad._base import PathLike, check_writable, log, write_whole
from edge_pad._bound import samples_needed
from edge_pad._format import Bundle, Filter, Resize
from edge_pad._measure import compare, draw
from edge_pad._model import Model
from edge_pad_converter._certify import Trace, certify, groups_of, in_use, trace_held_out
from edge_pad_converter._plan import Proposal, search
from edge_pad_converter._prepare import Options, Problem, pose
from edge_pad_converter._sources import open_model
from edge_pad_converter._write import Conversion, build_bundle, load_renderer, summarise


def convert(
    model: Any,
    data: Any,
    output: PathLike | None = None,
    *,
    holdout: Any = None,
    labels: PathLike | Sequence[str] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    resize: Resize = "squash",
    quantize: str | None = None,
    max_disagreement: float | None = None,
    max_accuracy_drop: float | None = None,
    confidence: float = 0.95,
    per_class: bool = False,
    max_slowdown: float = 1.4,
    at: str | Sequence[str] | None = None,
    score: str = "auto",
    threshold: float | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    allow_code: bool = False,
    effort: str = "full",
    filter: Filter = "smooth",
    model_order: str | None = None,
) -> Conversion:
    """Make an early-exit bundle. The options are those of `edge-pad convert`; see docs/commands.md.

    Args:
        model: A Keras model, or the path of a .keras, .h5 or .tflite file, a SavedModel, or a zip that holds one.
        data: Samples to fit on: a path, an array, a pair (x, y), an iterable or a tf.data set.
        output: Where to write the bundle. Without it, call `save` on the result.
        holdout: Samples that the model was not trained on, to certify the bound. By default, a part of `data`.
    """
    options = Options(
        labels, mean, std, resize, quantize, max_disagreement, max_accuracy_drop, confidence, per_class, max_slowdown,
        (at,) if isinstance(at, str) else tuple(at or ()), score, threshold, seed, effort, filter, model_order,
    )  # fmt: skip
    for path in (output, report):
        if path:
            check_writable(path)
    if report:
        render = load_renderer()  # it needs the convert extra, so fail before the long part
    problem, held_out = pose(open_model(model, allow_code), data, holdout, options)
    too_few = _too_few(options, len(held_out), split_by_us=holdout is None)
    proposal = search(problem, with_exits=not too_few)
    log.info(f"Certifying on {len(held_out)} held-out samples")
    trace = trace_held_out(problem, proposal, held_out)
    certificate, whole = certify(proposal, trace, options), problem.model.graph.content
    bundle = build_bundle(proposal.network, certificate, whole)
    reason = too_few or _why_no_exits(bundle, proposal, trace, problem)
    if reason:
        bundle = build_bundle(proposal.uncut, certificate.without_exits(), whole)
    speed = _speed(bundle, problem, trace)
    if not reason and not options.at and speed["speedup"] < 1:
        reason = f"No exit pays: the best plan ran at {speed['speedup']:.2f} times the whole model's speed."
        bundle = build_bundle(proposal.uncut, certificate.without_exits(), whole)
        speed = _speed(bundle, problem, trace)
    replay, taken = in_use(bundle.manifest, trace)
    conversion = Conversion(summarise(problem, bundle, trace, replay.answers(taken), speed, reason), bundle)
    if output:
        conversion.save(output)
    if report:
        write_whole(report, render(conversion.summary, problem, bundle, proposal, trace).encode())
    return conversion


def _too_few(options: Options, count: int, split_by_us: bool = False, of: str = "") -> str | None:
    needed = samples_needed(options.metric, options.budget, options.level)
    if count >= needed or options.threshold is not None:
        return None
    return (
        f"Too few samples: a bound of {100 * options.budget:g}% at {100 * options.level:g}% confidence needs at "
        f"least {needed} held-out samples{of}, and there are {count}. "
        + (f"Give {2 * needed} or more different samples as --data, or allow more." if split_by_us else "Add samples.")
    )


def _why_no_exits(bundle: Bundle, proposal: Proposal, trace: Trace, problem: Problem) -> str | None:
    options = problem.options
    if Model(bundle).exits:
        return None
    if not proposal.drafts:
        return "No exit pays: checking would cost more time than the skipped layers take."
    if options.per_class:
        groups = groups_of(options, trace.final.answers, trace.truth)
        present = np.union1d(groups, groups_of(options, proposal.answers, proposal.truth))
        rarest = min(present, key=lambda group: np.sum(groups == group))
        if reason := _too_few(options, int(np.sum(groups == rarest)), of=f" of {problem.labels[rarest]!r}"):
            return reason
    return _too_few(options, len(trace.positions)) or (
        "No exit pays within the bound. More held-out samples, or a larger budget, may let one through."
    )


def _speed(bundle: Bundle, problem: Problem, trace: Trace) -> dict[str, Any]:
    raws = draw(trace.samples, problem.input, 1000, trace.positions.tolist())
    return compare(Model(bundle), raws, seconds=1.0)
