"""Training a student in TensorFlow. Run as a script, it reads a lesson from stdin and reports to stdout."""

import pickle
import sys
import time
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from edge_pad_converter._fit.training.hints import Hint
from edge_pad_converter._fit.training.lesson import Lesson, Trained
from edge_pad_converter._fit.training.trainable import Trainable
from edge_pad_converter._fit.training.views import jittered

_COPY_RATE, _NEW_RATE = 1.5e-2, 1e-2  # for Adam, relative to each weight's usual size
_MATRIX_RATE, _DECAY = 0.12, 0.05  # for a new network's convolutions
_HIDDEN_WEIGHT, _HINT_WEIGHT = 0.5, 4.0
_WARM_UP = 20  # steps
_COOLING = 0.7  # the last part of the steps, over which the rate falls to zero
_GRACE = 0.1  # the part of the time that is there from the start, since the first step also traces the graph
_SETTLING = 1024  # views that set the head's start, and a new network's statistics


def _orthogonalised(gradient: tf.Tensor) -> tf.Tensor:
    """With every singular value near 1, as in the Muon optimiser. A new network learns much sooner that way."""
    x = tf.reshape(gradient, (-1, gradient.shape[-1]))
    x /= tf.norm(x) + 1e-9
    for _ in range(4):  # Newton-Schulz steps
        square = tf.matmul(x, x, transpose_a=True)
        x = 3.4445 * x + x @ (2.0315 * square @ square - 4.775 * square)
    return tf.reshape(x, gradient.shape)


class _Head:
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


class _Reader:
    """From each cell of one of the student's values to its hint. It is only for training."""

    def __init__(self, hint: Hint, values: list[tf.Tensor]) -> None:
        self.value, cells = hint.value, values[hint.value]
        self.head = _Head(_rows(cells).numpy(), _rows(hint.wanted[: len(cells)]).numpy())

    def loss(self, values: list[tf.Tensor], wanted: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.square(self.head(_rows(values[self.value])) - _rows(wanted)))


def _rows(grids: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(grids, (-1, grids.shape[-1])), tf.float32)


def _means(values: list[tf.Tensor]) -> tf.Tensor:
    return tf.reduce_mean(values[-1], (1, 2))


class _Descent:
    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.classes = lesson, lesson.logits.shape[1]
        self.targets = np.hstack([lesson.logits, lesson.hidden])
        self.settling = lesson.real(slice(_SETTLING))
        self.network = Trainable(lesson.student, self.settling[:64])
        batches = np.array_split(self.settling, len(self.settling) // lesson.student.batch or 1)
        features = np.concatenate([_means(self.network(batch)) for batch in batches])
        self.head = _Head(features, self.targets[:_SETTLING])
        values = self.network(batches[0])
        self.readers = [_Reader(hint, values) for hint in lesson.hints]
        heads = [self.head, *(reader.head for reader in self.readers)]
        self.scaled = [*self.network.scaled, *(pair for head in heads for pair in head.scaled)]
        self.variables = [*self.network.matrices, *(variable for variable, _ in self.scaled)]
        self.means, self.squares = ([tf.Variable(tf.zeros_like(v)) for v in self.variables] for _ in range(2))

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor, hints: list[tf.Tensor]) -> tf.Tensor:
        values, sizes = self.network(inputs), [self.classes, self.lesson.hidden.shape[1]]
        (logits, hidden), (wanted, wanted_hidden) = (
            tf.split(x, sizes, 1) for x in (self.head(_means(values)), targets)
        )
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
        rate = pace * (_COPY_RATE if self.lesson.student.is_copy else _NEW_RATE)
        scales = [*(None for _ in self.network.matrices), *(scale for _, scale in self.scaled)]
        for variable, gradient, mean, square, scale in zip(
            self.variables, gradients, self.means, self.squares, scales, strict=True
        ):
            momentum = mean.assign(0.9 * mean + 0.1 * gradient)
            if scale is None:
                change = _orthogonalised(0.9 * momentum + 0.1 * gradient) + _DECAY * variable
                variable.assign_sub(pace * _MATRIX_RATE * change)
            else:
                power = square.assign(0.99 * square + 0.01 * tf.square(gradient)) / (1 - 0.99**count)
                variable.assign_sub(rate * scale * momentum * tf.math.rsqrt(power + 1e-16))


def descend(lesson: Lesson) -> Iterator[Trained | None]:
    """Yields None for each of the lesson's steps, and then the result.

    A machine that cannot take them all in the lesson's time skips some, so that the rate still falls to zero.
    """
    descent, rng = _Descent(lesson), np.random.default_rng(lesson.seed)
    passes = lesson.steps * lesson.student.batch // len(lesson.views) + 1
    order = np.concatenate([rng.permutation(len(lesson.views)) for _ in range(passes)])
    taken, began = 0, np.array([time.monotonic(), time.process_time()])
    for step in range(lesson.steps):
        # Other programs stretch the first clock, and many cores the second. Only a slow machine stretches both.
        spent = min([time.monotonic(), time.process_time()] - began)
        if taken < _WARM_UP or spent < lesson.seconds * (_GRACE + (1 - _GRACE) * step / lesson.steps):
            chosen = order[taken * lesson.student.batch : (taken + 1) * lesson.student.batch]
            taken += 1
            pace = min(taken / _WARM_UP, 1, (1 - step / lesson.steps) / _COOLING)
            inputs, hints = lesson.real(chosen), [hint.wanted[chosen] for hint in lesson.hints]
            if lesson.student.sizes:
                inputs, *hints = jittered(inputs, hints, lesson.mirror, rng)
            descent.step(inputs, descent.targets[chosen], hints, np.float32(pace), np.float32(taken))
        yield None
    weights, bias = descent.head.folded(descent.classes)
    yield Trained(descent.network.layers(descent.settling), lesson.temperature * weights, lesson.temperature * bias)


if __name__ == "__main__":
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    for report in descend(pickle.load(sys.stdin.buffer)):
        pickle.dump(report, sys.stdout.buffer)
        sys.stdout.buffer.flush()
