"""The pixel ranges that models take, what a model's own file shows of its range, and which ranges are absurd.

A wrong range spoils every answer, and nothing else shows it.
"""

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError
from edge_pad._engine import Port
from edge_pad._format import Input, Pixels, engine_of
from edge_pad._input import picture_input
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import Fact, ModelFile

IMAGENET = Pixels((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
CAFFE = Pixels((103.939, 116.779, 123.68), bgr=True)
COMMON = {"0 to 255": Pixels(), "0 to 1": Pixels(std=(255.0,)), "-1 to 1": Pixels((127.5,), (127.5,))}
FOR_COLOUR = {"ImageNet's mean and std": IMAGENET, "BGR less ImageNet's mean": CAFFE}
RARE = {"-0.5 to 0.5": Pixels((127.5,), (255.0,)), "-128 to 127": Pixels((128.0,))}

_SAME, _NEAR = 0.96, 0.6  # overlaps of two ranges, as shares of their union
_PHOTO_STDS = (40, 90)  # the std of the pixels in a set of pictures
_WIDEST, _NARROWEST = 300, 0.1  # networks take pixels as they are, or scale them down to about 1
_MOST_CLIPPED = 1 / 3  # calibration on dull pictures narrows an 8-bit input, but not by so much
_MOST_RATIO = 20  # of two ranges' widths. The scaled ones are within 6 of each other, and 50 from 0 to 255.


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


def shown_by_the_model(file: ModelFile, model: Classifier, port: Port | None, in_colour: bool) -> Fact[Pixels] | None:
    """`port` is the model's quantized input."""
    if file.rescales or model.rescales:
        return Fact(Pixels(), "the model's first layer, which rescales")
    if port is None:
        return None
    low, high = ends_of_tensor(port)
    if engine_of(file.content) == "onnx" and abs(low + high) < 2 * port.scale:
        return None  # ONNX's symmetric quantizers give -1 to 1 for pictures from 0 to 1 too
    pixels = _calibrated_range(port, in_colour)
    return Fact(pixels, f"the model's 8-bit input, which holds {low:.3g} to {high:.3g}") if pixels else None


def as_flags(spec: Input) -> str:
    shortest = (values[:1] if len(set(values)) == 1 else values for values in (spec.mean, spec.std))
    mean, std = (",".join(f"{value + 0:.6g}" for value in values) for values in shortest)
    return f"--mean {mean} --std {std}" + (" --model-order bgr" if spec.bgr else "")


def fault_of(pixels: Pixels, port: Port | None, expected: Fact[Pixels] | None = None) -> str | None:
    """Why the range is absurd, to follow "pixels would reach the model as ...". `expected` is what the file says."""
    low, high = ends = ends_of(pixels)
    width, fed = high - low, f"pixels would reach the model as {low:.4g} to {high:.4g}"
    if port is not None and port.array.itemsize == 1:
        held = ends_of_tensor(port)
        if shared_length(ends, held) < (1 - _MOST_CLIPPED) * width or width * _MOST_RATIO < held[1] - held[0]:
            return f"{fed}, but its 8-bit input holds {held[0]:.3g} to {held[1]:.3g}"
    if not _NARROWEST <= width <= _WIDEST or low > 0 or high < 0:
        return f"{fed}, which no network takes"
    if all(0.01 < abs(mean) <= 1 for mean in pixels.mean) and port is None:
        return f"{fed}, since the mean is taken from pixels that run from 0 to 255"
    if expected and not 1 / _MOST_RATIO < width / np.ptp(ends_of(expected.value)) < _MOST_RATIO:
        least, most = ends_of(expected.value)
        return f"{fed}, but it takes {least:.3g} to {most:.3g}, going by {expected.origin}"
    return None


def _probably_meant(pixels: Pixels) -> Pixels:
    mean, std = np.array(pixels.mean), np.array(pixels.std)
    if std.max() < 1 / 40:  # a factor, as in x * 0.0078 - 1
        mean, std = mean / std if np.abs(mean).max() <= 1 else mean, 1 / std
    elif np.abs(mean).max() <= 1:  # as in torchvision's Normalize, or in x / 127.5 - 1
        mean, std = (mean * 255, std * 255) if std.max() <= 1 else (mean * std, std)
    return Pixels(tuple(np.abs(mean).round(3).tolist()), tuple(std.round(3).tolist()), pixels.bgr)


def refusal(spec: Input, port: Port | None, expected: Fact[Pixels] | None = None) -> EdgePadError | None:
    """For an absurd --mean and --std, which `spec` holds."""
    given = range_of(spec)
    if (fault := fault_of(given, port, expected)) is None:
        return None
    meant, remedy = _probably_meant(given), ""
    if expected:
        remedy = f"Leave both out to get {as_flags(feeding(spec, expected.value))}."
    elif fault_of(meant, port) is None:
        remedy = f"You probably mean {as_flags(feeding(spec, meant))}."
    rule = "" if spec.pixels else " They are for pixels from 0 to 255: the model gets (pixel - mean) / std."
    return EdgePadError(f"With {as_flags(spec)}, {fault}.{rule} {remedy}".strip())


def check_plausible(spec: Input, port: Port) -> None:
    """`port` is the model's input tensor."""
    if error := refusal(spec, port if port.array.itemsize == 1 else None):
        raise error
