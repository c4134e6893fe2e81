"""Vector arithmetic and prefetching for kernels, in LLVM's portable form: AVX2 on x86, and NEON on Arm.

Numba vectorises byte arithmetic only by luck, which differs between its versions. Import this only where it is in use.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 32

intrinsic: Callable[[Any], Any] = extending.intrinsic  # kernels call these without the first argument

_INT = ir.IntType(32)
_BYTES, _WORDS = ir.VectorType(ir.IntType(8), LANES), ir.VectorType(ir.IntType(16), LANES)


class _Words(types.Type):
    """`LANES` 16-bit numbers, which stay in registers."""


@register_model(_Words)
class _WordsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Words) -> None:
        super().__init__(manager, kind, _WORDS)


_words = _Words("edge_pad.words")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, pointee: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [index]), pointee.as_pointer())


@intrinsic
def halves(_: Any) -> Any:
    """A sum that starts at a half, out of 256, so that it rounds."""
    return _words(), lambda *_: ir.Constant(_WORDS, [128] * LANES)


@intrinsic
def add_weighted(_: Any, total: Any, source: Any, index: Any, weight: Any) -> Any:
    """total + source[index : index + LANES] * weight, where `source` holds bytes."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pixels = builder.load(_address(context, builder, source, values[1], values[2], _BYTES), align=1)
        weights = builder.insert_element(ir.Constant(_WORDS, None), values[3], _INT(0))
        weights = builder.shuffle_vector(weights, weights, ir.Constant(ir.VectorType(_INT, LANES), None))
        return builder.add(values[0], builder.mul(builder.zext(pixels, _WORDS), weights))

    return _words(_words, source, types.intp, types.uint16), build


@intrinsic
def store_scaled(_: Any, target: Any, index: Any, total: Any) -> Any:
    """target[index : index + LANES] = total >> 8, where `target` holds 16-bit numbers."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        scaled = builder.lshr(values[2], ir.Constant(_WORDS, [8] * LANES))
        builder.store(scaled, _address(context, builder, target, values[0], values[1], _WORDS), align=2)

    return types.void(target, types.intp, _words), build


@intrinsic
def prefetch(_: Any, source: Any, index: Any) -> Any:
    """Start to fetch source[index] from memory. It is only a hint, so an index beyond the end does no harm."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        address = _address(context, builder, source, values[0], values[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # for reading, into every cache, as data

    return types.void(source, types.intp), build
