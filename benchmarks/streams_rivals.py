"""Simpler ways to skip frames, neither of which has a bound."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

# Frigate's defaults, from its configuration reference and its motion detector.
_HEIGHT = 100  # pixels
_CHANGE = 30  # grey levels
_AREA = 10  # pixels
_CONTRAST_SHARES, _CONTRAST_FRAMES = (0.04, 0.96), 50
_BACKGROUND_RATE, _SETTLING_RATE = 0.01, 0.2
_SETTLED_SHARE, _FLASH_SHARE = 0.05, 0.8  # of the picture, in motion
_LASTING_FRAMES = 10  # of motion, before the background takes it in
_RECHECK_FRAMES = 50


class MotionGate:
    """Frigate's rule for when to look, without its tracker. The model also runs on the first frame after a motion."""

    def __init__(self) -> None:
        self._ranges: deque[np.ndarray] = deque(maxlen=_CONTRAST_FRAMES)
        self._background: np.ndarray | None = None
        self._settling, self._moving_for, self._idle_for = True, 0, _RECHECK_FRAMES

    def wants(self, frame: np.ndarray) -> bool:
        """`frame` is grey or BGR."""
        was_moving, self._idle_for = self._moving_for > 0, self._idle_for + 1
        if self._moves(self._small(frame)) or was_moving or self._idle_for >= _RECHECK_FRAMES:
            self._idle_for = 0
        return self._idle_for == 0

    def _small(self, frame: np.ndarray) -> np.ndarray:
        size = _HEIGHT * frame.shape[1] // frame.shape[0], _HEIGHT
        small = cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY) if small.ndim == 3 else small
        darker = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum() / grey.size
        self._ranges.append(np.searchsorted(darker, _CONTRAST_SHARES))
        low, high = sum(self._ranges) / len(self._ranges)  # type: ignore[misc]
        stretched = np.interp(np.arange(256), (low, max(high, low + 1)), (0, 255)).astype(np.uint8)
        return cv2.GaussianBlur(cv2.LUT(grey, stretched), (3, 3), 1)

    def _moves(self, small: np.ndarray) -> bool:
        if self._background is None:
            self._background = small.astype(np.float32)
        changed = (cv2.absdiff(small, cv2.convertScaleAbs(self._background)) > _CHANGE).view(np.uint8)
        outlines = cv2.findContours(cv2.dilate(changed, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        areas = [cv2.contourArea(outline) for outline in outlines]
        self._settling = sum(areas) > small.size * (_SETTLED_SHARE if self._settling else _FLASH_SHARE)
        self._moving_for = self._moving_for + 1 if max(areas, default=0) > _AREA else 0
        if not 0 < self._moving_for < _LASTING_FRAMES:
            cv2.accumulateWeighted(small, self._background, _SETTLING_RATE if self._settling else _BACKGROUND_RATE)
        return self._moving_for > 0


def last_computed(computed: Sequence[bool] | np.ndarray) -> np.ndarray:
    """For each frame, the one whose answer it gets."""
    return np.maximum.accumulate(np.where(computed, np.arange(len(computed)), 0))


def every_nth(frames: int, n: float) -> np.ndarray:
    """For each frame, whether it is computed. `n` need not be a whole number."""
    return np.arange(frames) % n < 1
