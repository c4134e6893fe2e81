"""Finding the few samples with a value far beyond all others, such as -9999 for "missing"."""

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._format import Input
from edge_pad_converter._prepare.split import Subset

_FEWEST_SAMPLES = 12
_MOST_EXTREMES = 1 << 24  # values kept in memory; beyond that, all channels count as one
_MOST_WILD = 0.1  # of the samples. More than that are no accidents.
_GAP = 300  # times the next largest value. Even Cauchy's tail leaves such a gap in only one data set of 300.
_MARKERS = np.array([999, 9999, 99999, 999999, 999.9, 9999.9], "f4")  # loggers' "missing", with either sign
_MARKER_GAP = 3  # times the farthest other value on its side, since a pressure of 999 may be honest
_NAMED = 3


def _extremes(part: Subset, spec: Input) -> tuple[np.ndarray, np.ndarray]:
    """The readable positions, and for each a row: every channel's least value, and then every channel's greatest."""
    channels = spec.shape[-1] if len(part) * spec.shape[-1] <= _MOST_EXTREMES else 1
    positions, rows = [], []
    for position, raw in part.samples.read(spec, part.positions):
        values = raw.reshape(-1, channels).T.astype(np.float32, order="C")  # NumPy reduces along rows far faster
        positions.append(position)
        rows.append(np.concatenate([values.min(1), values.max(1)]))
    return np.array(positions), np.array(rows)


def _wild_cells(extremes: np.ndarray) -> np.ndarray:
    distances = np.abs(extremes - np.median(extremes, axis=0).astype(np.float64))
    is_marker = np.isin(np.abs(extremes), _MARKERS)
    # A channel that is nearly always still, such as a switch, is measured by the others.
    usual = np.quantile(distances, 1 - _MOST_WILD, axis=0)
    floor = np.median(usual[usual > 0]) if usual.any() else np.quantile(distances.max(1), 1 - _MOST_WILD) or 1.0
    sizes = np.maximum(distances / np.maximum(usual, floor), 1)
    ranked = np.sort(sizes.max(1))[::-1][: int(len(sizes) * _MOST_WILD) + 1]
    beyond = ranked[:-1][ranked[:-1] > _GAP * ranked[1:]]
    is_beyond = sizes >= beyond.min(initial=np.inf)
    honest = np.where(is_marker | is_beyond, 0, distances).max(0)
    return is_beyond | (is_marker & (distances > _MARKER_GAP * np.maximum(honest, floor)))


def without_wild_rows(part: Subset, spec: Input) -> Subset:
    positions, extremes = _extremes(part, spec)
    if len(positions) < _FEWEST_SAMPLES:
        return part
    cells = _wild_cells(extremes)
    is_wild, truth = cells.any(1), part.truth(positions)
    if truth is not None:  # large values may be what marks a rare class, such as a fall
        counts = np.bincount(truth, is_wild)[truth]
        is_wild &= (counts < 2) | (2 * counts <= np.bincount(truth)[truth])
    rows = np.flatnonzero(is_wild)
    if not len(rows):
        return part
    named = ", ".join(f"{part.samples.name(positions[n])} holds {extremes[n][cells[n]][0]:g}" for n in rows[:_NAMED])
    found = f"{len(rows)} of {len(positions)} samples hold a value far beyond all others: {named}"
    if 4 * len(rows) > len(positions):
        raise EdgePadError(f"{found}. They are too many to leave out. Repair them.")
    log.warning(f"{found}{', ...' if len(rows) > _NAMED else ''}. They are left out; repair or remove them.")
    return part.keeping(part.positions[~np.isin(part.positions, positions[rows])])
