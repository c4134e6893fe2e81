"""The tables that measure how unusual an input is, and where each of their signals usually lies.

Exits turn strange inputs away, so these numbers are part of the rule that is certified. The spreads come from fitting
samples that the tables left out: a sample lies closer to tables that were fitted on it than a new one would.
"""

import math
from dataclasses import replace

import numpy as np
from msgspec import structs

from edge_pad._engine import SPOT_HANDICAP, Cascade, novelty_signals, unit_length
from edge_pad._format import SIGNALS, Network, Spread, Tables
from edge_pad_converter._fit.heads import Examples
from edge_pad_converter._prepare import Subset

_DIRECTIONS = 16
_EVERY = 5  # one in this many of each class's samples is reserved
_MOST_RESERVED = 500
_FEWEST_RESERVED = 8
_WILD = 8.0  # robust standard deviations, beyond which a value is left out
_NARROWEST = 0.05


def fit_novelty(examples: Examples, width: int) -> Tables:
    """The inverse covariance is S (I - B'B) S, with S = diag(scale) and B = basis.

    The last row of `centre` is the mean of all samples. It serves the classes that had none.
    """
    units = unit_length(examples.features, width)
    centre = np.stack([*(units[members].mean(0) for members in examples.by_class()), units.mean(0)])
    units -= centre[examples.rows]
    variance = np.square(units).mean(0)
    scale = (variance + 0.1 * variance.mean() + 1e-8) ** -0.5
    units *= scale
    values, vectors = np.linalg.eigh(units.T @ units / len(units))
    kept = max(1, min(_DIRECTIONS, width // 2))
    rest = max(float(values[:-kept].sum()) / max(width - kept, 1), 1e-3)
    basis = vectors[:, -kept:] * np.sqrt(1 - rest / np.maximum(values[-kept:], rest))
    return {"centre": centre, "scale": scale / math.sqrt(rest), "basis": basis.T}


def fit_spots(values: np.ndarray) -> Tables:
    """From the fitting samples' values at `spot_positions`."""
    variance = values.var(0)
    return {"mean": values.mean(0), "scale": ((variance + (0.05 * variance.mean() or 1.0)) * len(variance)) ** -0.5}


def reserve(classes: np.ndarray) -> np.ndarray:
    """Which samples to keep out of the novelty tables, given each one's class. A class keeps its first two."""
    chosen = np.zeros(len(classes), bool)
    for value in np.unique(classes):
        chosen[np.flatnonzero(classes == value)[2::_EVERY]] = True
    if chosen.sum() < _FEWEST_RESERVED:  # every class is tiny
        chosen[:] = np.arange(len(classes)) % _EVERY == 2
    chosen[np.flatnonzero(chosen)[_MOST_RESERVED:]] = False
    return chosen


def spread_of(values: np.ndarray) -> Spread:
    """The mean and standard deviation, less wild values, so that one broken sample cannot move them."""
    values = values[np.isfinite(values)]
    if not len(values):
        return Spread()
    distance = np.abs(values - np.median(values))
    tame = values[distance <= _WILD * max(float(np.quantile(distance, 0.68)), _NARROWEST)]
    return Spread(float(tame.mean()), max(float(tame.std()), _NARROWEST))


def _spreads(rows: list[dict[str, float]]) -> dict[str, Spread]:
    found = {name: spread_of(np.array([row[name] for row in rows])) for name in SIGNALS}
    spots = found["spots"]
    return {**found, "spots": Spread(spots.centre + SPOT_HANDICAP * spots.width, spots.width)}


def with_spreads(network: Network, fitting: Subset, positions: np.ndarray, reserved: np.ndarray) -> Network:
    """`positions` are those of the fitting samples in use, and `reserved` marks some of them."""
    structure = network.structure
    chosen = positions[reserved] if reserved.any() else positions[:_MOST_RESERVED]
    visit = Cascade(network).visitor()
    rows: list[list[dict[str, float]]] = [[] for _ in range(len(structure.exits) + 1)]
    for _, sample in fitting.samples.read(structure.input, chosen):
        raw = sample.ravel()
        for index, head, best, _ in visit(raw):
            rows[index].append(novelty_signals(head, best, raw))
    exits = [structs.replace(exit, spreads=_spreads(own)) for exit, own in zip(structure.exits, rows, strict=False)]
    final = structs.replace(structure.final, spreads=_spreads(rows[-1]))
    return replace(network, structure=structs.replace(structure, exits=exits, final=final))
