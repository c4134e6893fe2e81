"""The pixel ranges that models take, and what a model's own file shows of its range."""

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._engine import Port
from edge_pad._format import Input, Pixels, engine_of
from edge_pad._input import picture_input
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import Fact, Source

IMAGENET = Pixels((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CAFFE = Pixels((103.939, 116.779, 123.68), bgr=True)
COMMON = {"0 to 255": Pixels(), "0 to 1": Pixels(std=(255.0,)), "-1 to 1": Pixels((127.5,), (127.5,))}
FOR_COLOUR = {"ImageNet's mean and std": IMAGENET, "BGR less ImageNet's mean": CAFFE}
RARE = {"-0.5 to 0.5": Pixels((127.5,), (255.0,)), "-128 to 127": Pixels((128.0,))}

_SAME, _NEAR = 0.96, 0.6  # overlaps of two ranges, as shares of their union
_PHOTO_STDS = (40, 90)  # the std of the pixels in a set of pictures


def with_statistics(spec: Input, mean: object, std: object) -> Input:
    """`mean` and `std` are for the samples' own values."""
    try:
        means, stds = (tuple(np.array(values, float).ravel().tolist()) for values in (mean, std))
    except (ValueError, TypeError) as error:
        raise EdgePadError(f"--mean and --std take numbers: {error}") from error
    if not {len(means), len(stds)} <= {1, spec.shape[-1]}:
        raise EdgePadError(f"--mean and --std take one value, or one for each of the {spec.shape[-1]} channels.")
    if not np.isfinite([*means, *stds]).all() or min(stds) <= 0:
        raise EdgePadError("--mean must be finite, and --std above zero.")
    return structs.replace(spec, mean=means, std=stds)


def feeding(spec: Input, wanted: Pixels) -> Input:
    """`spec`, set so that an 8-bit picture reaches the model in the `wanted` range, whatever the samples' units."""
    own = spec.pixels or Pixels()
    bgr = wanted.bgr != own.bgr and spec.shape[2:] == (3,)
    own_mean, own_std = (np.array(values)[:: -1 if bgr else 1] for values in (own.mean, own.std))
    mean, std = np.array(wanted.mean), np.array(wanted.std)
    if spec.shape[2:] != (3,):  # a file may repeat a grey model's statistics for three channels
        mean, std = mean.mean(), std.mean()
    return with_statistics(structs.replace(spec, bgr=bgr), (mean - own_mean) / own_std + 0, std / own_std)


def range_of(spec: Input) -> Pixels:
    """The inverse of `feeding`."""
    folded = picture_input(spec)
    return Pixels(folded.mean, folded.std, folded.bgr)


def ends_of(pixels: Pixels) -> tuple[float, float]:
    """What black and white become."""
    mean = np.array(pixels.mean)
    return float(np.min(-mean / pixels.std)) + 0, float(np.max((255 - mean) / pixels.std))


def ends_of_tensor(port: Port) -> tuple[float, float]:
    limits = np.iinfo(port.array.dtype)
    return (limits.min - port.zero) * port.scale, (limits.max - port.zero) * port.scale


def whole_range(port: Port) -> Pixels:
    """Black is an 8-bit tensor's least value, and white its greatest."""
    return Pixels((port.zero - np.iinfo(port.array.dtype).min,), (1 / port.scale,))


def shared_length(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(min(one[1], other[1]) - max(one[0], other[0]), 0)


def _calibrated_range(port: Port, in_colour: bool) -> Pixels | None:
    """An 8-bit input spans the values that the model was calibrated on, which nearly always reach black and white."""
    own, whole = ends_of_tensor(port), whole_range(port)

    def overlap(pixels: Pixels) -> float:
        ends = ends_of(pixels)
        return shared_length(own, ends) / (max(own[1], ends[1]) - min(own[0], ends[0]))

    nearest = max((COMMON | RARE | (FOR_COLOUR if in_colour else {})).values(), key=overlap)
    if overlap(nearest) > _SAME:
        return nearest if len(nearest.mean) > 1 else whole  # pixels go into the whole range with no arithmetic
    if 0 < whole.mean[0] < 255 and _PHOTO_STDS[0] < whole.std[0] < _PHOTO_STDS[1]:
        return whole  # standardised with the data's own mean and std
    return nearest if overlap(nearest) > _NEAR else None


def shown_by_the_model(source: Source, model: Classifier, port: Port | None, in_colour: bool) -> Fact[Pixels] | None:
    """`port` is the model's quantized input."""
    if source.rescales or model.rescales:
        return Fact(Pixels(), "the model's first layer, which rescales")
    if port is None:
        return None
    low, high = ends_of_tensor(port)
    if engine_of(source.content) == "onnx" and abs(low + high) < 2 * port.scale:
        return None  # ONNX's symmetric quantizers give -1 to 1 for pictures from 0 to 1 too
    pixels = _calibrated_range(port, in_colour)
    return Fact(pixels, f"the model's 8-bit input, which holds {low:.3g} to {high:.3g}") if pixels else None


def as_flags(spec: Input) -> str:
    shortest = (values[:1] if len(set(values)) == 1 else values for values in (spec.mean, spec.std))
    mean, std = (",".join(f"{value + 0:.6g}" for value in values) for values in shortest)
    return f"--mean {mean} --std {std}" + (" --model-order bgr" if spec.bgr else "")
