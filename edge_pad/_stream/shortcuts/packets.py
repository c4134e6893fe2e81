"""Giving the last answer again without decoding the frame, while its packets have their usual sizes."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_pad._stream.shortcut import Look, Offer, Shortcut
from edge_pad._stream.shortcuts.pixels import PixelShortcut
from edge_pad._tasks import Task

_FIRST_CHANGES, _KEPT = 0.02, 0.99  # the count of changes starts here, and follows the last hundred checks
_GROUPS_KEPT, _FEWEST_GROUPS = 24, 3
_HEADERS = 200  # bytes added to each size, so that a few more in an almost empty packet count for little
# A spread is read from a quantile of the deviations, so that spikes do not widen it. Early in a group, where a false
# alarm is cheap, that is the median. In a normal distribution, the two quantiles lie so many sigmas out.
_EARLY, _QUANTILES, _SIGMAS = 0.2, (0.5, 0.85), np.array([[0.67], [1.44]])
_POOLING = 8  # a place's own spread is drawn towards that of all places, as by this many more groups
_LEAST_SPREAD = 0.01  # in the logarithm of a size
_SMOOTHING, _SMOOTHED_WEIGHT = 0.3, 3.0  # a drift over a few packets counts as one packet that is this much further off
# A false alarm costs the decoding of all the group's packets so far. So the bar for the Z score rises through a group.
_LOWEST_BAR, _HIGHEST_BAR = 2.5, 18.0


class PacketShortcut(Shortcut):
    """It answers the frames that a `PacketGate` has marked as unchanged.

    An audit here costs half a group's decoding. So it counts how often answers change while the camera dozes, which
    soon shows a quiet scene to be safer than the pixels' cautious risk says.
    """

    def __init__(self, task: Task[Any], pixels: PixelShortcut) -> None:
        self._task, self._pixels = task, pixels
        self._last: Any = None
        self._changes, self._checks = _FIRST_CHANGES, 1.0

    def offer(self, look: Look) -> Offer | None:
        offer = self._pixels.offer_unseen(look) if look.frame.unchanged and not self._pixels.stirring else None
        return offer and (offer[0], min(offer[1], self._changes / self._checks))

    def learn(self, look: Look, computed: Any) -> None:
        if look.frame.next_decoded is not None and self._last is not None:
            self._changes = _KEPT * self._changes + self._task.loss(self._last, computed)
            self._checks = _KEPT * self._checks + 1
        self._last = computed


class SizeTable:
    """The usual size of a packet at each place in a group, and its spread.

    Each encoder has its own pattern, such as a burst after the key frame or a saw-tooth. At a constant bit rate, motion
    may also make packets smaller, so both directions count.
    """

    def __init__(self) -> None:
        self._groups: deque[np.ndarray] = deque(maxlen=_GROUPS_KEPT)
        self._usual: list[float] = []
        self._spreads: list[float] = []
        self._place, self._drift = 1, 0.0

    @property
    def is_ready(self) -> bool:
        return bool(self._usual)

    def learn(self, sizes: Sequence[int]) -> None:
        """Only from a group in which nothing moved. A table that learns from all of them finds little unusual."""
        self._groups.append(np.log(np.add(sizes, _HEADERS)))
        count, length = len(self._groups), max(map(len, self._groups))
        if count >= _FEWEST_GROUPS:
            table = np.array([group.take(np.arange(length), mode="clip") for group in self._groups])
            usual = np.median(table, axis=0)
            early, late = np.quantile(np.abs(table - usual), _QUANTILES, axis=0) / _SIGMAS * count / (count - 1)
            own = np.where(np.arange(length) < _EARLY * length, early, late)
            spreads = (count * own + _POOLING * own.mean()) / (count + _POOLING)
            self._usual, self._spreads = usual.tolist(), spreads.clip(_LEAST_SPREAD).tolist()

    def start_group(self) -> None:
        self._place, self._drift = 1, 0.0  # the key frame is judged by its pixels

    def is_unusual(self, sizes: Sequence[int], end: int) -> bool:
        """Judge the group's packets that are new, up to the place `end`."""
        found, length = False, len(self._usual)
        for place in range(self._place, end if length else 0):
            known = min(place, length - 1)
            z = (math.log(sizes[place] + _HEADERS) - self._usual[known]) / self._spreads[known]
            self._drift += _SMOOTHING * (z - self._drift)
            bar = _LOWEST_BAR + (_HIGHEST_BAR - _LOWEST_BAR) * known / length
            found |= max(abs(z), _SMOOTHED_WEIGHT * abs(self._drift)) > bar
        self._place = end
        return found
