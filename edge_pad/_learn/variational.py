"""The closed-form update of the variational ReLU net. docs/learner.md has the model and where it comes from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import kernel, softmax
from edge_pad._engine import affine
from edge_pad._format import Shapes, Tables, checked, rows_of

BIAS = np.array([0.3], np.float32)  # the constant input, beside features whose mean squared length is 1
PRECISION = 10.0  # of the noise on one-hot targets
SHARPNESS = 8.0  # from predicted targets to logits
_OUTPUT_VARIANCE = 0.15
_HIDDEN_VARIANCE = 3.0
_DRAWS = 16
_BLOCK = 4096


def _downdate_numpy(covariance: np.ndarray, direction: np.ndarray) -> None:
    covariance -= np.outer(direction, direction)


@kernel(_downdate_numpy)
def _downdate(covariance: np.ndarray, direction: np.ndarray) -> None:
    for row in range(len(direction)):
        line, factor = covariance[row], direction[row]
        for i in range(len(direction)):
            line[i] -= factor * direction[i]


@dataclass
class GaussianLayer:
    """Independent Gaussian rows that share one covariance."""

    weights: np.ndarray
    covariance: np.ndarray

    @classmethod
    def around(cls, weights: np.ndarray, variance: float) -> "GaussianLayer":
        return cls(weights, variance * np.eye(weights.shape[1], dtype=np.float32))

    def gain(self, inputs: np.ndarray) -> tuple[np.ndarray, float]:
        """covariance @ inputs, and the variance that the layer's uncertainty adds to each of its outputs."""
        gain = np.zeros(len(self.covariance), np.float32)
        affine(self.covariance, gain, inputs.reshape(gain.shape), gain)
        return gain, max(float(inputs @ gain), 0.0)

    def step(self, push: np.ndarray, gain: np.ndarray, variance: float, precision: float) -> None:
        self.weights += np.outer(push, gain)
        _downdate(self.covariance, gain * np.float32(math.sqrt(precision / (1 + precision * variance))))


