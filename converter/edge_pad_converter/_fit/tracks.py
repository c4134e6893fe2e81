"""Making the tracks: the model's own candidate cuts, and its previews."""

from collections.abc import Sequence

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Runner
from edge_pad_converter._graph import MAX_CHANNELS, Classifier, Cut, Graph, shrunk, time_shares, to_int8
from edge_pad_converter._prepare import MAIN, Track

_SCALES = (0.43, 0.5, 0.57, 0.72, 0.86)
_SMALLEST_SIDE = 16
_SMALLEST_ZOOMED_SIDE = 64
_STOPS = 10  # candidate cuts on a track at full size
_LAST_USEFUL_SHARE = 0.95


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
