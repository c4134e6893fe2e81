"""Making the tracks: the model's own candidate cuts, and its previews, in float and in int8."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Runner
from edge_pad_converter._graph import (
    MAX_CHANNELS,
    Classifier,
    Cut,
    Graph,
    fastest_of,
    int8_makers,
    shrunk,
    time_shares,
    work_of,
    work_to,
)
from edge_pad_converter._prepare import MAIN, Probe, Problem, Track

_SCALES = (0.43, 0.5, 0.57, 0.72, 0.86)
_SLOW_MODEL, _FEWER_SCALES = 1e9, (0.43, 0.57)  # multiplications, from which trying every size takes too long
_SMALLEST_SIDE = 16
_SMALLEST_ZOOMED_SIDE = 64
_STOPS = 10  # candidate cuts on a track at full size
_LAST_USEFUL_SHARE = 0.95

_FASTER = 0.95  # int8 counts as faster below this share of the float model's time
_COMPARED = 12  # samples, on which an int8 model's output must follow the float one's
_LEAST_CORRELATION = 0.7  # below this, half of what tells samples apart is lost in rounding


def _spaced(graph: Graph, stops: int, first: float = 0.02, last: float = 1.0) -> list[Cut]:
    """For each slice of the work, the cut with the smallest tensor: it is the cheapest to pool and to hand on.

    The work is counted and not timed, so that every conversion of a model weighs the same cuts.
    """
    chosen: dict[int, Cut] = {}
    for cut, share in zip(graph.cuts, work_to(graph, graph.cuts) / work_of(graph), strict=True):
        if first <= share <= last and not cut.relabels and cut.shape[-1] <= MAX_CHANNELS:
            slot = int((1 - share) * stops)
            if slot not in chosen or cut.size <= chosen[slot].size:
                chosen[slot] = cut
    return list(chosen.values())


def _timed(graph: Graph, cuts: Sequence[Cut], reference: Runner) -> dict[Cut, float]:
    return dict(zip(cuts, time_shares(graph, cuts, reference).tolist(), strict=True)) if cuts else {}


def _last_cut(graph: Graph) -> list[Cut]:
    return [cut for cut in graph.cuts if not cut.relabels and cut.shape[-1] <= MAX_CHANNELS][-1:]


def late_cuts(graph: Graph, reference: Runner) -> dict[Cut, float]:
    """A preview's candidate cuts with their time shares. A small picture says little before the deep layers."""
    return _timed(graph, list(dict.fromkeys([*_spaced(graph, 4, first=0.5), *_last_cut(graph)])), reference)


def main_track(model: Classifier, reference: Runner, named: Sequence[Cut] = ()) -> Track:
    spaced = _spaced(model.graph, _STOPS + 2, last=_LAST_USEFUL_SHARE)
    spaced = [cut for cut in spaced if cut.position < model.hidden.position]
    cuts, end = [cut for cut in model.graph.cuts if cut in (named or spaced)], model.graph.cuts[-1]
    shares = _timed(model.graph, list(dict.fromkeys([*cuts, end])), reference)
    return Track(MAIN, model.graph, {cut: shares[cut] / shares[end] for cut in cuts})


def _sizes(shape: Sequence[int], scales: Sequence[float]) -> list[tuple[int, int]]:
    """Smaller heights and widths for this one."""
    if not shape:
        return []
    step = 16 if min(shape) >= 128 else 8  # sides that the model's first strides divide
    sizes = [(round(shape[0] * scale / step) * step, round(shape[1] * scale / step) * step) for scale in scales]
    return [s for s in dict.fromkeys(sizes) if min(s) >= _SMALLEST_SIDE and s[0] < shape[0] and s[1] < shape[1]]


def previews(model: Classifier, int8: Graph | None, reference: Runner, allowance: float) -> list[Track]:
    """Untrained previews that cost at most `allowance` of the whole model's time, cheapest first."""
    if allowance < 0.05:
        return []
    base, hidden, suffix = (int8, int8.cuts[-1], "-int8") if int8 else (model.graph, model.hidden, "")

    def within(name: str, graph: Graph, shares: dict[Cut, float]) -> list[Track]:
        affordable = {cut: share for cut, share in shares.items() if share <= allowance}
        return [Track(name, graph, affordable, quantized=not base.is_float)] if affordable else []

    picture = [model.graph.shape(model.graph.input)[axis] for axis in model.graph.picture_axes or ()]
    tracks: list[Track] = []
    for height, width in _sizes(picture, _FEWER_SCALES if work_of(model.graph) > _SLOW_MODEL else _SCALES):
        zoomable = min(height, width) >= _SMALLEST_ZOOMED_SIDE and height < 0.75 * picture[0]
        for zoom in (False, True) if zoomable else (False,):
            if graph := shrunk(base, (height, width), zoom, hidden):
                name = f"preview-{width}x{height}{'-zoom' * zoom}{suffix}"
                tracks += within(name, graph, late_cuts(graph, reference))
    if int8:
        cuts = list(dict.fromkeys([*_spaced(int8, _STOPS), *_last_cut(int8)]))
        tracks += within("preview-int8", int8, _timed(int8, cuts, reference))
    return tracks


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
    probe, outputs = Probe(problem, graph, [end]), []
    for raw in problem.first_samples(_COMPARED):
        probe.run(raw)
        outputs.append(probe.ports[end].real().ravel())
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
