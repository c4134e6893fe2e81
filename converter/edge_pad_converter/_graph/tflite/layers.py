"""Float layers from the usual ops of a .tflite, float or quantized; and a preview's .tflite from such layers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.graph import zoom_margin
from edge_pad_converter._graph.layers import Layer, Layers, NotCovered, Shape, shapes_in
from edge_pad_converter._graph.tflite.flatbuffer import TYPES, made, pack
from edge_pad_converter._graph.tflite.graph import WEIGHTED_OPS, TfliteGraph
from edge_pad_converter._graph.tflite.ops_builder import ARITHMETIC, Builder, Tensor

_DTYPES = {code: dtype for dtype, code in TYPES.items()}
_FUSED = schema.ActivationFunctionType
_ACTIVATIONS: dict[int, Any] = {_FUSED.NONE: None, _FUSED.RELU: "relu", _FUSED.RELU6: "relu6"}
_ELEMENTWISE = {"ADD", "SUB", "MUL", "RELU", "RELU6", "HARD_SWISH", "LOGISTIC", "TANH"}
_RESHAPING = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
_RETYPING = {"QUANTIZE", "DEQUANTIZE", "CAST"}
_ACTIVATION_CODES = {name: code for code, name in _ACTIVATIONS.items()}


class _Lifter:
    def __init__(self, graph: TfliteGraph, channels_first: bool) -> None:
        self.graph, self.channels_first = graph, channels_first
        self.layers: list[Layer] = []
        self.values = {graph.input: 0}  # for each tensor that depends on the input, its number in the network
        self.aliases: dict[int, int] = {}  # for each constant that an op widens, the stored one

    def constant(self, index: int) -> np.ndarray:
        tensor = self.graph.main.tensors[self.aliases.get(index, index)]
        data = self.graph.model.buffers[tensor.buffer].data
        if data is None or tensor.type not in _DTYPES or tensor.sparsity is not None:
            raise NotCovered("weights that are computed, sparse or of 4 bits")
        array = data.view(_DTYPES[tensor.type]).reshape([] if tensor.shape is None else tensor.shape)
        quantization = tensor.quantization
        if quantization is None or quantization.scale is None or array.dtype.kind == "f":
            return array.astype(np.float32)
        scaled_axis = min(quantization.quantizedDimension, array.ndim - 1)
        along = [-1 if axis == scaled_axis else 1 for axis in range(array.ndim)]
        zero = 0 if quantization.zeroPoint is None else np.reshape(quantization.zeroPoint, along)
        return ((array.astype(np.float64) - zero) * np.reshape(quantization.scale, along)).astype(np.float32)

    def value(self, index: int) -> int:
        if index in self.values:
            return self.values[index]
        array = self.constant(index)
        while array.ndim > 1 and len(array) == 1:
            array = array[0]
        self.layers.append(Layer("constant", (), array))
        return len(self.layers)

    def activation(self, op: schema.OperatorT) -> Any:
        """A quantized op may have no activation of its own, and be clipped by its output's range instead."""
        fused = getattr(op.builtinOptions, "fusedActivationFunction", _FUSED.NONE)
        if fused not in _ACTIVATIONS:
            raise NotCovered("a fused activation other than ReLU or ReLU6")
        output = self.graph.main.tensors[op.outputs[0]]
        dtype, quantization = _DTYPES.get(output.type), output.quantization
        if dtype not in (np.int8, np.uint8) or quantization is None or quantization.scale is None:
            return _ACTIVATIONS[fused]
        if quantization.zeroPoint[0] != np.iinfo(dtype).min:
            return _ACTIVATIONS[fused]
        return "relu6" if abs(255 * quantization.scale[0] - 6) < 0.01 else _ACTIVATIONS[fused] or "relu"

    def weighted(self, name: str, op: schema.OperatorT) -> Layer:
        source, weights, options = self.value(op.inputs[0]), self.constant(op.inputs[1]), op.builtinOptions
        has_bias = len(op.inputs) > 2 and op.inputs[2] >= 0
        outputs = self.graph.shape(op.outputs[0])[-1]
        bias = self.constant(op.inputs[2]).reshape(-1) if has_bias else np.zeros(outputs, np.float32)
        if name == "FULLY_CONNECTED":
            if len(self.graph.shape(op.outputs[0])) == 2:  # it flattens its input
                self.layers.append(Layer("reshape", (source,), numbers=(weights.shape[1],)))
                source = len(self.layers)
            return Layer("dense", (source,), weights.T, bias, self.activation(op))
        channels = self.graph.shape(op.inputs[0])[-1]
        if (options.dilationHFactor, options.dilationWFactor) != (1, 1) or weights.shape[3] != channels:
            raise NotCovered(f"a dilated, grouped or widening {name}")
        if name == "DEPTHWISE_CONV_2D" and options.strideH != options.strideW:
            raise NotCovered(f"a {name} with unequal strides")
        kind: Any = "conv" if name == "CONV_2D" else "depthwise"
        layer = Layer(kind, (source,), weights.transpose(1, 2, 3, 0), bias, self.activation(op))
        return _sliding(layer, weights.shape[1:3], options)

    def layer(self, name: str, op: schema.OperatorT) -> Layer:
        options, shape = op.builtinOptions, self.graph.shape(op.inputs[0])
        if name in WEIGHTED_OPS:
            return self.weighted(name, op)
        kind: Any = name.lower().removesuffix("_2d")
        if name in _ELEMENTWISE:
            activation = self.activation(op) if len(op.inputs) == 2 else None
            return Layer(kind, tuple(map(self.value, op.inputs)), activation=activation)
        if name == "CONCATENATION" and options.axis in (-1, len(shape) - 1):
            return Layer("concatenate", tuple(map(self.value, op.inputs)))
        source = (self.value(op.inputs[0]),)
        if name == "LEAKY_RELU":
            return Layer(kind, source, np.array(options.alpha, np.float32))
        if name in _RESHAPING:
            return Layer("reshape", source, numbers=self.graph.shape(op.outputs[0])[1:])
        if name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            window = (options.filterHeight, options.filterWidth)
            if name == "AVERAGE_POOL_2D" and self.graph.shape(op.outputs[0])[1:3] == (1, 1):
                return Layer("mean", source)
            activation = _ACTIVATIONS.get(options.fusedActivationFunction)
            return _sliding(Layer(kind, source, activation=activation), window, options)
        if name == "MEAN" and len(shape) == 4 and sorted(self.constant(op.inputs[1]).ravel() % 4) == [1, 2]:
            self.layers.append(Layer("mean", source))
            return Layer("reshape", (len(self.layers),), numbers=self.graph.shape(op.outputs[0])[1:])
        if name == "PAD" and len(shape) == 4 and not (margins := self.constant(op.inputs[1]))[[0, 3]].any():
            return Layer("pad", source, numbers=tuple(int(n) for n in margins[1:3].ravel()))
        raise NotCovered(name)

    def add(self, name: str, op: schema.OperatorT) -> None:
        source, target = int(op.inputs[0]), int(op.outputs[0])
        if self.channels_first and self.values.get(source) == 0 and name not in _RETYPING:
            if name != "TRANSPOSE" or self.constant(op.inputs[1]).tolist() != [0, 2, 3, 1]:
                raise NotCovered(f"{name} on a picture with its channels first")
            self.values[target], self.channels_first = 0, False
        elif name not in _RETYPING:
            self.layers.append(self.layer(name, op))
            self.values[target] = len(self.layers)
        elif source in self.values:
            self.values[target] = self.values[source]
        else:
            self.aliases[target] = self.aliases.get(source, source)


