"""The usual ops of an ONNX convolutional net, float or in QDQ form, as a network of float layers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edge_pad_converter._graph.layers import Layer, NotCovered, Shape, shapes_in
from edge_pad_converter._graph.onnx.graph import OnnxGraph

_RESHAPING = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout", "Cast", "DequantizeLinear"}
MOVING_OPS = {*_RESHAPING, "Transpose", "Slice", "Split", "Gather"}
_UNARY: dict[str, Any] = {"Sigmoid": "logistic", "Tanh": "tanh", "HardSwish": "hard_swish"}
_BINARY: dict[str, Any] = {"Add": "add", "Sum": "add", "Sub": "sub", "Mul": "mul", "Div": "mul"}
_TAKE_AN_ACTIVATION = {"conv", "depthwise", "add", "sub", "mul"}


@dataclass(frozen=True)
class Rearranged:
    """An ONNX tensor, as a selection from one value of the lifted network.

    Exporters spell a flattening, a channel shuffle or a change of layout in many ways. Such ops are applied to the
    values' positions, and where those end up says what was meant, whatever the spelling.
    """

    value: int
    picture: Shape  # that value's height, width and channels
    positions: np.ndarray  # in the tensor's shape: where each element lies in the flattened value

    @classmethod
    def whole(cls, value: int, shape: Shape, channel_axis: int) -> "Rearranged":
        """A tensor of this shape that holds all of `value`. A vector is a picture of one pixel."""
        others = [size for axis, size in enumerate(shape) if axis != channel_axis % len(shape)]
        if len(others) != 3 and math.prod(others) > 1:
            raise NotCovered("a sequence of tokens or of time steps")
        positions = np.arange(math.prod(shape), dtype=np.int32).reshape(*others, -1)
        return cls(value, (*[1, 1, *others][-2:], shape[channel_axis]), np.moveaxis(positions, -1, channel_axis))

    @property
    def channel_axis(self) -> int:
        """The longer of the second and the last axis, among those along which the pixel stays the same."""
        pixels = self.positions // self.picture[2]
        axes = [axis for axis in (1, pixels.ndim - 1) if (pixels == pixels.take([0], axis)).all()]
        if not axes:
            raise NotCovered("a reshape that mixes pixels with channels")
        return max(axes, key=lambda axis: pixels.shape[axis])

    def selection(self, channel_axis: int) -> Layer | None:
        """A pointwise convolution that picks the tensor's pixels and channels. None where it has all, in order."""
        (height, width, channels), positions = self.picture, np.moveaxis(self.positions, channel_axis, -1)
        picked = positions.reshape(-1, positions.shape[-1])[0]
        sides = positions.shape[1:3] if positions.ndim == 4 else (height, width)
        stride = (math.ceil(height / sides[0]), math.ceil(width / sides[1]))
        corners = np.arange(height * width).reshape(height, width)[:: stride[0], :: stride[1]] * channels
        if picked.max() >= channels or not np.array_equal(positions.ravel(), (corners[..., None] + picked).ravel()):
            raise NotCovered("a crop, or a reshape that moves pixels")
        if stride == (1, 1) and np.array_equal(picked, np.arange(channels)):
            return None
        return pointwise(self.value, np.eye(channels, dtype=np.float32)[:, picked], stride)

    def moved(
        self, op: str, constants: list[Any], attributes: dict[str, Any], shapes: list[Shape]
    ) -> list["Rearranged"]:
        """The outputs of one of MOVING_OPS. `constants` are its inputs after the first, and `shapes` its outputs'."""
        positions, axis = self.positions, attributes.get("axis", 0)
        if op == "Transpose":
            parts = [positions.transpose(attributes.get("perm"))]
        elif op == "Gather":
            parts = [positions.take(constants[0], axis)]
        elif op == "Split":
            parts = np.split(positions, np.cumsum([shape[axis] for shape in shapes])[:-1], axis)
        elif op == "Slice":
            starts, ends, *rest = constants
            axes, steps = [*rest, None, None][:2]
            window = [slice(None)] * positions.ndim
            for n in range(len(starts)):
                window[n if axes is None else axes[n]] = slice(starts[n], ends[n], 1 if steps is None else steps[n])
            parts = [positions[tuple(window)]]
        else:
            parts = [positions.reshape(shapes[0])]
        return [replace(self, positions=part) for part in parts]


def pointwise(source: int, matrix: np.ndarray, stride: Shape = (1, 1)) -> Layer:
    """`matrix` is (in, out)."""
    return Layer("conv", (source,), matrix[None, None], np.zeros(matrix.shape[1], np.float32), stride=stride)