class VariationalNet:
    """Gated hidden layers, each of which also feeds the output layer. Inputs are single float32 vectors."""

    def __init__(self, hidden: list[GaussianLayer], output: GaussianLayer) -> None:
        self.hidden, self.output = hidden, output

    @classmethod
    def prior(cls, features: int, widths: Sequence[int], seed: int | None = 0) -> "VariationalNet":
        """A net that has seen nothing and has no classes yet."""
        rng = np.random.default_rng(seed)
        hidden = [
            GaussianLayer.around(rng.standard_normal((width, n + 1), np.float32), _HIDDEN_VARIANCE)
            for n, width in zip([features, *widths], widths, strict=False)
        ]
        size = features + sum(widths) + 1
        return cls(hidden, GaussianLayer.around(np.zeros((0, size), np.float32), _OUTPUT_VARIANCE))

    @classmethod
    def from_tables(cls, tables: Tables, features: int, depth: int, classes: int) -> "VariationalNet":
        widths = [rows_of(tables, f"{layer}/weights") for layer in range(depth)]
        sizes = [n + 1 for n in [features, *widths][:depth]] + [features + sum(widths) + 1]
        layers = []
        for layer, (rows, size) in enumerate(zip([*widths, classes], sizes, strict=True)):
            shapes: Shapes = {f"{layer}/weights": (rows, size), f"{layer}/covariance": (size, size)}
            layers.append(GaussianLayer(*(table.astype(np.float32, order="C") for table in checked(tables, shapes))))
        return cls(layers[:-1], layers[-1])

    def tables(self) -> dict[str, np.ndarray]:
        layers = enumerate([*self.hidden, self.output])
        return {f"{index}/{name}": table for index, layer in layers for name, table in vars(layer).items()}

    def add_class(self, count: int = 1) -> None:
        self.output.weights = np.pad(self.output.weights, ((0, count), (0, 0)))

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """The output layer's input, and each hidden layer's input and gates. `x` may also be rows of samples."""
        activations, inputs, gates, bias = [x], [], [], BIAS if x.ndim == 1 else np.tile(BIAS, (len(x), 1))
        for layer in self.hidden:
            inputs.append(np.concatenate([activations[-1], bias], -1))
            sums = inputs[-1] @ layer.weights.T
            gates.append((sums > 0) * np.float32(math.sqrt(2 / len(layer.weights))))
            activations.append(gates[-1] * sums)
        return np.concatenate([*activations, bias], -1), inputs, gates

    def _slopes(self, gates: list[np.ndarray]) -> list[np.ndarray]:
        """For each hidden layer, d output / d its sums, with the gates held still: (classes, width)."""
        slopes: list[np.ndarray] = []
        end = self.output.weights.shape[1] - 1
        for depth in reversed(range(len(gates))):
            slope = self.output.weights[:, end - len(gates[depth]) : end]
            if slopes:
                slope = slope + slopes[0] @ self.hidden[depth + 1].weights[:, :-1]
            slopes.insert(0, slope * gates[depth])
            end -= len(gates[depth])
        return slopes

    def variance(self, x: np.ndarray) -> np.ndarray:
        top, inputs, gates = self.forward(x)
        variance = np.full(len(self.output.weights), self.output.gain(top)[1])
        for layer, below, slope in zip(self.hidden, inputs, self._slopes(gates), strict=True):
            variance += layer.gain(below)[1] * np.square(slope).sum(1)
        return variance

    def update(self, x: np.ndarray, row: int, frozen: bool = False, weight: float = 1.0) -> None:
        """Learn that `x` is class `row`. Frozen, this is exact Bayesian linear regression, and order is irrelevant."""
        top, inputs, gates = self.forward(x)
        precision = PRECISION * weight
        error = -(self.output.weights @ top)
        error[row] += 1
        gain, variance = self.output.gain(top)
        if frozen or not self.hidden:
            self.output.step(error / (1 / precision + variance), gain, variance, precision)
            return
        slopes = self._slopes(gates)
        gains = [layer.gain(below) for layer, below in zip(self.hidden, inputs, strict=True)]
        spread = np.hstack([math.sqrt(added) * slope for slope, (_, added) in zip(slopes, gains, strict=True)])
        push = _solve(1 / precision + variance, spread.astype(np.float64), error).astype(np.float32)
        for layer, slope, own in zip(self.hidden, slopes, gains, strict=True):
            layer.step(push @ slope, *own, precision * float(np.square(slope).sum()) / slope.shape[1])
        self.output.step(push, gain, variance, precision)

    def batch_pays(self, samples: int) -> bool:
        """Is `update_frozen` quicker than this many calls of `update`?"""
        return samples >= max(len(self.output.covariance) / 2, 2)

    def update_frozen(self, x: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
        """What a frozen `update` on each sample gives, in time that grows with samples plus classes, not times."""
        size, output = len(self.output.covariance), self.output
        moments, sums = np.zeros((size, size)), np.zeros(output.weights.shape)
        for start in range(0, len(x), _BLOCK):
            block = slice(start, start + _BLOCK)
            tops = self.forward(x[block])[0].astype(np.float64)
            weighted = tops * (PRECISION * weights[block, None])
            moments += weighted.T @ tops
            np.add.at(sums, rows[block], weighted)
        covariance = np.linalg.solve(np.eye(size) + output.covariance @ moments, output.covariance)
        output.weights = (output.weights + (sums - output.weights @ moments) @ covariance).astype(np.float32)
        output.covariance = np.ascontiguousarray((covariance + covariance.T) / 2, np.float32)


def _solve(noise: float, spread: np.ndarray, error: np.ndarray) -> np.ndarray:
    """inv(noise * I + spread @ spread.T) @ error, by a system as small as the classes or the hidden units."""
    classes, units = spread.shape
    if classes <= units:
        return np.linalg.solve(noise * np.eye(classes) + spread @ spread.T, error)
    return (error - spread @ np.linalg.solve(noise * np.eye(units) + spread.T @ spread, error @ spread)) / noise


def worth(rule: str, means: np.ndarray, variances: np.ndarray) -> float:
    """How much a label would help: the closeness of the best two classes, or BALD's mutual information."""
    if len(means) < 2:
        return float(variances.sum())
    if rule == "margin":
        return -float(np.diff(np.partition(means, -2)[-2:])[0])
    noise = np.random.default_rng(0).standard_normal((_DRAWS, len(means)))  # the same draws for every candidate
    draws = softmax(SHARPNESS * (means + np.sqrt(variances) * np.concatenate([noise, -noise])))
    return float(_entropy(draws.mean(0)) - _entropy(draws).mean())


def _entropy(chances: np.ndarray) -> np.ndarray:
    return -(chances * np.log(chances + 1e-30)).sum(-1)
