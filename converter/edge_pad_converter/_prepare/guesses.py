"""The inputs that a model might expect: the one that flags or files speak for, and its rivals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Port
from edge_pad._format import Input, Pixels
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import Fact, ModelFile, metadata
from edge_pad_converter._prepare import ranges
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.ranges import as_flags, feeding, range_of, with_statistics
from edge_pad_converter._prepare.units import WHITES, is_picture

FLAGS = "--mean and --std"

# By how many standard errors a guess must beat an earlier one on labelled samples: the less likely, the more.
_COMMON, _RARE, _RAREST = 1.0, 1.5, 2.5


@dataclass(frozen=True)
class Guess:
    name: str
    input: Input
    margin: float = _COMMON

    def is_near(self, other: "Guess") -> bool:
        """As ImageNet's statistics are to those of most photographs. A model hardly tells such ranges apart."""
        own, others = (ranges.ends_of(range_of(guess.input)) for guess in (self, other))
        return np.allclose(own, others, rtol=0.25, atol=0.05)


@dataclass(frozen=True)
class KnownInput:
    """What is known of the input before any sample is tried."""

    input: Input | None  # None where nothing tells the pixel range
    origin: str = ""
    is_stated: bool = False  # by flags or by the export, and not merely inferred
    refusal: EdgePadError | None = None  # of absurd flags, which only labelled samples can overrule

    def has_range_of(self, other: Input) -> bool:
        return self.input is not None and (self.input.mean, self.input.std) == (other.mean, other.std)


def _in_order(pixels: Pixels, bgr: bool) -> Pixels:
    """The same statistics for each colour."""
    return pixels if pixels.bgr == bgr else Pixels(pixels.mean[::-1], pixels.std[::-1], bgr)


def _in_the_files(source: ModelFile, spec: Input, port: Port | None, shown: Fact[Pixels] | None) -> Fact[Pixels] | None:
    """What the export states, unless the model itself shows that to be absurd, as pasted metadata often is."""
    stated, bgr = source.stated.normalisation, source.stated.is_bgr
    if stated and {len(values) for values in stated.value} <= {1, 3}:
        pixels = Pixels(*stated.value, bgr)
        if (fault := ranges.fault_of(pixels, port, shown)) is None:
            return Fact(pixels, stated.origin)
        log.info(f"The pixel range in {stated.origin} is not used: {fault}.")
    return shown and Fact(_in_order(shown.value, bgr or shown.value.bgr), shown.origin, is_sure=False)


def _from_flags(spec: Input, options: Options, bgr: bool) -> Input:
    mean, std = 0 if options.mean is None else options.mean, 1 if options.std is None else options.std
    given = with_statistics(spec, mean, std)
    if spec.resize is None or (spec.pixels and spec.pixels.bgr):  # such samples are in the model's order already
        return given
    is_caffe = len(given.mean) == 3 and np.allclose(given.mean, ranges.CAFFE.mean, atol=1)  # blue first
    bgr = spec.shape[2:] == (3,) and (options.model_order == "bgr" if options.model_order else bgr or is_caffe)
    is_for_pixels = given.std in [(127.5,), (255.0,), ranges.IMAGENET.std]
    if spec.pixels and spec.pixels.depth == "integer" and is_for_pixels:  # nobody scales 16 bits by these
        return feeding(spec, Pixels(given.mean, given.std, bgr))
    return structs.replace(given, bgr=bgr)


