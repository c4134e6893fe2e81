"""The two fast filters. Each reads rows of bytes in place, and writes the small picture with its channels in order.

Both work in whole numbers, so the kernels and their twins agree to the bit. A filter keeps scratch memory between
calls, which threads may share because kernels hold the interpreter's lock.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edge_pad._base import COMPILED, Size, bind_kernel, kernel

if COMPILED:
    from edge_pad._input.lanes import LANES, add_weighted, halves, prefetch, store_scaled
else:
    prefetch = None  # only kernels call it

# A filter takes the flat bytes of a picture, the distance between its rows, and the (rows, bytes) array to fill.
Filter = Callable[[np.ndarray, int, np.ndarray], None]

_CACHE_LINE = 64
_HALF_IN_EACH_LANE = 0x0080_0080_0080_0080


def _examples() -> tuple[np.ndarray, int, np.ndarray]:
    source = np.zeros(1, np.uint8)
    source.flags.writeable = False
    return source, 0, np.zeros((1, 1), np.uint8)


def _rows(source: np.ndarray, pitch: int, rows: np.ndarray, length: int) -> np.ndarray:
    return np.lib.stride_tricks.as_strided(source, (int(rows.max()) + 1, length), (pitch, 1))[rows]


def _triangle(size: int, start: float, stop: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Pillow's weights: for each output, its first source and a row of weights that add up to 256."""
    scale = (stop - start) / count
    reach = max(scale, 1.0)
    centres = start + (np.arange(count) + 0.5) * scale
    taps = min(math.ceil(2 * reach), size)
    first = np.clip((centres - reach + 0.5).astype(np.int64), 0, size - taps)
    weights = np.maximum(1 - np.abs(first[:, None] + np.arange(taps) + 0.5 - centres[:, None]) / reach, 0)
    running = np.rint(256 * weights.cumsum(1) / weights.sum(1, keepdims=True))
    return first, np.diff(running, prepend=0)


def _smooth_numpy(
    tops: np.ndarray, down: np.ndarray, lefts: np.ndarray, across: np.ndarray, line: np.ndarray, pixels: np.ndarray,
    shifts: np.ndarray, source: np.ndarray, pitch: int, out: np.ndarray,
) -> None:  # fmt: skip
    lines = np.full((len(tops), len(line)), 128, np.uint16)
    for tap in range(down.shape[1]):
        lines += _rows(source, pitch, tops + tap, len(line)) * down[:, tap, None].astype(np.uint16)
    columns = np.ascontiguousarray((lines >> 8).astype(np.uint8).T)
    step = pixels.strides[0] // 2
    first = lefts.astype(np.int64)[:, None] * step + shifts.astype(np.int64) // 16
    total = np.full((*first.shape, len(tops)), 128, np.uint16)
    for tap in range(across.shape[1]):
        total += columns[first + tap * step] * across[:, tap, None, None].astype(np.uint16)
    out[...] = (total >> 8).reshape(-1, len(tops)).T


@kernel(_smooth_numpy)
def _smooth(
    tops: np.ndarray, down: np.ndarray, lefts: np.ndarray, across: np.ndarray, line: np.ndarray, pixels: np.ndarray,
    shifts: np.ndarray, source: np.ndarray, pitch: int, out: np.ndarray,
) -> None:  # fmt: skip
    taps, whole = down.shape[1], len(line) - len(line) % LANES
    one, two, three, first, last = np.uint64(1), np.uint64(2), np.uint64(3), shifts[0], shifts[-1]
    for y in range(len(tops)):
        start, weights = tops[y] * pitch, down[y]
        for i in range(0, whole, LANES):
            total = halves()
            for tap in range(taps):
                total = add_weighted(total, source, start + tap * pitch + i, weights[tap])
            store_scaled(line, i, total)
        for i in range(whole, len(line)):
            rest = 128
            for tap in range(taps):
                rest += source[start + tap * pitch + i] * np.int64(weights[tap])
            line[i] = rest >> 8
        # While this row's sums are at work, the next one's bytes are on their way.
        ahead, new_bytes = start + taps * pitch, (tops[min(y + 1, len(tops) - 1)] - tops[y]) * pitch
        fetches = new_bytes // (_CACHE_LINE * len(lefts)) + 1
        # `pixels` views `line` as one 64-bit number for each pixel, so one product weighs all of its channels.
        row = out[y]
        for x in range(np.uint64(len(lefts))):
            for _ in range(fetches):
                prefetch(source, ahead)
                ahead += _CACHE_LINE
            lanes, left = np.uint64(_HALF_IN_EACH_LANE), lefts[x]
            for tap in range(np.uint64(across.shape[1])):
                lanes += pixels[left + tap] * across[x, tap]
            if len(shifts) == 3:
                to = x * three
                row[to], row[to + one], row[to + two] = lanes >> first, lanes >> np.uint64(24), lanes >> last
            else:
                row[x] = lanes >> first


