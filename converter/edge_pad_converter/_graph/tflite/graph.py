"""Where a .tflite can be cut, and the cutting itself."""

import copy
import math
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.graph import Cut, Graph, tensorflow_layers
from edge_pad_converter._graph.tflite.flatbuffer import (
    TYPES,
    Buffer,
    made,
    op_name,
    opcode_index,
    pack,
    quantization_tensors,
    unpack,
)

_ACTIVATION_TYPES = {TYPES[np.dtype(name)] for name in ("float32", "int8", "uint8", "int16")}
_NAMES_SUBGRAPHS = re.compile(r"[sS]ubgraph(Index|Indices)?$")
_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}


def copy_ops(
    source: schema.ModelT, ops: Sequence[schema.OperatorT], model: schema.ModelT, graph: schema.SubGraphT,
    places: dict[int, int], also: Sequence[int] = (),
) -> None:  # fmt: skip
    """Append ops of `source`'s main graph to `graph`. `places` maps tensors there to here, and is filled in."""
    buffers: dict[int, int] = {}

    def place(index: int) -> int:
        if index >= 0 and index not in places:
            tensor = copy.copy(source.subgraphs[0].tensors[index])
            tensor.buffer = _copy_buffer(source, tensor.buffer, model, buffers)
            places[index] = len(graph.tensors)
            graph.tensors.append(tensor)
            if others := quantization_tensors(tensor):
                tensor.quantization = copy.copy(tensor.quantization)
                tensor.quantization.details = copy.copy(tensor.quantization.details)
                for name, other in others.items():
                    setattr(tensor.quantization.details, name, place(other))
        return places.get(index, -1)

    for index in also:
        place(int(index))
    for original in ops:
        op = copy.copy(original)
        op.opcodeIndex = opcode_index(model, source.operatorCodes[op.opcodeIndex])
        for name in ("inputs", "outputs", "intermediates"):
            if getattr(op, name) is not None:
                setattr(op, name, [place(int(index)) for index in getattr(op, name)])
        graph.operators.append(op)


def _copy_buffer(source: schema.ModelT, index: int, model: schema.ModelT, copied: dict[int, int]) -> int:
    if source.buffers[index].data is None:
        return 0
    if index not in copied:
        copied[index] = len(model.buffers)
        model.buffers.append(source.buffers[index])
    return copied[index]


def empty_model() -> schema.ModelT:
    main = made(schema.SubGraphT, tensors=[], operators=[], name=b"main")
    return made(schema.ModelT, version=3, operatorCodes=[], subgraphs=[main], buffers=[Buffer()])


def copy_subgraphs(source: schema.ModelT, model: schema.ModelT, callers: Sequence[schema.OperatorT]) -> None:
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
            op.opcodeIndex = opcode_index(model, source.operatorCodes[op.opcodeIndex])
            redirect(op)
        model.subgraphs.append(graph)


class TfliteGraph(Graph):
    def __init__(self, content: bytes) -> None:
        self.content, self.model = content, unpack(content)
        self.main = self.model.subgraphs[0]
        self.input, self.output = int(self.main.inputs[0]), int(self.main.outputs[0])
        self.ops = [op_name(self.model, op) for op in self.main.operators]
        resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # XNNPACK keeps inner shapes to itself
        interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        detail = interpreter.get_input_details()[0]
        interpreter.set_tensor(self.input, np.zeros(detail["shape"], detail["dtype"]))
        interpreter.invoke()
        for detail in interpreter.get_tensor_details():
            if detail["index"] < len(self.main.tensors):
                tensor = self.main.tensors[detail["index"]]
                if self.model.buffers[tensor.buffer].data is None:
                    tensor.shape, tensor.shapeSignature = detail["shape"].tolist(), None

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(int(n) for n in self.main.tensors[tensor].shape)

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
            if name in _WEIGHTED:
                products = math.prod(output[:-1]) * math.prod(self.shape(op.inputs[1]))
            elif name == "BATCH_MATMUL":
                products = math.prod(output) * self.shape(op.inputs[0])[-1]
            elif name == "WHILE" or "LSTM" in name:  # every weight, once for each step of the sequence
                products = self.shape(self.input)[1] * len(self.content) // 4
            values = 0 if name == "DEQUANTIZE" else math.prod(output)  # mostly of weights, which happens once
            work.append((products, values))
        return work

    def constants_of(self, position: int) -> list[np.ndarray]:
        tensors = [self.main.tensors[index] for index in self.main.operators[position].inputs]
        floats = [self.model.buffers[t.buffer].data for t in tensors if t.type == schema.TensorType.FLOAT32]
        return [data.view("f4") for data in floats if data is not None]

    def _needed(self, start: int, ends: Sequence[int]) -> list[int]:
        """The positions of the ops that lead from `start` and the constants to `ends`."""
        wanted, positions = set(ends) - {start}, []
        for position in reversed(range(len(self.ops))):
            op = self.main.operators[position]
            if not wanted.isdisjoint(op.outputs):
                positions.append(position)
                wanted |= {int(index) for index in op.inputs} - {start}
        return positions[::-1]

    @cached_property
    def cuts(self) -> list[Cut]:
        ops = [(position, self.main.operators[position]) for position in self._needed(self.input, [self.output])]
        last_use = {int(index): position for position, op in ops for index in op.inputs}
        last_use[self.output] = len(self.ops)
        live, cuts = {self.input}, []
        for position, op in ops:
            if live.isdisjoint(op.inputs):
                continue  # it works on constants, as when float16 weights are widened
            live = {index for index in live | set(map(int, op.outputs)) if last_use.get(index, -1) > position}
            if len(live) == 1 and (index := next(iter(live))) in op.outputs:
                tensor, shape = self.main.tensors[index], self.shape(index)
                if tensor.type in _ACTIVATION_TYPES and len(shape) > 1 and shape[0] == 1 and min(shape) > 0:
                    name, kind = (tensor.name or b"").decode(errors="replace"), self.ops[position]
                    cuts.append(Cut(index, position, kind, tensorflow_layers(name, kind), shape))
        return cuts

    def part(self, start: int, ends: Sequence[int]) -> schema.ModelT:
        """A model of its own that takes the tensor `start` and gives the tensors `ends`."""
        model, positions = empty_model(), self._needed(start, ends)
        graph, places = model.subgraphs[0], dict[int, int]()
        copy_ops(self.model, [self.main.operators[position] for position in positions], model, graph, places, [start])
        graph.inputs, graph.outputs = [places[start]], [places[end] for end in dict.fromkeys(ends)]
        copy_subgraphs(self.model, model, graph.operators)
        return model

    def stage(self, start: int, ends: Sequence[int]) -> bytes:
        return pack(self.part(start, ends))


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each buffer of weights."""
    base = np.frombuffer(content, np.uint8).ctypes.data
    return [(b.data.ctypes.data - base, len(b.data)) for b in unpack(content).buffers if b.data is not None]