def known_input(source: ModelFile, model: Classifier, spec: Input, options: Options) -> KnownInput:
    """From the flags, else the export's files, else the model itself. `spec` has the samples' form and units."""
    has_flags, stated = options.mean is not None or options.std is not None, source.stated.normalisation
    if not is_picture(spec):
        if has_flags:
            return KnownInput(_from_flags(spec, options, False), FLAGS, True)
        if stated and stated.origin == metadata.STANDARD and {*map(len, stated.value)} <= {1, spec.shape[-1]}:
            return KnownInput(with_statistics(spec, *stated.value), stated.origin, True)
        return KnownInput(spec)
    port = model.quantized_input()
    shown = ranges.shown_by_the_model(source, model, port, spec.shape[2:] == (3,))
    own = _in_the_files(source, spec, port, shown)
    if has_flags:
        given = _from_flags(spec, options, own.value.bgr if own else source.stated.is_bgr)
        origin = FLAGS
        if own and not np.allclose(ranges.ends_of(own.value), ranges.ends_of(range_of(given)), 0.01, 0.02):
            origin += f", in place of {as_flags(feeding(spec, own.value))} from {own.origin}"
        is_deep = spec.pixels is not None and spec.pixels.depth is not None  # where white lies is only a guess then
        return KnownInput(given, origin, True, None if is_deep else ranges.refusal(given, port, own))
    is_prepared = spec.pixels and spec.pixels.depth is None and not (port and ranges.fault_of(range_of(spec), port))
    if spec.pixels and is_prepared and not (own and own.is_sure):
        return KnownInput(
            structs.replace(spec, bgr=options.model_order == "bgr" and not spec.pixels.bgr), "the samples"
        )
    if own is None:
        return KnownInput(None)
    pixels = _in_order(own.value, options.model_order == "bgr") if options.model_order else own.value
    return KnownInput(feeding(spec, pixels), own.origin, own.is_sure)


def _own_statistics(spec: Input, raws: Sequence[np.ndarray]) -> Input:
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    planes = (raw.reshape(-1, channels).T.astype(np.float64, order="C") for raw in raws)
    mean, square = np.mean([(plane.mean(1), np.square(plane).mean(1)) for plane in planes], axis=0)
    return with_statistics(spec, mean.round(4), np.sqrt(np.maximum(square - mean**2, 1e-6)).round(4))


def usual_guesses(spec: Input, port: Port | None, raws: Sequence[np.ndarray]) -> list[Guess]:
    """The ranges that training code gives such pictures, the likeliest first."""
    guesses = [Guess("the values as they are", spec)] if spec.pixels else []
    if port is not None:
        guesses.append(Guess("the 8-bit input's whole range", feeding(spec, ranges.whole_range(port))))
    guesses += [Guess(name, feeding(spec, pixels)) for name, pixels in ranges.COMMON.items()]
    if spec.pixels and spec.pixels.depth:  # 12 bits are often scaled as if they were 16, or by their greatest value
        high = float(max(raw.max() for raw in raws))
        divisors = [white for white in (*WHITES, high) if white >= 0.9 * high > 1] + [257] * (high > 255)
        guesses += [Guess(f"x / {divisor:g}", with_statistics(spec, 0, divisor), _RARE) for divisor in divisors]
    if spec.shape[2:] == (3,):
        guesses += [Guess(name, feeding(spec, pixels), _RARE) for name, pixels in ranges.FOR_COLOUR.items()]
    return [*guesses, Guess("the data's own mean and std", _own_statistics(spec, raws), _RAREST)]


def in_channel_orders(guesses: list[Guess], order: str | None, are_stated: bool = False) -> list[Guess]:
    """With each guess's twin in the other channel order, and then only those in `order`. No input comes twice.

    Stated statistics are in the model's order already. The others follow their colours.
    """
    spec, step = guesses[0].input, 1 if are_stated else -1

    def twin(guess: Guess) -> Guess:
        own = guess.input
        swapped = structs.replace(own, bgr=not own.bgr, mean=own.mean[::step], std=own.std[::step])
        return Guess(f"{guess.name}, in {'BGR' if swapped.bgr else 'RGB'}", swapped, _RAREST)

    if spec.resize and spec.shape[2:] == (3,) and not (spec.pixels and spec.pixels.bgr):
        both = [*guesses, *map(twin, guesses)]
        guesses = [guess for guess in both if order in (None, "bgr" if guess.input.bgr else "rgb")]
    distinct: dict[Input, Guess] = {}
    for guess in guesses:
        distinct.setdefault(guess.input, guess)
    return list(distinct.values())
