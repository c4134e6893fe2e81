"""Where an ONNX model can be cut, and the cutting itself."""

import json
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import onnx
from onnx import helper

from edge_pad._engine import PORTS_KEY
from edge_pad_converter._graph.graph import Cut, Graph, tensorflow_layers
from edge_pad_converter._graph.onnx.tensors import inputs_of, quantization_of, survey

# The rest of the converter knows kinds of ops by their names in TFLite.
_KINDS = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv", "FusedConv"), "CONV_2D"),
    **dict.fromkeys(("Gemm", "QGemm", "MatMul", "MatMulInteger", "QLinearMatMul"), "FULLY_CONNECTED"),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"), "RESHAPE"),
    **dict.fromkeys(("Softmax", "QLinearSoftmax"), "SOFTMAX"),
    **dict.fromkeys(("Sigmoid", "QLinearSigmoid"), "LOGISTIC"),
    "QuantizeLinear": "QUANTIZE",
    "DequantizeLinear": "DEQUANTIZE",
}
_FUSED_WITH_THE_OP_BEFORE = {"Relu", "Clip", "LeakyRelu", "BatchNormalization", "QuantizeLinear"}
_QUANTIZED_OPS = ("QLinear", "QGemm", "QuantizeLinear", "DequantizeLinear", "DynamicQuantize", "MatMulInteger")
_ACTIVATION_TYPES = tuple(map(np.dtype, ("float32", "int8", "uint8")))


def _layer(node: onnx.NodeProto) -> str:
    """PyTorch names a node by its modules and its op: /layer1/layer1.0/relu/Relu is in layer1.0.relu."""
    *scopes, op = (node.name or node.output[0]).strip("/").split("/")
    start = max((index for index, scope in enumerate(scopes) if "." in scope), default=0)
    return ".".join(scopes[start:]) or op.removeprefix("node_")


