"""The normalisations and channel orders that a model might expect. A wrong one fails silently."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Port
from edge_pad._format import Input, Pixels
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.units import CAFFE_MEAN, IMAGENET, WHITES
from edge_pad_converter._sources import Source

Statistics = float | Sequence[float] | np.ndarray

WHOLE_RANGE = "the input's whole 8-bit range"

# By how many standard errors a guess must beat an earlier one on the labelled samples.
_COMMON, _RARE, _SWAPPED = 1.0, 1.5, 2.5


@dataclass(frozen=True)
class Guess:
    name: str
    input: Input
    margin: float = _COMMON


def with_statistics(spec: Input, mean: Statistics, std: Statistics) -> Input:
    try:
        means, stds = (tuple(np.ravel(values).astype(float).tolist()) for values in (mean, std))
    except ValueError as error:
        raise EdgePadError(f"--mean and --std take numbers: {error}") from error
    if not {len(means), len(stds)} <= {1, spec.shape[-1]}:
        raise EdgePadError(f"--mean and --std take one value, or one for each of the {spec.shape[-1]} channels.")
    if not np.isfinite([*means, *stds]).all() or min(stds) <= 0:
        raise EdgePadError("--mean must be finite, and --std above zero.")
    return structs.replace(spec, mean=means, std=stds)


def _for_pixels(spec: Input, mean: Statistics, std: Statistics) -> Input:
    """`mean` and `std` are for pixels from 0 to 255, and the samples may be in other units."""
    own = spec.pixels or Pixels()
    return with_statistics(spec, (np.ravel(mean) - own.mean) / own.std + 0, np.ravel(std) / own.std)


def _readings(name: str, spec: Input, mean: Statistics, std: Statistics) -> list[Guess]:
    """As meant for the samples' own values, and for 8-bit pixels. Pictures of more bits leave that open."""
    literal = Guess(f"{name}, for the pictures' own values", with_statistics(spec, mean, std))
    is_beyond_pixels = max(*literal.input.mean, *literal.input.std) > 256
    if spec.pixels is None or spec.pixels.depth is None or is_beyond_pixels or spec.pixels.std[0] == 1:
        return [Guess(name, literal.input)]
    return [literal, Guess(f"{name}, for pixels from 0 to 255", _for_pixels(spec, mean, std))]


def stated_ranges(source: Source, spec: Input, options: Options) -> list[Guess]:
    """What the flags or the metadata may mean, the likeliest first. Empty where neither says anything."""
    if options.mean is not None or options.std is not None:
        mean, std = 0 if options.mean is None else options.mean, 1 if options.std is None else options.std
        return _readings("as given", spec, mean, std)
    if source.normalisation is None:
        return []
    try:
        if spec.pixels is not None and spec.pixels.depth is None:
            stated = [Guess("as in the metadata", _for_pixels(spec, *source.normalisation))]
        else:  # metadata is nearly always written for 8-bit pixels
            stated = _readings("as in the metadata", spec, *source.normalisation)[::-1]
    except (EdgePadError, ValueError):
        log.warning(
            f"The normalisation in the model's metadata does not fit it, and is ignored: {source.normalisation}"
        )
        return []
    log.info(f"Normalisation from the model's metadata: mean and std {source.normalisation}")
    return stated


def whole_range(spec: Input, port: Port) -> Input:
    """Black is an 8-bit input's least value, and white its greatest."""
    return with_statistics(spec, port.zero - np.iinfo(port.array.dtype).min, 1 / port.scale)


def _own_statistics(spec: Input, raws: Sequence[np.ndarray]) -> Input:
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    planes = (raw.reshape(-1, channels).T.astype(np.float64, order="C") for raw in raws)
    mean, square = np.mean([(plane.mean(1), np.square(plane).mean(1)) for plane in planes], axis=0)
    return with_statistics(spec, mean.round(4), np.sqrt(np.maximum(square - mean**2, 1e-6)).round(4))


def _for_other_sensors(spec: Input, raws: Sequence[np.ndarray]) -> list[Guess]:
    """A 12-bit picture is often scaled as if it had 16, or by its greatest value."""
    high, own_white = float(max(raw.max() for raw in raws)), 255 / (spec.pixels or Pixels()).std[0]
    guesses = []
    for white in [white for white in (*WHITES, high) if white >= 0.9 * high > 1 and abs(white / own_white - 1) > 0.1]:
        guesses.append(Guess(f"x / {white:g}", with_statistics(spec, 0, white), _RARE))
    if own_white < WHITES[-1] and high > 255:
        guesses.append(Guess("x / 257", with_statistics(spec, 0, 257), _RARE))
    return guesses


def usual_ranges(source: Source, spec: Input, port: Port, raws: Sequence[np.ndarray]) -> list[Guess]:
    """The first is the one to take when nothing speaks for another."""
    guesses = [Guess("0 to 255" if spec.resize and spec.pixels is None else "the values as they are", spec)]
    if spec.resize is None or (spec.pixels and spec.pixels.bgr):
        return guesses
    if spec.pixels is None and port.array.itemsize == 1:
        guesses.insert(0, Guess(WHOLE_RANGE, whole_range(spec, port)))
    for name, mean, std in (("0 to 255", 0, 1), ("0 to 1", 0, 255), ("-1 to 1", 127.5, 127.5)):
        likeliest = name == source.usual_range and spec.pixels is None
        guesses.insert(0 if likeliest else len(guesses), Guess(name, _for_pixels(spec, mean, std)))
    if spec.pixels and spec.pixels.depth:
        guesses += _for_other_sensors(spec, raws)
    if spec.shape[2:] == (3,):
        guesses.append(Guess("ImageNet's mean and std", _for_pixels(spec, *IMAGENET), _RARE))
        guesses.append(Guess("0 to 255 less ImageNet's mean", _for_pixels(spec, CAFFE_MEAN[::-1], 1), _RARE))
    guesses.append(Guess("the data's own mean and std", _own_statistics(spec, raws), _RARE))
    distinct: dict[Input, Guess] = {}
    for guess in guesses:
        distinct.setdefault(guess.input, guess)
    return list(distinct.values())


def _swapped(guess: Guess, is_stated: bool, margin: float) -> Guess:
    """Stated statistics are in the model's order already. The others are for red, green and blue."""
    spec, step = guess.input, 1 if is_stated else -1
    swapped = structs.replace(spec, bgr=True, mean=spec.mean[::step], std=spec.std[::step])
    return Guess(f"{guess.name}, in BGR", swapped, margin)


def in_channel_orders(guesses: list[Guess], order: str | None, is_stated: bool) -> list[Guess]:
    spec = guesses[0].input
    if spec.resize is None or spec.shape[2:] != (3,):
        if order:
            log.warning("--model-order has no effect, since the samples are not colour pictures.")
        return guesses
    if order == "rgb" or (spec.pixels and spec.pixels.bgr):  # those samples are in the model's order already
        return guesses
    if order == "bgr":
        return [_swapped(guess, is_stated, guess.margin) for guess in guesses]
    # Caffe's models, such as Keras's ResNet50 and VGG, take BGR less the mean, so that is no long shot.
    margins = [_RARE if "less ImageNet" in guess.name else _SWAPPED for guess in guesses]
    return guesses + [_swapped(guess, is_stated, margin) for guess, margin in zip(guesses, margins, strict=True)]
