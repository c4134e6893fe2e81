"""Where an ONNX model can be cut, and the cutting itself."""

import copy
import json
import math
from collections.abc import Iterable, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_pad._engine import PORTS_KEY, Port
from edge_pad_converter._graph.graph import Cut, Graph, Operator, Reshaper, tensorflow_layers
from edge_pad_converter._graph.onnx.tensors import TensorFacts, inputs_of, quantization_of, survey

# The rest of the converter knows kinds of ops by their names in TFLite.
_KINDS = {
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv", "FusedConv"), "CONV_2D"),
    **dict.fromkeys(("Gemm", "QGemm", "MatMul", "MatMulInteger", "QLinearMatMul"), "FULLY_CONNECTED"),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"), "RESHAPE"),
    **dict.fromkeys(("Softmax", "QLinearSoftmax"), "SOFTMAX"),
    **dict.fromkeys(("Sigmoid", "QLinearSigmoid"), "LOGISTIC"),
    "Concat": "CONCATENATION",
    "ArgMax": "ARG_MAX",
    "TopK": "TOPK_V2",
    "NonMaxSuppression": "NON_MAX_SUPPRESSION_V4",
    "GreaterOrEqual": "GREATER_EQUAL",
    "QuantizeLinear": "QUANTIZE",
    "DequantizeLinear": "DEQUANTIZE",
}
_FUSED_WITH_THE_OP_BEFORE = {"Relu", "Clip", "LeakyRelu", "BatchNormalization", "QuantizeLinear"}
_QUANTIZED_OPS = ("QLinear", "QGemm", "QuantizeLinear", "DequantizeLinear", "DynamicQuantize", "MatMulInteger")
_ACTIVATION_TYPES = tuple(map(np.dtype, ("float32", "int8", "uint8")))
_SHAPE_INPUTS = {"Resize": 3, "Reshape": 1}


def _layer(node: onnx.NodeProto) -> str:
    """PyTorch names a node by its modules and its op: /layer1/layer1.0/relu/Relu is in layer1.0.relu."""
    *scopes, op = (node.name or node.output[0]).strip("/").split("/")
    start = max((index for index, scope in enumerate(scopes) if "." in scope), default=0)
    return ".".join(scopes[start:]) or op.removeprefix("node_")


