"""An ONNX graph on a smaller picture."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

from edge_pad_converter._graph.graph import zoom_margin
from edge_pad_converter._graph.layers import Shape
from edge_pad_converter._graph.onnx.graph import OnnxGraph
from edge_pad_converter._graph.onnx.lowering import Writer

_MOST_EXTRA_TOKENS = 8  # a class token, a distillation token, registers


def _resampled(table: np.ndarray, old: tuple[int, int], new: tuple[int, int], zoom: bool) -> np.ndarray:
    """Position embeddings (1, tokens, channels) for another grid of patches. The extra tokens come first."""
    extra = table.shape[1] - old[0] * old[1]
    top, left = (zoom_margin(100 * side) / 100 if zoom else 0 for side in old)
    box = (left, top, old[1] - left, old[0] - top)
    planes = table[0, extra:].T.reshape(-1, *old)
    resized = [Image.fromarray(plane).resize(new[::-1], Image.Resampling.BICUBIC, box) for plane in planes]
    return np.concatenate([table[0, :extra], np.array(resized).reshape(len(planes), -1).T])[None]


def _refit_tokens(model: onnx.ModelProto, graph: OnnxGraph, size: Shape, zoom: bool) -> None:
    """A vision transformer has its number of patches built into its reshapes and its position embeddings."""
    patching = next((node for node, kind in zip(graph.nodes, graph.ops, strict=True) if kind == "CONV_2D"), None)
    if patching is None or graph.picture_axes is None or "SOFTMAX" not in graph.ops[:-4]:
        return
    rows, columns = graph.facts[patching.output[0]].shape[2:]
    height, width = (graph.shape(graph.input)[axis] for axis in graph.picture_axes)
    grid = (rows * size[0] // height, columns * size[1] // width)
    patches, fewer = rows * columns, rows * columns - grid[0] * grid[1]
    lengths = {cut.shape[1] for cut in graph.cuts if len(cut.shape) == 3}
    counts = [patches, *(length for length in lengths if patches < length <= patches + _MOST_EXTRA_TOKENS)]
    shapes = {node.input[1] for node in model.graph.node if node.op_type in ("Reshape", "Expand")}
    added = {name for node in model.graph.node if node.op_type == "Add" for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.name in shapes:
            values = numpy_helper.to_array(tensor)
            changed = np.where(np.isin(values, counts), values - fewer, values)
        elif tensor.name in added and len(tensor.dims) == 3 and tensor.dims[1] in counts:
            changed = _resampled(numpy_helper.to_array(tensor).astype(np.float32), (rows, columns), grid, zoom)
        else:
            continue
        tensor.CopyFrom(numpy_helper.from_array(changed, tensor.name))


def behind_input(body: OnnxGraph, end: int, given: Shape, sizes: Sequence[Shape], zoom: bool = False) -> OnnxGraph:
    """`body` as far as the tensor `end`, behind ops that take a tensor of the shape `given`.

    They trim the borders for a `zoom`, and shrink the picture to each of `sizes` in turn.
    """
    writer, model, shape = Writer("shrink"), body.part([body.input], [end]), np.array(given, np.int64)
    source, axes, picture = model.graph.input[0], list(body.picture_axes or (1, 2)), "edge_pad/picture"
    if zoom:
        margins = np.array([zoom_margin(given[axis]) for axis in axes], np.int64)
        picture = writer.op("Slice", picture, margins, -margins, np.array(axes, np.int64))
    for size in sizes:
        shape[axes], unused = size, np.zeros(0, np.float32)
        picture = writer.op("Resize", picture, unused, unused, shape, mode="linear")
    writer.nodes[-1].output[0] = source.name
    source.CopyFrom(helper.make_tensor_value_info("edge_pad/picture", source.type.tensor_type.elem_type, given))
    for node in reversed(writer.nodes):
        model.graph.node.insert(0, node)
    model.graph.initializer.extend(writer.constants)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    _refit_tokens(model, body, sizes[-1], zoom)
    return OnnxGraph(model.SerializeToString())
