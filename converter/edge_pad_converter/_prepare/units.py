"""Are the samples pictures, and in what units? A PNG or a camera's frame must later be brought to the same ones."""

from collections import Counter

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._datasets import Samples
from edge_pad._format import Input, Pixels
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.split import Part

IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
CAFFE_MEAN = (103.939, 116.779, 123.68)  # blue first
WHITES = (255, 1023, 4095, 16383, 65535)

_LOOKS = 48
_MOST_VALUES = 1 << 21
_SMALLEST_PICTURE = 8
_SCALINGS = {
    "x / 255": Pixels(std=(255.0,)),
    "x / 256": Pixels(std=(256.0,)),
    "x / 127.5 - 1": Pixels((127.5,), (127.5,)),
    "x / 128 - 1": Pixels((128.0,), (128.0,)),
    "x / 255 - 0.5": Pixels((127.5,), (255.0,)),
    "ImageNet's mean and std": Pixels(*IMAGENET),
    "BGR less ImageNet's mean": Pixels(CAFFE_MEAN, bgr=True),
}


def picture_form(shape: tuple[int, ...], options: Options) -> Input | None:
    """For 8-bit pictures, if a model's input of this shape could be one."""
    form = Input(shape, resize=options.resize, filter=options.filter)
    if len(shape) == 2 or shape[2:] in ((1,), (3,)):
        return form
    if len(shape) == 3 and shape[0] in (1, 3):
        return structs.replace(form, shape=(*shape[1:], shape[0]), channels_first=True)
    return None


def _spread_over(positions: np.ndarray) -> np.ndarray:
    return positions[:: len(positions) // _LOOKS + 1]


def commonest_kind(samples: Samples) -> str:
    kinds = Counter(filter(None, map(samples.kind, _spread_over(np.arange(len(samples))).tolist()[::3])))
    return kinds.most_common(1)[0][0] if kinds else "8-bit"


def keeping_values(shape: tuple[int, ...], kind: str, options: Options) -> Input:
    """For reading samples of this kind as they are, before their units are known."""
    form = picture_form(shape, options)
    if form is None:
        return Input(shape)
    if kind in ("float", "integer"):
        return structs.replace(form, pixels=Pixels(depth="float" if kind == "float" else "integer"))
    return form


def _values(part: Part, spec: Input) -> np.ndarray:
    """Some samples' values, with a column for each channel."""
    raws = [raw for _, raw in part.samples.read(spec, _spread_over(part.positions))]
    values = np.concatenate([raw.reshape(-1, *spec.shape[2:] or (1,)) for raw in raws])
    return values[:: len(values) // _MOST_VALUES + 1].astype(np.float64)


def _white(values: np.ndarray) -> float:
    """Of the sensor that these counts come from. A few hot pixels do not decide it."""
    high = float(np.quantile(values, 0.999))
    return next((white for white in WHITES if high <= white), high)


def _are_pixels(values: np.ndarray, scaling: Pixels, whole: bool) -> bool:
    """Does undoing the scaling give values from 0 to 255: whole ones, or else ones that fill that range?"""
    if len(scaling.mean) > values.shape[1]:
        return False
    pixels = values * scaling.std + scaling.mean
    if pixels.min() < -0.5 or pixels.max() > 255.5:
        return False
    if whole:
        return bool(np.abs(pixels - pixels.round()).max() < 0.07)  # float16 is that coarse
    return bool(pixels.min() < 15 and pixels.max() > 240)


def _standardised(values: np.ndarray) -> Pixels:
    """The scaling that would have taken black to each channel's least value, and white to its greatest."""
    std = 255 / np.maximum(np.ptp(values, axis=0), 1e-12)
    return Pixels(tuple((-values.min(0) * std).tolist()), tuple(std.tolist()))


def _scaling(values: np.ndarray, is_picture_sized: bool) -> tuple[str, Pixels] | None:
    """How 8-bit pixels became these floats."""
    if values.min() >= 0 and values.max() <= 1.001:
        name = next((n for n in ("x / 255", "x / 256") if _are_pixels(values, _SCALINGS[n], whole=True)), "x / 255")
        return name, _SCALINGS[name]
    if not is_picture_sized or len(np.unique(values[:100_000])) < 16:
        return None
    scalings = _SCALINGS | {"their own mean and std": _standardised(values)}
    found = [name for name, scaling in scalings.items() if _are_pixels(values, scaling, whole=True)]
    if values.shape[1] == 3:  # resized in floats. A single such channel could as well be a spectrogram.
        found += [name for name, scaling in _SCALINGS.items() if _are_pixels(values, scaling, whole=False)]
    return (found[0], scalings[found[0]]) if found else None


def _of_arrays(values: np.ndarray, form: Input) -> tuple[str, Input] | None:
    is_picture_sized = len(form.shape) == 3 and min(form.shape[:2]) >= _SMALLEST_PICTURE
    low, high, are_whole = values.min(), values.max(), not (values % 1).any()
    is_bright = is_picture_sized and high > (64 if values.shape[1] == 3 else 230)
    if low >= 0 and 1 < high <= 255.001 and (are_whole or is_bright):
        return "pixels from 0 to 255", form
    if low >= 0 and 255 < high <= WHITES[-1] and are_whole and is_picture_sized:
        white = _white(values)
        deep = Pixels(std=(255 / white,), depth="integer")
        return f"pixels from 0 to {white:.0f}", structs.replace(form, pixels=deep)
    scaling = _scaling(values, is_picture_sized)
    return scaling and (f"pixels scaled by {scaling[0]}", structs.replace(form, pixels=scaling[1]))


def with_units(spec: Input, kind: str, part: Part) -> Input:
    """`spec` is the result of `keeping_values`."""
    if spec.resize is None or kind == "8-bit":
        return spec
    values = _values(part, spec)
    if spec.pixels is not None:
        white = 1.0 if kind == "float" and values.max() <= 1.5 else _white(values)
        log.info(f"The pictures have more than 8 bits, and keep their values: {values.min():g} to {values.max():g}.")
        return structs.replace(spec, pixels=structs.replace(spec.pixels, std=(255 / white,)))
    found = _of_arrays(values, spec)
    if found is None:
        return Input(spec.tensor_shape)
    if found[1].pixels is not None and len(spec.shape) == 3:
        log.info(f"The samples are {found[0]}. Pictures and uint8 arrays will be brought to the same range.")
    return found[1]


def check_same_units(spec: Input, held_out: Part) -> None:
    """Pictures are converted to the fitting samples' units, but floats are taken at their word."""
    if spec.resize is None or len(spec.shape) < 3 or commonest_kind(held_out.samples) != "array":
        return
    pixels, values = spec.pixels or Pixels(), _values(held_out, spec)
    span = float(np.ptp(values)) * max(pixels.std)
    if pixels.depth is None and (0 < span < 6 or span > 255 * 20):
        white = (255 - pixels.mean[0]) / pixels.std[0]
        raise EdgePadError(
            f"The held-out samples run from {values.min():.3g} to {values.max():.3g}, but the others' pixels go up to "
            f"{white:.3g}. Scale both in the same way."
        )