def _sliding(layer: Layer, window: tuple[int, ...], options: Any) -> Layer:
    stride = (options.strideH, options.strideW)
    return replace(layer, window=tuple(window), stride=stride, padded=options.padding == schema.Padding.SAME)


def lift(graph: TfliteGraph, end: int, channels_first: bool = False) -> list[Layer]:
    part = TfliteGraph(graph.stage(graph.input, [end]))
    lifter = _Lifter(part, channels_first)
    for name, op in zip(part.ops, part.main.operators, strict=True):
        lifter.add(name, op)
    return lifter.layers


def _as_op(layer: Layer, shape: Shape) -> tuple[str, list[Any], Any]:
    """The op's name, its constant inputs and its options. `shape` is that of its output."""
    weights: Any = layer.weights
    fused = {"fusedActivationFunction": _ACTIVATION_CODES[layer.activation]}
    padding = schema.Padding.SAME if layer.padded else schema.Padding.VALID
    sliding = {**fused, "padding": padding, "strideH": layer.stride[0], "strideW": layer.stride[1]}
    match layer.kind:
        case "conv":
            return "CONV_2D", [weights.transpose(3, 0, 1, 2), layer.bias], made(schema.Conv2DOptionsT, **sliding)
        case "depthwise":
            options = made(schema.DepthwiseConv2DOptionsT, depthMultiplier=1, **sliding)
            return "DEPTHWISE_CONV_2D", [weights.transpose(3, 0, 1, 2), layer.bias], options
        case "dense":
            options = made(schema.FullyConnectedOptionsT, keepNumDims=len(shape) > 1, **fused)
            return "FULLY_CONNECTED", [weights.T, layer.bias], options
        case "add" | "sub" | "mul":
            return layer.kind.upper(), [], made(ARITHMETIC[layer.kind.upper()], **fused)
        case "average_pool" | "max_pool":
            options = made(schema.Pool2DOptionsT, filterHeight=layer.window[0], filterWidth=layer.window[1], **sliding)
            return f"{layer.kind.upper()}_2D", [], options
        case "mean":
            return "MEAN", [np.array([1, 2], np.int32)], made(schema.ReducerOptionsT, keepDims=True)
        case "pad":
            return "PAD", [np.array([0, 0, *layer.numbers, 0, 0], np.int32).reshape(4, 2)], None
        case "reshape":
            return "RESHAPE", [np.array([1, *shape], np.int32)], None
        case "concatenate":
            return "CONCATENATION", [], made(schema.ConcatenationOptionsT, axis=len(shape))
        case "leaky_relu":
            return "LEAKY_RELU", [], made(schema.LeakyReluOptionsT, alpha=float(weights))
        case _:
            return layer.kind.upper(), [], None


