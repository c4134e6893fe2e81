"""How far a frame is from the key frame, from a few thousand of its values, whatever its size."""

import math

import numpy as np

from edge_pad._base import bound, kernel
from edge_pad._data import prefetch

_PLACES = 256
_RUN = 12  # pixels that are averaged at each place, which quietens the sensor's noise
_GOLDEN = (math.sqrt(5) - 1) / 2
_FEW_PIXELS = _PLACES * _RUN
_USUAL_SPREAD = 60.0  # of a photograph's pixels; other samples are put on that scale


def _any_picture() -> np.ndarray:
    """An example for `bound` that stands for every layout: crops, padded rows, swapped channels, read-only memory."""
    picture = np.zeros((4, 4, 4), np.uint8)[::2, ::2, ::2]
    picture.flags.writeable = False
    return picture


def _look_numpy(places: np.ndarray, sums: np.ndarray, slot: int, frame: np.ndarray) -> float:
    rows, columns, channels = places.T[..., None]
    sums[slot] = frame[rows, columns + np.arange(_RUN, dtype=places.dtype), channels].sum(1)
    return math.sqrt(np.square(sums[0] - sums[1], dtype=np.int64).sum() / len(places)) / _RUN


@kernel(_look_numpy, exact=True)
def _look(places: np.ndarray, sums: np.ndarray, slot: int, frame: np.ndarray) -> float:
    down, across, within = frame.strides
    for i in range(len(places)):  # a new frame is seldom in the cache, so ask for all of it before waiting for any
        first = places[i, 0] * down + places[i, 1] * across + places[i, 2] * within
        prefetch(frame, first)
        prefetch(frame, first + (_RUN - 1) * across)
    squares = 0
    for i in range(len(places)):
        row, column, channel = places[i, 0], places[i, 1], places[i, 2]
        total = 0
        for step in range(_RUN):
            total += frame[row, column + np.uint32(step), channel]
        sums[slot, i] = total
        squares += (total - sums[1 - slot, i]) ** 2
    return math.sqrt(squares / len(places)) / _RUN


def places_in(shape: tuple[int, ...], aspect: float | None = None) -> np.ndarray:
    """A row, a first column and a channel for each place. Golden-ratio steps leave no stripe of the picture unseen.

    With `aspect` (width / height), they lie in the middle part of that form, which is all that a cropping model sees.
    """
    height, width, channels = shape
    tall, wide = (height, width) if aspect is None else (min(height, width / aspect), min(width, height * aspect))
    number = np.arange(_PLACES)
    rows = (height - tall) / 2 + (number + 0.5) / _PLACES * tall
    columns = (width - wide) / 2 + number * _GOLDEN % 1 * (wide - _RUN + 1)
    return np.column_stack([rows, columns.clip(0, width - _RUN), number % min(channels, 3)]).astype(np.uint32)


class Glance:
    """`look` at each frame, and `keep` the one that was looked at last as the key frame."""

    def __init__(self, aspect: float | None = None) -> None:
        self._aspect = aspect
        self._places = np.zeros((_PLACES, 3), np.uint32)
        self._look = bound(_look, self._places, np.zeros((2, _PLACES), np.int32), then=(0, _any_picture()))
        self._slot = 0  # where the next frame's sums go; the key frame's are in the other
        self._key_values = self._values = np.zeros(0, np.float32)
        self._unit = 1.0
        self._form: tuple[object, ...] = ()
        self._sparse = self._has_key = False

    def look(self, frame: np.ndarray) -> float:
        """The root mean square difference in grey levels; infinite without a key frame of the same form."""
        if frame.ndim == 2:
            frame = frame[:, :, None]
        if (frame.shape, frame.dtype) != self._form:
            self._start(frame)
        distance = self._look(self._slot, frame) if self._sparse else self._compare_all(frame)
        return distance if self._has_key else math.inf

    def keep(self) -> None:
        self._has_key = True
        if self._sparse:
            self._slot = 1 - self._slot
        else:
            self._key_values = self._values
            self._unit = 1.0 if self._form[1] == np.uint8 else _spread(self._values) / _USUAL_SPREAD

    def forget(self) -> None:
        self._has_key = False

    def _start(self, frame: np.ndarray) -> None:
        self._form, self._has_key = (frame.shape, frame.dtype), False
        is_picture = frame.dtype == np.uint8 and frame.ndim == 3 and frame.size > 0
        self._sparse = is_picture and frame.shape[1] >= _RUN and frame.shape[0] * frame.shape[1] > _FEW_PIXELS
        if self._sparse:
            self._places[:] = places_in(frame.shape, self._aspect)

    def _compare_all(self, frame: np.ndarray) -> float:
        """For tiny pictures, and for samples that are not bytes. NaN is infinitely far from everything."""
        self._values = frame.astype(np.float32).ravel()
        if not self._has_key:
            return math.inf
        with np.errstate(all="ignore"):
            difference = self._values - self._key_values
            squares = float(difference @ difference)
        return math.sqrt(squares / len(difference)) / self._unit if math.isfinite(squares) else math.inf


def _spread(values: np.ndarray) -> float:
    return float(values.std(dtype=np.float64)) or 1.0
