"""From a decoded frame's colours to those that a player shows on an ordinary screen."""

import threading
from typing import Any

import numpy as np

from edge_pad._sources.frame import Size

# The numbers of colour matrices and of transfer curves are those of ITU-T H.273, which FFmpeg uses too.
_YCGCO, _ICTCP = (8, 16, 17), 14
_CONVERTIBLE = (0, 1, 2, 4, 5, 6, 7, 9)  # FFmpeg refuses every other matrix
_FROM_YCGCO = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
# From ITU-R BT.2100. The step from LMS to RGB is taken on coded values, not linear ones: exact for greys, and close
# for other colours.
_FROM_ICTCP = np.linalg.inv(
    np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]])
    @ np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]])
    / 4096**2
)
_FULL_RANGE = 2


class Colours:
    """FFmpeg's converters for one stream. Any thread may use them."""

    def __init__(self, av: Any) -> None:
        self._to_rgb, self._to_planes = (av.video.reformatter.VideoReformatter() for _ in range(2))
        self.lock = threading.RLock()  # a conversion changes the converter, and for a moment the frame's tags

    def rgb(self, frame: Any, size: Size) -> np.ndarray:
        with self.lock:
            matrix = frame.colorspace
            if matrix in _YCGCO or matrix == _ICTCP:
                return self._by_matrix(frame, size, _FROM_ICTCP if matrix == _ICTCP else _FROM_YCGCO)
            nearest = None if matrix in _CONVERTIBLE else "ITU709"
            return self._to_rgb.reformat(frame, *size, "rgb24", nearest, nearest, threads=1).to_ndarray()

    def planar(self, frame: Any, layout: str = "yuv420p", size: Size | tuple[None, None] = (None, None)) -> Any:
        """The same values in planes of 8 bits. One matrix is named for both sides, so that none is applied."""
        with self.lock:
            return self._to_planes.reformat(frame, *size, layout, "ITU709", "ITU709", threads=1)

    def _by_matrix(self, frame: Any, size: Size, matrix: np.ndarray) -> np.ndarray:
        coded = np.stack([plane_of(plane) for plane in self.planar(frame, "yuv444p", size).planes], axis=-1)
        black, ranges = (0, (255, 255, 255)) if frame.color_range == _FULL_RANGE else (16, (219, 224, 224))
        values = (coded - np.array((black, 128, 128), np.float32)) @ (255 * matrix / ranges).T.astype(np.float32)
        return values.round().clip(0, 255).astype(np.uint8)


def plane_of(plane: Any) -> np.ndarray:
    """A view of a plane that has one byte for each pixel."""
    step = plane.line_size
    rows = np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (abs(step), 1))
    return rows if step > 0 else rows[::-1]
