"""Normalising and quantizing a raw sample into a stage's input tensor."""

import math
from collections.abc import Callable

import numpy as np
from msgspec import structs

from edge_pad._base import bind_for_samples, bind_kernel, damaged, kernel
from edge_pad._engine.port import Port
from edge_pad._format import Input

_ROW = 1024
_LARGEST = np.float32(3e38)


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


def _bind_channels_first(spec: Input, port: Port) -> Callable[[np.ndarray], bool]:
    staged = Port(np.zeros((1, *spec.shape), port.array.dtype), port.scale, port.zero)
    fill_staged = bind_input(structs.replace(spec, channels_first=False), staged)
    planes = staged.array.transpose(0, 3, 1, 2)

    def fill(raw: np.ndarray) -> bool:
        finite = fill_staged(raw)
        port.array[...] = planes
        return finite

    return fill


def bind_input(spec: Input, port: Port) -> Callable[[np.ndarray], bool]:
    """A function that normalises and quantizes a result of `to_raw`, flattened, into `port`. False means NaN."""
    fits = port.array.shape in ((1, *spec.tensor_shape), (1, *spec.shape))  # a preview may take the channels last
    if not fits or port.array.dtype not in (np.float32, np.int8, np.uint8, np.int16):
        raise damaged(f"a stage takes {port.array.dtype} {port.array.shape}, but samples are {spec.shape}")
    if spec.channels_first and port.array.shape[1:] == spec.tensor_shape:
        return _bind_channels_first(spec, port)
    # Long rows, with the channel statistics repeated along them, make the inner loop vectorise.
    line = math.prod(spec.shape[1:] if len(spec.shape) > 2 else spec.shape)
    width = line * max(n for n in range(1, max(_ROW // line, 1) + 1) if port.array.size % (n * line) == 0)
    mean = np.resize(np.array(spec.mean, np.float32), width)
    step = np.resize(np.array(spec.std, np.float32), width) * np.float32(port.scale)
    low = high = 0.0
    if port.array.dtype != np.float32:
        low, high = float(np.iinfo(port.array.dtype).min), float(np.iinfo(port.array.dtype).max)
    from_bytes, from_floats = bind_for_samples(_fill, port.array.reshape(-1, width), mean, step, port.zero, low, high)
    if port.array.itemsize == 1 and np.allclose(step, 1, 0, 1e-4) and np.allclose(port.zero - mean, low, 0, 0.1):
        # Most 8-bit models take the pixels themselves, or the pixels less 128.
        from_bytes = bind_kernel(
            _shift, port.array.reshape(-1).view(np.uint8), int(low) % 256, then=(np.zeros(1, np.uint8),)
        )
    return lambda raw: from_bytes(raw) if raw.itemsize == 1 else from_floats(raw)
