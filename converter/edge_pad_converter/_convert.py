"""The converter's data flow: model and samples, problem, draft plans, trace, certified bundle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edge_pad import _base
from edge_pad._base import EdgePadError, PathLike, as_share, import_extra, log, require_choice
from edge_pad._families import FAMILIES
from edge_pad._format import Bundle, Filter, Notes, Resize
from edge_pad._model import not_multi_label
from edge_pad_converter._certify import Trace, caveats, certify, held_out_speed, trace_held_out, why_no_exits
from edge_pad_converter._detect import as_detector, class_list, convert_detector, watching_labels
from edge_pad_converter._graph import analyse
from edge_pad_converter._model_files import ModelFile, for_engine, open_model
from edge_pad_converter._plan import Proposal, search
from edge_pad_converter._prepare import Options, Problem, own_holdout, prepare, prepare_without_samples
from edge_pad_converter._write import Conversion, bare_bundle, build_bundle, held_out_summary, summarise

_FEWEST_FOR_EXITS = 20  # fitting samples
_REPORT_PAGE = "edge_pad_converter._write.report"

_Subjects = tuple[Problem, Bundle, Proposal, Trace]  # what the report tells of


def convert(
    model: Any,
    data: Any = None,
    output: PathLike | None = None,
    *,
    holdout: Any = None,
    labels: PathLike | Sequence[str] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    resize: Resize | None = None,
    quantize: str | None = None,
    max_disagreement: float | str | None = None,
    max_accuracy_drop: float | str | None = None,
    confidence: float | str = 0.95,
    per_class: bool = False,
    max_slowdown: float | None = None,
    at: str | Sequence[str] | None = None,
    score: str = "auto",
    threshold: float | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    allow_code: bool = False,
    effort: str = "full",
    filter: Filter | None = None,
    model_order: str | None = None,
    engine: str | None = None,
    size: int | Sequence[int] | None = None,
    classes: str | Sequence[str] | None = None,
    family: str | None = None,
) -> Conversion:
    """Make a bundle from a classifier or a detector. The options are those of `edge-pad convert`; see docs/commands.md.

    Args:
        model: A Keras model, or the path of a .keras, .h5, .tflite or .onnx file, a SavedModel, or a zip of one.
        data: Samples to fit on: a path, an array, a pair (x, y), an iterable or a tf.data set. Without any,
            the bundle has no exits, but it streams.
        output: Where to write the bundle. Without it, call `save` on the result.
        holdout: Samples that the model was not trained on, to certify the bound. By default, a part of `data`.
        classes: Those that a detector or a multi-label model is to watch, over a score of `threshold`.
    """
    wanted = class_list(classes)
    options = Options(
        labels=labels, mean=mean, std=std, resize=resize, filter=filter, model_order=model_order,
        max_disagreement=as_share("--max-disagreement", max_disagreement),
        max_accuracy_drop=as_share("--max-accuracy-drop", max_accuracy_drop),
        level=as_share("--confidence", confidence), per_class=per_class, max_slowdown=max_slowdown,
        at=(at,) if isinstance(at, str) else tuple(at or ()), score=score, threshold=threshold if at else None,
        quantize=quantize, effort=effort, seed=seed,
    )  # fmt: skip
    require_choice("--engine", engine, (None, "litert", "onnx"))
    require_choice("--family", family, (None, *FAMILIES))
    _base.check_outputs((output, report), (model, data, holdout, labels))
    if output:
        _base.check_replaceable(output, "a bundle")
    if report:
        _base.check_replaceable(report, "a report")
    if data is None:
        _refuse_what_needs_samples(options, holdout, report)
    page = report and import_extra(_REPORT_PAGE, "convert", "--report needs the convert extra")  # before the long part
    opened = open_model(model, allow_code)
    _base.check_outputs((output, report), opened.companions)
    file, subjects = for_engine(opened, engine, data, size), None
    if found := as_detector(opened, file, family, bool(wanted)):
        if data is not None:
            raise EdgePadError("A detector needs no samples, since its cuts are exact. Leave out --data.")
        conversion = convert_detector(*found, options, wanted, as_share("--threshold", threshold))
    else:
        _refuse_for_a_classifier(file, family, threshold is not None and not at, bool(wanted))
        if data is None:
            conversion = _without_samples(file, options)
        else:
            held_out = own_holdout(data) if holdout is None else holdout
            conversion, subjects = _with_samples(file, data, held_out, options)
        if wanted:
            conversion = watching_labels(conversion, wanted, as_share("--threshold", threshold))
    if output:
        conversion.save(output)
    if report and page and subjects:
        _base.write_whole(report, page.render(conversion.summary, *subjects).encode())
    return conversion


def _refuse_for_a_classifier(file: ModelFile, family: str | None, has_threshold: bool, has_classes: bool) -> None:
    if family:
        raise EdgePadError("--family is for a detector, and this model's output is not a detector's. Leave it out.")
    if has_classes and not analyse(file.content).sigmoids:
        raise not_multi_label()
    if has_threshold and not has_classes:
        raise EdgePadError(
            "For a classifier, --threshold takes a finite number from 0 up, with one --at LAYER and a --score. For a "
            "multi-label model it goes with --classes."
        )


def _refuse_what_needs_samples(options: Options, holdout: Any, report: PathLike | None) -> None:
    given = {
        "--holdout": holdout is not None,
        "--at": options.at,
        "--per-class": options.per_class,
        "--max-accuracy-drop": options.max_accuracy_drop,
        "--report": report,
    }
    for flag, value in given.items():
        if value:
            raise EdgePadError(f"{flag} needs samples to fit on. Give --data, or leave out {flag}.")


def _without_samples(file: ModelFile, options: Options) -> Conversion:
    prepared = prepare_without_samples(file, options)
    bundle = bare_bundle(prepared.model, prepared.labels, prepared.input, options)
    return Conversion(summarise(file.name, prepared.origins, bundle), bundle)


def _with_samples(file: ModelFile, data: Any, holdout: Any, options: Options) -> tuple[Conversion, _Subjects]:
    problem, held_out = prepare(file, data, holdout, options)
    with_exits = len(problem.fitting) >= _FEWEST_FOR_EXITS or bool(options.at)
    proposal = search(problem, with_exits and not problem.model.sigmoids)
    log.info(f"Certifying on {len(held_out)} held-out samples")
    trace = trace_held_out(problem, proposal, held_out)
    bundle, speed = _finish(problem, proposal, trace, own_split=holdout is None)
    summary = summarise(file.name, problem.origins, bundle, speed) | held_out_summary(problem, bundle, trace)
    return Conversion(summary, bundle), (problem, bundle, proposal, trace)


def _finish(problem: Problem, proposal: Proposal, trace: Trace, own_split: bool) -> tuple[Bundle, dict[str, Any]]:
    """The bundle to ship, and its measured speed. Exits that turn out to lose time are dropped."""
    certificate, whole = certify(proposal, trace, problem.options), problem.model.graph.content
    reason = why_no_exits(problem, proposal, trace, certificate, own_split)
    uncut = proposal.uncut, certificate.without_exits()
    network, certificate = uncut if certificate.plan is None else (proposal.network, certificate)
    speed = held_out_speed(build_bundle(network, certificate, whole), trace)
    if not reason and not problem.options.at and speed["speedup"] < 1:
        reason = f"No exit pays: the best plan ran at {speed['speedup']:.2f} times the whole model's speed."
        network, certificate = uncut
        speed = held_out_speed(build_bundle(network, certificate, whole), trace)
    notes = Notes(caveats(trace), reason, speed["speedup"], speed["hardware"])
    bundle = build_bundle(network, certificate, whole, notes)
    return replace(bundle, manifest=bundle.manifest.certified_on_own_split()) if own_split else bundle, speed
