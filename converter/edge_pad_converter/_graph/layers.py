"""A network as plain arrays, in no file format: what is lifted out of a model, trained, and written as a preview."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal[
    "conv", "depthwise", "dense", "constant", "add", "sub", "mul", "average_pool", "max_pool", "mean", "pad",
    "reshape", "concatenate", "relu", "relu6", "leaky_relu", "hard_swish", "logistic", "tanh",
]  # fmt: skip
Shape = tuple[int, ...]


class NotCovered(Exception):
    """The model has an op that cannot be rebuilt. The message names it."""


@dataclass(frozen=True, eq=False)
class Layer:
    """Value 0 is the network's input, and value n + 1 is the output of layer n. Pictures have their channels last.

    `weights` are (height, width, in, out) for "conv", (height, width, channels, 1) for "depthwise", and (in, out) for
    "dense". They hold the value of a "constant", and the slope of a "leaky_relu".
    """

    kind: Kind
    inputs: tuple[int, ...]
    weights: np.ndarray | None = None
    bias: np.ndarray | None = None
    activation: Literal["relu", "relu6"] | None = None
    window: Shape = (1, 1)
    stride: Shape = (1, 1)
    padded: bool = True  # so that the output's size is the input's divided by the stride
    numbers: Shape = ()  # for "reshape", a sample's new shape; for "pad", top, bottom, left and right


Layers = Sequence[Layer]


def _shape_after(layer: Layer, inputs: list[Shape]) -> Shape:
    weights = np.zeros(0) if layer.weights is None else layer.weights
    match layer.kind:
        case "conv" | "depthwise" | "average_pool" | "max_pool":
            *sides, channels = inputs[0]
            spans = [
                side if layer.padded else side - window + 1 for side, window in zip(sides, layer.window, strict=True)
            ]
            cells = [math.ceil(span / step) for span, step in zip(spans, layer.stride, strict=True)]
            return (*cells, weights.shape[3] if layer.kind == "conv" else channels)
        case "dense":
            if inputs[0][-1] != len(weights):
                raise ValueError("a dense layer has the picture's size built in")
            return (*inputs[0][:-1], weights.shape[1])
        case "constant":
            return weights.shape
        case "mean":
            return (1, 1, inputs[0][-1])
        case "pad":
            top, bottom, left, right = layer.numbers
            return (inputs[0][0] + top + bottom, inputs[0][1] + left + right, inputs[0][2])
        case "reshape":
            if math.prod(inputs[0]) != math.prod(layer.numbers):
                raise ValueError("a reshape has the picture's size built in")
            return layer.numbers
        case "concatenate":
            return (*np.broadcast_shapes(*(shape[:-1] for shape in inputs)), sum(shape[-1] for shape in inputs))
        case _:
            return np.broadcast_shapes(*inputs)


def shapes_in(layers: Layers, sample: Shape) -> list[Shape]:
    """The shape of each value for one sample. The list ends early at a layer that cannot take this size."""
    shapes = [sample]
    for layer in layers:
        try:
            shape = _shape_after(layer, [shapes[index] for index in layer.inputs])
        except ValueError:
            break
        if min(shape, default=1) < 1:
            break
        shapes.append(shape)
    return shapes


def products_in(layers: Layers, sample: Shape) -> list[int]:
    """The multiplications that it takes to reach each value."""
    totals = [0]
    for layer, shape in zip(layers, shapes_in(layers, sample)[1:], strict=False):
        weights = 0 if layer.weights is None or layer.bias is None else layer.weights.size
        totals.append(totals[-1] + weights * math.prod(shape[:-1]))
    return totals