def _inferred(model: onnx.ModelProto) -> dict[str, TensorFacts]:
    """What ONNX can tell of the tensors without running the model."""
    graph, facts = onnx.shape_inference.infer_shapes(model).graph, {}
    for value in (*graph.value_info, *graph.input, *graph.output):
        if (kind := value.type.tensor_type).elem_type:
            shape = tuple(size.dim_value or -1 for size in kind.shape.dim)
            facts[value.name] = TensorFacts(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return facts


def _reshape(graph: onnx.GraphProto, reshaper: Reshaper) -> None:
    for port in (*graph.input, *graph.output):
        for size in port.type.tensor_type.shape.dim[2:]:
            size.Clear()
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for number, node in enumerate(graph.node):
        place = _SHAPE_INPUTS.get(node.op_type, len(node.input))
        if place < len(node.input) and node.input[place] in constants:
            sizes = reshaper(numpy_helper.to_array(constants[node.input[place]]).tolist(), node.op_type == "Reshape")
            node.input[place] = name = f"edge_pad/shape {number}"
            graph.initializer.append(numpy_helper.from_array(np.array(sizes, np.int64), name))


class OnnxGraph(Graph):
    channels_first = True

    def __init__(self, content: bytes, run: bool = True) -> None:
        self.content, self.model = content, onnx.load_from_string(content)
        graph = self.model.graph
        self.nodes = list(graph.node)
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.facts = survey(self.model) if run else _inferred(self.model)
        self._names: list[str] = []
        self._numbers: dict[str, int] = {}
        source, *outputs = self._numbered(port.name for port in (graph.input[0], *graph.output))
        super().__init__(source, outputs, map(self._described, self.nodes))
        self._makers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[onnx.NodeProto]] = {}
        for node in self.nodes:
            for name in set(inputs_of(node)):
                self.readers.setdefault(name, []).append(node)

    def _numbered(self, names: Iterable[str]) -> tuple[int, ...]:
        """A name that is new gets the next number."""
        numbers = []
        for name in filter(None, names):
            if name not in self._numbers:
                self._numbers[name] = len(self._names)
                self._names.append(name)
            numbers.append(self._numbers[name])
        return tuple(numbers)

    def _described(self, node: onnx.NodeProto) -> Operator:
        kind = _KINDS.get(node.op_type, node.op_type.upper())
        return Operator(kind, self._numbered(inputs_of(node)), self._numbered(node.output))

    def name(self, tensor: int) -> str:
        return self._names[tensor]

    def shape(self, tensor: int) -> tuple[int, ...]:
        if (name := self.name(tensor)) in self.constants:
            return tuple(self.constants[name].dims)
        return self.facts[name].shape if name in self.facts else ()

    def blank(self, tensor: int) -> Port:
        return Port(np.zeros(self.shape(tensor), self.facts[self.name(tensor)].dtype))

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
        return [numpy_helper.to_array(t) for t in tensors if t.data_type == onnx.TensorProto.FLOAT]

    def nodes_to(self, end: int) -> list[onnx.NodeProto]:
        return [self.nodes[position] for position in self.needed([end])]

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

    def _cut(self, tensor: int, position: int) -> Cut | None:
        name = self.name(tensor)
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
        return Cut(tensor, position, kind, layers, channels_last)

    def with_channels(self, chain: Sequence[Operator], channels: Sequence[int]) -> int:
        result = chain[-1].outputs[0]
        return self._numbers[self._narrowed(self.name(result), self.shape(result)[1], channels, chain)]

    def _narrowed(self, name: str, count: int, channels: Sequence[int], chain: Sequence[Operator]) -> str:
        """A constant is narrowed along its first axis that has an entry for each of the `count` channels."""
        if not name or count not in (shape := self.shape(tensor := self._numbers[name])):
            return name
        if tensor in self.variables and self.makers.get(tensor) not in chain:
            return name
        narrowed, axis = f"{name}/narrowed {len(self.nodes)}.{len(self.constants)}", shape.index(count)
        if name in self.constants:
            values = numpy_helper.to_array(self.constants[name]).take(channels, axis)
            self.constants[narrowed] = numpy_helper.from_array(values, narrowed)
            return narrowed
        node = copy.deepcopy(self._makers[name])
        node.input[:] = [self._narrowed(given, count, channels, chain) for given in node.input]
        node.name = node.output[0] = narrowed
        self.facts[narrowed] = TensorFacts((-1,) * len(shape), self.facts[name].dtype)
        self.nodes.append(node)
        self._append(self._described(node))
        return narrowed

    def part(self, starts: Sequence[int], ends: Sequence[int]) -> onnx.ModelProto:
        """`subgraph`, as an object that can still be edited."""
        nodes = [self.nodes[position] for position in self.needed(ends, starts)]
        inputs = {name: name for name in map(self.name, starts)}
        outputs = {f"{name}/kept" if name in inputs else name: name for name in map(self.name, ends)}
        nodes += [helper.make_node("Identity", [name], [port]) for port, name in outputs.items() if name in inputs]
        model = onnx.ModelProto(ir_version=self.model.ir_version, opset_import=self.model.opset_import)
        graph, ports = model.graph, {}
        graph.name = "stage"
        graph.node.extend(nodes)
        read = {name for node in nodes for name in inputs_of(node)}
        graph.initializer.extend(tensor for name, tensor in self.constants.items() if name in read)
        for side, names in ((graph.input, inputs), (graph.output, outputs)):
            for port, name in names.items():
                facts = self.facts[name]
                shape = [size if size >= 0 else None for size in facts.shape] or None
                side.append(helper.make_tensor_value_info(port, helper.np_dtype_to_tensor_dtype(facts.dtype), shape))
                scale, zero = self._quantization(name) or (1.0, 0.0)
                ports[port] = [scale, zero, facts.channel_axis == 1]
        helper.set_model_props(model, {PORTS_KEY: json.dumps(ports)})
        return model

    def subgraph(self, starts: Sequence[int], ends: Sequence[int], reshaper: Reshaper | None = None) -> bytes:
        model = self.part(starts, ends)
        if reshaper:
            _reshape(model.graph, reshaper)
        return model.SerializeToString()


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each tensor of weights. They lie in the file as they are, and in order."""
    found, position = [], 0
    for tensor in onnx.load_from_string(content).graph.initializer:
        data = tensor.raw_data
        if len(data) > 64 and (offset := content.find(data, position)) >= 0:
            found.append((offset, len(data)))
            position = offset + len(data)
    return found
