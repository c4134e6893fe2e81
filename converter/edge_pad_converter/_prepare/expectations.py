"""What the model expects: its pixel range, its channel order and the order of its classes."""

from dataclasses import dataclass, replace

import numpy as np

from edge_pad._base import log, some
from edge_pad._engine import open_runner
from edge_pad._format import Input
from edge_pad_converter._graph import Classifier
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.pixel_range import Guess, in_channel_orders, stated_ranges, usual_ranges
from edge_pad_converter._prepare.split import Part
from edge_pad_converter._prepare.trial import TRIAL_SAMPLES, Try, run_trial
from edge_pad_converter._sources import Source


@dataclass(frozen=True)
class Expectations:
    input: Input
    labels: list[str]
    outputs: np.ndarray  # for each class as it was numbered so far, its number among `labels`


def _unchecked(guesses: list[Guess], stated: list[Guess]) -> Input:
    spec = guesses[0].input
    is_prepared = spec.resize is None or (spec.pixels is not None and spec.pixels.depth is None)
    if len(stated) > 1:
        other = stated[1].input
        log.warning(
            f"The pictures have more than 8 bits, and without labels the pixel range cannot be checked. Taking mean "
            f"and std {stated[0].name}. For the other reading, give --mean {other.mean[0]:g} --std {other.std[0]:g}."
        )
    if not stated and not is_prepared:
        flags = "--mean, --std and --model-order" if spec.shape[2:] == (3,) else "--mean and --std"
        log.warning(f"Without labels the pixel range cannot be checked. Assuming {guesses[0].name}; else give {flags}.")
    return spec


def _reordered(labels: list[str], found: Try) -> list[str]:
    return [labels[number] for number in np.argsort(found.outputs)]


def _mention_swap(chosen: Try, options: Options, from_arrays: bool) -> None:
    if chosen.guess.input.bgr and from_arrays and options.model_order is None:
        log.warning(
            "The model does better with the arrays' channels reversed, so it is taken to expect BGR. If it is the "
            "arrays that are BGR, as OpenCV's are, convert x[..., ::-1] instead: picture files would come out wrong."
        )


def settle(
    source: Source, model: Classifier, spec: Input, fitting: Part, orders: dict[str, list[str]], may_reorder: bool,
    options: Options,
) -> Expectations:  # fmt: skip
    """`fitting` numbers its classes by the first of `orders`. Stated names are never reordered, only doubted."""
    labels = next(iter(orders.values()))
    positions, raws = zip(*fitting.samples.read(spec, fitting.positions[:TRIAL_SAMPLES]), strict=True)
    truth, stated = fitting.truth(np.array(positions)), stated_ranges(source, spec, options)
    guesses = stated or usual_ranges(source, spec, open_runner(model.graph.content).input, raws)
    guesses = in_channel_orders(guesses, options.model_order, bool(stated))
    if truth is None:
        return Expectations(_unchecked(guesses, stated), labels, np.arange(len(labels)))
    places = {name: {label: number for number, label in enumerate(order)} for name, order in orders.items()}
    outputs = {name: np.array([place[label] for label in labels]) for name, place in places.items()}
    chosen, unusual = run_trial(model, guesses, outputs, raws, truth)
    if unusual:
        shown = f"{unusual.hits.mean():.0%} right, against {chosen.hits.mean():.0%}"
        names = some(_reordered(labels, unusual), 20)
        if may_reorder:
            log.warning(f"The classes are in no usual order. By the model's answers they are {names}: {shown}.")
            chosen = unusual
        else:
            log.warning(
                f"THE ORDER OF THE CLASSES SEEMS WRONG. By the model's answers it is {names}: {shown}. Check --labels, "
                "and how the samples' classes are numbered."
            )
            chosen = replace(chosen, guess=unusual.guess)
    elif len(orders) > 1:
        log.info(f"Order of the classes: {chosen.order} ({some(_reordered(labels, chosen))})")
    _mention_swap(chosen, options, isinstance(fitting.samples.get(positions[0]), np.ndarray))
    return Expectations(chosen.guess.input, _reordered(labels, chosen), chosen.outputs)
