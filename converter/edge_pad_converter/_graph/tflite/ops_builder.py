"""Writing built-in TFLite ops into one subgraph, at versions that tflite-runtime 2.14 runs."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, made, new_op, unpack
from edge_pad_converter._graph.tflite.graph import copy_ops, empty_graph, empty_model

FLOAT, INT, BOOL = schema.TensorType.FLOAT32, schema.TensorType.INT32, schema.TensorType.BOOL

ARITHMETIC = {name: getattr(schema, f"{name.title()}OptionsT") for name in ("ADD", "SUB", "MUL", "DIV")}


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]


Operand = Tensor | np.ndarray | float


class Builder:
    """Writes the main graph of a new model, or one more subgraph of `model`. Ops go by their names in the schema."""

    def __init__(self, model: schema.ModelT | None = None) -> None:
        self.model = model or empty_model()
        if model:
            model.subgraphs.append(empty_graph(f"part{len(model.subgraphs)}"))
        self.index, self.graph = len(self.model.subgraphs) - 1, self.model.subgraphs[-1]

    def described(self, x: Tensor) -> schema.TensorT:
        return self.graph.tensors[x.index]

    def like(self, original: schema.TensorT, shape: Sequence[int] | None = None) -> Tensor:
        """A new tensor of the same type and quantization."""
        size = [int(n) for n in (original.shape if shape is None else shape)]
        fields = {"shape": size, "type": original.type, "quantization": copy.copy(original.quantization)}
        return Tensor(add_tensor(self.model, self.graph, **fields), tuple(size))

    def input(self, original: schema.TensorT) -> Tensor:
        x = self.like(original)
        self.graph.inputs.append(x.index)
        return x

    def operand(self, value: Operand) -> Tensor:
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value)
        array = array if array.dtype == np.int32 else array.astype(np.float32)
        return Tensor(add_tensor(self.model, self.graph, array), array.shape)

    def new(self, shape: Sequence[int], kind: int = FLOAT) -> Tensor:
        return Tensor(add_tensor(self.model, self.graph, shape=list(shape), type=kind), tuple(shape))

    def op(self, name: str, inputs: Sequence[Operand], output: Tensor, options: Any = None, version: int = 1) -> Tensor:
        indices = [self.operand(value).index for value in inputs]
        self.graph.operators.append(new_op(self.model, name, indices, [output.index], options, version))
        return output

    def stage(self, content: bytes, x: Tensor) -> list[Tensor]:
        """Copy a stage's ops here, with `x` as their input."""
        source = unpack(content)
        main = source.subgraphs[0]
        places = {int(main.inputs[0]): x.index}
        copy_ops(source, main.operators or [], self.model, self.graph, places)
        return [Tensor(places[index], tuple(main.tensors[index].shape.tolist())) for index in main.outputs]

    def to_float(self, x: Tensor) -> Tensor:
        described = self.described(x)
        if described.type == FLOAT:
            return x
        if described.quantization is None or described.quantization.scale is None:
            return self.op("CAST", [x], self.new(x.shape))
        return self.op("DEQUANTIZE", [x], self.new(x.shape), version=2)

    def from_float(self, x: Tensor, original: schema.TensorT) -> Tensor:
        """`x` in the shape, type and quantization of `original`."""
        x = self.reshape(x, tuple(int(n) for n in original.shape))
        return x if original.type == FLOAT else self.op("QUANTIZE", [x], self.like(original))

    def reshape(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        if x.shape == shape:
            return x
        return self.op("RESHAPE", [x, np.array(shape, np.int32)], self.like(self.described(x), shape))

    def unary(self, name: str, x: Tensor) -> Tensor:
        options = made(schema.SoftmaxOptionsT, beta=1.0) if name == "SOFTMAX" else None
        return self.op(name, [x], self.new(x.shape), options)

    def binary(self, name: str, x: Operand, y: Operand) -> Tensor:
        x, y = self.operand(x), self.operand(y)
        output = self.new(np.broadcast_shapes(x.shape, y.shape), BOOL if name == "GREATER_EQUAL" else FLOAT)
        return self.op(name, [x, y], output, ARITHMETIC[name]() if name in ARITHMETIC else None)

    def dense(self, x: Tensor, weights: np.ndarray, bias: np.ndarray | None = None, relu: bool = False) -> Tensor:
        """x @ weights.T + bias, with shape (rows, outputs); `x` is read as rows as wide as those of `weights`."""
        rows = math.prod(x.shape) // weights.shape[1]
        bias = np.zeros(len(weights)) if bias is None else bias
        inputs: list[Operand] = [self.reshape(x, (rows, weights.shape[1])), weights, bias]
        options = made(schema.FullyConnectedOptionsT, fusedActivationFunction=schema.ActivationFunctionType.RELU * relu)
        return self.op("FULLY_CONNECTED", inputs, self.new((rows, len(weights))), options)

    def average_pool(self, x: Tensor, window: tuple[int, int], strides: tuple[int, int]) -> Tensor:
        if window == (1, 1):
            return x
        cells = [(size - length) // step + 1 for size, length, step in zip(x.shape[1:3], window, strides, strict=True)]
        sizes = {"filterHeight": window[0], "filterWidth": window[1], "strideH": strides[0], "strideW": strides[1]}
        options = made(schema.Pool2DOptionsT, padding=schema.Padding.VALID, **sizes)
        return self.op("AVERAGE_POOL_2D", [x], self.new((1, *cells, x.shape[3])), options)

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        """Along the last axis."""
        if len(parts) == 1:
            return parts[0]
        shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
        options = made(schema.ConcatenationOptionsT, axis=len(shape) - 1)
        return self.op("CONCATENATION", parts, self.new(shape), options)

    def gather(self, table: Operand, rows: Operand) -> Tensor:
        table, rows = self.operand(table), self.operand(rows)
        output = self.like(self.described(table), (*rows.shape, *table.shape[1:]))
        return self.op("GATHER", [table, rows], output, schema.GatherOptionsT(), version=2)

    def top(self, x: Tensor, k: int) -> Tensor:
        """The `k` largest values of a row, in falling order."""
        values, positions = self.new((1, k)), self.new((1, k), INT)
        inputs = [x.index, self.operand(np.array(k, np.int32)).index]
        self.graph.operators.append(new_op(self.model, "TOPK_V2", inputs, [values.index, positions.index]))
        return values

    def argmax(self, x: Tensor) -> Tensor:
        options = made(schema.ArgMaxOptionsT, outputType=INT)
        return self.op("ARG_MAX", [x, np.array(1, np.int32)], self.new((1,), INT), options)

    def number(self, value: int, x: Tensor) -> Tensor:
        """`value` as an int32 of shape (1,), computed from the single value `x`.

        LiteRT frees a branch's output twice if it is a constant.
        """
        return self.gather(np.array([value], np.int32), self.argmax(x))

    def branch(
        self, condition: Tensor, inputs: Sequence[Tensor], then: "Builder", otherwise: "Builder"
    ) -> list[Tensor]:
        outputs = [self.like(then.graph.tensors[index]) for index in then.graph.outputs]
        options = made(schema.IfOptionsT, thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
        indices = [x.index for x in (condition, *inputs)]
        self.graph.operators.append(new_op(self.model, "IF", indices, [x.index for x in outputs], options))
        return outputs
