"""Are the samples pictures, and in what units? A PNG or a camera's frame must later be brought to the same ones."""

from collections import Counter

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._datasets import Samples
from edge_pad._format import Input, Pixels
from edge_pad_converter._prepare.ranges import COMMON, FOR_COLOUR, RARE
from edge_pad_converter._prepare.split import Subset

WHITES = (255, 1023, 4095, 16383, 65535)  # of sensors with 8 to 16 bits

_LOOKS = 48
_MOST_VALUES = 1 << 21
_SMALLEST_PICTURE = 8
_SCALINGS = COMMON | {"x / 128 - 1": Pixels((128.0,), (128.0,))} | FOR_COLOUR | RARE
_ROUNDING = 0.07  # of a pixel, after a trip through float16


def is_picture(spec: Input) -> bool:
    """Smaller grids are tables of measurements."""
    return spec.resize is not None and min(spec.shape[:2]) >= _SMALLEST_PICTURE


def _spread_over(positions: np.ndarray) -> np.ndarray:
    return positions[:: len(positions) // _LOOKS + 1]


def commonest_kind(samples: Samples) -> str:
    kinds = Counter(filter(None, map(samples.kind, _spread_over(np.arange(len(samples))).tolist()[::3])))
    return kinds.most_common(1)[0][0] if kinds else "8-bit"


def keeping_values(form: Input, kind: str) -> Input:
    """For reading samples of this kind as they are, before their units are known."""
    if kind in ("float", "integer"):
        return structs.replace(form, pixels=Pixels(depth="float" if kind == "float" else "integer"))
    return form


def _values(part: Subset, spec: Input) -> np.ndarray:
    """Some samples' values, with a column for each channel."""
    raws = [raw for _, raw in part.samples.read(spec, _spread_over(part.positions))]
    values = np.concatenate([raw.reshape(-1, *spec.shape[2:] or (1,)) for raw in raws])
    return values[:: len(values) // _MOST_VALUES + 1].astype(np.float64)


def _white(values: np.ndarray) -> float:
    """Of the sensor that these counts come from. A few hot pixels do not decide it."""
    high = float(np.quantile(values, 0.999))
    return next((white for white in WHITES if high <= white), high)


def _scaling(values: np.ndarray) -> Pixels | None:
    """How 8-bit pixels became these floats: undoing it must give whole numbers, or fill the range from 0 to 255."""
    std = 255 / np.maximum(np.ptp(values, axis=0), 1e-12)
    own = Pixels(tuple((-values.min(0) * std).tolist()), tuple(std.tolist()))  # standardised, from black to white
    undone = {s: values * s.std + s.mean for s in (*_SCALINGS.values(), own) if len(s.mean) <= values.shape[1]}
    undone = {scaling: pixels for scaling, pixels in undone.items() if pixels.min() >= -0.5 and pixels.max() <= 255.5}
    found = [scaling for scaling, pixels in undone.items() if np.abs(pixels - pixels.round()).max() < _ROUNDING]
    if values.shape[1] == 3:  # resized in floats. A single such channel could as well be a spectrogram.
        found += [scaling for scaling, pixels in undone.items() if scaling != own and np.ptp(pixels) > 225]
    return next(iter(found), None)


def _units_of_arrays(values: np.ndarray, form: Input) -> Pixels | None:
    """None if they are no pictures."""
    is_picture_sized = len(form.shape) == 3 and is_picture(form)
    low, high, are_whole = values.min(), values.max(), not (values % 1).any()
    is_bright = is_picture_sized and high > (64 if values.shape[1] == 3 else 230)  # a spectrogram in dB is not
    if low >= 0 and high <= 1.001:
        return COMMON["0 to 1"]
    if low >= 0 and high <= 255.001 and (are_whole or is_bright):
        return COMMON["0 to 255"]
    if low >= 0 and high <= WHITES[-1] and are_whole and is_picture_sized:
        return Pixels(std=(255 / _white(values),), depth="integer")
    return _scaling(values) if is_picture_sized and len(np.unique(values[:100_000])) >= 16 else None


def with_units(spec: Input, kind: str, part: Subset) -> Input:
    """`spec` is the result of `keeping_values`."""
    if spec.resize is None or kind == "8-bit":
        return spec
    values = _values(part, spec)
    if spec.pixels is not None:
        white = 1.0 if kind == "float" and values.max() <= 1.5 else _white(values)
        log.info(f"The pictures have more than 8 bits, and keep their values: {values.min():g} to {values.max():g}.")
        return structs.replace(spec, pixels=structs.replace(spec.pixels, std=(255 / white,)))
    units = _units_of_arrays(values, spec)
    if units is None:
        return Input(spec.tensor_shape)
    if units != Pixels() and len(spec.shape) == 3:
        log.info("The samples are scaled pixels. Pictures and uint8 arrays will be brought to the same range.")
    return structs.replace(spec, pixels=None if units == Pixels() else units)


def check_same_units(spec: Input, held_out: Subset) -> None:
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
