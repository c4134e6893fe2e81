"""Making a picture fit the model's input: crop, resize and channel order, in one pass over its pixels."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from edge_pad._base import Size, damaged, kernel
from edge_pad._format import Input
from edge_pad._input.filters import bilinear, smooth

_DRAFT_MARGIN = 2  # a reduced JPEG keeps this many pixels for each of the model's, so that the filter has the last word


class Inset(NamedTuple):
    """Where a picture lies in the model's input, in that input's pixels."""

    top: int
    left: int
    height: int
    width: int


def placement(size: Size, spec: Input) -> Inset:
    """A centred letterbox rounds its size, as Ultralytics does. One in the corner rounds it down, as YOLOX does."""
    (width, height), (rows, columns) = size, spec.shape[:2]
    if spec.resize != "letterbox":
        return Inset(0, 0, rows, columns)
    ratio = min(columns / width, rows / height)
    if spec.align == "corner":
        return Inset(0, 0, max(1, int(height * ratio)), max(1, int(width * ratio)))
    tall, wide = max(1, round(height * ratio)), max(1, round(width * ratio))
    return Inset((rows - tall) // 2, (columns - wide) // 2, tall, wide)


def padded(inner: np.ndarray, spec: Input) -> np.ndarray:
    """A resized picture, with the letterbox's borders around it if it is smaller than the model's input."""
    height, width = inner.shape[:2]
    if (height, width) == spec.shape[:2]:
        return inner
    picture = np.full((*spec.shape[:2], *inner.shape[2:]), spec.padding, inner.dtype)
    top, left = (0, 0) if spec.align == "corner" else ((spec.shape[0] - height) // 2, (spec.shape[1] - width) // 2)
    picture[top : top + height, left : left + width] = inner
    return picture


def by_pillow(image: Image.Image, spec: Input) -> np.ndarray:
    """Version 1's filter, which also serves pictures of floats."""
    place = placement(Size(*image.size), spec)
    top, left, bottom, right = _source_box(Size(*image.size), spec)
    box = max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)
    return padded(np.asarray(image.resize((place.width, place.height), Image.Resampling.BILINEAR, box)), spec)


def _source_box(size: Size, spec: Input) -> tuple[float, float, float, float]:
    """The top, left, bottom and right of the part that the model sees."""
    width, height = size
    tall, wide = float(height), float(width)
    if spec.resize == "crop":
        aspect = spec.shape[1] / spec.shape[0]
        tall, wide = min(tall, width / aspect), min(wide, height * aspect)
    tall, wide = tall * spec.crop_share, wide * spec.crop_share
    return (height - tall) / 2, (width - wide) / 2, (height + tall) / 2, (width + wide) / 2


@lru_cache(maxsize=256)  # a server goes round a shape for each region and model; an entry is a few KB
def _resizer(shape: tuple[int, ...], step: int, swap: bool, spec: Input) -> Callable[[np.ndarray, int], np.ndarray]:
    order = (0,) if shape[2] == 1 else (2, 1, 0) if swap else (0, 1, 2)
    size = Size(shape[1], shape[0])
    _, _, height, width = placement(size, spec)
    make = bilinear if spec.filter == "bilinear" else smooth
    fill = make(size, step, order, _source_box(size, spec), Size(width, height))

    def resize(source: np.ndarray, pitch: int) -> np.ndarray:
        out = np.empty((height, width * len(order)), np.uint8)
        fill(source, pitch, out)
        return out.reshape(height, width, -1)

    return resize


def filtered(picture: np.ndarray, swap: bool, spec: Input) -> np.ndarray:
    """Without the letterbox's borders.

    Reads crops, padded rows, a fourth channel and reversed channels in place. Other layouts are copied first.
    """
    if picture.flags.c_contiguous:
        shape = picture.shape
        return _resizer(shape, shape[2], swap, spec)(picture.ravel(), shape[1] * shape[2])
    if picture.strides[2] == -1 and picture.shape[2] == 3:
        return filtered(picture[..., ::-1], not swap, spec)
    (height, width, channels), (pitch, step, within) = picture.shape, picture.strides
    if pitch <= 0 or not channels <= step <= 4 or (within != 1 and channels > 1):
        return filtered(np.ascontiguousarray(picture), swap, spec)
    source = np.lib.stride_tricks.as_strided(picture, ((height - 1) * pitch + (width - 1) * step + channels,), (1,))
    return _resizer(picture.shape, step, swap, spec)(source, pitch)


def resized_array(picture: np.ndarray, spec: Input, bgr: bool = False) -> np.ndarray:
    """A uint8 picture of 1, 3 or 4 channels, not empty, in the model's shape and the model's own channel order."""
    picture = picture[:, :, None] if picture.ndim == 2 else picture
    in_colour, wants_colour = picture.shape[2] > 1, spec.shape[2:] == (3,)
    if spec.filter == "pillow":
        pixels = picture[..., 0] if not in_colour else picture[..., 2::-1] if bgr else picture[..., :3]
        image = Image.fromarray(np.ascontiguousarray(pixels)).convert("RGB" if wants_colour else "L")
        return np.ascontiguousarray(by_pillow(image, spec).reshape(spec.shape)[..., :: -1 if spec.bgr else 1])
    small = filtered(picture, bgr != (spec.bgr and wants_colour), spec)
    if in_colour != wants_colour:
        small = small.repeat(3, 2) if wants_colour else np.asarray(Image.fromarray(small).convert("L"))
    return padded(small, spec).reshape(spec.shape)


def resized(image: Image.Image, spec: Input) -> np.ndarray:
    """`image` has the model's channels already. The result is in RGB order."""
    if image.size == spec.shape[1::-1]:  # a picture of the model's own size has been cropped already
        return np.asarray(image).reshape(spec.shape)
    if spec.filter == "pillow":
        return by_pillow(image, spec).reshape(spec.shape)
    return resized_array(np.asarray(image), spec, spec.bgr)


def draft_size(spec: Input) -> Size | None:
    """The least size at which a JPEG may be decoded, whichever way up it is stored; None where it must be whole.

    Only the smooth filter averages as a reduced decoding does. The others promise the pixels of another library.
    """
    if spec.filter != "smooth" or spec.resize is None:
        return None
    side = round(_DRAFT_MARGIN * max(spec.shape[:2]) / spec.crop_share)
    return Size(side, side)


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

    It resizes, pads, normalises and quantizes, and returns where the picture lies, for mapping boxes back. This is for
    large inputs, such as a detector's.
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
