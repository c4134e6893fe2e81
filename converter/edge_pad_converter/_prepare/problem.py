"""Everything that is known before the search: the model, its labels and input, and any fitting samples."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from edge_pad._base import EdgePadError, log, warn_of_idle
from edge_pad._bound import samples_needed, sketch, typical_distance
from edge_pad._datasets import Samples, check_labels, classes_of, open_samples, splits_of
from edge_pad._engine import Port, bind_input, open_runner, plain_interpreter
from edge_pad._format import Input
from edge_pad._measure import ready_tensors
from edge_pad._sources import is_video
from edge_pad_converter._graph import CALIBRATION_SAMPLES, Classifier, Graph, analyse, to_float16, to_int8, work_of
from edge_pad_converter._model_files import ModelFile
from edge_pad_converter._prepare.class_names import find_names, numerals, require_classes, usual_orders
from edge_pad_converter._prepare.expectations import expect_without_labels, infer_preprocessing, require_known_size
from edge_pad_converter._prepare.form import form_origins, open_classifier, picture_form
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.split import Subset, given_split, most_held_out, own_split
from edge_pad_converter._prepare.units import check_same_units, commonest_kind, is_picture, keeping_values, with_units
from edge_pad_converter._prepare.wild_rows import without_wild_rows

_SKETCHED = 300


@dataclass(frozen=True)
class Prepared:
    """The model with its labels and input, which is all that a conversion without samples knows."""

    model: Classifier
    labels: list[str]  # none for an embedding model
    input: Input
    origins: dict[str, str]  # for each thing that was found out, where it came from


@dataclass(frozen=True)
class Problem(Prepared):
    unquantized: Classifier | None  # the model as it was given, where --quantize changed it
    fitting: Subset  # in random order
    held_out_count: int  # fitting and planning know no more of the held-out samples than this
    tensors: list[np.ndarray]  # a few fitting samples, ready for the model
    options: Options
    variety: float  # the typical distance between two fitting samples

    def first_samples(self, count: int) -> list[np.ndarray]:
        """The readable ones among so many fitting samples."""
        return [raw for _, raw in self.fitting.samples.read(self.input, self.fitting.positions[:count])]


class Probe:
    """Runs a graph on a problem's raw samples, and shows some of its tensors. With none, it runs the uncut file."""

    def __init__(self, problem: Problem, graph: Graph, tensors: Sequence[int] = ()) -> None:
        tensors = list(dict.fromkeys(tensors))
        self._runner = open_runner(graph.stage(graph.input, tensors) if tensors else graph.content)
        self._fill = bind_input(problem.input, self._runner.input)
        self.input, self.ports = self._runner.input, dict(zip(tensors, self._runner.outputs, strict=False))

    def run(self, raw: np.ndarray) -> Port:
        """Returns the first tensor."""
        self._fill(raw.ravel())
        self._runner.invoke()
        return self._runner.outputs[0]


def own_holdout(data: Any) -> Path | None:
    """The val split, or else the test split, of a folder that holds them beside train."""
    splits = splits_of(Path(data)) if isinstance(data, str | os.PathLike) and os.path.isdir(data) else {}
    return (splits.get("val") or splits.get("test")) if "train" in splits else None


def _part(samples: Samples, labels: list[str], spec: Input, kind: str) -> Subset:
    part = Subset(samples, np.arange(len(samples)), classes_of(samples.tags, labels))
    return part if kind == "8-bit" else without_wild_rows(part, spec)


def _read_units(
    file: ModelFile, model: Classifier, data: Any, samples: Samples, labels: list[str], options: Options
) -> tuple[Input, Subset]:
    """The samples' form and units, and all the usable ones."""
    # A camera's frames get the quick filter, and photographs the one that keeps fine detail from aliasing.
    is_footage = isinstance(data, str | os.PathLike) and is_video(data)
    kind, form = commonest_kind(samples), picture_form(file, model, options, "bilinear" if is_footage else "smooth")
    spec = keeping_values(form, kind) if form else Input(model.shape)
    everything = _part(samples, labels, spec, kind)
    return with_units(spec, kind, everything), everything


def _split(
    data: Subset, holdout: Any, labels: list[str], spec: Input, options: Options, work: float
) -> tuple[Subset, Subset]:
    needed = samples_needed(options.metric, options.budget, options.level) * (len(labels) if options.per_class else 1)
    most = most_held_out(work, needed)
    if holdout is None:
        fitting, held_out = own_split(data, spec, needed, options.seed, most)
        log.info(f"Holding out {len(held_out)} of the samples")
        return fitting, held_out
    samples = open_samples(holdout, spec.tensor_shape, "val")
    if data.classes is None and set(samples.tags or ()) <= set(data.samples.tags or ()):
        samples = replace(samples, tags=None)  # the same foreign classes, which need no second warning
    others = _part(samples, labels, spec, commonest_kind(samples))
    check_same_units(spec, others)
    if len(others) > most:
        log.info(f"Using {most} of the {len(others)} held-out samples, since more would take too long")
    return given_split(data, others, spec, options.seed, most)


