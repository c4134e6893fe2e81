"""How a detector takes its pictures: by the flags, by what its file says, or else by its family's habits."""

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._engine import open_function
from edge_pad._format import Input
from edge_pad_converter._detect.recognition import Recognised
from edge_pad_converter._model_files import Stated
from edge_pad_converter._prepare import Options, check_plausible, with_statistics

_FEWEST_LAYERS = 55  # convolutions in a full YOLO; of a hand-made stand-in the gain tells nothing
_GAIN_FOR_RAW_PIXELS = 0.25  # at most. YOLOX-nano's is 0.03; for normalised pixels it would be 2, and YOLOv8n's is 17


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


def _with_range(spec: Input, detector: Recognised, stated: Stated, options: Options) -> tuple[Input, str]:
    """With where it came from."""
    port = detector.input
    if options.mean is not None or options.std is not None:
        mean, std = 0 if options.mean is None else options.mean, 1 if options.std is None else options.std
        spec = with_statistics(spec, mean, std)
        check_plausible(spec, port)
        return spec, "--mean and --std"
    if port.array.itemsize == 1 and (detector.family.takes_8_bit_pixels or port.scale == 1):
        lowest = np.iinfo(port.array.dtype).min
        return structs.replace(spec, mean=(port.zero - lowest,), std=(1 / port.scale,)), "its 8-bit input"
    advice, is_usually_raw = detector.family.other_range_advice, spec.std == (1.0,)
    if advice and (gain := _first_gain(detector)) and (gain < _GAIN_FOR_RAW_PIXELS) != is_usually_raw:
        raise EdgePadError(advice)
    if (fact := stated.normalisation) and fact.is_sure and all(len(values) in (1, 3) for values in fact.value):
        return structs.replace(spec, mean=fact.value[0], std=fact.value[1]), fact.origin
    if stated.range_doubt and spec.std != (255.0,):
        raise EdgePadError(f"{stated.range_doubt.value}. Give --mean and --std; for the usual 0 to 1, --std 255.")
    return spec, f"the habits of {detector.family.name}"


def detector_input(detector: Recognised, stated: Stated, options: Options) -> tuple[Input, str]:
    """With where its pixel range came from."""
    if options.resize == "crop":
        raise EdgePadError("A detector must see the whole picture. Give --resize squash or letterbox, or neither.")
    usual, (width, height), shape = detector.family.input, detector.probe.size, detector.input.array.shape
    channels_first = shape[1:3] != (height, width)
    is_bgr = stated.bgr.value if stated.bgr and stated.bgr.is_sure else usual.bgr
    spec = structs.replace(
        usual,
        shape=(height, width, shape[1 if channels_first else 3]),
        channels_first=channels_first,
        resize=options.resize or usual.resize,
        filter=options.filter or usual.filter,
        bgr=options.model_order == "bgr" if options.model_order else is_bgr,
    )
    return _with_range(spec, detector, stated, options)
