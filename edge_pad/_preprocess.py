"""From a user's sample to the model's input tensor."""

import math
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from edge_pad._errors import EdgePadError, damaged
from edge_pad._interpreter import Port
from edge_pad._jit import bound, bound_for_samples, kernel
from edge_pad._manifest import Input

_ROW = 1024
_LARGEST = np.float32(3e38)
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow would hand some others to outside programs


class Unreadable(EdgePadError):
    """One corrupt file, which a job over many files may skip."""


def open_image(path: str | os.PathLike[str]) -> Image.Image:
    try:
        with warnings.catch_warnings(), Image.open(path, formats=_FORMATS) as image:
            warnings.simplefilter("ignore")  # Pillow warns about large photos and odd EXIF blocks
            image.load()
            return ImageOps.exif_transpose(image) or image
    except FileNotFoundError as error:
        raise Unreadable(f"{path} does not exist. Check the path.") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Unreadable(f"{path} cannot be read as an image: {error}") from error


def _open_array(path: str | os.PathLike[str]) -> np.ndarray:
    try:
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise Unreadable(f"{path} cannot be read as an array: {error}") from error


def _from_image(image: Image.Image, spec: Input) -> np.ndarray:
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not pictures.")
    if not image.width or not image.height:
        raise EdgePadError("The picture is empty.")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB" if spec.shape[2:] == (3,) else "L")
    size = (spec.shape[1], spec.shape[0])
    if image.size != size:
        resize: Any = {"squash": Image.Image.resize, "crop": ImageOps.fit, "letterbox": _letterbox}[spec.resize]
        image = resize(image, size, Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(spec.shape)


def _letterbox(image: Image.Image, size: tuple[int, int], method: Image.Resampling) -> Image.Image:
    ratio = min(size[0] / image.width, size[1] / image.height)
    inner = image.resize((max(1, round(image.width * ratio)), max(1, round(image.height * ratio))), method)
    frame = Image.new(image.mode, size)
    frame.paste(inner, ((size[0] - inner.width) // 2, (size[1] - inner.height) // 2))
    return frame


def _from_array(sample: Any, spec: Input, bgr: bool) -> np.ndarray:
    try:
        array = np.asarray(sample)
    except ValueError as error:
        raise EdgePadError(f"A sample must be a regular array of shape {spec.shape}: {error}") from error
    if array.dtype.kind not in "fiub":
        raise EdgePadError(f"A sample is an array of numbers, a PIL image or a path, not {type(sample).__name__}.")
    if [n for n in array.shape if n != 1] == [n for n in spec.shape if n != 1]:
        array = array.reshape(spec.shape)
        return array[..., ::-1] if bgr and spec.resize and spec.shape[2:] == (3,) else array
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_picture = array.size and (array.ndim == 2 or array.shape[2:] in ((3,), (4,)))
    if spec.resize and is_picture and array.dtype == np.uint8:
        if array.ndim == 3:
            array = array[..., 2::-1] if bgr else array[..., :3]
        return _from_image(Image.fromarray(np.ascontiguousarray(array)), spec)
    other = ", or a uint8 picture of any size (height, width, channels)" if spec.resize else ""
    raise EdgePadError(
        f"The model takes one sample of shape {spec.shape}{other}; got {array.dtype} {np.shape(sample)}."
    )


def to_raw(sample: Any, spec: Input, bgr: bool = False) -> np.ndarray:
    """The sample at the model's size and in its channel order, as uint8 or float32. `bgr` describes arrays."""
    if isinstance(sample, str | os.PathLike):
        sample = _open_array(sample) if Path(sample).suffix.lower() == ".npy" else open_image(sample)
    elif isinstance(sample, Image.Image):
        sample = ImageOps.exif_transpose(sample)
    raw = _from_image(sample, spec) if isinstance(sample, Image.Image) else _from_array(sample, spec, bgr)
    if spec.bgr:
        raw = raw[..., ::-1]
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(raw, np.uint8 if raw.dtype == np.uint8 else np.float32)


def _fill_numpy(
    out: np.ndarray, mean: np.ndarray, step: np.ndarray, zero: float, low: float, high: float, raw: np.ndarray
) -> bool:
    with np.errstate(all="ignore"):
        values = (raw.reshape(out.shape) - mean) / step
        out[...] = np.clip(np.rint(values) + np.float32(zero), low, high) if low < high else values
        return bool((np.abs(values) <= _LARGEST).all())


@kernel(_fill_numpy, exact=True)
def _fill(
    out: np.ndarray, mean: np.ndarray, step: np.ndarray, zero: float, low: float, high: float, raw: np.ndarray
) -> bool:
    width = out.shape[1]
    zero32, low32, high32 = np.float32(zero), np.float32(low), np.float32(high)
    finite = True
    for row in range(out.shape[0]):
        source, target = raw[row * width : (row + 1) * width], out[row]
        if low < high:
            for i in range(width):
                value = (np.float32(source[i]) - mean[i]) / step[i]
                finite &= abs(value) <= _LARGEST
                value = np.rint(value) + zero32
                value = value if value > low32 else low32
                target[i] = np.int32(value if value < high32 else high32)
        else:
            for i in range(width):
                value = (np.float32(source[i]) - mean[i]) / step[i]
                finite &= abs(value) <= _LARGEST
                target[i] = value
    return finite


def _shift_numpy(out: np.ndarray, offset: int, raw: np.ndarray) -> bool:
    np.add(raw, np.uint8(offset), out=out)
    return True


@kernel(_shift_numpy)
def _shift(out: np.ndarray, offset: int, raw: np.ndarray) -> bool:
    for i in range(len(out)):
        out[i] = raw[i] + np.uint8(offset)
    return True


def bind_input(spec: Input, port: Port) -> Callable[[np.ndarray], bool]:
    """A function that normalises and quantizes a result of `to_raw`, flattened, into `port`. False means NaN."""
    if port.array.shape != (1, *spec.shape) or port.array.dtype not in (np.float32, np.int8, np.uint8, np.int16):
        raise damaged(f"a stage takes {port.array.dtype} {port.array.shape}, but samples are {spec.shape}")
    # Long rows, with the channel statistics repeated along them, make the inner loop vectorise.
    line = math.prod(spec.shape[1:] if len(spec.shape) > 2 else spec.shape)
    width = line * max(n for n in range(1, max(_ROW // line, 1) + 1) if port.array.size % (n * line) == 0)
    mean = np.resize(np.array(spec.mean, np.float32), width)
    step = np.resize(np.array(spec.std, np.float32), width) * np.float32(port.scale)
    low = high = 0.0
    if port.array.dtype != np.float32:
        low, high = float(np.iinfo(port.array.dtype).min), float(np.iinfo(port.array.dtype).max)
    from_bytes, from_floats = bound_for_samples(_fill, port.array.reshape(-1, width), mean, step, port.zero, low, high)
    if port.array.itemsize == 1 and np.allclose(step, 1, 0, 1e-4) and np.allclose(port.zero - mean, low, 0, 0.1):
        # Most 8-bit models take the pixels themselves, or the pixels less 128.
        from_bytes = bound(_shift, port.array.reshape(-1).view(np.uint8), int(low) % 256, then=(np.zeros(1, np.uint8),))
    return lambda raw: from_bytes(raw) if raw.itemsize == 1 else from_floats(raw)
