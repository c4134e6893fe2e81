"""Layers as a float ONNX graph. It takes a sample with its channels last, and holds them first inside.

The layers are those of the ONNX lifter or of a new network, so none is "dense".
"""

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
_SLIDING = {"conv", "depthwise", "average_pool", "max_pool"}
_TO_PLANES, _FROM_PLANES = (0, 3, 1, 2), (0, 2, 3, 1)


class Writer:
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

    def layer(self, layer: Layer, inputs: list[str], after: Shape, sliding: dict[str, Any]) -> str:
        weights: Any = layer.weights
        match layer.kind:
            case "conv":
                return self.op("Conv", *inputs, weights.transpose(3, 2, 0, 1), layer.bias, **sliding)
            case "depthwise":
                return self.op("Conv", *inputs, weights.transpose(2, 3, 0, 1), layer.bias, group=after[-1], **sliding)
            case "average_pool" | "max_pool":
                return self.op("MaxPool" if layer.kind == "max_pool" else "AveragePool", *inputs, **sliding)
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


def _sliding(layer: Layer, layers: Layers, shapes: list[Shape], after: Shape) -> tuple[int, dict[str, Any]]:
    """The value that a window slides over, and the op's attributes.

    A "pad" in front goes into them where it can, since ONNX Runtime would leave int8 for it.
    """
    (source,) = layer.inputs
    missing = np.maximum((np.array(after[:2]) - 1) * layer.stride + layer.window - shapes[source][:2], 0)
    pads = np.concatenate([missing // 2, missing - missing // 2])
    if source and (pad := layers[source - 1]).kind == "pad":
        rectified = pad.inputs[0] and layers[pad.inputs[0] - 1].activation  # so that zeros cannot raise a maximum
        if layer.bias is not None or (layer.kind == "max_pool" and rectified and max(pad.numbers) < min(layer.window)):
            source, pads = pad.inputs[0], pads + np.reshape(pad.numbers, (2, 2)).T.ravel()
    return source, {"kernel_shape": layer.window, "strides": layer.stride, "pads": pads.tolist()}


def lower(layers: Layers, sample: Shape) -> OnnxGraph:
    writer, shapes = Writer(), shapes_in(layers, sample)
    picture = "sample" if len(sample) == 3 else writer.op("Reshape", "sample", _as_picture(sample))
    values = [writer.op("Transpose", picture, perm=_TO_PLANES)]
    for number, layer in enumerate(layers, 1):
        writer.scope, sources, sliding = f"layer{number}", list(layer.inputs), dict[str, Any]()
        if layer.kind in _SLIDING:
            sources[0], sliding = _sliding(layer, layers, shapes, shapes[number])
        made = writer.layer(layer, [values[index] for index in sources], shapes[number], sliding)
        values.append(writer.activated(made, layer.activation))
    source = helper.make_tensor_value_info("sample", TensorProto.FLOAT, (1, *sample))
    result = helper.make_tensor_value_info(values[-1], TensorProto.FLOAT, None)
    read = {values[-1], *(name for node in writer.nodes for name in node.input)}
    nodes = [node for node in writer.nodes if node.output[0] in read]  # less the pads that went into other ops
    read = {name for node in nodes for name in node.input}
    graph = helper.make_graph(nodes, "preview", [source], [result], [c for c in writer.constants if c.name in read])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
    return OnnxGraph(model.SerializeToString())
