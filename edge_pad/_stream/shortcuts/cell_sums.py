"""Adding up a picture's cells with vector instructions, in LLVM's portable form: AVX2 on x86, and NEON on Arm.

Numba does not vectorise a sum across a row of bytes by itself. Import this only where Numba is in use.

A cell has a 16-bit total for each byte of a run of pixels. `run` and `channels` must be constants.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

from edge_pad._input import prefetch

intrinsic: Callable[..., Any] = extending.intrinsic  # kernels call these without the first argument

_BYTE, _WORD, _INT = ir.IntType(8), ir.IntType(16), ir.IntType(32)


def _vectors(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any, count: int) -> list[Any]:
    """The addresses of `count` vectors that follow each other from element `start` on."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return [builder.bitcast(builder.gep(first, [_INT(n * vector.count)]), vector.as_pointer()) for n in range(count)]


@intrinsic(prefer_literal=True)
def _add_run(_: Any, totals: Any, at: Any, plane: Any, start: Any, run: Any, channels: Any) -> Any:
    """Add a run of pixels, `start` bytes from the plane's first, to the totals from `at` on."""
    pixels, words = ir.VectorType(_BYTE, run.literal_value), ir.VectorType(_WORD, run.literal_value)

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        targets = _vectors(context, builder, totals, values[0], values[1], words, channels.literal_value)
        sources = _vectors(context, builder, plane, values[2], values[3], pixels, channels.literal_value)
        for target, source in zip(targets, sources, strict=True):
            added = builder.zext(builder.load(source, align=1), words)
            builder.store(builder.add(builder.load(target, align=2), added), target, align=2)

    return types.void(totals, types.intp, plane, types.intp, run, channels), build


@intrinsic(prefer_literal=True)
def _take_sums(_: Any, totals: Any, at: Any, sums: Any, first: Any, run: Any, channels: Any) -> Any:
    """sums[first + c] = the sum of channel c's totals from `at` on, which are set to 0 again."""
    lanes, depth = run.literal_value, channels.literal_value
    words, wide = ir.VectorType(_WORD, lanes), ir.VectorType(_INT, lanes)

    def only(channel: int, vector: int) -> Any:
        return ir.Constant(words, [-((vector * lanes + lane) % depth == channel) for lane in range(lanes)])

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        addresses = _vectors(context, builder, totals, values[0], values[1], words, depth)
        vectors = [builder.load(address, align=2) for address in addresses]
        for address in addresses:
            builder.store(ir.Constant(words, None), address, align=2)
        across = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_INT, [wide]), f"llvm.vector.reduce.add.v{lanes}i32"
        )
        target = builder.gep(context.make_array(sums)(context, builder, values[2]).data, [values[3]])
        for channel in range(depth):
            own = reduce(builder.add, (builder.and_(vector, only(channel, n)) for n, vector in enumerate(vectors)))
            total = builder.call(across, [builder.zext(own, wide)])
            builder.store(builder.sitofp(total, ir.FloatType()), builder.gep(target, [_INT(channel)]))

    return types.void(totals, types.intp, sums, types.intp, run, channels), build


@njit(inline="always")  # so that `run` and `channels` stay constants
def read_cells(
    tops: np.ndarray,
    lefts: np.ndarray,
    cell: tuple[int, ...],
    totals: np.ndarray,
    means: np.ndarray,
    plane: np.ndarray,
    run: int,
    channels: int,
) -> None:
    rows, gap, runs = cell[0], cell[1], cell[2]
    down, count = plane.strides[0], len(lefts)
    for band in range(len(tops)):
        ahead = (tops[min(band + 1, len(tops) - 1)] - tops[band]) * down  # a new frame is seldom in the cache
        for row in range(rows):
            for step in range(runs):
                start = (tops[band] + row * gap) * down + step * run * channels
                for n in range(count):
                    at = start + lefts[n] * channels
                    prefetch(plane, at + ahead)
                    _add_run(totals, n * run * channels, plane, at, run, channels)
        for n in range(count):
            _take_sums(totals, n * run * channels, means, (band * count + n) * channels, run, channels)
    share = np.float32(1 / (rows * runs * run))
    for i in range(len(means)):
        means[i] *= share
