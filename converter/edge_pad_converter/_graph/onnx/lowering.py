"""Layers as a float ONNX graph. It takes a sample with its channels last, and holds them first inside.

The layers are those of the ONNX lifter or of a new network, so none is "dense".
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edge_pad_converter._graph.layers import Layer, Layers, Shape, shapes_in
from edge_pad_converter._graph.onnx.graph import OnnxGraph

_OPSET, _IR_VERSION = 14, 7  # the first with HardSwish
_PLAIN = {
    "add": "Add", "sub": "Sub", "mul": "Mul", "relu": "Relu", "logistic": "Sigmoid", "tanh": "Tanh",
    "hard_swish": "HardSwish", "mean": "GlobalAveragePool",
}  # fmt: skip
_TO_PLANES, _FROM_PLANES = (0, 3, 1, 2), (0, 2, 3, 1)


class _Writer:
    def __init__(self, scope: str = "input") -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.scope = scope  # the layer that the next ops belong to

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are tensors' names, or constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"/{self.scope}/{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), f"{self.scope}.{len(self.constants)}"))
        return self.constants[-1].name

    def activated(self, x: str, activation: str | None) -> str:
        if activation == "relu6":
            return self.op("Clip", x, np.float32(0), np.float32(6))
        return self.op("Relu", x) if activation else x

    def layer(self, layer: Layer, inputs: list[str], before: Shape, after: Shape) -> str:
        weights: Any = layer.weights
        match layer.kind:
            case "conv":
                return self.op(
                    "Conv", *inputs, weights.transpose(3, 2, 0, 1), layer.bias, **_sliding(layer, before, after)
                )
            case "depthwise":
                options = {**_sliding(layer, before, after), "group": after[-1]}
                return self.op("Conv", *inputs, weights.transpose(2, 3, 0, 1), layer.bias, **options)
            case "average_pool" | "max_pool":
                kind = "MaxPool" if layer.kind == "max_pool" else "AveragePool"
                return self.op(kind, *inputs, **_sliding(layer, before, after))
            case "constant":
                return self.constant(weights.reshape(_as_picture(weights.shape)).transpose(_TO_PLANES))
            case "pad":
                top, bottom, left, right = layer.numbers
                return self.op("Pad", *inputs, np.array([0, 0, top, left, 0, 0, bottom, right], np.int64))
            case "reshape":
                interleaved = self.op("Transpose", *inputs, perm=_FROM_PLANES)
                return self.op("Transpose", self.op("Reshape", interleaved, _as_picture(after)), perm=_TO_PLANES)
            case "concatenate":
                return self.op("Concat", *inputs, axis=1)
            case "leaky_relu":
                return self.op("LeakyRelu", *inputs, alpha=float(weights))
            case "relu6":
                return self.activated(inputs[0], "relu6")
            case _:
                return self.op(_PLAIN[layer.kind], *inputs)


def _as_picture(shape: Shape) -> np.ndarray:
    return np.array([1, 1, 1, 1, *shape][-4:], np.int64)


def _sliding(layer: Layer, before: Shape, after: Shape) -> dict[str, Any]:
    missing = np.maximum((np.array(after[:2]) - 1) * layer.stride + layer.window - before[:2], 0)
    pads = [*(missing // 2).tolist(), *(missing - missing // 2).tolist()]
    return {"kernel_shape": layer.window, "strides": layer.stride, "pads": pads}


def lower(layers: Layers, sample: Shape) -> OnnxGraph:
    writer, shapes = _Writer(), shapes_in(layers, sample)
    picture = "sample" if len(sample) == 3 else writer.op("Reshape", "sample", _as_picture(sample))
    values = [writer.op("Transpose", picture, perm=_TO_PLANES)]
    for number, layer in enumerate(layers, 1):
        writer.scope, before = f"layer{number}", shapes[layer.inputs[0]] if layer.inputs else ()
        made = writer.layer(layer, [values[index] for index in layer.inputs], before, shapes[number])
        values.append(writer.activated(made, layer.activation))
    source = helper.make_tensor_value_info("sample", TensorProto.FLOAT, (1, *sample))
    result = helper.make_tensor_value_info(values[-1], TensorProto.FLOAT, None)
    graph = helper.make_graph(writer.nodes, "preview", [source], [result], writer.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    return OnnxGraph(model.SerializeToString())


def behind_input(body: OnnxGraph, given: Shape, sizes: Sequence[Shape]) -> OnnxGraph:
    """`body`, from `lower`, behind ops that shrink a picture of the shape `given` to each of `sizes` in turn."""
    if not sizes:
        return body
    writer, model, picture = _Writer("shrink"), body.part(body.input, [body.output]), "picture"
    for size in sizes:
        picture = writer.op("Resize", picture, "", "", _as_picture((*size, given[2])), mode="linear")
    writer.nodes[-1].output[0] = "sample"
    for node in reversed(writer.nodes):
        model.graph.node.insert(0, node)
    model.graph.initializer.extend(writer.constants)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("picture", TensorProto.FLOAT, (1, *given)))
    return OnnxGraph(model.SerializeToString())
