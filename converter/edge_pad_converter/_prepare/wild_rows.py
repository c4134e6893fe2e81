"""Finding the few samples with a value far beyond all others, such as -9999 for "missing".

Honest data can have long tails too, but they thin out step by step. A wild value lies beyond a gap that is wide both
in itself and for the steps below it.
"""

import math
from collections.abc import Iterator

import numpy as np

from edge_pad._base import log
from edge_pad._format import Input
from edge_pad_converter._prepare.split import Part

_FEWEST_SAMPLES = 12
_MOST_EXTREMES = 1 << 24  # values kept in memory; beyond that, all channels count as one
_TAIL = 20  # the steps below a gap that show how long the honest tail is
_GAP = 30.0
_SURE_GAP = 1e5
_MARKERS = (999.0, 9999.0, 99999.0, 999999.0, 999.9, 9999.9)  # that loggers write for "missing", with either sign
_MARKER_GAP = 3.0
_NAMED = 3


def _extremes(part: Part, spec: Input) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The readable positions, and each sample's least and greatest value in each channel."""
    channels = spec.shape[-1] if len(part) * spec.shape[-1] <= _MOST_EXTREMES else 1
    lows, highs = np.empty((2, len(part), channels), np.float32)
    positions = []
    for row, (position, raw) in enumerate(part.samples.read(spec, part.positions)):
        values = raw.reshape(-1, channels).T.copy()  # NumPy reduces along rows many times faster
        lows[row], highs[row] = values.min(1), values.max(1)
        positions.append(position)
    return np.array(positions), lows[: len(positions)], highs[: len(positions)]


def _beyond_a_gap(values: np.ndarray, centre: float, floor: float, odds: float) -> np.ndarray:
    """The rows that are wild on the high side. Distances from `centre` count as at least `floor`."""
    most = max(1, len(values) // 10)
    rows = np.argsort(-values)[: min(most + _TAIL, len(values) // 2) + 1]
    logs = np.log(np.maximum(values[rows].astype(np.float64) - centre, floor))
    steps = -np.diff(logs)
    for count in np.flatnonzero(steps[:most] > math.log(_MARKER_GAP))[::-1] + 1:
        gap, wild = steps[count - 1], values[rows[:count]]
        below = steps[count : count + _TAIL]
        tail = float(np.mean(below * np.arange(1, len(below) + 1))) if len(below) else 0.0  # Hill's estimate
        is_marker = np.isin(np.abs(wild[-1]), np.array(_MARKERS, np.float32))
        is_few = count <= max(1, len(values) // 200) or len(set(wild.tolist())) <= min(3, count // 2)
        if is_marker or gap > math.log(_SURE_GAP) or (is_few and gap > max(math.log(_GAP), odds * tail)):
            return rows[:count]
    return rows[:0]


def _wild_values(lows: np.ndarray, highs: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows, with their wild values."""
    bottom, top = np.quantile(lows, 0.12, axis=0), np.quantile(highs, 0.88, axis=0)
    centres, widths = (bottom + top) / 2, (top - bottom).astype(np.float64)
    # A channel that is nearly always still, such as a switch, is measured by the others, or by its own rare values.
    reach = np.maximum(highs - centres, centres - lows).max(1)
    usual = np.median(widths[widths > 0]) if widths.any() else np.quantile(reach, 0.88)
    floors = np.maximum(np.maximum(widths, usual) / 2, 1.0 if usual == 0 else 0.0)
    odds = math.log(2 * len(centres) * 200)  # an honest tail leaves such a gap in one data set of 200
    for sign, extremes in ((1, highs), (-1, lows)):
        farthest = sign * extremes.astype(np.float64)
        for channel in np.flatnonzero(farthest.max(0) - sign * centres > _MARKER_GAP * floors):
            rows = _beyond_a_gap(farthest[:, channel], sign * centres[channel], floors[channel], odds)
            yield rows, extremes[rows, channel]


def _of_large_classes(part: Part, wild: np.ndarray) -> list[int]:
    """Those whose class is mostly wild: large values may be what marks a rare class, such as a fall."""
    truth, everyone = part.truth(wild), part.truth(part.positions)
    if truth is None or everyone is None:
        return []
    counts = np.bincount(truth)[truth]
    return wild[(counts > 1) & (2 * counts > np.bincount(everyone)[truth])].tolist()


def without_wild_rows(part: Part, spec: Input) -> Part:
    if len(part) < _FEWEST_SAMPLES:
        return part
    positions, lows, highs = _extremes(part, spec)
    wild: dict[int, float] = {}
    with np.errstate(over="ignore"):
        for rows, values in _wild_values(lows, highs) if len(positions) >= _FEWEST_SAMPLES else ():
            wild |= dict(zip(positions[rows].tolist(), values.tolist(), strict=True))
    for position in _of_large_classes(part, np.array(list(wild), int)):
        del wild[position]
    if not wild:
        return part
    named = ", ".join(f"{part.samples.name(position)} holds {wild[position]:g}" for position in sorted(wild)[:_NAMED])
    found = f"{len(wild)} of {len(positions)} samples"
    if 4 * len(wild) > len(positions):
        log.warning(
            f"{found} hold a value far beyond the others ({named}). They are too many to leave out: repair them."
        )
        return part
    more = ", ..." if len(wild) > _NAMED else ""
    log.warning(f"Left out {found} for a value far beyond all others: {named}{more}. Repair or remove them.")
    return part.keeping(part.positions[~np.isin(part.positions, list(wild))])
