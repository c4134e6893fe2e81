"""A detector's graph in an ONNX file whose input has a fixed shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_pad._engine import Port
from edge_pad_converter._detect.net import Net, Op, Tensor

_KINDS = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv"), "CONV_2D"),
    **dict.fromkeys(("Softmax", "QLinearSoftmax"), "SOFTMAX"),
    **dict.fromkeys(("Sigmoid", "QLinearSigmoid"), "LOGISTIC"),
    **dict.fromkeys(("Slice", "SpaceToDepth"), "STRIDED_SLICE"),
    "Concat": "CONCATENATION",
    "QuantizeLinear": "QUANTIZE",
    "DequantizeLinear": "DEQUANTIZE",
    "NonMaxSuppression": "SUPPRESS",
    "ArgMax": "ARG_MAX",
}
_SHAPE_INPUTS = {"Resize": 3, "Reshape": 1}


def _described(node: onnx.NodeProto) -> Op:
    """What the body of an If or a Loop reads from outside counts among the inputs."""
    bodies = [graph for attribute in node.attribute for graph in (attribute.g, *attribute.graphs)]
    inner = [name for body in bodies for part in body.node for name in _described(part).inputs]
    return Op(_KINDS.get(node.op_type, node.op_type.upper()), (*filter(None, node.input), *inner), tuple(node.output))


class OnnxNet(Net):
    channels_first = True

    def __init__(self, content: bytes) -> None:
        self._model = onnx.shape_inference.infer_shapes(onnx.load_from_string(content))
        graph = self._model.graph
        self._nodes = list(graph.node)
        self._constants: dict[Any, onnx.TensorProto] = {tensor.name: tensor for tensor in graph.initializer}
        described = (*graph.value_info, *graph.input, *graph.output)
        self._types: dict[Any, Any] = {value.name: value.type.tensor_type for value in described}
        self.input, self.outputs = graph.input[0].name, [output.name for output in graph.output]
        super().__init__(map(_described, self._nodes))

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        if tensor in self._constants:
            return tuple(self._constants[tensor].dims)
        sizes = self._types[tensor].shape.dim if tensor in self._types else ()
        return tuple(size.dim_value or -1 for size in sizes)

    def blank(self, tensor: Tensor) -> Port:
        return Port(np.zeros(self.shape(tensor), helper.tensor_dtype_to_np_dtype(self._types[tensor].elem_type)))

    def with_channels(self, chain: Sequence[Op], channels: Sequence[int]) -> Tensor:
        result = chain[-1].outputs[0]
        return self._narrowed(result, self.shape(result)[1], channels, chain)

    def _narrowed(self, name: Any, count: int, channels: Sequence[int], chain: Sequence[Op]) -> str:
        """A constant is narrowed along its first axis that has an entry for each of the `count` channels."""
        maker = self.makers.get(name)
        if count not in self.shape(name) or (name in self.variables and maker not in chain):
            return name
        narrowed = f"{name}/narrowed {len(self._nodes)}.{len(self._constants)}"
        if maker is None:
            values = numpy_helper.to_array(self._constants[name])
            values = values.take(channels, values.shape.index(count))
            self._constants[narrowed] = numpy_helper.from_array(values, narrowed)
            return narrowed
        node = onnx.NodeProto()
        node.CopyFrom(self._nodes[self.ops.index(maker)])
        node.input[:] = [self._narrowed(given, count, channels, chain) for given in node.input]
        node.name = node.output[0] = narrowed
        self._types[narrowed] = self._types[name]  # only its type is used
        self._nodes.append(node)
        self._note(_described(node))
        return narrowed

    def _file(self, positions: Sequence[int], inputs: Sequence[Any], outputs: Sequence[Any], marked: bool) -> bytes:
        model = onnx.ModelProto(ir_version=self._model.ir_version, opset_import=self._model.opset_import)
        graph = model.graph
        graph.name = "stage"
        graph.node.extend(self._nodes[position] for position in positions)
        for name in inputs:
            shape = [None if marked and axis > 1 else size for axis, size in enumerate(self.shape(name))]
            graph.input.append(helper.make_tensor_value_info(name, self._types[name].elem_type, shape))
        graph.output.extend(helper.make_tensor_value_info(name, self._types[name].elem_type, None) for name in outputs)
        if marked:
            self._mark_sizes(graph)
        read = {name for node in graph.node for name in _described(node).inputs}
        graph.initializer.extend(tensor for name, tensor in self._constants.items() if name in read)
        return model.SerializeToString()

    def _mark_sizes(self, graph: onnx.GraphProto) -> None:
        for number, node in enumerate(graph.node):
            place = _SHAPE_INPUTS.get(node.op_type, len(node.input))
            if place < len(node.input) and node.input[place] in self._constants:
                sizes = numpy_helper.to_array(self._constants[node.input[place]]).tolist()
                node.input[place] = name = f"edge_pad/shape {number}"
                sizes = self.marked(sizes, may_infer=node.op_type == "Reshape")
                graph.initializer.append(numpy_helper.from_array(np.array(sizes, np.int64), name))
