"""Scores rank the classes from pooled features. The converter fits their tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from edge_pad._base import EdgePadError, bind_kernel, kernel
from edge_pad._format import Shapes, Tables, checked, rows_of

KL_FLOOR = 1e-4  # as a part of the even share, 1 / features
TINY = 1e-30


@dataclass(frozen=True)
class Score:
    """Class scores are higher for a better match, so distances are negated.

    An exit compares a certainty with its threshold: the gap between the best two scores where `by_gap` is set, and
    otherwise the best score itself, which is the paper's rule.
    """

    by_gap: bool
    shapes: Callable[[Tables, int, int], Shapes]  # from tables, features and classes; in the kernel's order
    apply: Callable[[Tables, np.ndarray], np.ndarray]  # (N, F) to (N, K) in NumPy
    bind: Callable[..., Callable[[], tuple[int, float]]]  # (*tables, features, out) to a call of the kernel

    def bound_to(self, tables: Tables, features: np.ndarray, out: np.ndarray) -> Callable[[], tuple[int, float]]:
        """A function that scores `features` into `out`, and returns the best row and the certainty."""
        return self.bind(*checked(tables, self.shapes(tables, len(features), len(out))), features, out)

    def certainty(self, scores: np.ndarray) -> np.ndarray:
        return gaps(scores) if self.by_gap else scores.max(-1)


def gaps(scores: np.ndarray) -> np.ndarray:
    if scores.shape[-1] < 2:
        return np.zeros(scores.shape[:-1], scores.dtype)
    top = np.partition(scores, -2, axis=-1)
    return top[..., -1] - top[..., -2]


def best_and_gap_numpy(scores: np.ndarray) -> tuple[int, float]:
    return int(scores.argmax()), float(gaps(scores))


@kernel(best_and_gap_numpy)
def best_and_gap(scores: np.ndarray) -> tuple[int, float]:
    best, second = 0, -np.inf
    for row in range(1, len(scores)):
        if scores[row] > scores[best]:
            best, second = row, scores[best]
        elif scores[row] > second:
            second = scores[row]
    return best, (float(scores[best] - second) if len(scores) > 1 else 0.0)


def _affine_numpy(weights: np.ndarray, bias: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    out[:] = weights @ x + bias


@kernel(_affine_numpy)
def affine(weights: np.ndarray, bias: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    # Four rows at a time share each load of x and keep four independent sums in flight.
    fours = len(out) - len(out) % 4
    for row in range(0, fours, 4):
        a, b, c, d = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        p = q = r = s = np.float32(0)
        for i in range(len(x)):
            p += a[i] * x[i]
            q += b[i] * x[i]
            r += c[i] * x[i]
            s += d[i] * x[i]
        out[row], out[row + 1] = p + bias[row], q + bias[row + 1]
        out[row + 2], out[row + 3] = r + bias[row + 2], s + bias[row + 3]
    for row in range(fours, len(out)):
        a = weights[row]
        p = np.float32(0)
        for i in range(len(x)):
            p += a[i] * x[i]
        out[row] = p + bias[row]


def as_distribution(values: np.ndarray) -> np.ndarray:
    """Negative activations count as zero. Every share is then floored, so that a silent unit costs a finite amount."""
    positive = np.maximum(values, 0)
    shares = positive / (positive.sum(-1, keepdims=True) + TINY)
    return (shares + KL_FLOOR / values.shape[-1]) / (1 + KL_FLOOR)


def _apply_kl(tables: Tables, features: np.ndarray) -> np.ndarray:
    """The paper's KL score: KL(sample || class mean), both normalised to sum to 1."""
    shares = as_distribution(features)
    return shares @ np.log(as_distribution(tables["mean"])).T - (shares * np.log(shares)).sum(-1, keepdims=True)


