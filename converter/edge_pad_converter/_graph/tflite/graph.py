"""Where a .tflite can be cut, and the cutting itself."""

import copy
import math
import re
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

from edge_pad._engine import EDGE_TPU_OP, Port
from edge_pad_converter._graph.graph import Cut, Graph, Operator, Reshaper, tensorflow_layers
from edge_pad_converter._graph.tflite import flatbuffer
from edge_pad_converter._graph.tflite.flatbuffer import TYPES, Buffer, add_tensor, made, op_name, pack, unpack

_REAL_TYPES = {TYPES[np.dtype(name)] for name in ("float32", "float16", "int8", "uint8")}
_ACTIVATION_TYPES = {TYPES[np.dtype(name)] for name in ("float32", "int8", "uint8", "int16")}
_NAMES_SUBGRAPHS = re.compile(r"[sS]ubgraph(Index|Indices)?$")
WEIGHTED_OPS = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
_SHAPE_INPUTS = {"RESIZE_NEAREST_NEIGHBOR": 1, "RESIZE_BILINEAR": 1, "RESHAPE": 1, "SLICE": 2}


def copy_ops(
    source: schema.ModelT, ops: Sequence[schema.OperatorT], model: schema.ModelT, graph: schema.SubGraphT,
    places: dict[int, int], also: Sequence[int] = (),
) -> None:  # fmt: skip
    """Append ops of `source`'s main graph to `graph`. `places` maps tensors there to here, and is filled in."""
    buffers, first = dict[int, int](), len(graph.operators)

    def place(index: int) -> int:
        if index >= 0 and index not in places:
            tensor = copy.copy(source.subgraphs[0].tensors[index])
            tensor.buffer = _copy_buffer(source, tensor.buffer, model, buffers)
            places[index] = len(graph.tensors)
            graph.tensors.append(tensor)
            if others := flatbuffer.quantization_tensors(tensor):
                tensor.quantization = copy.copy(tensor.quantization)
                tensor.quantization.details = copy.copy(tensor.quantization.details)
                for name, other in others.items():
                    setattr(tensor.quantization.details, name, place(other))
        return places.get(index, -1)

    for index in also:
        place(int(index))
    for original in ops:
        op = copy.copy(original)
        op.opcodeIndex = flatbuffer.opcode_index(model, source.operatorCodes[op.opcodeIndex])
        for name in ("inputs", "outputs", "intermediates"):
            if getattr(op, name) is not None:
                setattr(op, name, [place(int(index)) for index in getattr(op, name)])
        graph.operators.append(op)
    _copy_subgraphs(source, model, graph.operators[first:])


def _copy_buffer(source: schema.ModelT, index: int, model: schema.ModelT, copied: dict[int, int]) -> int:
    if source.buffers[index].data is None:
        return 0
    if index not in copied:
        copied[index] = len(model.buffers)
        model.buffers.append(source.buffers[index])
    return copied[index]


def empty_graph(name: str) -> schema.SubGraphT:
    return made(schema.SubGraphT, tensors=[], operators=[], inputs=[], outputs=[], name=name.encode())


def empty_model() -> schema.ModelT:
    return made(schema.ModelT, version=3, operatorCodes=[], subgraphs=[empty_graph("main")], buffers=[Buffer()])


def _copy_subgraphs(source: schema.ModelT, model: schema.ModelT, callers: Sequence[schema.OperatorT]) -> None:
    """If one of the copied ops `callers` runs a subgraph, as a loop does, append the subgraphs and point to them."""
    shift = len(model.subgraphs) - 1
    buffers: dict[int, int] = {}

    def redirect(op: schema.OperatorT) -> bool:
        calls = False
        for kind in ("builtinOptions", "builtinOptions2"):
            options = copy.copy(getattr(op, kind))
            setattr(op, kind, options)
            for name in [name for name in getattr(options, "__dict__", ()) if _NAMES_SUBGRAPHS.search(name)]:
                setattr(options, name, np.add(getattr(options, name), shift).tolist())
                calls = True
        return calls

    if not sum(map(redirect, callers)):
        return
    for original in source.subgraphs[1:]:
        graph = copy.copy(original)
        graph.tensors = [copy.copy(tensor) for tensor in original.tensors]
        graph.operators = [copy.copy(op) for op in original.operators or []]
        for tensor in graph.tensors:
            tensor.buffer = _copy_buffer(source, tensor.buffer, model, buffers)
        for op in graph.operators:
            op.opcodeIndex = flatbuffer.opcode_index(model, source.operatorCodes[op.opcodeIndex])
            redirect(op)
        model.subgraphs.append(graph)


