"""Training a student in TensorFlow. Run as a script, it reads a training set from stdin and reports to stdout."""

import pickle
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from edge_pad_converter._fit.training.students import Student
from edge_pad_converter._fit.training.training_set import Hint, Trained, TrainingSet
from edge_pad_converter._fit.training.views import jittered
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
_COPY_RATE, _NEW_RATE = 1.5e-2, 1e-2  # for Adam, relative to each weight's usual size
_MATRIX_RATE, _DECAY = 0.12, 0.05  # for a new network's convolutions
_HIDDEN_WEIGHT, _HINT_WEIGHT = 0.5, 4.0
_WARM_UP = 20  # steps
_COOLING = 0.7  # the last part of the steps, over which the rate falls to zero
_GRACE = 0.1  # the part of the time that is there from the start, since the first step also traces the graph
_SETTLING = 1024  # views that set the head's start, and a new network's statistics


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


def _orthogonalised(gradient: tf.Tensor) -> tf.Tensor:
    """With every singular value near 1, as in the Muon optimiser. A new network learns much sooner that way."""
    x = tf.reshape(gradient, (-1, gradient.shape[-1]))
    x /= tf.norm(x) + 1e-9
    for _ in range(4):  # Newton-Schulz steps
        square = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (2.0315 * square @ square - 4.775 * square)
    return tf.reshape(x, gradient.shape)


class _LinearLayer:
    """A linear layer from the student's features, which starts as a ridge regression."""

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        self.centre, self.spread = features.mean(0), features.std(0).mean() + np.float32(1e-6)
        x = (features - self.centre) / self.spread
        ridge = x.T @ x + len(x) / 2 * np.eye(x.shape[1], dtype=np.float32)
        self.bias = tf.Variable(targets.mean(0))
        self.weights = tf.Variable(np.linalg.solve(ridge, x.T @ targets))
        self.scaled = [(self.weights, x.shape[1] ** -0.5), (self.bias, 1.0)]

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        return (features - self.centre) / self.spread @ self.weights + self.bias

    def folded(self, classes: int) -> tuple[np.ndarray, np.ndarray]:
        weights = self.weights.numpy()[:, :classes] / self.spread
        return weights.T, self.bias.numpy()[:classes] - self.centre @ weights


class _HintPredictor:
    """From each cell of one of the student's values to its hint. It is only for training."""

    def __init__(self, hint: Hint, values: list[tf.Tensor]) -> None:
        self.value, cells = hint.value, values[hint.value]
        self.head = _LinearLayer(_rows(cells).numpy(), _rows(hint.wanted[: len(cells)]).numpy())

    def loss(self, values: list[tf.Tensor], wanted: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.square(self.head(_rows(values[self.value])) - _rows(wanted)))


def _rows(grids: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(grids, (-1, grids.shape[-1])), tf.float32)


def _means(values: list[tf.Tensor]) -> tf.Tensor:
    return tf.reduce_mean(values[-1], (1, 2))


class _Descent:
    def __init__(self, data: TrainingSet) -> None:
        self.data, self.classes = data, data.logits.shape[1]
        self.targets = np.hstack([data.logits, data.hidden])
        self.settling = data.real(slice(_SETTLING))
        self.network = Trainable(data.student, self.settling[:64])
        batches = np.array_split(self.settling, len(self.settling) // data.student.batch or 1)
        features = np.concatenate([_means(self.network(batch)) for batch in batches])
        self.head = _LinearLayer(features, self.targets[:_SETTLING])
        values = self.network(batches[0])
        self.readers = [_HintPredictor(hint, values) for hint in data.hints]
        heads = [self.head, *(reader.head for reader in self.readers)]
        self.scaled = [*self.network.scaled, *(pair for head in heads for pair in head.scaled)]
        self.variables = [*self.network.matrices, *(variable for variable, _ in self.scaled)]
        self.means, self.squares = ([tf.Variable(tf.zeros_like(v)) for v in self.variables] for _ in range(2))

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor, hints: list[tf.Tensor]) -> tf.Tensor:
        values, sizes = self.network(inputs), [self.classes, self.data.hidden.shape[1]]
        logits, hidden = tf.split(self.head(_means(values)), sizes, 1)
        wanted, wanted_hidden = tf.split(targets, sizes, 1)
        imitation = tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(wanted), logits)
        loss = tf.reduce_mean(imitation) + _HIDDEN_WEIGHT * tf.reduce_mean(tf.square(hidden - wanted_hidden))
        return loss + _HINT_WEIGHT * sum(r.loss(values, hint) for r, hint in zip(self.readers, hints, strict=True))

    @tf.function(autograph=False)
    def step(
        self, inputs: tf.Tensor, targets: tf.Tensor, hints: list[tf.Tensor], pace: tf.Tensor, count: tf.Tensor
    ) -> None:
        with tf.GradientTape() as tape:
            loss = self._loss(inputs, targets, hints)
        gradients = tape.gradient(loss, self.variables, unconnected_gradients="zero")
        rate = pace * (_COPY_RATE if self.data.student.is_copy else _NEW_RATE)
        scales = [*(None for _ in self.network.matrices), *(scale for _, scale in self.scaled)]
        states = zip(self.variables, gradients, self.means, self.squares, scales, strict=True)
        for variable, gradient, mean, square, scale in states:
            momentum = mean.assign(0.9 * mean + 0.1 * gradient)
            if scale is None:
                change = _orthogonalised(0.9 * momentum + 0.1 * gradient) + _DECAY * variable
                variable.assign_sub(pace * _MATRIX_RATE * change)
            else:
                power = square.assign(0.99 * square + 0.01 * tf.square(gradient)) / (1 - 0.99**count)
                variable.assign_sub(rate * scale * momentum * tf.math.rsqrt(power + 1e-16))


def descend(data: TrainingSet) -> Iterator[Trained | None]:
    """Yields None for each of the steps, and then the result.

    A machine that cannot take them all in the time allowed skips some, so that the rate still falls to zero.
    """
    descent, rng = _Descent(data), np.random.default_rng(data.seed)
    passes = data.steps * data.student.batch // len(data.views) + 1
    order = np.concatenate([rng.permutation(len(data.views)) for _ in range(passes)])
    taken, began = 0, np.array([time.monotonic(), time.process_time()])
    for step in range(data.steps):
        # Other programs stretch the first clock, and many cores the second. Only a slow machine stretches both.
        spent = min([time.monotonic(), time.process_time()] - began)
        if taken < _WARM_UP or spent < data.seconds * (_GRACE + (1 - _GRACE) * step / data.steps):
            chosen = order[taken * data.student.batch : (taken + 1) * data.student.batch]
            taken += 1
            pace = min(taken / _WARM_UP, 1, (1 - step / data.steps) / _COOLING)
            inputs, hints = data.real(chosen), [hint.wanted[chosen] for hint in data.hints]
            if data.student.sizes:
                inputs, *hints = jittered(inputs, hints, data.mirror, rng)
            descent.step(inputs, descent.targets[chosen], hints, np.float32(pace), np.float32(taken))
        yield None
    weights, bias = descent.head.folded(descent.classes)
    yield Trained(descent.network.layers(descent.settling), data.temperature * weights, data.temperature * bias)


if __name__ == "__main__":
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    for report in descend(pickle.load(sys.stdin.buffer)):
        pickle.dump(report, sys.stdout.buffer)
        sys.stdout.buffer.flush()