def _kl_numpy(log_means: np.ndarray, shares: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    shares[:] = as_distribution(features)
    out[:] = log_means @ shares - shares @ np.log(shares)
    return int(out.argmax()), float(out.max())


@kernel(_kl_numpy)
def _kl(log_means: np.ndarray, shares: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    total = np.float32(0)
    for i in range(len(features)):
        total += max(features[i], np.float32(0))
    factor = np.float32(1 / ((total + TINY) * (1 + KL_FLOOR)))
    floor = np.float32(KL_FLOOR / len(features) / (1 + KL_FLOOR))
    entropy = np.float32(0)
    for i in range(len(features)):
        shares[i] = max(features[i], np.float32(0)) * factor + floor
        entropy -= shares[i] * np.log(shares[i])
    out[:] = entropy
    affine(log_means, out, shares, out)
    best = best_and_gap(out)[0]
    return best, float(out[best])


def _bind_kl(mean: np.ndarray, features: np.ndarray, out: np.ndarray) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_kl, np.log(as_distribution(mean)), np.zeros_like(features), features, out)


KL = Score(False, lambda _, width, classes: {"mean": (classes, width)}, _apply_kl, _bind_kl)


def z_weights(sigma: np.ndarray) -> np.ndarray:
    return 1 / (np.maximum(sigma, np.float32(1e-30)) * sigma.shape[1])


def _apply_z(tables: Tables, features: np.ndarray) -> np.ndarray:
    """The paper's Z score: the mean over units of |x - class mean| / class sigma."""
    pairs = zip(tables["mean"], z_weights(tables["sigma"]), strict=True)
    return -np.stack([np.abs(features - mean) @ weights for mean, weights in pairs], axis=-1)


def _z_numpy(mean: np.ndarray, weights: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    out[:] = -(np.abs(features - mean) * weights).sum(1)
    return int(out.argmax()), float(out.max())


@kernel(_z_numpy)
def _z(mean: np.ndarray, weights: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    for row in range(len(out)):
        centre, weight = mean[row], weights[row]
        total = np.float32(0)
        for i in range(len(features)):
            total += abs(features[i] - centre[i]) * weight[i]
        out[row] = -total
    best = best_and_gap(out)[0]
    return best, float(out[best])


def _bind_z(
    mean: np.ndarray, sigma: np.ndarray, features: np.ndarray, out: np.ndarray
) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_z, mean, z_weights(sigma), features, out)


Z = Score(False, lambda _, width, classes: dict.fromkeys(("mean", "sigma"), (classes, width)), _apply_z, _bind_z)


@kernel()
def _linear(weights: np.ndarray, bias: np.ndarray, features: np.ndarray, out: np.ndarray) -> tuple[int, float]:
    affine(weights, bias, features, out)
    return best_and_gap(out)


# Whitened distances and ridge regression both fold into one matrix of classes by features.
LINEAR = Score(
    by_gap=True,
    shapes=lambda tables, features, classes: {"weights": (classes, features), "bias": (classes,)},
    apply=lambda tables, features: features @ tables["weights"].T + tables["bias"],
    bind=partial(bind_kernel, _linear),
)


def _shapes_net(tables: Tables, features: int, classes: int) -> Shapes:
    units = rows_of(tables, "hidden/bias")
    hidden: Shapes = {"hidden/weights": (units, features), "hidden/bias": (units,)}
    return {**hidden, "weights": (classes, units), "bias": (classes,)}


def _apply_net(tables: Tables, features: np.ndarray) -> np.ndarray:
    """A small net with one hidden layer."""
    hidden = np.maximum(features @ tables["hidden/weights"].T + tables["hidden/bias"], 0)
    return hidden @ tables["weights"].T + tables["bias"]


@kernel()
def _net(
    first: np.ndarray, first_bias: np.ndarray, second: np.ndarray, second_bias: np.ndarray,
    features: np.ndarray, out: np.ndarray, hidden: np.ndarray,
) -> tuple[int, float]:  # fmt: skip
    affine(first, first_bias, features, hidden)
    np.maximum(hidden, np.float32(0), hidden)
    affine(second, second_bias, hidden, out)
    return best_and_gap(out)


def _bind_net(*arrays: np.ndarray) -> Callable[[], tuple[int, float]]:
    return bind_kernel(_net, *arrays, np.zeros(len(arrays[0]), np.float32))


HIDDEN_LAYER = Score(True, _shapes_net, _apply_net, _bind_net)


SCORES = {"kl": KL, "z": Z, "whitened": LINEAR, "ridge": LINEAR, "network": HIDDEN_LAYER}  # by their names in a bundle


def score_named(name: str) -> Score:
    if name not in SCORES:
        raise EdgePadError(f"The bundle uses the score {name!r}, which this edge-pad does not know. Upgrade edge-pad.")
    return SCORES[name]
