"""Graphs in int8: making a model's, and choosing among the runtimes that can run one."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Runner
from edge_pad_converter._graph import Graph, fastest_of, int8_makers
from edge_pad_converter._prepare import Probe, Problem

_FASTER = 0.95  # int8 counts as faster below this share of the float model's time
_COMPARED = 12  # samples, on which an int8 model's output must follow the float one's
_LEAST_CORRELATION = 0.7  # below this, half of what tells samples apart is lost in rounding


def real_input(problem: Problem, tensor: np.ndarray) -> np.ndarray:
    """A (1, ...) array in the layout of the model's input, as one sample with its channels last."""
    return np.moveaxis(tensor[0], 0, -1) if problem.input.channels_first else tensor[0]


def real_examples(problem: Problem, reference: Runner) -> np.ndarray:
    """A few inputs as layers take them."""
    return np.array([real_input(problem, reference.input.real(tensor)) for tensor in problem.tensors])


def fastest(makers: Sequence[Callable[[], Graph]], reference: Runner) -> tuple[Graph | None, float]:
    """Of the graphs that can be made, the one that is fastest here, and its share of the whole model's time."""
    graphs = []
    for make in makers:
        try:
            graphs.append(make())
        except (EdgePadError, RuntimeError, ValueError) as error:
            log.info(f"A form in int8 is left out. {error}")
    return fastest_of(graphs, reference) if graphs else (None, math.inf)


def _outputs(problem: Problem, graph: Graph, end: int) -> np.ndarray:
    """On a few samples, less their mean."""
    probe = Probe(problem, graph, [end])
    outputs = [probe.run(raw).real().ravel() for raw in problem.first_samples(_COMPARED)]
    return np.array(outputs) - np.mean(outputs, 0, np.float64)


def faster_int8(problem: Problem, reference: Runner) -> tuple[Graph | None, float | None]:
    """The model in int8, and its share of the time, if that is faster here.

    It ends where a linear head can give plain int8's own answers, so that the planner can always do as well as that:
    at the last hidden layer or, where that is a grid which a head would pool, at the logits.
    """
    graph, hidden, logits = problem.model.graph, problem.model.hidden, problem.model.logits
    end = hidden.tensor if logits is None or hidden.size == hidden.shape[-1] else logits
    makers = int8_makers(graph, end, problem.tensors, real_examples(problem, reference), problem.input.channels_first)
    expected = _outputs(problem, graph, end) if makers else np.zeros(0)

    def faithful(make: Callable[[], Graph]) -> Graph:
        """Some networks fall apart in int8, and their previews do better in float."""
        made = make()
        found = _outputs(problem, made, made.output)
        if np.vdot(found, expected) <= _LEAST_CORRELATION * np.linalg.norm(found) * np.linalg.norm(expected):
            raise EdgePadError("It strays too far from the float model.")
        return made

    quantized, share = fastest([partial(faithful, make) for make in makers], reference)
    return (quantized, share) if share < _FASTER else (None, None)
