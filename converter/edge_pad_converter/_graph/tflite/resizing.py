"""Ops in front of a graph, which bring it a smaller picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.graph import zoom_margin
from edge_pad_converter._graph.layers import Shape
from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, made, new_op, pack
from edge_pad_converter._graph.tflite.graph import TfliteGraph


def behind_input(
    body: TfliteGraph, end: int, given: schema.TensorT, sizes: Sequence[Shape], channels_first: bool, zoom: bool = False
) -> TfliteGraph:
    """`body` as far as the tensor `end`, behind ops that take a tensor like `given`.

    They put the channels last, trim the borders for a `zoom`, shrink the picture to each of `sizes` in turn, and widen
    it if the body takes floats.
    """
    model = body.part(body.input, [end])
    main, ops = model.subgraphs[0], list[schema.OperatorT]()
    (target,), shape = main.inputs, list(given.shape)

    def like_given(shape: list[int]) -> int:
        return add_tensor(model, main, shape=shape, type=given.type, quantization=given.quantization)

    def append(name: str, version: int, shape: list[int], *constants: Sequence[int], options: Any = None) -> None:
        picture = ops[-1].outputs[0] if ops else source
        numbers = [add_tensor(model, main, np.array(values, np.int32)) for values in constants]
        ops.append(new_op(model, name, [picture, *numbers], [like_given(shape)], options, version))

    source = like_given(shape)
    if channels_first:
        shape = [1, *shape[2:], shape[1]]
        append("TRANSPOSE", 2, shape, [0, 2, 3, 1])
    if zoom:
        top, left = map(zoom_margin, shape[1:3])
        shape = [1, shape[1] - 2 * top, shape[2] - 2 * left, shape[3]]
        append("SLICE", 2, shape, [0, top, left, 0], shape)
    for size in sizes:
        shape = [1, *size, shape[3]]
        append("RESIZE_BILINEAR", 3, shape, size, options=made(schema.ResizeBilinearOptionsT, halfPixelCenters=True))
    if given.type != main.tensors[target].type:
        is_quantized = given.quantization is not None and given.quantization.scale is not None
        append("DEQUANTIZE" if is_quantized else "CAST", 2 if is_quantized else 1, shape)
    if ops:
        main.inputs, ops[-1].outputs = [source], [target]
        main.operators[:0] = ops
    return TfliteGraph(pack(model))
