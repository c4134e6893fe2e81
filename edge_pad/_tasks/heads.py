"""Decoders for a YOLO that ends at its last convolutions. Only the cells that pass a threshold get a box."""

from collections.abc import Callable

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._format import Family, Level
from edge_pad._tasks.boxes import around

# The box convolution's values for some cells, each cell's column and row, and each one's anchor: corners, in cells.
_BoxDecoder = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def _yolov8(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Each side's distance from the cell's middle is the mean of a softmax over 0, 1, 2..., or else given directly."""
    bins = values.reshape(len(values), 4, values.shape[1] // 4)
    if bins.shape[2] > 1:
        weights = np.exp(bins - bins.max(axis=2, keepdims=True))
        values = weights @ np.arange(bins.shape[2], dtype=np.float32) / weights.sum(axis=2)
    return np.concatenate([cells + 0.5 - values[:, :2], cells + 0.5 + values[:, 2:]], axis=1)


def _yolov5(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    doubled = 2 * sigmoid(values)
    return around(cells + doubled[:, :2] - 0.5, doubled[:, 2:] ** 2 * anchors)


def _yolox(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return around(cells + values[:, :2], np.exp(values[:, 2:]))


_DECODERS: dict[Family, _BoxDecoder] = {"yolov8": _yolov8, "yolov5": _yolov5, "yolox": _yolox}


def by_place(array: np.ndarray, channels_first: bool, level: Level) -> np.ndarray:
    """A convolution's output with a row for each place: each anchor of the first cell, then of the next, and so on."""
    cells = array.reshape(array.shape[1], -1).T if channels_first else array.reshape(-1, array.shape[3])
    return cells.reshape(len(cells) * len(level.anchors), -1) if level.anchors else cells


def corners_at(family: Family, level: Level, columns: int, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The boxes of some places in a grid of so many `columns`, in the pixels of the model's input."""
    anchors = np.array(level.anchors or [(1, 1)], np.float32) / level.stride
    cell, anchor = np.divmod(places, len(anchors))
    cells = np.stack([cell % columns, cell // columns], axis=1).astype(np.float32)
    return _DECODERS[family](values, cells, anchors[anchor]) * level.stride
