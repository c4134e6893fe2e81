"""An ONNX graph on a smaller picture."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

from edge_pad_converter._graph.graph import zoom_margin
from edge_pad_converter._graph.onnx.graph import OnnxGraph

_MOST_EXTRA_TOKENS = 8  # a class token, a distillation token, registers


def _shrink_input(model: onnx.ModelProto, graph: OnnxGraph, size: tuple[int, int], zoom: bool) -> None:
    main, shape, axes = model.graph, list(graph.shape(graph.input)), graph.picture_axes
    assert axes is not None
    small, main.input[0].name = main.input[0].name, "edge_pad/picture"

    def constant(name: str, values: object, dtype: str = "i8") -> str:
        main.initializer.append(numpy_helper.from_array(np.array(values, dtype), f"edge_pad/{name}"))
        return f"edge_pad/{name}"

    nodes, picture = [], main.input[0].name
    if zoom:
        starts = [zoom_margin(shape[axis]) for axis in axes]
        limits = [constant("starts", starts), constant("ends", np.negative(starts)), constant("axes", axes)]
        nodes.append(helper.make_node("Slice", [picture, *limits], [picture := "edge_pad/middle"]))
    shape[axes[0]], shape[axes[1]] = size
    unused = constant("unused", [], "f4")
    nodes.append(helper.make_node("Resize", [picture, unused, unused, constant("size", shape)], [small], mode="linear"))
    for node in reversed(nodes):
        main.node.insert(0, node)
    main.output[0].type.tensor_type.ClearField("shape")


def _resampled(table: np.ndarray, old: tuple[int, int], new: tuple[int, int], zoom: bool) -> np.ndarray:
    """Position embeddings (1, tokens, channels) for another grid of patches. The extra tokens come first."""
    extra = table.shape[1] - old[0] * old[1]
    top, left = (zoom_margin(100 * side) / 100 if zoom else 0 for side in old)
    box = (left, top, old[1] - left, old[0] - top)
    planes = table[0, extra:].T.reshape(-1, *old)
    resized = [Image.fromarray(plane).resize(new[::-1], Image.Resampling.BICUBIC, box) for plane in planes]
    return np.concatenate([table[0, :extra], np.array(resized).reshape(len(planes), -1).T])[None]


def _refit_tokens(model: onnx.ModelProto, graph: OnnxGraph, size: tuple[int, int], zoom: bool) -> None:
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


def shrunk(graph: OnnxGraph, end: int, size: tuple[int, int], zoom: bool) -> OnnxGraph:
    model = graph.part(graph.input, [end])
    _shrink_input(model, graph, size, zoom)
    _refit_tokens(model, graph, size, zoom)
    return OnnxGraph(model.SerializeToString())
