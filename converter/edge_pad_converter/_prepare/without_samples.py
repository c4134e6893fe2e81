"""The model's labels and input where there are no samples to check them on."""

from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, warn_of_idle
from edge_pad._format import Input
from edge_pad._measure import ready_tensors
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import Source
from edge_pad_converter._prepare.class_names import find_names, numerals, require_classes
from edge_pad_converter._prepare.expectations import expect_without_labels, require_known_size
from edge_pad_converter._prepare.form import form_origins, open_classifier, picture_form
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.problem import check_conversion, quantized
from edge_pad_converter._prepare.units import is_picture


@dataclass(frozen=True)
class Prepared:
    model: Classifier
    labels: list[str]  # none for an embedding model
    input: Input
    origins: dict[str, str]  # for each thing that was found out, where it came from


def prepare_without_samples(source: Source, options: Options, features_only: bool = False) -> Prepared:
    """With `features_only`, the model's own classes do not matter, and it may have none."""
    if options.quantize == "int8":
        raise EdgePadError("--quantize int8 needs samples, to measure the activations' ranges. Give --data.")
    source, model = open_classifier(source, features_only)
    names = None
    if not features_only:  # lessons are learned at whatever size is used
        names = find_names(source, model.classes, options.labels)
        require_classes(model, named=names is not None)
        require_known_size(source)

    form = picture_form(source, model, options, "bilinear")  # the quick filter, since this is for a camera
    is_signal = len(model.shape) == 2 and model.shape[0] != model.shape[1]  # time steps, each with its channels
    spec = form if form and is_picture(form) and not is_signal else Input(model.shape)
    warn_of_idle(options.given, no_samples=True, not_pictures=not spec.resize, not_colour=spec.shape[2:] != (3,))
    hint = "" if features_only else "Or give labelled pictures as --data, and the range is found."
    expected = expect_without_labels(source, model, spec, options, hint)
    spec = expected.input

    noise = np.random.default_rng(0).uniform(0, 255 if spec.resize else 1, (2, *spec.shape)).astype(np.float32)
    check_conversion(source, ready_tensors(source.content, spec, list(noise)))
    origins = form_origins(source, model, spec) | expected.origins | ({"class names": names.origin} if names else {})
    labels = names.value if names else [] if model.kind == "embedding" else numerals(model.classes)
    return Prepared(quantized(model, [], options.quantize) if options.quantize else model, labels, spec, origins)
