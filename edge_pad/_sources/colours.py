"""From a decoded frame's colours to those that a player shows on an ordinary screen.

FFmpeg converts the usual ones. A table converts the rest: matrices that FFmpeg refuses, and HDR, for which it would
take seconds to get ready. Tags are numbered as in ITU-T H.273, and the constants are from ITU-R BT.2100 and BT.2087.
"""

import functools
import threading
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from edge_pad._base import Size

_CONVERTIBLE = (0, 1, 2, 4, 5, 6, 7, 9)  # the matrices that FFmpeg knows
_YCGCO, _ICTCP = 8, 14
_PQ, _HLG = 16, 18  # the curves of HDR
_WIDE_PRIMARIES, _FULL_RANGE = 9, 2

_TO_RGB = {
    _YCGCO: np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]]),
    _ICTCP: np.linalg.inv(np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096),  # to LMS
}
_BT2020_TO_RGB = np.array([[1, 0, 1.4746], [1, -0.16455, -0.57135], [1, 1.8814, 0]])
_LMS_TO_RGB = np.linalg.inv(np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096)
_WIDE_TO_USUAL = np.linalg.inv([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
_GAMMA = 2.4  # of an ordinary screen
_PAPER_WHITE = 203  # in nits: what HDR calls white, by ITU-R BT.2408
_KNEE = 0.8  # of that white; all brighter light is squeezed into what is left
_TABLE_STEPS = 49  # along each side; the error is then a few levels


class Colours:
    """FFmpeg's converters for one stream. Any thread may use them."""

    def __init__(self, av: Any) -> None:
        self._to_rgb, self._to_planes = (av.video.reformatter.VideoReformatter() for _ in range(2))
        self.lock = threading.RLock()  # a conversion changes the converter, and for a moment the frame's tags

    def rgb(self, frame: Any, size: Size) -> np.ndarray:
        with self.lock:
            matrix, curve = frame.colorspace, frame.color_trc
            if (matrix in _TO_RGB or curve in (_PQ, _HLG)) and not frame.format.is_rgb:
                table = _table(matrix, curve, frame.color_primaries, frame.color_range == _FULL_RANGE)
                planes = [Image.fromarray(plane_of(plane)) for plane in self.planar(frame, "yuv444p", size).planes]
                return np.array(Image.merge("RGB", planes).filter(table))
            nearest = None if matrix in _CONVERTIBLE else "ITU709"
            (plane,) = self._to_rgb.reformat(frame, *size, "rgb24", nearest, nearest, threads=1).planes
            step = plane.line_size
            return np.ndarray((size[1], size[0], 3), np.uint8, plane, 0, (abs(step), 3, 1))[:: 1 if step > 0 else -1]

    def planar(self, frame: Any, layout: str = "yuv420p", size: Size | tuple[None, None] = (None, None)) -> Any:
        """The same values in planes of 8 bits. One matrix is named for both sides, so that none is applied."""
        with self.lock:
            return self._to_planes.reformat(frame, *size, layout, "ITU709", "ITU709", threads=1)


def plane_of(plane: Any) -> np.ndarray:
    """A view of a plane that has one byte for each pixel."""
    step = plane.line_size
    rows = np.ndarray((plane.height, plane.width), np.uint8, plane, 0, (abs(step), 1))
    return rows if step > 0 else rows[::-1]


@functools.lru_cache(maxsize=4)
def _table(matrix: int, curve: int, primaries: int, is_full_range: bool) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 255, _TABLE_STEPS)
    coded = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    signal = (coded - (0, 128, 128)) / 255 if is_full_range else (coded - (16, 128, 128)) / (219, 224, 224)
    light = _light((signal @ _TO_RGB.get(matrix, _BT2020_TO_RGB).T).clip(0, 1), curve)
    if matrix == _ICTCP:
        light = light @ _LMS_TO_RGB.T
    if primaries == _WIDE_PRIMARIES:
        light = light @ _WIDE_TO_USUAL.T
    if curve in (_PQ, _HLG):
        peak = light.max(axis=1, keepdims=True).clip(_KNEE)
        light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    return ImageFilter.Color3DLUT(_TABLE_STEPS, (light.clip(0, 1) ** (1 / _GAMMA)).astype(np.float32).ravel())


def _light(signal: np.ndarray, curve: int) -> np.ndarray:
    """What a screen gives off for a signal from 0 to 1, with 1 for white."""
    if curve == _PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 / _PAPER_WHITE * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    if curve == _HLG:
        scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return 1000 / _PAPER_WHITE * scene * (scene @ (0.2627, 0.6780, 0.0593))[:, None] ** 0.2
    return signal**_GAMMA
