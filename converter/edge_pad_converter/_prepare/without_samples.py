"""The model's labels and input where there are no samples to check them on."""

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._engine import open_runner
from edge_pad._format import Input
from edge_pad._measure import ready_tensors
from edge_pad_converter._graph import Classifier, analyse
from edge_pad_converter._prepare.class_names import numerals, refuse_regression, stated_names
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.pixel_range import (
    WHOLE_RANGE,
    Guess,
    in_channel_orders,
    stated_ranges,
    whole_range,
    with_statistics,
)
from edge_pad_converter._prepare.problem import check_conversion, quantized
from edge_pad_converter._prepare.units import picture_form
from edge_pad_converter._sources import Source

_SMALLEST_PICTURE = 8


def _assumed_range(source: Source, model: Classifier, spec: Input) -> tuple[Guess, str]:
    """With the reason for it."""
    port = open_runner(source.content).input
    if source.usual_range == "0 to 1":
        return Guess("0 to 1", with_statistics(spec, 0, 255)), "as its exporter's models do"
    if port.array.itemsize == 1:
        return Guess(WHOLE_RANGE, whole_range(spec, port)), "as most 8-bit models do"
    if source.usual_range == "0 to 255" or model.rescales:
        return Guess("0 to 255", spec), "since it rescales them itself"
    raise EdgePadError(
        "Without samples, the model's pixel range must be given, since a wrong one spoils its answers in silence.\n"
        "  --mean 127.5 --std 127.5   -1 to 1: MobileNet V1 and V2, Inception, Teachable Machine\n"
        "  --std 255                  0 to 1: models trained on x / 255, Edge Impulse, Ultralytics\n"
        "  --std 1                    0 to 255: EfficientNet, MobileNetV3, and models with a Rescaling layer\n"
        "Or give labelled pictures as --data, and the range is found."
    )


def pose_without_samples(source: Source, options: Options) -> tuple[Classifier, list[str], Input, str | None]:
    """The model, its labels and its input, and a caveat if the pixel range is only assumed."""
    if options.quantize == "int8":
        raise EdgePadError("--quantize int8 needs samples, to measure the activations' ranges. Give --data.")
    model = analyse(source.content)
    names = stated_names(source, model.classes, options.labels)
    refuse_regression(model, named=names is not None)
    form = picture_form(model.shape, options)
    is_picture = form is not None and min(form.shape[:2]) >= _SMALLEST_PICTURE
    is_picture &= len(model.shape) == 3 or model.shape[0] == model.shape[-1]  # otherwise time steps of a signal
    spec = form if form and is_picture else Input(model.shape)
    for sentence in options.without_effect(spec):
        log.warning(sentence)
    guess, caveat = next(iter(stated_ranges(source, spec, options)), None), None
    if guess is None and is_picture:
        guess, reason = _assumed_range(source, model, spec)
        caveat = f"The model is assumed to take pixels in {guess.name}, {reason}. If not, give --mean and --std."
    spec = in_channel_orders([guess or Guess("the values as they are", spec)], options.model_order, True)[0].input
    noise = np.random.default_rng(0).uniform(0, 255 if is_picture else 1, (2, *spec.shape)).astype(np.float32)
    check_conversion(source, ready_tensors(source.content, spec, list(noise)))
    if options.quantize:
        model = quantized(model, [], options.quantize)
    return model, names or numerals(model.classes), spec, caveat
