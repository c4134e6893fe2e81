"""A picture of any size, straight into a model's input tensor. For large inputs, such as a detector's."""

from collections.abc import Callable

import numpy as np

from edge_pad._base import Size, damaged, kernel
from edge_pad._format import Input
from edge_pad._input.resize import Inset, filtered, placement, resized_array


def _to_planes_numpy(tensor: np.ndarray, table: np.ndarray, pixels: np.ndarray, top: int, left: int) -> None:
    height, width, _ = pixels.shape
    for channel in range(3):
        tensor[channel, top : top + height, left : left + width] = table[channel].take(pixels[..., channel])


@kernel(_to_planes_numpy)
def _to_planes(tensor: np.ndarray, table: np.ndarray, pixels: np.ndarray, top: int, left: int) -> None:
    for y in range(pixels.shape[0]):
        row = pixels[y]
        first, second, third = tensor[0, top + y, left:], tensor[1, top + y, left:], tensor[2, top + y, left:]
        for x in range(len(row)):
            first[x], second[x], third[x] = table[0, row[x, 0]], table[1, row[x, 1]], table[2, row[x, 2]]


def _to_rows_numpy(tensor: np.ndarray, table: np.ndarray, pixels: np.ndarray, top: int, left: int) -> None:
    _to_planes_numpy(tensor.transpose(2, 0, 1), table, pixels, top, left)


@kernel(_to_rows_numpy)
def _to_rows(tensor: np.ndarray, table: np.ndarray, pixels: np.ndarray, top: int, left: int) -> None:
    for y in range(pixels.shape[0]):
        row, out = pixels[y], tensor[top + y, left:]
        for x in range(len(row)):
            out[x, 0], out[x, 1], out[x, 2] = table[0, row[x, 0]], table[1, row[x, 1]], table[2, row[x, 2]]


def _table(spec: Input, dtype: np.dtype, scale: float, zero: float) -> np.ndarray:
    """For each channel, the tensor's value for each of the 256 levels."""
    mean, std = (np.resize(np.array(values, np.float32), (3, 1)) for values in (spec.mean, spec.std))
    values = (np.arange(256, dtype=np.float32) - mean) / (std * np.float32(scale))
    if dtype.kind != "f":
        values = np.clip(np.rint(values) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def bind_picture(spec: Input, tensor: np.ndarray, scale: float = 1.0, zero: float = 0.0) -> Callable[..., Inset]:
    """A function of a uint8 picture (height, width, 3 or 4) and `bgr`, its channel order, which fills `tensor`.

    It resizes, pads, normalises and quantizes, and returns where the picture lies, for mapping boxes back.
    """
    if tensor.shape != (1, *spec.tensor_shape) or spec.shape[2:] not in ((1,), (3,)) or spec.resize is None:
        raise damaged(f"a stage takes {tensor.dtype} {tensor.shape}, but pictures are {spec.shape}")
    table, target = _table(spec, tensor.dtype, scale, zero), tensor[0]

    def fill_grey(picture: np.ndarray, bgr: bool = False) -> Inset:
        target[...] = table[0].take(resized_array(picture, spec, bgr)).reshape(target.shape)
        return placement(Size(picture.shape[1], picture.shape[0]), spec)

    if spec.shape[2] == 1:
        return fill_grey
    write = _to_planes if spec.channels_first else _to_rows
    # Whole rows of padding, laid out as the tensor is, which NumPy copies many times faster than single pixels.
    border = np.repeat(table[:, None, spec.padding, None], spec.shape[1], axis=2)
    border = border if spec.channels_first else np.ascontiguousarray(border.transpose(1, 2, 0))
    canvas, border = (a.transpose(1, 2, 0) if spec.channels_first else a for a in (target, border))

    def fill(picture: np.ndarray, bgr: bool = False) -> Inset:
        top, left, height, width = place = placement(Size(picture.shape[1], picture.shape[0]), spec)
        if height < spec.shape[0]:
            canvas[:top] = canvas[top + height :] = border
        if width < spec.shape[1]:
            canvas[:, :left], canvas[:, left + width :] = border[:, :left], border[:, left + width :]
        write(target, table, filtered(picture, bgr != spec.bgr, spec), top, left)
        return place

    return fill
