"""How a detector takes its pictures: by the flags, by what its file says, or else by its family's habits."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._engine import open_function
from edge_pad._format import Input
from edge_pad_converter._detect.recognition import Recognised
from edge_pad_converter._model_files import Stated
from edge_pad_converter._prepare import Options, check_plausible

_FEWEST_LAYERS = 55  # convolutions in a full YOLO; of a hand-made stand-in the gain tells nothing
_GAIN_FOR_RAW_PIXELS = 0.25  # at most. YOLOX-nano's is 0.03; for normalised pixels it would be 2, and YOLOv8n's is 17


def _per_channel(flag: str, given: float | Sequence[float] | None, usual: float) -> tuple[float, ...]:
    values = np.ravel(usual if given is None else given).astype(float)
    if len(values) not in (1, 3) or not np.isfinite(values).all() or (flag == "--std" and values.min() <= 0):
        raise EdgePadError(f"{flag} takes one number, or one for each of 3 channels, and --std is over 0; not {given}.")
    return tuple(values.tolist())


def _first_gain(detector: Recognised) -> float | None:
    """Training makes a first layer's outputs about as large for any range of pixels, so its gain tells the range."""
    graph, noise = detector.graph, detector.input.array
    convolutions = [op for op in graph.operators if op.kind == "CONV_2D"]
    if len(convolutions) < _FEWEST_LAYERS or noise.dtype.kind != "f":
        return None
    (first,) = open_function(graph.stage(graph.input, convolutions[0].outputs))(noise)
    if first.array.dtype.kind != "f" and first.scale == 1:
        return None  # its scale is not at hand
    return float(np.median(first.real().std(axis=(0, 2, 3) if graph.channels_first else (0, 1, 2))) / noise.std())


def _require_usual_range(detector: Recognised) -> None:
    advice, is_usually_raw = detector.family.other_range_advice, detector.family.input.std == (1.0,)
    if advice and (gain := _first_gain(detector)) and (gain < _GAIN_FOR_RAW_PIXELS) != is_usually_raw:
        raise EdgePadError(advice)


def _with_range(spec: Input, detector: Recognised, stated: Stated, options: Options) -> tuple[Input, str]:
    """With where it came from."""
    port = detector.input
    if options.mean is not None or options.std is not None:
        mean, std = _per_channel("--mean", options.mean, 0), _per_channel("--std", options.std, 1)
        spec = structs.replace(spec, mean=mean, std=std)
        check_plausible(spec, port)
        return spec, "--mean and --std"
    if port.array.itemsize == 1 and (
        detector.family.takes_8_bit_pixels or port.scale == 1
    ):  # its levels are the pixels
        lowest = np.iinfo(port.array.dtype).min
        return structs.replace(spec, mean=(port.zero - lowest,), std=(1 / port.scale,)), "its 8-bit input"
    _require_usual_range(detector)
    if (fact := stated.normalisation) and fact.is_sure and all(len(values) in (1, 3) for values in fact.value):
        return structs.replace(spec, mean=fact.value[0], std=fact.value[1]), fact.origin
    return spec, f"the habits of {detector.family.name}"


def detector_input(detector: Recognised, stated: Stated, options: Options) -> tuple[Input, str]:
    """With where its pixel range came from."""
    if options.resize == "crop":
        raise EdgePadError("A detector must see the whole picture. Give --resize squash or letterbox, or neither.")
    usual, (width, height), shape = detector.family.input, detector.probe.size, detector.input.array.shape
    channels_first = shape[1:3] != (height, width)
    spec = structs.replace(
        usual,
        shape=(height, width, shape[1 if channels_first else 3]),
        channels_first=channels_first,
        resize=options.resize or usual.resize,
        filter=options.filter or usual.filter,
        bgr=options.model_order == "bgr" if options.model_order else usual.bgr,
    )
    return _with_range(spec, detector, stated, options)
