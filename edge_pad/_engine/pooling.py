"""Activations to features: means over a grid of windows, and optionally the means of the magnitudes too."""

import math
from collections.abc import Callable

import numpy as np

from edge_pad._base import bind_kernel, damaged, kernel
from edge_pad._engine.port import Port
from edge_pad._format import Pooling


def as_grid(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Any activation seen as (height, width, channels): a sequence is one column, a vector one cell."""
    *outer, channels = shape[1:] or (1,)
    return (outer[0] if outer else 1), math.prod(outer[1:]), channels


def cell_width(shape: tuple[int, ...], pooling: Pooling) -> int:
    return as_grid(shape)[2] * (2 if pooling.magnitudes else 1)


def feature_count(shape: tuple[int, ...], pooling: Pooling) -> int:
    return pooling.rows * pooling.columns * cell_width(shape, pooling)


def window_for(size: int, cells: int) -> tuple[int, int]:
    """(length, stride). Windows overlap where `cells` does not divide `size`, so that TFLite's pooling can match."""
    stride = size // cells
    return size - (cells - 1) * stride, stride


def averaging(cells: int, size: int) -> np.ndarray:
    """(cells, size): the matrix that takes the places along a side to so many cells, by how much they overlap."""
    borders = np.arange(cells + 1) * size / cells
    return (np.diff(np.clip(borders[:, None] - np.arange(size), 0, 1), axis=0) * cells / size).astype(np.float32)


def _pool_numpy(tensor: np.ndarray, scale: float, zero: float, sums: np.ndarray, out: np.ndarray) -> None:
    rows, columns, parts, channels = out.shape
    values = (tensor.astype(np.float32) - np.float32(zero)).reshape(len(tensor), -1, channels)
    (height, down), (width, across) = window_for(values.shape[0], rows), window_for(values.shape[1], columns)
    for part in range(parts):
        source = np.abs(values) if part else values
        bands = np.stack([source[row * down : row * down + height].sum(0) for row in range(rows)])
        for column in range(columns):
            out[:, column, part] = bands[:, column * across : column * across + width].sum(1)
    out *= np.float32(scale / (height * width))


@kernel(_pool_numpy)
def _pool(tensor: np.ndarray, scale: float, zero: float, sums: np.ndarray, out: np.ndarray) -> None:
    rows, columns, parts, channels = out.shape
    length = tensor.shape[1]
    down, across = tensor.shape[0] // rows, length // channels // columns
    height, width = tensor.shape[0] - (rows - 1) * down, length // channels - (columns - 1) * across
    zero32, factor = np.float32(zero), np.float32(scale / (height * width))
    band, windows, span = sums[0], sums[1], ((columns - 1) * across + 1) * channels
    for row in range(rows):
        for part in range(parts):
            # Both sums run along whole lines, which are long enough to vectorise even when there are few channels.
            band[:] = 0
            top = row * down
            fours = top if part else top + height - height % 4
            for y in range(top, fours, 4):
                a, b, c, d = tensor[y], tensor[y + 1], tensor[y + 2], tensor[y + 3]
                for i in range(length):
                    total = np.float32(a[i]) + np.float32(b[i]) + np.float32(c[i]) + np.float32(d[i])
                    band[i] += total - np.float32(4) * zero32
            for y in range(fours, top + height):
                line = tensor[y]
                for i in range(length):
                    value = np.float32(line[i]) - zero32
                    band[i] += abs(value) if part else value
            for i in range(span):
                windows[i] = band[i] * factor
            for x in range(1, width):
                shifted = band[x * channels :]
                for i in range(span):
                    windows[i] += shifted[i] * factor
            for column in range(columns):
                cell, window = out[row, column, part], windows[column * across * channels :]
                for i in range(channels):
                    cell[i] = window[i]


def bind_pooling(port: Port, pooling: Pooling) -> tuple[Callable[[], None], np.ndarray]:
    """A function that pools `port` in place, and the flat array that it fills, cell by cell."""
    height, width, channels = as_grid(port.array.shape)
    readable = port.array.dtype in (np.float32, np.int8, np.uint8, np.int16)
    if not readable or port.array.size != height * width * channels or pooling.rows > height or pooling.columns > width:
        raise damaged(f"{pooling} does not fit a {port.array.dtype} tensor of shape {port.array.shape}")
    if port.pooler:
        return port.pooler(pooling)
    if not port.array.flags.c_contiguous:
        return _bind_pooling_of_planes(port, pooling)
    out = np.zeros((pooling.rows, pooling.columns, 2 if pooling.magnitudes else 1, channels), np.float32)
    sums = np.zeros((2, width * channels), np.float32)
    return bind_kernel(_pool, port.array.reshape(height, -1), port.scale, port.zero, sums, out), out.reshape(-1)


def _bind_pooling_of_planes(port: Port, pooling: Pooling) -> tuple[Callable[[], None], np.ndarray]:
    """A tensor that holds its channels first is copied to channels last, which is cheap beside making it."""
    interleaved = np.zeros(port.array.shape, port.array.dtype)
    pool, features = bind_pooling(Port(interleaved, port.scale, port.zero), pooling)

    def copy_and_pool() -> None:
        interleaved[...] = port.array
        pool()

    return copy_and_pool, features
