"""Layers as a float .tflite, at op versions that tflite-runtime 2.14 runs."""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.layers import Layer, Layers, Shape, shapes_in
from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, made, new_op, pack
from edge_pad_converter._graph.tflite.graph import TfliteGraph, empty_model

_FUSED = schema.ActivationFunctionType
_ACTIVATIONS = {None: _FUSED.NONE, "relu": _FUSED.RELU, "relu6": _FUSED.RELU6}
_ARITHMETIC = {"add": schema.AddOptionsT, "sub": schema.SubOptionsT, "mul": schema.MulOptionsT}


def _as_op(layer: Layer, shape: Shape) -> tuple[str, list[Any], Any]:
    """The op's name, its constant inputs and its options. `shape` is that of its output."""
    weights: Any = layer.weights
    fused = {"fusedActivationFunction": _ACTIVATIONS[layer.activation]}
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
            return layer.kind.upper(), [], made(_ARITHMETIC[layer.kind], **fused)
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
    model, shapes = empty_model(), shapes_in(layers, sample)
    main = model.subgraphs[0]

    def new_value(value: int) -> int:
        name = f"layer{value}/output".encode()
        return add_tensor(model, main, name=name, shape=[1, *shapes[value]], type=schema.TensorType.FLOAT32)

    tensors = [new_value(0)]
    for value, layer in enumerate(layers, 1):
        if layer.kind == "constant":
            tensors.append(add_tensor(model, main, layer.weights))
            continue
        name, constants, options = _as_op(layer, shapes[value])
        inputs = [*(tensors[index] for index in layer.inputs), *(add_tensor(model, main, c) for c in constants)]
        tensors.append(new_value(value))
        main.operators.append(new_op(model, name, inputs, tensors[-1:], options))
    main.inputs, main.outputs = tensors[:1], tensors[-1:]
    return TfliteGraph(pack(model))
