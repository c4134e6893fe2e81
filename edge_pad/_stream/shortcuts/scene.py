"""How a frame differs from the reference, which is the last frame that the model saw, cell by cell.

The scene has a table: for each cell, how far it has lately changed without changing the answer. Noise, leaves and a
clock widen their own cells, so that a small visitor anywhere else stands out.
"""

import math
from collections.abc import Sequence

import numpy as np

from edge_pad._base import bind_kernel, kernel
from edge_pad._stream.shortcuts.cells import CellGrid, has_cells

STIRRING = 4.0  # spreads; noise seldom takes any of the cells this far
PICTURE_SPREAD = 60.0  # of a photograph's pixels: the distance to another scene, and the scale for other samples

_LEAST_SPREAD = 0.5  # grey levels; a codec's rounding moves a cell this far
_WIDENING = 0.3  # of the way to a harmless change, so that a cell learns a clock in three ticks and not in one
_KEPT_ON_ALERT = 0.1
_NARROWING = 0.0015  # for each frame, so that a cell remembers for longer than lies between a codec's key frames


def _compare_numpy(
    means: np.ndarray, reference: np.ndarray, spread: np.ndarray, brightness: int
) -> tuple[float, float]:
    change = np.abs(means - reference)
    return math.sqrt(np.square(change[:brightness], dtype=np.float64).mean()), float((change / spread).max())


@kernel(_compare_numpy)
def _compare(means: np.ndarray, reference: np.ndarray, spread: np.ndarray, brightness: int) -> tuple[float, float]:
    squares = np.float32(0)
    for i in range(brightness):
        squares += (means[i] - reference[i]) * (means[i] - reference[i])
    peak = np.int32(0)  # positive floats are in the order of their bits, and a maximum of integers vectorises
    for i in range(len(means)):
        peak = max(peak, np.float32(abs(means[i] - reference[i]) / spread[i]).view(np.int32))
    return math.sqrt(squares / brightness), float(np.int32(peak).view(np.float32))


def _keep_numpy(means: np.ndarray, reference: np.ndarray, spread: np.ndarray, narrowed: float, widening: float) -> None:
    spread[:] = _LEAST_SPREAD + (spread - _LEAST_SPREAD) * narrowed
    spread += widening * np.maximum(np.abs(means - reference) - spread, 0)
    reference[:] = means


@kernel(_keep_numpy)
def _keep(means: np.ndarray, reference: np.ndarray, spread: np.ndarray, narrowed: float, widening: float) -> None:
    least, kept, rate = np.float32(_LEAST_SPREAD), np.float32(narrowed), np.float32(widening)
    for i in range(len(means)):
        width = least + (spread[i] - least) * kept
        spread[i] = width + rate * max(abs(means[i] - reference[i]) - width, np.float32(0))
        reference[i] = means[i]


class _Values:
    """Stands in for the grid where a sample is not a picture, or a tiny one: each of its values is a cell."""

    def __init__(self, planes: Sequence[np.ndarray]) -> None:
        self.means = np.zeros(planes[0].size, np.float32)
        self.brightness, self._scale = planes[0].size, 1.0 if planes[0].dtype == np.uint8 else 0.0

    def read(self, planes: Sequence[np.ndarray]) -> None:
        values = np.asarray(planes[0], np.float32).ravel()
        with np.errstate(all="ignore"):
            if not 0 < self._scale < math.inf:  # the first sample that varies sets it
                self._scale = PICTURE_SPREAD / values.std(dtype=np.float64)
            np.multiply(values, self._scale if 0 < self._scale < math.inf else 1.0, self.means)


class Scene:
    """`compare` each frame, and `keep` the last one as the reference. For the arguments, see `CellGrid`."""

    def __init__(self, rows_read: int, aspect: float | None = None) -> None:
        self._rows_read, self._aspect = rows_read, aspect
        self._form: list[object] = []
        self._has_reference = False

    def compare(self, planes: Sequence[np.ndarray]) -> tuple[float, float]:
        """The distance and the peak. Both are infinite without a reference of the same form, and for NaN.

        The distance is the root mean square of the cells' changes, in grey levels. The peak is the largest change of
        one cell, in units of its own spread.
        """
        form: list[object] = [plane.shape for plane in planes]
        form.append(planes[0].dtype)
        if form != self._form:
            self._start(planes)
            self._form = form
        self._cells.read(planes)
        if not self._has_reference:
            return math.inf, math.inf
        distance, peak = self._compare()
        return (distance, peak) if distance < math.inf else (math.inf, math.inf)

    def keep(self, age: int, harmless: bool) -> None:
        """`age` frames lie between the two references, and `harmless` says that they had the same answer."""
        if self._has_reference and harmless:
            self._keep((1 - _NARROWING) ** age, _WIDENING)
        else:
            self._reference[:] = self._cells.means
        self._has_reference = len(self._reference) > 0

    def alert(self) -> None:
        """Take back most of what the cells have learned. Noise and clocks widen theirs again within a few runs."""
        if self._has_reference:
            self._keep(_KEPT_ON_ALERT, 0.0)

    def forget(self) -> None:
        self._has_reference = False

    def _start(self, planes: Sequence[np.ndarray]) -> None:
        if not has_cells(planes):
            planes = planes[:1]
        self._cells = CellGrid(planes, self._rows_read, self._aspect) if has_cells(planes) else _Values(planes)
        means, self._has_reference = self._cells.means, False
        self._reference, spread = np.zeros_like(means), np.full_like(means, _LEAST_SPREAD)
        self._compare = bind_kernel(_compare, means, self._reference, spread, self._cells.brightness)
        self._keep = bind_kernel(_keep, means, self._reference, spread, then=(0.0, 0.0))
