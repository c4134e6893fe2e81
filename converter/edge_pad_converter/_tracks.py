"""Tracks are the graphs that exits can sit on: the model itself, and cheaper previews of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._errors import EdgePadError, log
from edge_pad._interpreter import Runner
from edge_pad_converter._classifier import MAX_CHANNELS, Classifier
from edge_pad_converter._flatbuffer import add_tensor, made, new_op, pack
from edge_pad_converter._graph import Cut, Graph
from edge_pad_converter._profile import time_shares
from edge_pad_converter._quantize import to_int8

MAIN = "model"

_SCALES = (0.43, 0.5, 0.57, 0.72, 0.86)
_SMALLEST_SIDE = 16
_SMALLEST_ZOOMED_SIDE = 64
_MARGIN = 0.107  # trimmed from each side in a zoomed preview
_STOPS = 10  # candidate cuts on a track at full size
_LAST_USEFUL_SHARE = 0.95


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    graph: Graph
    shares: dict[Cut, float]  # candidate cuts in order, each with its time as a share of the whole model's


def _spaced(cuts: Sequence[Cut], shares: np.ndarray, step: float, low: float, high: float) -> dict[Cut, float]:
    """For each slice of the time, the cut with the smallest tensor: it is the cheapest to pool and to hand on."""
    chosen: dict[int, tuple[Cut, float]] = {}
    for cut, share in zip(cuts, shares.tolist(), strict=True):
        if low <= share <= high and not cut.relabels and cut.shape[-1] <= MAX_CHANNELS:
            slot = int((shares[-1] - share) / step)
            if slot not in chosen or cut.size <= chosen[slot][0].size:
                chosen[slot] = (cut, share)
    return dict(chosen.values())


def main_track(model: Classifier, reference: Runner, named: Sequence[Cut] = ()) -> Track:
    cuts = model.graph.cuts
    shares = time_shares(model.graph, cuts, reference)
    shares /= shares[-1]
    if named:
        return Track(MAIN, model.graph, {cut: float(s) for cut, s in zip(cuts, shares, strict=True) if cut in named})
    spaced = _spaced(cuts, shares, 1 / (_STOPS + 2), 0.02, _LAST_USEFUL_SHARE)
    return Track(MAIN, model.graph, {cut: s for cut, s in spaced.items() if cut.position < model.hidden.position})


def _shrink_input(model: schema.ModelT, size: tuple[int, int], zoom: bool) -> None:
    main = model.subgraphs[0]
    (small,) = main.inputs
    _, height, width, channels = shape = list(main.tensors[small].shape)

    def like_input(shape: list[int]) -> int:
        kind = main.tensors[small]
        return add_tensor(model, main, shape=shape, type=kind.type, quantization=kind.quantization)

    def numbers(*values: int) -> int:
        return add_tensor(model, main, np.array(values, np.int32))

    main.inputs = [picture := like_input(shape)]
    ops = []
    if zoom:
        top, left = round(height * _MARGIN), round(width * _MARGIN)
        middle = [1, height - 2 * top, width - 2 * left, channels]
        picture = like_input(middle)
        ops.append(
            new_op(model, "SLICE", [*main.inputs, numbers(0, top, left, 0), numbers(*middle)], [picture], None, 2)
        )
    options = made(schema.ResizeBilinearOptionsT, halfPixelCenters=True)
    main.operators[:0] = [*ops, new_op(model, "RESIZE_BILINEAR", [picture, numbers(*size)], [small], options, 3)]


def shrunk(graph: Graph, size: tuple[int, int], zoom: bool = False, hidden: Cut | None = None) -> Graph | None:
    """The deepest part of the graph that runs on a smaller picture, behind ops that shrink the input.

    `zoom` first trims the borders, which keeps things nearer to the size at which the model knows them. Where
    dense layers lie between the pictures and `hidden`, they are tried too.
    """
    spatial = [cut for cut in graph.cuts if len(cut.shape) == 4 and min(cut.shape[1:3]) > 1]
    ends = []
    if spatial and hidden and hidden.position > spatial[-1].position and hidden.shape[-1] != spatial[-1].shape[-1]:
        ends.append(hidden)
    while spatial:
        ends.append(spatial[-1])
        spatial = spatial[: len(spatial) * 3 // 4]
    for end in ends:
        model = graph.part(graph.input, [end.tensor])
        _shrink_input(model, size, zoom)
        try:
            resized = Graph(pack(model))  # running it once works out the new shapes
            if resized.cuts and resized.cuts[-1].tensor == resized.output:
                return resized
        except (ValueError, RuntimeError):
            pass  # some op has the original size built in
    return None


def _sizes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    if len(shape) != 3 or shape[2] > 4:
        return []
    step = 16 if min(shape[:2]) >= 128 else 8  # sides that the model's first strides divide
    sizes = [(round(shape[0] * scale / step) * step, round(shape[1] * scale / step) * step) for scale in _SCALES]
    return [s for s in dict.fromkeys(sizes) if min(s) >= _SMALLEST_SIDE and s[0] < shape[0] and s[1] < shape[1]]


def _in_int8(graph: Graph, hidden: Cut, tensors: Sequence[np.ndarray], reference: Runner) -> Graph | None:
    """The model up to its last hidden layer in int8, if that is faster here."""
    try:
        quantized = Graph(to_int8(graph.stage(graph.input, [hidden.tensor]), tensors))
        faster = time_shares(quantized, quantized.cuts[-1:], reference)[0] < 0.85
    except (EdgePadError, RuntimeError) as error:
        log.info(f"No int8 previews. {error}")
        return None
    return quantized if faster else None


def previews(model: Classifier, tensors: Sequence[np.ndarray], reference: Runner, allowance: float) -> list[Track]:
    """Previews that cost at most `allowance` of the whole model's time, cheapest first."""
    if allowance < 0.05:
        return []
    int8 = _in_int8(model.graph, model.hidden, tensors, reference) if model.graph.is_float else None
    base, hidden, suffix = (int8, int8.cuts[-1], "-int8") if int8 else (model.graph, model.hidden, "")
    graphs = [
        (f"preview-{w}x{h}{'-zoom' * zoom}{suffix}", shrunk(base, (h, w), zoom, hidden), 2)
        for h, w in _sizes(model.shape)
        for zoom in (False, True)
        if not zoom or (min(h, w) >= _SMALLEST_ZOOMED_SIDE and h < 0.75 * model.shape[0])
    ]
    tracks = []
    for name, graph, stops in [*graphs, ("preview-int8", int8, _STOPS)]:
        if graph is not None:
            shares = time_shares(graph, graph.cuts, reference)
            if stops == _STOPS:
                cuts = _spaced(graph.cuts, shares, shares[-1] / stops, 0.02, allowance)
            else:  # a small picture says little before the deep layers
                cuts = _spaced(graph.cuts, shares, shares[-1] / 4, shares[-1] / 2, allowance)
                if shares[-1] <= allowance and graph.cuts[-1].shape[-1] <= MAX_CHANNELS:
                    cuts[graph.cuts[-1]] = float(shares[-1])
            if cuts:
                tracks.append(Track(name, graph, cuts))
    return tracks
