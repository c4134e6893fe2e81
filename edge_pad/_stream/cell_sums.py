"""Adding up one cell of a picture with vector instructions, in LLVM's portable form: AVX2 on x86, and NEON on Arm.

Numba does not vectorise a sum across a row of bytes by itself. Import this only where Numba is in use.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Callable[..., Any] = extending.intrinsic  # kernels call these without the first argument

_INT = ir.IntType(32)


def _folded(builder: Any, vector: Any) -> Any:
    """The first half plus the second. Each channel keeps its lane, as long as a half holds whole pixels."""
    half = vector.type.count // 2
    masks = (ir.Constant(ir.VectorType(_INT, half), list(range(start, start + half))) for start in (0, half))
    return builder.add(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))


@intrinsic(prefer_literal=True)
def add_up(
    _: Any, plane: Any, start: Any, pitch: Any, rows: Any, runs: Any, run: Any, channels: Any, sums: Any, at: Any
) -> Any:
    """sums[at + c] = channel c's sum over `rows` rows, `pitch` bytes apart, of `runs` times `run` pixels each.

    `start` is in bytes from the plane's first pixel. `run` and `channels` are constants. At most 128 runs in all.
    """
    if not isinstance(run, types.IntegerLiteral) or not isinstance(channels, types.IntegerLiteral):
        return None
    depth = channels.literal_value
    lanes = run.literal_value * depth

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        first = context.make_array(plane)(context, builder, values[0]).data
        words = ir.VectorType(ir.IntType(16), lanes)
        total = cgutils.alloca_once_value(builder, ir.Constant(words, None))
        with cgutils.for_range(builder, values[3]) as row, cgutils.for_range(builder, values[4]) as column:
            down, across = builder.mul(row.index, values[2]), builder.mul(column.index, column.index.type(lanes))
            address = builder.gep(first, [builder.add(values[1], builder.add(down, across))])
            pixels = builder.load(builder.bitcast(address, ir.VectorType(ir.IntType(8), lanes).as_pointer()), align=1)
            builder.store(builder.add(builder.load(total), builder.zext(pixels, words)), total)
        vector = builder.zext(_folded(builder, builder.load(total)), ir.VectorType(_INT, lanes // 2))
        while vector.type.count > depth:
            vector = _folded(builder, vector)
        target = builder.gep(context.make_array(sums)(context, builder, values[7]).data, [values[8]])
        for channel in range(depth):
            value = builder.sitofp(builder.extract_element(vector, _INT(channel)), ir.FloatType())
            builder.store(value, builder.gep(target, [_INT(channel)]))

    whole = types.intp
    return types.void(plane, whole, whole, whole, whole, run, channels, sums, whole), build