def _renumbered(part: Subset, outputs: np.ndarray) -> Subset:
    """Classes that the samples give as numbers are the model's outputs already."""
    if part.classes is None or not any(isinstance(tag, str) for tag in part.samples.tags or ()):
        return part
    return replace(part, classes=outputs[part.classes])


def _check_conversion(file: ModelFile, tensors: list[np.ndarray]) -> None:
    if file.original is not None:
        run = plain_interpreter(file.content)
        ours, theirs = (np.array([np.ravel(f(t)) for t in tensors[:8]], np.float32) for f in (run, file.original))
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


def prepare(file: ModelFile, data: Any, holdout: Any, options: Options) -> tuple[Problem, Subset]:
    """The problem, and the held-out samples."""
    file, model = open_classifier(file)
    log.info("Reading the samples")
    samples = open_samples(data, model.shape, "train")
    names = find_names(file, model.classes, options.labels, samples)
    require_classes(model, named=names is not None or len(set(samples.tags or ())) == model.classes)
    usual = {} if names else usual_orders(samples, model.classes)
    orders = usual or {"as stated": names.value if names else numerals(model.classes)}
    labels = check_labels(next(iter(orders.values())), "The data", model.classes)

    spec, everything = _read_units(file, model, data, samples, labels, options)
    idle = {"placed_by_hand": options.at, "not_pictures": not spec.resize, "not_colour": spec.shape[2:] != (3,)}
    warn_of_idle(options.given, **idle)

    expected = None
    if everything.classes is None:  # before the split, so that a refusal comes at once
        require_known_size(file)
        hint = "Or sort the samples into a folder for each class, and the range is found."
        expected = expect_without_labels(file, model, spec, options, hint)
    fitting, held_out = _split(everything, holdout, labels, spec, options, work_of(model.graph))
    if options.metric == "accuracy_drop" and (fitting.classes is None or held_out.classes is None):
        raise EdgePadError("--max-accuracy-drop needs labelled samples. Without labels, use --max-disagreement.")
    expected = expected or infer_preprocessing(file, model, spec, fitting, orders, bool(usual), options)
    if expected.outputs is not None:
        labels = [labels[number] for number in np.argsort(expected.outputs)]
        fitting, held_out = (_renumbered(part, expected.outputs) for part in (fitting, held_out))

    spec = expected.input
    raws = [raw for _, raw in samples.read(spec, fitting.positions[:CALIBRATION_SAMPLES])]
    tensors = ready_tensors(file.content, spec, raws)
    _check_conversion(file, tensors)
    positions, sketches = sketch(samples, spec, fitting.positions[:_SKETCHED])
    variety = typical_distance(sketches, fitting.truth(positions))
    origins = form_origins(file, model, spec) | expected.origins | ({"class names": names.origin} if names else {})
    problem = Problem(model, labels, spec, origins, None, fitting, held_out.evidence.count, tensors, options, variety)
    if options.quantize:
        problem = replace(problem, model=_quantized(model, tensors, options.quantize), unquantized=model)
    return problem, held_out


def prepare_without_samples(file: ModelFile, options: Options, features_only: bool = False) -> Prepared:
    """With `features_only`, the model's own classes do not matter, and it may have none."""
    if options.quantize == "int8":
        raise EdgePadError("--quantize int8 needs samples, to measure the activations' ranges. Give --data.")
    file, model = open_classifier(file, features_only)
    names = None
    if not features_only:  # lessons are learned at whatever size is used
        names = find_names(file, model.classes, options.labels)
        require_classes(model, named=names is not None)
        require_known_size(file)

    form = picture_form(file, model, options, "bilinear")  # the quick filter, since this is for a camera
    is_signal = len(model.shape) == 2 and model.shape[0] != model.shape[1]  # time steps, each with its channels
    spec = form if form and is_picture(form) and not is_signal else Input(model.shape)
    warn_of_idle(options.given, no_samples=True, not_pictures=not spec.resize, not_colour=spec.shape[2:] != (3,))
    hint = "" if features_only else "Or give labelled pictures as --data, and the range is found."
    expected = expect_without_labels(file, model, spec, options, hint)
    spec = expected.input

    noise = np.random.default_rng(0).uniform(0, 255 if spec.resize else 1, (2, *spec.shape)).astype(np.float32)
    _check_conversion(file, ready_tensors(file.content, spec, list(noise)))
    origins = form_origins(file, model, spec) | expected.origins | ({"class names": names.origin} if names else {})
    labels = names.value if names else [] if model.kind == "embedding" else numerals(model.classes)
    return Prepared(_quantized(model, [], options.quantize) if options.quantize else model, labels, spec, origins)


def progress(items: Iterable[Any], count: int, what: str) -> Iterable[Any]:
    """A bar, shown on a terminal and in a notebook, but not in a log. It is text, which needs no notebook widgets."""
    return tqdm(items, desc=what, total=count, leave=False, disable=False if "ipykernel" in sys.modules else None)
