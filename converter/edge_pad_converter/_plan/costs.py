"""Measuring what the runtime adds to the stages' own time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._data import raw_reader
from edge_pad._engine import Runner, bind_input
from edge_pad._format import Network
from edge_pad._measure import Contender, interleave, plain_interpreter, ready_tensors
from edge_pad._model import Mode, Policy, Predictor
from edge_pad_converter._graph import seconds


@dataclass(frozen=True)
class Costs:
    whole: float  # seconds for the whole model
    call: float  # seconds that `predict` adds to every answer
    feed: float  # seconds to write the input into one more track
    stage: float  # seconds that one more stage adds by being one


def _passing_every_exit(network: Network, exits: list[int]) -> tuple[Predictor, Mode]:
    predictor = Predictor(network, Policy())
    route = predictor.cascade.route(exits, [math.inf] * len(exits))
    return predictor, Mode(route, [(0.0, 0.0)] * (len(exits) + 1), alarm=0.0, least_confidence=0.0)


def measure_costs(uncut: Network, reference: Runner, raw: np.ndarray) -> Costs:
    spec = uncut.structure.input
    predictor, mode = _passing_every_exit(uncut, [])
    read, fill, flat = raw_reader(spec.in_rgb()), bind_input(spec, reference.input), raw.ravel()
    whole = float(seconds([reference.invoke])[0])
    # Taking the model's own time out of the call leaves the overhead, which a difference would bury in noise.
    predictor.answer(mode, flat)
    idle = replace(mode, route=[(feed, lambda: None, gate) for feed, _, gate in mode.route])
    call, filling = seconds([lambda: predictor.answer(idle, read(raw)), lambda: fill(flat)], repeats=5)
    return Costs(whole, call, filling, stage=(call - filling) / 3)


def slowest_path(network: Network, whole: bytes, exits: list[int], raw: np.ndarray, duration: float = 1.0) -> float:
    """The time of a prediction that tries these exits and passes them all, as a share of the whole model's."""
    spec = network.structure.input
    predictor, mode = _passing_every_exit(network, exits)
    read = raw_reader(spec.in_rgb())
    # Every sample takes the same path. Short turns, compared in pairs, are three times steadier than two medians.
    contenders: dict[str, Contender] = {
        "whole": (plain_interpreter(whole), ready_tensors(whole, spec, [raw] * 4)),
        "ours": (lambda sample: predictor.answer(mode, read(sample)), [raw] * 4),
    }
    times = interleave(contenders, duration)
    return float(np.median(times["ours"] / times["whole"]))