class OnnxGraph(Graph):
    def __init__(self, content: bytes) -> None:
        self.content, self.model = content, onnx.load_from_string(content)
        self.nodes = list(self.model.graph.node)
        self.ops = [_KINDS.get(node.op_type, node.op_type.upper()) for node in self.nodes]
        self.constants = {tensor.name: tensor for tensor in self.model.graph.initializer}
        self.facts = survey(self.model)
        self._names = list(self.facts)
        self.input, self.output = 0, self._names.index(self.model.graph.output[0].name)
        self._makers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[onnx.NodeProto]] = {}
        for node in self.nodes:
            for name in set(inputs_of(node)):
                self.readers.setdefault(name, []).append(node)

    def name(self, tensor: int) -> str:
        return self._names[tensor]

    def shape(self, tensor: int) -> tuple[int, ...]:
        return self.facts[self._names[tensor]].shape

    @property
    def is_float(self) -> bool:
        return not any(node.op_type.startswith(_QUANTIZED_OPS) for node in self.nodes)

    @property
    def picture_axes(self) -> tuple[int, int] | None:
        source = self.facts[self._names[self.input]]
        if len(source.shape) != 4 or source.shape[source.channel_axis] > 4:
            return None
        return (2, 3) if source.channel_axis == 1 else (1, 2)

    def work(self) -> list[tuple[int, int]]:
        shapes = {name: tuple(tensor.dims) for name, tensor in self.constants.items()}
        shapes |= {name: facts.shape for name, facts in self.facts.items()}
        counts = []
        for node, kind in zip(self.nodes, self.ops, strict=True):
            if kind == "DEQUANTIZE":  # the weights behind it are the next op's
                shapes.setdefault(node.output[0], shapes.get(node.input[0], ()))
            values = math.prod(self.facts[node.output[0]].shape) if node.output[0] in self.facts else 0
            each = 0
            if kind == "CONV_2D":
                each = math.prod(shapes.get(node.input[3 if node.op_type == "QLinearConv" else 1], ())[1:])
            elif kind == "FULLY_CONNECTED":
                each = shapes.get(node.input[0], (0,))[-1]
            counts.append((values * each, 0 if kind in ("QUANTIZE", "DEQUANTIZE", "RESHAPE") else values))
        return counts

    def constants_of(self, position: int) -> list[np.ndarray]:
        tensors = [self.constants[name] for name in self.nodes[position].input if name in self.constants]
        return [onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == onnx.TensorProto.FLOAT]

    def _needed(self, start: str, ends: Sequence[str]) -> list[int]:
        """The positions of the ops that lead from `start` and the constants to `ends`."""
        wanted, positions = set(ends) - {start}, []
        for position in reversed(range(len(self.nodes))):
            if not wanted.isdisjoint(self.nodes[position].output):
                positions.append(position)
                wanted |= set(inputs_of(self.nodes[position])) - {start}
        return positions[::-1]

    def nodes_to(self, end: int) -> list[onnx.NodeProto]:
        return [self.nodes[position] for position in self._needed(self.name(self.input), [self.name(end)])]

    def _quantization(self, name: str) -> tuple[float, float] | None:
        """No op reads the output of a graph that is itself a part of another, so that one's metadata tells."""
        ports = json.loads(next((entry.value for entry in self.model.metadata_props if entry.key == PORTS_KEY), "{}"))
        stated = (ports[name][0], ports[name][1]) if name in ports else None
        return quantization_of(name, self.readers, self.constants) or stated

    def _splits_a_fused_op(self, name: str) -> bool:
        """ONNX Runtime runs some rows of ops as one kernel. A cut inside would be slow, and might round otherwise."""
        if name == self._names[self.output]:
            return False
        maker, readers = self._makers[name], [node.op_type for node in self.readers[name]]
        adds_bias = maker.op_type == "MatMul" and readers == ["Add"]
        return maker.op_type == "DequantizeLinear" or adds_bias or _FUSED_WITH_THE_OP_BEFORE.issuperset(readers)

    def _cut(self, name: str, position: int) -> Cut | None:
        facts, maker = self.facts[name], self._makers[name]
        shape, axis = facts.shape, facts.channel_axis
        if facts.dtype not in _ACTIVATION_TYPES or len(shape) < 2 or shape[0] != 1 or min(shape) < 1:
            return None
        if axis not in (1, len(shape) - 1) or self._splits_a_fused_op(name):
            return None
        if facts.dtype.kind != "f" and self._quantization(name) is None:
            return None
        if maker.op_type == "QuantizeLinear":  # it stands for the op whose result it holds
            maker = self._makers.get(maker.input[0], maker)
        channels_last = (*shape[:axis], *shape[axis + 1 :], shape[axis])
        kind = _KINDS.get(maker.op_type, maker.op_type.upper())
        from_tensorflow = self.model.producer_name == "tf2onnx"
        layers = tensorflow_layers(maker.output[0], kind) if from_tensorflow else (_layer(maker),)
        return Cut(self._names.index(name), position, kind, layers, channels_last)

    @cached_property
    def cuts(self) -> list[Cut]:
        source, output = self._names[self.input], self._names[self.output]
        positions = self._needed(source, [output])
        last_use = {name: position for position in positions for name in inputs_of(self.nodes[position])}
        last_use[output] = len(self.nodes)
        live, cuts = {source}, []
        for position in positions:
            node = self.nodes[position]
            if live.isdisjoint(inputs_of(node)):
                continue  # it works on constants
            live = {name for name in live | set(node.output) if last_use.get(name, -1) > position}
            if len(live) == 1 and (name := next(iter(live))) in node.output:
                cuts.append(self._cut(name, position))
        return [cut for cut in cuts if cut]

    def part(self, start: int, ends: Sequence[int]) -> onnx.ModelProto:
        """A model of its own that takes the tensor `start` and gives the tensors `ends`."""
        source, wanted = self._names[start], [self._names[end] for end in dict.fromkeys(ends)]
        nodes = [self.nodes[position] for position in self._needed(source, wanted)]
        outputs = {f"{name}/kept" if name == source else name: name for name in wanted}
        if source in wanted:
            nodes.append(helper.make_node("Identity", [source], [f"{source}/kept"]))
        model = onnx.ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import)
        graph, ports = model.graph, {}
        graph.name = "stage"
        graph.node.extend(nodes)
        read = {name for node in nodes for name in inputs_of(node)}
        graph.initializer.extend(tensor for name, tensor in self.constants.items() if name in read)
        for side, port, name in [(graph.input, source, source), *((graph.output, *pair) for pair in outputs.items())]:
            facts = self.facts[name]
            side.append(helper.make_tensor_value_info(port, helper.np_dtype_to_tensor_dtype(facts.dtype), facts.shape))
            scale, zero = self._quantization(name) or (1.0, 0.0)
            ports[port] = [scale, zero, facts.channel_axis == 1]
        helper.set_model_props(model, {PORTS_KEY: json.dumps(ports)})
        return model

    def stage(self, start: int, ends: Sequence[int]) -> bytes:
        return self.part(start, ends).SerializeToString()


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each tensor of weights. They lie in the file as they are, and in order."""
    found, position = [], 0
    for tensor in onnx.load_from_string(content).graph.initializer:
        data = tensor.raw_data
        if len(data) > 64 and (offset := content.find(data, position)) >= 0:
            found.append((offset, len(data)))
            position = offset + len(data)
    return found
