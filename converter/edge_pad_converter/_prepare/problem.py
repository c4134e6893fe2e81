"""Everything that is settled before the search: the model, its labels and input, and the fitting samples."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._bound import samples_needed
from edge_pad._data import Samples, check_labels, classes_of, open_samples, parse_labels, read_labels
from edge_pad._format import Input
from edge_pad._measure import plain_interpreter, ready_tensors
from edge_pad_converter._graph import CALIBRATION_SAMPLES, Classifier, analyse, to_float16, to_int8
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.pixel_range import TRIAL_SAMPLES, choose_pixel_range, with_statistics
from edge_pad_converter._prepare.split import Part, given_split, own_split
from edge_pad_converter._sources import Source


@dataclass(frozen=True)
class Problem:
    name: str
    model: Classifier
    unquantized: Classifier | None  # the model as it was given, where --quantize changed it
    labels: list[str]
    input: Input
    fitting: Part  # in random order
    held_out_count: int  # fitting and planning know no more of the held-out samples than this
    tensors: list[np.ndarray]  # a few fitting samples, ready for the model
    options: Options


def _labels(source: Source, samples: Samples, count: int, given: Any) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return read_labels(given, count)
    if given is not None:
        return check_labels([str(label) for label in given], "The list of labels", count)
    if source.labels is not None:
        return parse_labels(source.labels, f"The labels file in {source.name}", count)
    names = sorted({tag for tag in samples.tags or () if isinstance(tag, str)})  # Keras numbers folders in this order
    if len(names) == count:
        return sorted(names, key=int) if all(name.isdecimal() for name in names) else names
    return [str(index) for index in range(count)]


def _part(samples: Samples, labels: list[str]) -> Part:
    return Part(samples, np.arange(len(samples)), classes_of(samples.tags, labels))


def _blank_input(model: Classifier, samples: Samples, options: Options) -> Input:
    """Samples are pictures, which may be resized, if the model's input has that form and the data is pixels."""
    if len(model.shape) == 2 or model.shape[2:] in ((1,), (3,)):
        first = samples.get(0)
        if isinstance(first, str | os.PathLike) and not str(first).lower().endswith(".npy"):
            return Input(model.shape, resize=options.resize, filter=options.filter)
        values = np.concatenate(
            [raw.ravel() for _, raw in _head(samples, Input(model.shape, resize=options.resize, filter=options.filter))]
        )
        if values.min() >= 0 and (values.max() <= 1 or (values.max() <= 255 and not (values % 1).any())):
            return Input(model.shape, resize=options.resize, filter=options.filter)
    return Input(model.shape)


def _head(samples: Samples, spec: Input) -> list[tuple[int, np.ndarray]]:
    return list(samples.read(spec, range(0, len(samples), len(samples) // 16 + 1)))


def _normalised(source: Source, model: Classifier, spec: Input, fitting: Part, options: Options) -> Input:
    if options.mean is not None or options.std is not None:
        mean, std = 0 if options.mean is None else options.mean, 1 if options.std is None else options.std
        return with_statistics(spec, mean, std)
    if source.normalisation:
        log.info(f"Normalisation from the model's metadata: mean and std {source.normalisation}")
        return with_statistics(spec, *source.normalisation)
    positions, raws = zip(*fitting.samples.read(spec, fitting.positions[:TRIAL_SAMPLES]), strict=True)
    return choose_pixel_range(model, spec, raws, fitting.truth(np.array(positions)))


def _check_conversion(source: Source, tensors: list[np.ndarray]) -> None:
    if source.original is not None:
        run = plain_interpreter(source.content)
        ours, theirs = (np.array([np.ravel(f(t)) for t in tensors[:8]], np.float32) for f in (run, source.original))
        error = np.abs(ours - theirs).max()
        if not error <= 0.02 * max(1.0, np.abs(theirs).max()):
            raise EdgePadError(
                f"The TFLite model's outputs differ from the Keras model's by up to {error:.3g}. Check for NaN "
                "weights, and for layers that stay random at inference."
            )


def _quantized(model: Classifier, tensors: list[np.ndarray], kind: str) -> Classifier:
    if not model.graph.is_float:
        raise EdgePadError("The model is already quantized. Leave out --quantize.")
    log.info(f"Quantizing to {kind}")
    return analyse(to_int8(model.graph.content, tensors) if kind == "int8" else to_float16(model.graph))


def pose(source: Source, data: Any, holdout: Any, options: Options) -> tuple[Problem, Part]:
    """The problem, and the held-out samples."""
    model = analyse(source.content)
    log.info("Reading the samples")
    samples = open_samples(data, model.shape)
    if model.output_size == 1 and model.kind == "logits" and not options.labels and len(set(samples.tags or ())) != 2:
        raise EdgePadError(
            "The model has one linear output, as in regression. If that is the logit of two classes, name them with "
            "--labels."
        )
    labels = _labels(source, samples, model.classes, options.labels)
    spec = _blank_input(model, samples, options)
    if holdout is None:
        needed = samples_needed(options.metric, options.budget, options.level)
        needed *= model.classes if options.per_class else 1
        fitting, held_out = own_split(_part(samples, labels), spec, needed, options.seed)
        log.warning(
            f"Holding out {len(held_out)} of the samples. If the model was trained on them, the bound is too hopeful: "
            "give samples that it has never seen as --holdout."
        )
    else:
        fitting, others = _part(samples, labels), open_samples(holdout, model.shape)
        if fitting.classes is None and set(others.tags or ()) <= set(samples.tags or ()):
            others = replace(others, tags=None)  # the same foreign classes, which need no second warning
        fitting, held_out = given_split(fitting, _part(others, labels), spec, options.seed)
    if options.metric == "accuracy_drop" and (fitting.classes is None or held_out.classes is None):
        raise EdgePadError("--max-accuracy-drop needs labelled samples. Without labels, use --max-disagreement.")
    spec = _normalised(source, model, spec, fitting, options)
    raws = [raw for _, raw in samples.read(spec, fitting.positions[:CALIBRATION_SAMPLES])]
    tensors = ready_tensors(source.content, spec, raws)
    _check_conversion(source, tensors)
    problem = Problem(source.name, model, None, labels, spec, fitting, len(held_out), tensors, options)
    if options.quantize:
        problem = replace(problem, model=_quantized(model, tensors, options.quantize), unquantized=model)
    return problem, held_out
