"""Measuring what the runtime adds to the stages' own time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._engine import Runner, bind_input, open_runner
from edge_pad._format import Network
from edge_pad._input import raw_reader
from edge_pad._model import Mode, Policy, Predictor
from edge_pad_converter._graph import Graph, shares_after


@dataclass(frozen=True)
class Costs:
    """Shares of the whole model's time."""

    call: float  # what `predict` adds to every answer
    feed: float  # writing the input into one more track
    stage: float  # what one more stage adds by being one


def passing_every_exit(network: Network, exits: list[int]) -> tuple[Predictor, Mode]:
    predictor = Predictor(network, Policy())
    route = predictor.cascade.route(exits, [math.inf] * len(exits))
    return predictor, Mode(route, [(0.0, 0.0)] * (len(exits) + 1), alarm=0.0, least_confidence=0.0, indices=exits)


def measure_costs(uncut: Network, graph: Graph, reference: Runner, raw: np.ndarray) -> Costs:
    spec = uncut.structure.input
    predictor, mode = passing_every_exit(uncut, [])
    read, fill, flat = raw_reader(spec.in_rgb()), bind_input(spec, reference.input), raw.ravel()
    # Taking the model's own time out of the call leaves the overhead, which a difference would bury in noise.
    predictor.answer(mode, flat)
    idle = replace(mode, route=[(feed, lambda: None, gate) for feed, _, gate in mode.route])
    last_op = open_runner(graph.stages(graph.cuts[-2:])[-1])  # next to no work, so its time is that of being a stage
    calls = [lambda: predictor.answer(idle, read(raw)), lambda: fill(flat), last_op.invoke]
    call, feed, stage = shares_after(reference, calls, rounds=45).tolist()
    return Costs(call, feed, min(stage, call))