def _sliding(layer: Layer, options: dict[str, Any]) -> list[Layer]:
    """ONNX may pad each side as it likes. Where a layer's own padding would not be the same, a "pad" goes first.

    Beside a node's attributes, `options` holds the height and width of its input ("sides") and of its output ("cells").
    The layers' inputs are left for the caller to fill in.
    """
    layer = replace(layer, stride=tuple(options.get("strides", (1, 1))))
    sides, cells, window, stride = map(np.array, (options["sides"], options["cells"], layer.window, layer.stride))
    missing, automatic = np.maximum((cells - 1) * stride + window - sides, 0), options.get("auto_pad", b"NOTSET")
    before, after = np.reshape(options.get("pads", [0] * 4), (2, 2))
    if automatic.startswith(b"SAME"):
        before = (missing + (automatic == b"SAME_LOWER")) // 2
    if missing.any() and (cells == np.ceil(sides / stride)).all() and (before == missing // 2).all():
        return [layer]
    after = np.maximum(after, missing - before)  # more with ceil_mode
    margins = tuple(np.column_stack([before, after]).ravel().tolist())
    return [Layer("pad", (), numbers=margins)] * any(margins) + [replace(layer, padded=False)]


def convolution(weights: np.ndarray, bias: np.ndarray | None, options: dict[str, Any]) -> list[Layer]:
    """Dilation, and groups other than one for each channel, become zeros in an ordinary kernel."""
    (outputs, per_group, height, width), groups = weights.shape, options.get("group", 1)
    down, across = options.get("dilations", (1, 1))
    kernel = np.zeros(((height - 1) * down + 1, (width - 1) * across + 1, per_group, outputs), np.float32)
    kernel[::down, ::across] = weights.transpose(2, 3, 1, 0)
    bias = np.zeros(outputs, np.float32) if bias is None else bias
    if groups == outputs > per_group == 1 and len(set(options.get("strides", (1,)))) == 1:
        return _sliding(Layer("depthwise", (), kernel.swapaxes(2, 3), bias, window=kernel.shape[:2]), options)
    within_group = np.kron(np.eye(groups, dtype=np.float32), np.ones((per_group, outputs // groups), np.float32))
    ungrouped = np.tile(kernel, (groups, 1)) * within_group
    return _sliding(Layer("conv", (), ungrouped, bias, window=kernel.shape[:2]), options)


def pooling(op: str, options: dict[str, Any]) -> list[Layer]:
    """Zeros around a max pooling change nothing, since the networks that pad there have a ReLU before it."""
    window = tuple(options["kernel_shape"])
    if max(options.get("dilations", (1,))) > 1:
        raise NotCovered(f"a dilated {op}")
    if op == "MaxPool":
        return _sliding(Layer("max_pool", (), window=window), options)
    if window == options["sides"] and options["cells"] == (1, 1):
        return [Layer("mean", ())]
    layer = Layer("average_pool", (), window=window)
    if options.get("count_include_pad") and any(pads := options.get("pads", ())):
        padding = Layer("pad", (), numbers=(pads[0], pads[2], pads[1], pads[3]))
        sides = np.add(options["sides"], np.reshape(pads, (2, 2)).sum(0))
        return [padding, *_sliding(layer, {**options, "pads": [0] * 4, "sides": sides})]
    if len(layers := _sliding(layer, options)) > 1:
        raise NotCovered("an AveragePool that leaves uneven padding out of its means")
    return layers


def _affine(source: int, factors: np.ndarray, offsets: np.ndarray, activation: Any = None) -> Layer:
    """One factor and one offset for each channel."""
    return Layer("depthwise", (source,), factors.reshape(1, 1, -1, 1).astype("f4"), offsets.astype("f4"), activation)


class _Lifter:
    def __init__(self, graph: OnnxGraph, channels_first: bool) -> None:
        self.graph, self.layers = graph, list[Layer]()
        self.constants = {name: numpy_helper.to_array(tensor) for name, tensor in graph.constants.items()}
        source = Rearranged.whole(0, graph.shape(graph.input), 1 if channels_first else -1)
        self.tensors = {graph.name(graph.input): source}
        self.last_made = ""  # the tensor that is the last layer's own output

    def append(self, *layers: Layer) -> int:
        self.layers += layers
        self.last_made = ""
        return len(self.layers)

    def value(self, name: str, axis: int) -> int:
        selection = self.tensors[name].selection(axis)
        return self.append(selection) if selection else self.tensors[name].value

    def operand(self, name: str, rank: int, axis: int, inverted: bool = False) -> int:
        if name in self.tensors and not inverted:
            return self.value(name, self.tensors[name].channel_axis)
        array = self.constant(name).astype(np.float32)
        array = np.moveaxis(array.reshape((1,) * (rank - array.ndim) + array.shape), axis, -1)[0]
        return self.append(Layer("constant", (), 1 / array if inverted else array))

    def constant(self, name: str) -> np.ndarray:
        if name not in self.constants:
            raise NotCovered("a product or quotient of two computed tensors, as in attention or normalisation")
        return self.constants[name]

    def clipped(self, name: str, axis: int, low: float, high: float) -> int:
        if low != 0 or 6.01 < high < np.inf or high < 5.99:
            raise NotCovered(f"Clip from {low:g} to {high:g}")
        activation: Any = "relu6" if high < np.inf else "relu"
        alone = name == self.last_made and len(self.graph.readers[name]) == 1
        if alone and self.layers[-1].kind in _TAKE_AN_ACTIVATION and not self.layers[-1].activation:
            return self.append(replace(self.layers.pop(), activation=activation))
        return self.append(Layer(activation, (self.value(name, axis),)))

    def dense(self, name: str, matrix: np.ndarray, bias: np.ndarray) -> int:
        tensor, source = self.tensors[name], self.tensors[name].value
        if tensor.positions.size > len(matrix):  # for each pixel
            source = self.value(name, -1)
        else:  # of a flattened picture, in whatever order it was flattened
            matrix, given = np.zeros((np.prod(tensor.picture), matrix.shape[1]), np.float32), matrix
            np.add.at(matrix, tensor.positions.ravel(), given)
            if tensor.picture[:2] != (1, 1):
                source = self.append(Layer("reshape", (source,), numbers=(1, 1, len(matrix))))
        return self.append(replace(pointwise(source, matrix), bias=np.resize(bias, matrix.shape[1]).astype("f4")))

    def padded(self, source: int, shape: Shape, axis: int, margins: np.ndarray) -> int:
        """`margins` are (axes, 2)."""
        if margins[axis].any():
            channels, before = shape[axis], margins[axis, 0]
            source = self.append(pointwise(source, np.eye(channels, channels + margins[axis].sum(), before, "f4")))
        around = tuple(np.delete(margins, [0, axis], 0).ravel().tolist())
        return self.append(Layer("pad", (source,), numbers=around)) if any(around) else source

    def hard_sigmoid(self, node: onnx.NodeProto, axis: int, slope: float, offset: float) -> int:
        source, ones = self.value(node.input[0], axis), np.ones(self.graph.facts[node.input[0]].shape[axis])
        sixfold = self.append(_affine(source, 6 * slope * ones, 6 * offset * ones, "relu6"))
        return self.append(Layer("mul", (sixfold, self.append(Layer("constant", (), np.full(1, 1 / 6, "f4"))))))

    def computed(self, node: onnx.NodeProto, options: dict[str, Any], shape: Shape) -> tuple[int, int]:
        """The value that holds a node's output of this shape, and the output's channel axis."""
        op, name = node.op_type, node.input[0]
        if op in _BINARY and len(node.input) == 2:
            variable = [self.tensors[name] for name in node.input if name in self.tensors]
            axis = max(variable, key=lambda tensor: tensor.positions.size).channel_axis
            inputs = [self.operand(name, len(shape), axis, op == "Div" and n == 1) for n, name in enumerate(node.input)]
            return self.append(Layer(_BINARY[op], tuple(inputs))), axis
        if op == "Concat" and all(name in self.tensors for name in node.input):
            axis = options["axis"]
            return self.append(Layer("concatenate", tuple(self.value(name, axis) for name in node.input))), axis
        given: list[Any] = [self.constant(other) if other else None for other in node.input[1:]]
        first, second, third = (given + [None] * 3)[:3]
        if name not in self.tensors:
            raise NotCovered(f"{op} with a constant as its first input")
        before = self.tensors[name].positions.shape
        if op in ("Gemm", "MatMul") and first.ndim == 2 and not options.get("transA"):
            matrix = options.get("alpha", 1) * (first.T if options.get("transB") else first)
            return self.dense(name, matrix, options.get("beta", 1) * (np.zeros(1) if second is None else second)), -1
        if op in ("Conv", "MaxPool", "AveragePool") and len(shape) == 4:
            source, options = self.value(name, 1), {**options, "sides": before[2:], "cells": shape[2:]}
            layers = convolution(first, second, options) if op == "Conv" else pooling(op, options)
            for layer in layers:
                source = self.append(replace(layer, inputs=(source,)))
            return source, 1
        axis = self.tensors[name].channel_axis
        if op in ("GlobalAveragePool", "ReduceMean") and np.prod(shape) == max(shape) == before[axis]:
            return self.append(Layer("mean", (self.value(name, axis),))), int(np.argmax(shape))
        if op == "BatchNormalization":
            factors = first / np.sqrt(given[3] + options.get("epsilon", 1e-5))
            return self.append(_affine(self.value(name, 1), factors, second - third * factors)), 1
        if op == "Pad" and len(shape) == 4 and options.get("mode", b"constant") == b"constant" and not np.any(second):
            margins = np.zeros((4, 2), int)
            margins[slice(None) if third is None else third] = first.reshape(2, -1).T
            if margins.min() >= 0:
                return self.padded(self.value(name, axis), before, axis, margins), axis
        if op in ("Relu", "QuantizeLinear"):
            return self.clipped(name, axis, 0, np.inf), axis
        if op == "Clip":
            return self.clipped(name, axis, -np.inf if first is None else first, second or np.inf), axis
        if op == "HardSigmoid":
            return self.hard_sigmoid(node, axis, options.get("alpha", 0.2), options.get("beta", 0.5)), axis
        if op == "LeakyRelu":
            slope = np.array(options.get("alpha", 0.01), np.float32)
            return self.append(Layer("leaky_relu", (self.value(name, axis),), slope)), axis
        if op in _UNARY:
            return self.append(Layer(_UNARY[op], (self.value(name, axis),))), axis
        raise NotCovered(op)

    def stands_for_a_relu(self, node: onnx.NodeProto) -> bool:
        """Quantizers drop a ReLU where the range of the 8-bit tensor starts at zero."""
        zero = self.constant(node.input[2]) if len(node.input) > 2 else np.uint8(0)
        return bool((zero == np.iinfo(zero.dtype).min).all()) and node.input[0] == self.last_made

    def add(self, node: onnx.NodeProto) -> None:
        op, options = node.op_type, {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if self.tensors.keys().isdisjoint(node.input):
            self.constants[node.output[0]] = _dequantized(op, [*map(self.constant, node.input)], options.get("axis", 1))
            return
        shapes = [self.graph.facts[name].shape for name in node.output if name]
        if op == "QuantizeLinear" and not self.stands_for_a_relu(node):
            op = "Identity"
        if op in MOVING_OPS and node.input[0] in self.tensors:
            given = [self.constant(name) if name else None for name in node.input[1:]]
            moved = self.tensors[node.input[0]].moved(op, given, options, shapes)
            self.tensors |= zip(node.output, moved, strict=False)
            return
        value, axis = self.computed(node, options, shapes[0])
        self.tensors[node.output[0]] = Rearranged.whole(value, shapes[0], axis)
        self.last_made = node.output[0] if value == len(self.layers) else ""


def _dequantized(op: str, inputs: list[np.ndarray], axis: int) -> np.ndarray:
    """Every other op on constants was worked out when the model was opened."""
    if op != "DequantizeLinear" or inputs[1].ndim > 1:
        raise NotCovered("weights that are computed, or quantized in blocks")
    stored, scale, zero = [*inputs, np.zeros(1)][:3]
    along = [-1 if n == axis % max(stored.ndim, 1) or stored.ndim == 1 else 1 for n in range(stored.ndim)]
    return ((stored.astype(np.float64) - zero.reshape(along)) * scale.reshape(along)).astype(np.float32)


def lift(graph: OnnxGraph, end: int, channels_first: bool) -> list[Layer]:
    if len(graph.shape(graph.input)) != 4:
        raise NotCovered("an input that is not a picture")
    lifter, last = _Lifter(graph, channels_first), graph.name(end)
    for node in graph.nodes_to(end):
        try:
            lifter.add(node)
        except (ValueError, LookupError) as error:  # NumPy's, about axes that no picture or vector has
            raise NotCovered(f"{node.op_type} on an unusual shape") from error
    lifter.value(last, lifter.tensors[last].channel_axis)
    if len(shapes_in(lifter.layers, lifter.tensors[graph.name(graph.input)].picture)) <= max(len(lifter.layers), 1):
        raise NotCovered("no layers whose shapes follow from the picture's")
    return lifter.layers
