"""What every score provides, and the pieces that several share."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._jit import Kernel, bound, kernel
from edge_pad._ops import Ops, Tensor
from edge_pad._tables import Shapes, Tables, checked


@dataclass(frozen=True)
class Examples:
    """Fitting samples. Classes are counted by table row."""

    features: np.ndarray  # (N, F)
    rows: np.ndarray  # (N,) the class that the exit should answer
    typical: np.ndarray  # (N,) bool: the samples that prior tables are made of
    logits: np.ndarray  # (N, K) the scores that a learned head should imitate
    weights: np.ndarray  # (N,) larger for rare classes, with mean 1
    seed: int = 0
    guess: np.ndarray | None = None  # (K, F) weights that may be nearly right already, up to a factor

    @property
    def classes(self) -> int:
        return self.logits.shape[1]

    def subset(self, index: np.ndarray) -> "Examples":
        per_sample = ("features", "rows", "typical", "logits", "weights")
        return replace(self, **{name: getattr(self, name)[index] for name in per_sample})

    def by_class(self) -> list[np.ndarray]:
        """For each class, its typical samples' positions. A class that has none borrows its others, or everyone's."""
        members = [np.flatnonzero(self.rows == row) for row in range(self.classes)]
        everyone = np.arange(len(self.rows))
        return [next(i for i in (own[self.typical[own]], own, everyone) if len(i)) for own in members]


@dataclass(frozen=True)
class Score:
    """Class scores are higher for a better match, so distances are negated.

    An exit compares a certainty with its threshold: the gap between the best two scores where `by_gap` is set, and
    otherwise the best score itself, which is the paper's rule.
    """

    name: str
    option: str  # the value of --score that selects it
    by_gap: bool
    fit: Callable[[Examples], Tables | None]  # None where the examples do not suit this score
    shapes: Callable[[Tables, int, int], Shapes]  # from tables, features and classes; in the kernel's order
    apply: Callable[[Tables, np.ndarray], np.ndarray]  # (N, F) to (N, K) in NumPy
    bind: Callable[..., Callable[[], tuple[int, float]]]  # (*tables, features, out) to a call of the kernel
    export: Callable[[Ops, Tables, Tensor], Tensor] | None  # (1, F) to (1, K) in built-in ops
    slow_to_fit: bool = False  # then it is tried only where the quick scores show promise

    def bound_to(self, tables: Tables, features: np.ndarray, out: np.ndarray) -> Callable[[], tuple[int, float]]:
        """A function that scores `features` into `out`, and returns the best row and the certainty."""
        return self.bind(*checked(tables, self.shapes(tables, len(features), len(out))), features, out)

    def certainty(self, scores: np.ndarray) -> np.ndarray:
        return gaps(scores) if self.by_gap else scores.max(-1)


def binder(function: Kernel) -> Callable[..., Callable[[], tuple[int, float]]]:
    return lambda *arrays: bound(function, *arrays)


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