def lower(layers: Layers, sample: Shape) -> TfliteGraph:
    """In float, at op versions that tflite-runtime 2.14 runs."""
    ops, shapes = Builder(), shapes_in(layers, sample)
    tensors = [ops.input(made(schema.TensorT, shape=[1, *sample]))]
    for value, layer in enumerate(layers, 1):
        if layer.weights is not None and layer.kind == "constant":
            tensors.append(ops.operand(layer.weights))
            continue
        name, constants, options = _as_op(layer, shapes[value])
        inputs = [*(tensors[index] for index in layer.inputs), *constants]
        tensors.append(ops.op(name, inputs, ops.new((1, *shapes[value])), options))
        ops.described(tensors[-1]).name = f"layer{value}/output".encode()
    ops.graph.outputs = [tensors[-1].index]
    return TfliteGraph(pack(ops.model))


def behind_input(
    body: TfliteGraph, end: int, given: schema.TensorT, sizes: Sequence[Shape], channels_first: bool, zoom: bool = False
) -> TfliteGraph:
    """`body` as far as the tensor `end`, behind ops that take a tensor like `given`.

    They put the channels last, trim the borders for a `zoom`, shrink the picture to each of `sizes` in turn, and widen
    it if the body takes floats.
    """
    ops = Builder()
    picture = ops.input(given)

    def after(name: str, version: int, shape: Shape, *constants: Sequence[int], options: Any = None) -> Tensor:
        numbers = [np.array(values, np.int32) for values in constants]
        return ops.op(name, [picture, *numbers], ops.like(given, shape), options, version)

    if channels_first:
        picture = after("TRANSPOSE", 2, (1, *picture.shape[2:], picture.shape[1]), [0, 2, 3, 1])
    if zoom:
        top, left = map(zoom_margin, picture.shape[1:3])
        middle = (1, picture.shape[1] - 2 * top, picture.shape[2] - 2 * left, picture.shape[3])
        picture = after("SLICE", 2, middle, [0, top, left, 0], middle)
    for size in sizes:
        options = made(schema.ResizeBilinearOptionsT, halfPixelCenters=True)
        picture = after("RESIZE_BILINEAR", 3, (1, *size, picture.shape[3]), size, options=options)
    if given.type != body.main.tensors[body.input].type:
        picture = ops.to_float(picture)
    ops.graph.outputs = [ops.stage(body.stage(body.input, [end]), picture)[0].index]
    return TfliteGraph(pack(ops.model))
