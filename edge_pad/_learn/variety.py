"""Choosing samples that are doubtful and also unlike each other, from a stream of any length."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError

_FEWEST_KEPT = 100
_KEPT_FOR_EACH_PICK = 3
_USUAL_EVERY = 3
_CROWD = 0.3  # of the usual distance between two samples: within it, they show the same
_LEAST_DOUBT = 0.05  # of the greatest: a new scene beats a repeat even where the model is sure of it
_ONE_MOMENT = 2.0  # seconds within which two frames of a video count as repeats, however much noise parts them


@dataclass(frozen=True, slots=True)
class Unlabelled:
    key: Any
    doubt: float  # from 0 up
    direction: np.ndarray  # its features, at unit length
    time: float = np.nan  # seconds, for a video's frame
    stands_for: float = 1.0  # samples of the stream, once those most like it have been dropped


def choose_varied(
    candidates: Iterable[Unlabelled], count: int, known: Sequence[np.ndarray] = (), with_usual: bool = False
) -> list[Any]:
    """The keys of `count` candidates, best first. Memory grows with `count`, and not with the stream.

    Args:
        known: The directions of samples that have a label already.
        with_usual: Some picks go to what the stream shows most. Variety alone passes over an empty room.
    """
    if not isinstance(count, int | np.integer) or count < 1:
        raise EdgePadError(f"The number of samples to pick must be a whole number from 1 up, not {count!r}.")
    kept = max(_KEPT_FOR_EACH_PICK * count, _FEWEST_KEPT)
    pool: list[Unlabelled] = []
    for candidate in candidates:
        pool.append(candidate)
        if len(pool) == 2 * kept:
            pool = _thinned(pool, _greedy(pool, kept, known, with_usual))
    return [candidate.key for candidate in _greedy(pool, count, known, with_usual)] if pool else []


def _thinned(pool: list[Unlabelled], kept: list[Unlabelled]) -> list[Unlabelled]:
    cosines = np.array([c.direction for c in pool]) @ np.transpose([c.direction for c in kept])
    totals = np.bincount(cosines.argmax(1), [c.stands_for for c in pool], len(kept))
    return [replace(candidate, stands_for=total) for candidate, total in zip(kept, totals.tolist(), strict=True)]


def _greedy(pool: list[Unlabelled], count: int, known: Sequence[np.ndarray], with_usual: bool) -> list[Unlabelled]:
    """Take the most doubtful, mark down whatever resembles it, and repeat."""
    directions, times = np.stack([c.direction for c in pool]), np.array([c.time for c in pool])
    doubts = np.array([c.doubt for c in pool])
    values = _LEAST_DOUBT + doubts / (doubts.max() or 1)
    usual = max(1 - float(np.square(directions.mean(0)).sum()), 1e-6)  # the mean of 1 - cosine over all pairs
    freshness = np.ones(len(pool))
    if len(known):
        freshness = np.clip((1 - (directions @ np.transpose(known)).max(1)) / usual, 0, 1)
    crowds = (directions @ directions.T >= 1 - _CROWD * usual) @ np.array([c.stands_for for c in pool])
    chosen: list[int] = []
    for turn in range(min(count, len(pool))):
        by_number = with_usual and turn % _USUAL_EVERY == 0
        merit = (crowds if by_number else values) * (freshness + 1e-6)
        merit[chosen] = -1
        best = int(merit.argmax())
        chosen.append(best)
        unlike = np.maximum(1 - directions @ directions[best], 0) / usual
        later = np.abs(times - times[best]) / _ONE_MOMENT
        freshness = np.fmin(np.minimum(freshness, unlike), later**4)  # fmin passes over the NaN of a still picture
    return [pool[index] for index in chosen]
