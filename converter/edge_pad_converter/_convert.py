"""The converter's data flow: model and samples, problem, draft plans, trace, certified bundle."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from msgspec import structs

from edge_pad._base import (
    EdgePadError,
    PathLike,
    as_share,
    check_outputs,
    check_replaceable,
    log,
    require_choice,
    write_whole,
)
from edge_pad._format import Bundle, Family, Filter, Notes, Resize
from edge_pad._measure import describe
from edge_pad._model import ClassifierModel, require_sigmoids
from edge_pad._sources import is_video
from edge_pad_converter._certify import Trace, caveats, certify, held_out_speed, in_use, trace_held_out, why_no_exits
from edge_pad_converter._detect import detector_bundle, recognise, watched_among
from edge_pad_converter._plan import Proposal, search
from edge_pad_converter._prepare import Options, Problem, own_holdout, pose, pose_without_samples
from edge_pad_converter._sources import Source, for_engine, open_model
from edge_pad_converter._write import Conversion, bare_bundle, bare_summary, build_bundle, load_renderer, summarise

_FEWEST_FOR_EXITS = 20  # fitting samples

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
    resize: Resize = "squash",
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
    classes: str | Sequence[str] | None = None,
    family: Family | None = None,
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
    wanted = _class_list(classes)
    options = Options(
        labels=labels, mean=mean, std=std, resize=resize, filter=filter or _usual_filter(data), model_order=model_order,
        max_disagreement=as_share("--max-disagreement", max_disagreement),
        max_accuracy_drop=as_share("--max-accuracy-drop", max_accuracy_drop),
        level=as_share("--confidence", confidence), per_class=per_class, max_slowdown=max_slowdown,
        at=(at,) if isinstance(at, str) else tuple(at or ()), score=score, threshold=threshold if at else None,
        quantize=quantize, effort=effort, seed=seed,
    )  # fmt: skip
    require_choice("--engine", engine, (None, "litert", "onnx"))
    require_choice("--family", family, (None, *get_args(Family)))
    check_outputs((output, report), (model, data, holdout, labels))
    if output:
        check_replaceable(output, "a bundle")
    if report:
        check_replaceable(report, "a report")
    if data is None:
        _refuse_what_needs_samples(options, holdout, report)
    render = load_renderer() if report else None  # it needs the convert extra, so fail before the long part
    source = open_model(model, allow_code)
    check_outputs((output, report), source.companions)
    source, subjects = for_engine(source, engine, data), None
    if detector := recognise(source.content, {}, family, bool(wanted)):
        _refuse_for_a_detector(options, data)
        bundle = detector_bundle(detector, source, options, wanted, threshold)
        conversion = Conversion({"model": source.name, **describe(bundle)}, bundle)
    else:
        _refuse_for_a_classifier(options, family, threshold, wanted)
        if data is None:
            conversion = _without_samples(source, options)
        else:
            conversion, subjects = _with_samples(
                source, data, own_holdout(data) if holdout is None else holdout, options
            )
        if wanted:
            conversion = _watching(conversion, wanted, threshold)
    if output:
        conversion.save(output)
    if report and render and subjects:
        write_whole(report, render(conversion.summary, *subjects).encode())
    return conversion


def _class_list(classes: str | Sequence[str] | None) -> list[str]:
    given = re.split("[,;]", classes) if isinstance(classes, str) else [str(name) for name in classes or ()]
    names = [name.strip() for name in given if name.strip()]
    if given and not names:
        raise EdgePadError("--classes names no class. Give names joined by commas, or leave it out to watch all.")
    return names


def _refuse_for_a_detector(options: Options, data: Any) -> None:
    if data is not None:
        raise EdgePadError("A detector needs no samples: its cuts are exact, and a stream audits itself. Omit --data.")
    if options.quantize:
        raise EdgePadError("--quantize is for a classifier. For an int8 detector, ask its own exporter for one.")


def _refuse_for_a_classifier(options: Options, family: str | None, threshold: float | None, wanted: list[str]) -> None:
    if family:
        raise EdgePadError("--family is for a detector, and this model's output is not a detector's. Leave it out.")
    if threshold is not None and not wanted and not options.at:
        raise EdgePadError(
            "For a classifier, --threshold sets one exit by hand, with one --at LAYER and a --score. For a "
            "multi-label model it goes with --classes."
        )


def _watching(made: Conversion, wanted: list[str], threshold: float | None) -> Conversion:
    """A multi-label model's bundle, which answers for each of these classes."""
    bundle = made._bundle
    assert isinstance(bundle, Bundle)
    require_sigmoids(ClassifierModel(bundle))
    watched = watched_among(bundle.manifest.labels, wanted, threshold)
    bundle = replace(bundle, manifest=structs.replace(bundle.manifest, watched=watched))
    return Conversion(describe(bundle) | made.summary, bundle)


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
    if options.max_disagreement is not None:
        log.warning("--max-disagreement has no effect without samples. A stream takes its own --budget.")
    usual = Options()
    flags = {"--confidence": "level", "--max-slowdown": "max_slowdown", "--score": "score", "--seed": "seed"}
    for flag, name in flags.items():
        if getattr(options, name) != getattr(usual, name):
            log.warning(f"{flag} has no effect without samples, since there are no exits. Give --data.")


def _without_samples(source: Source, options: Options) -> Conversion:
    model, labels, spec, caveat = pose_without_samples(source, options)
    bundle = bare_bundle(model, labels, spec, options, caveat)
    return Conversion(bare_summary(source.name, bundle), bundle)


def _with_samples(source: Source, data: Any, holdout: Any, options: Options) -> tuple[Conversion, _Subjects]:
    problem, held_out = pose(source, data, holdout, options)
    for sentence in options.without_effect(problem.input):
        log.warning(sentence)
    with_exits = len(problem.fitting) >= _FEWEST_FOR_EXITS or bool(options.at)
    proposal = search(problem, with_exits and not problem.model.sigmoids)
    log.info(f"Certifying on {len(held_out)} held-out samples")
    trace = trace_held_out(problem, proposal, held_out)
    bundle, speed = _finish(problem, proposal, trace, own_split=holdout is None)
    replay, taken = in_use(bundle.manifest, trace)
    summary = summarise(problem, bundle, trace, replay.answers(taken), speed)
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
    notes = Notes(caveats(trace, own_split, has_exits=not reason), reason, speed["speedup"], speed["hardware"])
    return build_bundle(network, certificate, whole, notes), speed


def _usual_filter(data: Any) -> Filter:
    """A camera's frames get the quick filter, and photographs the one that keeps fine detail from aliasing."""
    return "bilinear" if data is None or (isinstance(data, str | os.PathLike) and is_video(data)) else "smooth"
