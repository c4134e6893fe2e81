"""From an export as it comes to a graph with one fixed shape and no shape arithmetic."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime

from edge_pad._base import EdgePadError, some, temporary_writes
from edge_pad._engine import open_session, session_options


def _fix_input(model: onnx.ModelProto, picture_size: Callable[[], tuple[int, int]]) -> None:
    dims = model.graph.input[0].type.tensor_type.shape.dim
    shape = [max(size.dim_value, 0) for size in dims]  # zero where it is free
    if len(shape) == 4 and shape[1:] == [0, 0, 0]:  # as Hugging Face exports; the first convolution knows the channels
        first = next((node for node in model.graph.node if node.op_type == "Conv"), None)
        weights = [t.dims for t in model.graph.initializer if first and t.name in first.input[1:2]]
        shape[1] = next((dims[1] for dims in weights if len(dims) == 4 and dims[1] <= 4), 3)
    free = [axis for axis, size in enumerate(shape) if axis and not size]
    if len(shape) == 4 and free in ([2, 3], [1, 2]):
        shape[free[0]], shape[free[1]] = picture_size()
    if len(shape) < 2 or shape[0] > 1 or not all(shape[1:]):
        raise EdgePadError(
            f"The model's input has the shape {[size.dim_value or size.dim_param or '?' for size in dims]}. Export it "
            "with a batch size that is 1 or free. Of the other sizes, only a picture's height and width may be free."
        )
    for size, value in zip(dims, [1, *shape[1:]], strict=True):
        size.dim_value = value


def _forget_shape(output: onnx.ValueInfoProto) -> None:
    if output.type.HasField("tensor_type"):
        output.type.tensor_type.ClearField("shape")


def settled(model: onnx.ModelProto, picture_size: Callable[[], tuple[int, int]]) -> bytes:
    """`picture_size` is asked only if the model leaves that open. The result holds standard ops alone."""
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    for entry in [entry for entry in graph.input if entry.name in weights]:  # old exporters list the weights too
        graph.input.remove(entry)
    model.ir_version = max(model.ir_version, 4)
    if len(graph.input) != 1 or not graph.output:
        raise EdgePadError(
            f"The model has {len(graph.input)} inputs ({some(entry.name for entry in graph.input)}) and "
            f"{len(graph.output)} outputs. Export it with one input, which holds the whole sample."
        )
    _fix_input(model, picture_size)
    del graph.value_info[:]
    for output in graph.output:
        _forget_shape(output)
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "settled.onnx"))
        shapes = [output.shape for output in open_session(model.SerializeToString(), options).get_outputs()]
        result = onnx.load(options.optimized_model_filepath, load_external_data=False)
    for output, shape in zip(result.graph.output, shapes, strict=True):
        if not all(isinstance(size, int) for size in shape):
            _forget_shape(output)
    del result.graph.value_info[:]
    # ONNX Runtime lists every domain that it knows, which an older one on the device would refuse.
    domains = {"", *(entry.domain for entry in model.opset_import), *(node.domain for node in result.graph.node)}
    for entry in [entry for entry in result.opset_import if entry.domain not in domains]:
        result.opset_import.remove(entry)
    return result.SerializeToString()
