"""Making the tracks: the model's own candidate cuts, and its previews."""

from collections.abc import Sequence

from edge_pad._engine import Runner
from edge_pad_converter._graph import MAX_CHANNELS, Classifier, Cut, Graph, shrunk, time_shares, work_of, work_to
from edge_pad_converter._prepare import MAIN, Track

_SCALES = (0.43, 0.5, 0.57, 0.72, 0.86)
_SLOW_MODEL, _FEWER_SCALES = 1e9, (0.43, 0.57)  # multiplications, from which trying every size takes too long
_SMALLEST_SIDE = 16
_SMALLEST_ZOOMED_SIDE = 64
_STOPS = 10  # candidate cuts on a track at full size
_LAST_USEFUL_SHARE = 0.95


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
