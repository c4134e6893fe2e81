"""TFLite's schema objects to and from bytes, and small edits on them."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if not name.startswith("_")}
TYPES = {np.dtype(name): getattr(schema.TensorType, name.upper())
         for name in ("float32", "float16", "int32", "int16", "int8", "uint8", "bool")}  # fmt: skip


class Buffer(schema.BufferT):
    """Weights, aligned as the kernels expect them to be."""

    def __init__(self, data: np.ndarray | None = None) -> None:
        super().__init__()
        self.data = None if data is None or not data.size else np.frombuffer(np.ascontiguousarray(data), np.uint8)

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return super().Pack(builder)


def unpack(content: bytes) -> schema.ModelT:
    """The weights in the result are views of `content`."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    model.buffers = [
        Buffer(np.frombuffer(content, np.uint8, buffer.size, buffer.offset) if buffer.offset > 1 else buffer.data)
        for buffer in model.buffers
    ]
    return model


def pack(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder(sum(len(b.data) for b in model.buffers if b.data is not None) + (1 << 16))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def made(kind: Any, **fields: Any) -> Any:
    """A schema object with these fields."""
    made = kind()
    for name, value in fields.items():
        getattr(made, name)  # a misspelt field would otherwise be dropped without a word
        setattr(made, name, value)
    return made


def quantization_tensors(tensor: schema.TensorT) -> dict[str, int]:
    """Blockwise and multi-axis quantization keep scales and zero points in other tensors, which they name by index."""
    details = None if tensor.quantization is None else tensor.quantization.details
    return {name: int(getattr(details, name)) for name in ("scales", "zeroPoints") if hasattr(details, name)}


def op_name(model: schema.ModelT, op: schema.OperatorT) -> str:
    code = model.operatorCodes[op.opcodeIndex]
    return OP_NAMES.get(max(code.builtinCode, code.deprecatedBuiltinCode), "UNKNOWN")


def add_tensor(model: schema.ModelT, graph: schema.SubGraphT, data: np.ndarray | None = None, **fields: Any) -> int:
    """Append a tensor, a constant if it has `data`, and return its index."""
    tensor = made(schema.TensorT, **{"name": f"edge_pad/{len(graph.tensors)}".encode(), **fields})
    if data is not None:
        tensor.shape, tensor.type, tensor.buffer = list(data.shape), TYPES[data.dtype], len(model.buffers)
        model.buffers.append(Buffer(data.reshape(-1)))
    graph.tensors.append(tensor)
    return len(graph.tensors) - 1


def opcode_index(model: schema.ModelT, code: schema.OperatorCodeT) -> int:
    for index, known in enumerate(model.operatorCodes):
        if vars(known) == vars(code):
            return index
    model.operatorCodes.append(code)
    return len(model.operatorCodes) - 1


def new_op(
    model: schema.ModelT,
    name: str,
    inputs: Sequence[int],
    outputs: Sequence[int],
    options: Any = None,
    version: int = 1,
) -> schema.OperatorT:
    number = getattr(schema.BuiltinOperator, name)
    code = made(schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127), version=version)
    op = made(schema.OperatorT, opcodeIndex=opcode_index(model, code), inputs=list(inputs), outputs=list(outputs))
    if options is not None:
        op.builtinOptions = options
        op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    return op