def as_numbers(vector: np.ndarray | Sequence[int] | None) -> tuple[int, ...]:
    return () if vector is None else tuple(map(int, vector))


def _reshape(model: schema.ModelT, reshaper: Reshaper) -> None:
    """The interpreter works out every other shape from these."""
    graph = model.subgraphs[0]
    for tensor in (graph.tensors[index] for index in graph.inputs):
        tensor.shape, tensor.shapeSignature = reshaper(as_numbers(tensor.shape), False), None
    for op in graph.operators:
        kind = op_name(model, op)
        if (place := _SHAPE_INPUTS.get(kind, len(op.inputs))) < len(op.inputs):
            data = model.buffers[graph.tensors[op.inputs[place]].buffer].data
            if data is not None:
                sizes = reshaper(data.view(np.int32).tolist(), kind == "RESHAPE")
                op.inputs[place] = add_tensor(model, graph, np.array(sizes, np.int32))


class TfliteGraph(Graph):
    channels_first = False

    def __init__(self, content: bytes, run: bool = True) -> None:
        self.content, self.model = content, unpack(content)
        self.main = main = self.model.subgraphs[0]
        super().__init__(
            int(main.inputs[0]), list(as_numbers(main.outputs)), map(self._described, main.operators or ())
        )
        if run and EDGE_TPU_OP not in content:  # whose compiler has fixed every shape
            self._take_shapes_from_a_run()

    def _described(self, op: schema.OperatorT) -> Operator:
        custom = self.model.operatorCodes[op.opcodeIndex].customCode
        kind = custom.decode(errors="replace") if custom else op_name(self.model, op)
        return Operator(kind, as_numbers(op.inputs), as_numbers(op.outputs))

    def _take_shapes_from_a_run(self) -> None:
        resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # XNNPACK keeps inner shapes to itself
        interpreter = litert.Interpreter(model_content=self.content, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        detail = interpreter.get_input_details()[0]
        interpreter.set_tensor(self.input, np.zeros(detail["shape"], detail["dtype"]))
        interpreter.invoke()
        for detail in interpreter.get_tensor_details():
            if detail["index"] < len(self.main.tensors):
                tensor = self.main.tensors[detail["index"]]
                if self.model.buffers[tensor.buffer].data is None:
                    tensor.shape, tensor.shapeSignature = detail["shape"].tolist(), None

    def name(self, tensor: int) -> str:
        return (self.main.tensors[tensor].name or b"").decode(errors="replace")

    def shape(self, tensor: int) -> tuple[int, ...]:
        return as_numbers(self.main.tensors[tensor].shape)

    def blank(self, tensor: int) -> Port:
        described = self.main.tensors[tensor]
        array = np.zeros(self.shape(tensor), {code: dtype for dtype, code in TYPES.items()}[described.type])
        if array.dtype.kind == "f":
            return Port(array)
        return Port(array, float(described.quantization.scale[0]), float(described.quantization.zeroPoint[0]))

    @property
    def is_float(self) -> bool:
        return all(tensor.type not in _ACTIVATION_TYPES - {schema.TensorType.FLOAT32} for tensor in self.main.tensors)

    @property
    def picture_axes(self) -> tuple[int, int] | None:
        shape = self.shape(self.input)
        return (1, 2) if len(shape) == 4 and shape[3] <= 4 else None

    def work(self) -> list[tuple[int, int]]:
        work = []
        for name, op in zip(self.ops, self.main.operators, strict=True):
            output = self.shape(op.outputs[0]) if len(op.outputs) else ()
            products = 0
            if name in WEIGHTED_OPS:
                products = math.prod(output[:-1]) * math.prod(self.shape(op.inputs[1]))
            elif name == "BATCH_MATMUL":
                products = math.prod(output) * self.shape(op.inputs[0])[-1]
            elif name == "WHILE" or "LSTM" in name:  # every weight, once for each step of the sequence
                products = self.shape(self.input)[1] * len(self.content) // 4
            values = 0 if name == "DEQUANTIZE" else math.prod(output)  # mostly of weights, which happens once
            work.append((products, values))
        return work

    def constants_of(self, position: int) -> list[np.ndarray]:
        found = []
        for index in self.operators[position].inputs:
            maker = self.makers.get(index)
            stored = maker.inputs[0] if maker and maker.kind == "DEQUANTIZE" else index
            tensor = self.main.tensors[stored]
            if (data := self.model.buffers[tensor.buffer].data) is not None and tensor.type in _REAL_TYPES:
                port = self.blank(stored)
                found.append(port.real(data.view(port.array.dtype)))
        return found

    def _cut(self, tensor: int, position: int) -> Cut | None:
        described, shape, kind = self.main.tensors[tensor], self.shape(tensor), self.operators[position].kind
        if described.type not in _ACTIVATION_TYPES or len(shape) < 2 or shape[0] != 1 or min(shape) < 1:
            return None
        return Cut(tensor, position, kind, tensorflow_layers(self.name(tensor), kind), shape)

    def with_channels(self, chain: Sequence[Operator], channels: Sequence[int]) -> int:
        return self._narrowed(chain[-1].outputs[0], channels, chain)

    def _narrowed(self, index: int, channels: Sequence[int], chain: Sequence[Operator]) -> int:
        """Weights and biases have their output channels first, and results have them last."""
        maker, is_constant = self.makers.get(index), index not in self.variables
        if index < 0 or not (is_constant or maker in chain):
            return index
        tensor, shape = copy.deepcopy(self.main.tensors[index]), list(self.shape(index))
        count = shape[0 if is_constant else -1]
        shape[0 if is_constant else -1] = len(channels)
        tensor.shape, tensor.shapeSignature = shape, None
        if (data := self.model.buffers[tensor.buffer].data) is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(Buffer(data.reshape(count, -1)[list(channels)].reshape(-1)))
        for name in ("scale", "zeroPoint", "min", "max"):
            if (values := np.asarray(getattr(tensor.quantization, name, None))).size > 1:
                setattr(tensor.quantization, name, values[list(channels)])
        self.main.tensors.append(tensor)
        narrowed = len(self.main.tensors) - 1
        if maker is not None:
            op = copy.copy(self.main.operators[self.operators.index(maker)])
            op.inputs, op.outputs = [self._narrowed(given, channels, chain) for given in maker.inputs], [narrowed]
            self.main.operators.append(op)
            self._append(self._described(op))
        return narrowed

    def part(self, starts: Sequence[int], ends: Sequence[int]) -> schema.ModelT:
        """`subgraph`, as an object that can still be edited."""
        model, ops = empty_model(), [self.main.operators[position] for position in self.needed(ends, starts)]
        graph, places = model.subgraphs[0], dict[int, int]()
        copy_ops(self.model, ops, model, graph, places, starts)
        graph.inputs, graph.outputs = [places[start] for start in starts], [places[end] for end in dict.fromkeys(ends)]
        return model

    def subgraph(self, starts: Sequence[int], ends: Sequence[int], reshaper: Reshaper | None = None) -> bytes:
        model = self.part(starts, ends)
        if reshaper:
            _reshape(model, reshaper)
        return pack(model)


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each buffer of weights."""
    base = np.frombuffer(content, np.uint8).ctypes.data
    return [(b.data.ctypes.data - base, len(b.data)) for b in unpack(content).buffers if b.data is not None]
