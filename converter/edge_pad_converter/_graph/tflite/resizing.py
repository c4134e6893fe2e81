"""A graph on a smaller picture."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.graph import Cut, ends_to_try, zoom_margin
from edge_pad_converter._graph.layers import Shape
from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, made, new_op, pack
from edge_pad_converter._graph.tflite.graph import TfliteGraph


def _shrink_input(model: schema.ModelT, size: tuple[int, int], zoom: bool) -> None:
    main = model.subgraphs[0]
    (small,) = main.inputs
    _, height, width, channels = shape = list(main.tensors[small].shape)

    def like_input(shape: list[int]) -> int:
        kind = main.tensors[small]
        return add_tensor(model, main, shape=shape, type=kind.type, quantization=kind.quantization)

    def numbers(*values: int) -> int:
        return add_tensor(model, main, np.array(values, np.int32))

    main.inputs = [picture := like_input(shape)]
    ops = []
    if zoom:
        top, left = zoom_margin(height), zoom_margin(width)
        middle = [1, height - 2 * top, width - 2 * left, channels]
        picture = like_input(middle)
        ops.append(
            new_op(model, "SLICE", [*main.inputs, numbers(0, top, left, 0), numbers(*middle)], [picture], None, 2)
        )
    options = made(schema.ResizeBilinearOptionsT, halfPixelCenters=True)
    main.operators[:0] = [*ops, new_op(model, "RESIZE_BILINEAR", [picture, numbers(*size)], [small], options, 3)]


def shrunk(
    graph: TfliteGraph, size: tuple[int, int], zoom: bool = False, hidden: Cut | None = None
) -> TfliteGraph | None:
    for end in ends_to_try(graph, hidden):
        model = graph.part(graph.input, [end.tensor])
        _shrink_input(model, size, zoom)
        try:
            resized = TfliteGraph(pack(model))  # running it once works out the new shapes
            if resized.cuts and resized.cuts[-1].tensor == resized.output:
                return resized
        except (ValueError, RuntimeError):
            pass  # some op has the original size built in
    return None


def behind_input(body: TfliteGraph, kind: schema.TensorT, sizes: Sequence[Shape], channels_first: bool) -> TfliteGraph:
    """`body`, which takes real values with the channels last, behind ops that take a tensor like `kind`.

    They shrink the picture to each of `sizes` in turn.
    """
    model = body.part(body.input, [body.output])
    main = model.subgraphs[0]
    (real,), shape = main.inputs, list(kind.shape)

    def like_input(shape: list[int]) -> int:
        return add_tensor(model, main, shape=shape, type=kind.type, quantization=kind.quantization)

    main.inputs = [picture := like_input(shape)]
    ops, options = [], made(schema.ResizeBilinearOptionsT, halfPixelCenters=True)
    if channels_first:
        shape = [1, *shape[2:], shape[1]]
        inputs = [picture, add_tensor(model, main, np.array([0, 2, 3, 1], np.int32))]
        ops.append(new_op(model, "TRANSPOSE", inputs, [picture := like_input(shape)], version=2))
    for size in sizes:
        inputs = [picture, add_tensor(model, main, np.array(size, np.int32))]
        picture = like_input([1, *size, shape[3]])
        ops.append(new_op(model, "RESIZE_BILINEAR", inputs, [picture], options, 3))
    if kind.type == schema.TensorType.FLOAT32:
        for op in main.operators:
            op.inputs = [picture if index == real else index for index in op.inputs]
    elif kind.quantization is None or kind.quantization.scale is None:
        ops.append(new_op(model, "CAST", [picture], [real]))
    else:
        ops.append(new_op(model, "DEQUANTIZE", [picture], [real], version=2))
    main.operators[:0] = ops
    return TfliteGraph(pack(model))
