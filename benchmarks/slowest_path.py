"""What the hardest input costs."""

import math

import numpy as np

from edge_pad._engine import plain_interpreter
from edge_pad._format import Network
from edge_pad._input import raw_reader
from edge_pad._measure import Contender, interleave, ready_tensors
from edge_pad._model import Mode, Policy, Predictor


def passing_every_exit(network: Network, exits: list[int]) -> tuple[Predictor, Mode]:
    predictor = Predictor(network, Policy())
    route = predictor.cascade.route(exits, [math.inf] * len(exits))
    return predictor, Mode(route, [(0.0, 0.0)] * (len(exits) + 1), alarm=0.0, least_confidence=0.0, indices=exits)


def slowest_path(network: Network, whole: bytes, exits: list[int], raw: np.ndarray, duration: float = 1.0) -> float:
    """The time of a prediction that tries these exits and passes them all, as a share of the whole model's."""
    spec = network.structure.input
    predictor, mode = passing_every_exit(network, exits)
    read = raw_reader(spec.in_rgb())
    # Every sample takes the same path. Short turns, compared in pairs, are three times steadier than two medians.
    contenders: dict[str, Contender] = {
        "whole": (plain_interpreter(whole), ready_tensors(whole, spec, [raw] * 4)),
        "ours": (lambda sample: predictor.answer(mode, read(sample)), [raw] * 4),
    }
    times = interleave(contenders, duration)
    return float(np.median(times["ours"] / times["whole"]))