def smooth(source: Size, step: int, order: Sequence[int], box: Sequence[float], target: Size) -> Filter:
    """An anti-aliasing triangle filter, as Pillow's. `step` is the bytes in a pixel, and `order` those to keep."""
    top, left, bottom, right = box
    tops, down = _triangle(source.height, top, bottom, target.height)
    lefts, across = _triangle(source.width, left, right, target.width)
    memory = np.zeros(source.width * step + 4, np.uint16)
    line = memory[: (source.width - 1) * step + max(order) + 1]
    pixels = np.ndarray((source.width,), np.uint64, memory, strides=(2 * step,))
    shifts = np.array(order, np.uint64) * np.uint64(16) + np.uint64(8)
    tables = tops, down.astype(np.uint16), lefts.astype(np.uint64), across.astype(np.uint64)
    return bind_kernel(_smooth, *tables, line, pixels, shifts, then=_examples())


def _neighbours(start: int, stop: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """OpenCV's weights: for each output, its two sources and their weights out of 2048."""
    size = stop - start
    place = ((np.arange(count) + 0.5) * (1 / (count / size)) - 0.5).astype(np.float32)
    first = np.floor(place)
    part = place - first
    sources = start + np.clip([first, first + 1], 0, size - 1).astype(np.int64)
    return sources, np.rint([(1 - part) * 2048, part * 2048]).astype(np.uint16)


def _bilinear_numpy(
    rows: np.ndarray, down: np.ndarray, columns: np.ndarray, across: np.ndarray, order: np.ndarray, near: np.ndarray,
    source: np.ndarray, pitch: int, out: np.ndarray,
) -> None:  # fmt: skip
    left, right = (columns.astype(np.int64)[..., None] + order).reshape(2, -1)
    total = np.full(out.shape, 2, np.uint32)
    for lines, weights in zip(rows, down, strict=True):
        line = _rows(source, pitch, lines, int(right.max()) + 1)
        blend = line.take(left, 1) * across[0].astype(np.uint32) + line.take(right, 1) * across[1].astype(np.uint32)
        total += (blend >> 4) * weights[:, None] >> 16
    out[...] = total >> 2


@kernel(_bilinear_numpy)
def _bilinear(
    rows: np.ndarray, down: np.ndarray, columns: np.ndarray, across: np.ndarray, order: np.ndarray, near: np.ndarray,
    source: np.ndarray, pitch: int, out: np.ndarray,
) -> None:  # fmt: skip
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for y in range(rows.shape[1]):
        for corner in range(4):  # gathered side by side first, so that the arithmetic vectorises
            line, places, picked = source[rows[corner >> 1, y] * pitch :], columns[corner & 1], near[corner]
            ahead = rows[corner >> 1, min(y + 1, rows.shape[1] - 1)] * pitch
            if len(order) == 3 and np.int64(places[-1]) + 3 < len(line):
                for x in range(len(places)):  # four bytes move as one, and the next pixel overwrites the fourth
                    at, to = places[x], np.uint64(x) * three
                    if not corner & 1:
                        prefetch(source, ahead + np.int64(at))
                    pixel = line[at], line[at + one], line[at + two], line[at + three]
                    picked[to], picked[to + one], picked[to + two], picked[to + three] = pixel
            else:
                for channel in range(len(order)):
                    for x in range(len(places)):
                        picked[x * len(order) + channel] = line[places[x] + np.uint64(channel)]
        a, b, c, d, left, right, row = near[0], near[1], near[2], near[3], across[0], across[1], out[y]
        above, below = down[0, y], down[1, y]
        for i in range(len(row)):
            upper = np.uint16((a[i] * left[i] + b[i] * right[i]) >> 4)
            lower = np.uint16((c[i] * left[i] + d[i] * right[i]) >> 4)
            row[i] = ((upper * above >> 16) + (lower * below >> 16) + 2) >> 2
        if order[0]:
            for x in range(len(row) // 3):
                row[3 * x], row[3 * x + 2] = row[3 * x + 2], row[3 * x]


def bilinear(source: Size, step: int, order: Sequence[int], box: Sequence[float], target: Size) -> Filter:
    """`cv2.resize` to the bit, on the box in whole pixels. `order` is (0,), (0, 1, 2) or (2, 1, 0)."""
    height, width = max(int(box[2] - box[0] + 1e-6), 1), max(int(box[3] - box[1] + 1e-6), 1)
    top, left = (source.height - height) // 2, (source.width - width) // 2
    rows, down = _neighbours(top, top + height, target.height)
    columns, across = _neighbours(left, left + width, target.width)
    near = np.zeros((4, target.width * len(order) + 1), np.uint8)
    tables = rows, down, (columns * step).astype(np.uint64), across.repeat(len(order), 1)
    return bind_kernel(_bilinear, *tables, np.array(order, np.int64), near, then=_examples())
