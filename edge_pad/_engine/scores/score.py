"""What every score provides, and the pieces that several share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_pad._base import kernel
from edge_pad._engine.ops import Ops, Tensor
from edge_pad._format import Shapes, Tables, checked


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
    export: Callable[[Ops, Tables, Tensor], Tensor]  # (1, F) to (1, K) in built-in ops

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
