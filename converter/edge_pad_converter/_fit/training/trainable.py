"""A student's layers as TensorFlow variables and ops."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from edge_pad_converter._fit.training.students import Student
from edge_pad_converter._graph import Layer

_EPSILON = 1e-3
_PLAIN: dict[str | None, Callable[..., tf.Tensor]] = {
    None: lambda x: x,
    "add": tf.add,
    "sub": tf.subtract,
    "mul": tf.multiply,
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "logistic": tf.sigmoid,
    "tanh": tf.tanh,
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "mean": lambda x: tf.reduce_mean(x, (1, 2), keepdims=True),
    "concatenate": lambda *parts: tf.concat(parts, -1),
}


def _unweighted(layer: Layer, inputs: list[tf.Tensor]) -> tf.Tensor:
    match layer.kind:
        case "constant":
            return tf.constant(layer.weights)[None]
        case "add" | "sub" | "mul":
            rank = max(x.shape.rank for x in inputs)  # missing axes go behind the batch's
            return _PLAIN[layer.kind](*(x[(slice(None), *[None] * (rank - x.shape.rank))] for x in inputs))
        case "average_pool" | "max_pool":
            pool = tf.nn.max_pool2d if layer.kind == "max_pool" else tf.nn.avg_pool2d
            return pool(inputs[0], layer.window, layer.stride, "SAME" if layer.padded else "VALID")
        case "pad":
            return tf.pad(inputs[0], [(0, 0), layer.numbers[:2], layer.numbers[2:], (0, 0)])
        case "reshape":
            return tf.reshape(inputs[0], (-1, *layer.numbers))
        case "leaky_relu":
            return tf.nn.leaky_relu(inputs[0], layer.weights)
        case _:
            return _PLAIN[layer.kind](*inputs)


def _weighted(layer: Layer, x: tf.Tensor, weights: Any) -> tf.Tensor:
    padding = "SAME" if layer.padded else "VALID"
    if layer.kind == "depthwise":
        return tf.nn.depthwise_conv2d(x, weights, (1, *layer.stride, 1), padding)
    if layer.window == layer.stride == (1, 1):  # a matrix product trains faster than the same convolution
        inputs, outputs = weights.shape[-2:]
        product = tf.reshape(x, (-1, inputs)) @ tf.reshape(weights, (inputs, outputs))
        return tf.reshape(product, (-1, *x.shape[1:-1], outputs))
    return tf.nn.conv2d(x, weights, layer.stride, padding)


class Trainable:
    """A copy trains as it is. A new network gets batch normalisation, which is folded into its weights afterwards."""

    def __init__(self, student: Student, examples: np.ndarray) -> None:
        self._student = student
        self._variables: dict[int, list[tf.Variable]] = {}  # for each layer that has them: weights, bias and gain
        self.matrices: list[tf.Variable] = []  # weights whose size does not matter, since they are normalised
        self.scaled: list[tuple[tf.Variable, Any]] = []  # the others, each with its usual size
        self._forward(examples, self._adopt)

    def _adopt(self, position: int, layer: Layer, x: tf.Tensor) -> tf.Tensor:
        if position < self._student.kept:
            return self._apply(position, layer, x)
        weights, bias = self._variables[position] = [tf.Variable(layer.weights), tf.Variable(layer.bias)]
        if self._student.is_copy:
            # Folded normalisation leaves channels of very different sizes, and each must move at its own pace.
            within = (0, 1, 3) if layer.kind == "depthwise" else tuple(range(weights.shape.rank - 1))
            y = _weighted(layer, x, weights).numpy()
            size = np.sqrt(np.square(weights.numpy()).mean(within, keepdims=True))
            self.scaled += [(weights, size), (bias, y.reshape(-1, y.shape[-1]).std(0))]
        else:
            self._variables[position].append(gain := tf.Variable(tf.ones_like(bias)))
            self.matrices.append(weights)
            self.scaled += [(bias, 1.0), (gain, 1.0)]
        return self._apply(position, layer, x)

    def _apply(self, position: int, layer: Layer, x: tf.Tensor) -> tf.Tensor:
        weights, bias, *gain = self._variables.get(position, [layer.weights, layer.bias])
        y = _weighted(layer, x, weights)
        if gain:
            return tf.compat.v1.nn.fused_batch_norm(y, *gain, bias, epsilon=_EPSILON)[0]
        return tf.nn.bias_add(y, bias)

    def _forward(self, inputs: Any, weighted: Callable[[int, Layer, tf.Tensor], tf.Tensor]) -> list[tf.Tensor]:
        values = [tf.convert_to_tensor(inputs)]
        for position, layer in enumerate(self._student.layers):
            given = [values[index] for index in layer.inputs]
            y = _unweighted(layer, given) if layer.bias is None else weighted(position, layer, given[0])
            values.append(_PLAIN[layer.activation](y))
        return values

    def __call__(self, inputs: Any) -> list[tf.Tensor]:
        """The inputs, and each layer's output."""
        return self._forward(inputs, self._apply)

    def layers(self, examples: np.ndarray) -> list[Layer]:
        """With the weights as they are now. `examples` give the statistics for any normalisation."""
        layers = list(self._student.layers)
        for position, (weights, bias, *_) in self._variables.items():
            layers[position] = replace(layers[position], weights=weights.numpy(), bias=bias.numpy())

        def fold(position: int, layer: Layer, x: tf.Tensor) -> tf.Tensor:
            weights, bias, gain = self._variables[position]
            mean, variance = tf.nn.moments(_weighted(layer, x, weights), (0, 1, 2))
            factor = gain * tf.math.rsqrt(variance + _EPSILON)
            layers[position] = replace(layer, weights=(weights * factor).numpy(), bias=(bias - mean * factor).numpy())
            return self._apply(position, layer, x)

        if not self._student.is_copy:
            self._forward(examples, fold)
        return layers
