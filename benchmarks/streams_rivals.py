"""Simpler ways to skip frames. Neither has a bound, and each gets its best setting for a clip, picked afterwards."""

import time
from collections.abc import Sequence

import cv2
import numpy as np

MAX_AGE = 60

_HEIGHT = 100
_LEVELS = (3, 6, 12, 30)  # grey levels by which a pixel must change; Frigate's default is 30
_AREAS = (0, *np.geomspace(2, 8000, 26))  # pixels that must change


def _small(frame: np.ndarray) -> np.ndarray:
    size = (round(_HEIGHT * frame.shape[1] / frame.shape[0]), _HEIGHT)
    grey = cv2.cvtColor(cv2.resize(frame, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
    return cv2.GaussianBlur(grey, (3, 3), 1)


def motion_gate_seconds(frames: Sequence[np.ndarray]) -> float:
    """What a gate like Frigate's costs for each frame."""
    key, start = _small(frames[0]), time.perf_counter()
    for frame in frames:
        cv2.countNonZero(cv2.threshold(cv2.absdiff(_small(frame), key), 30, 255, cv2.THRESH_BINARY)[1])
    return (time.perf_counter() - start) / len(frames)


def motion_keys(frames: Sequence[np.ndarray], order: np.ndarray) -> list[np.ndarray]:
    """For each setting, the step whose answer each step gives. Motion is measured from the last computed frame."""
    smalls = [_small(frame) for frame in frames]
    moved = np.zeros((len(frames), MAX_AGE + 1, len(_LEVELS)), np.int32)
    for later, small in enumerate(smalls):
        for lag in range(1, min(later, MAX_AGE) + 1):
            counts = cv2.calcHist([cv2.absdiff(small, smalls[later - lag])], [0], None, [256], [0, 256]).ravel()
            moved[later, lag] = small.size - counts.cumsum()[list(_LEVELS)]
    levels, areas = (grid.ravel() for grid in np.meshgrid(np.arange(len(_LEVELS)), _AREAS))
    keys = np.zeros((len(order), len(areas)), np.int64)
    for step in range(1, len(order)):
        key = keys[step - 1]
        still = moved[np.maximum(order[step], order[key]), np.abs(order[step] - order[key]).clip(0, MAX_AGE), levels]
        keys[step] = np.where((still <= areas) & (step - key <= MAX_AGE), key, step)
    return list(keys.T)


def every_nth_keys(count: int) -> list[np.ndarray]:
    return [np.arange(count) // n * n for n in range(1, MAX_AGE + 2)]


def least_computed(settings: Sequence[np.ndarray], changes: Sequence[float], allowed: float) -> float:
    """The least share of frames computed, among the settings that change at most `allowed` of the answers."""
    fitting = [keys for keys, changed in zip(settings, changes, strict=True) if changed <= allowed]
    return min((len(np.unique(keys)) / len(keys) for keys in fitting), default=1.0)
