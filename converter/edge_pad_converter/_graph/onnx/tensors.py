"""What an ONNX graph's tensors are: their shapes, which axis holds the channels, and their quantization."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from edge_pad._base import EdgePadError
from edge_pad._engine import open_session, session_options

_PLANAR_OPS = {
    "Conv", "ConvInteger", "ConvTranspose", "QLinearConv", "FusedConv", "MaxPool", "AveragePool", "GlobalAveragePool",
    "GlobalMaxPool", "BatchNormalization", "InstanceNormalization", "LRN",
}  # fmt: skip
_KEEP_QUANTIZATION = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "MaxPool", "Identity"}


@dataclass(frozen=True)
class TensorFacts:
    shape: tuple[int, ...]
    dtype: np.dtype
    channel_axis: int = -1


def inputs_of(node: onnx.NodeProto) -> Iterator[str]:
    """Also what the branches of an If, or the body of a Loop, read from outside."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for graph in [attribute.g, *attribute.graphs]:
            for inner in graph.node:
                yield from inputs_of(inner)


def blank_input(model: onnx.ModelProto) -> np.ndarray:
    kind = model.graph.input[0].type.tensor_type
    return np.zeros([size.dim_value for size in kind.shape.dim], helper.tensor_dtype_to_np_dtype(kind.elem_type))


def _values(model: onnx.ModelProto, names: list[str]) -> list[object]:
    """Found by running the model once, which also covers the ops that ONNX's own inference does not know."""
    outputs, count = model.graph.output, len(model.graph.output)
    known = {output.name for output in outputs}
    outputs.extend(helper.make_empty_tensor_value_info(name) for name in names if name not in known)
    try:
        content = model.SerializeToString()
    finally:
        del outputs[count:]
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = open_session(content, options)
    try:
        return session.run(names, {model.graph.input[0].name: blank_input(model)})
    except Exception as error:  # ONNX Runtime's exceptions share no base but this one
        raise EdgePadError(f"The model does not run: {' '.join(str(error).split())[:400]}") from error


def _channel_axis(node: onnx.NodeProto, source: TensorFacts, shape: tuple[int, ...]) -> int:
    last = len(shape) - 1
    if len(shape) <= 2:
        return last
    if node.op_type in _PLANAR_OPS:
        return 1
    if node.op_type == "Transpose":
        order = next((list(a.ints) for a in node.attribute if a.name == "perm"), list(range(last, -1, -1)))
        return order.index(source.channel_axis) if source.channel_axis in order else last
    if node.op_type in ("MatMul", "MatMulInteger", "Gemm") or source.channel_axis == len(source.shape) - 1:
        return last
    if node.op_type == "Reshape" and min(len(shape), len(source.shape)) > 3 and shape[-2:] == source.shape[-2:]:
        return 1  # a shuffle of the channels
    if node.op_type == "Reshape" and shape[1:2] != source.shape[1:2]:
        return last
    return min(source.channel_axis, last)


def survey(model: onnx.ModelProto) -> dict[str, TensorFacts]:
    """Every tensor that depends on the input."""
    blank, source = blank_input(model), model.graph.input[0].name
    variable, nodes = {source}, []
    for node in model.graph.node:
        if not variable.isdisjoint(inputs_of(node)):
            variable.update(filter(None, node.output))
            nodes.append(node)
    names = [name for node in nodes for name in node.output if name]
    values = dict(zip(names, _values(model, names), strict=True))
    planar = blank.ndim == 4 and blank.shape[1] <= 4 < blank.shape[3]
    facts = {source: TensorFacts(blank.shape, blank.dtype, 1 if planar else blank.ndim - 1)}
    for node in nodes:
        given = [facts[name] for name in inputs_of(node) if name in facts]
        before = max(given, key=lambda known: (len(known.shape), math.prod(known.shape)))
        for name in filter(None, node.output):
            value = values[name]
            array = value if isinstance(value, np.ndarray) else np.zeros(0, object)  # a sequence or a map
            facts[name] = TensorFacts(array.shape, array.dtype, _channel_axis(node, before, array.shape))
    return facts


def quantization_of(
    name: str, readers: dict[str, list[onnx.NodeProto]], constants: dict[str, onnx.TensorProto]
) -> tuple[float, float] | None:
    """The scale and zero of an 8-bit tensor. Every op that reads one names them in its next two inputs."""
    for node in readers.get(name, []):
        if node.op_type in _KEEP_QUANTIZATION:
            return quantization_of(node.output[0], readers, constants)
        if node.op_type.startswith(("QLinear", "QGemm", "DequantizeLinear")):
            position = list(node.input).index(name)
            given = [constants.get(other) for other in node.input[position + 1 : position + 3] if other]
            values = [numpy_helper.to_array(tensor) for tensor in given if tensor is not None]
            if values and len(values) == len(given) and all(value.size == 1 for value in values):
                return float(values[0].item()), float(values[1].item()) if len(values) > 1 else 0.0
    return None
