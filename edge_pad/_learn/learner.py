"""The variational ReLU net as a classifier of any feature vectors, in scikit-learn's manner."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, read_bytes, require_choice, softmax, write_whole
from edge_pad._format import MAX_BYTES, checked
from edge_pad._learn.variational import SHARPNESS, Net, worth

QUERY_RULES = ("margin", "bald")
MAX_UNITS = 8192  # features and hidden units together; the covariance is the square of this

_FORMAT = 1
_FEWEST_FOR_A_CENTRE = 10
# Class-sorted streams wreck hidden layers, so those sit out a class's first few samples and any long run of one label.
_LONGEST_RUN = 3


class Learner:
    """A Bayesian classifier that learns in one pass by closed-form updates, with no learning rate.

    Args:
        hidden: The widths of the gated ReLU layers. None suits few samples and CNN features; (100,) long streams.
        balance: From 0 to 1: how far rare classes are lifted towards common ones.
        frozen: Keep the hidden layers as they are. The result then does not depend on the samples' order.
        seed: For the hidden layers' start, and for the order in `fit`.
    """

    def __init__(
        self, hidden: Sequence[int] = (), *, balance: float = 0.5, frozen: bool = False, seed: int = 0
    ) -> None:
        self.hidden, self.balance, self.frozen, self.seed = hidden, balance, frozen, seed
        self._net: Net | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"hidden": self.hidden, "balance": self.balance, "frozen": self.frozen, "seed": self.seed}

    def set_params(self, **params: Any) -> "Learner":
        for name, value in params.items():
            require_choice("A parameter's name", name, self.get_params())
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn itself calls this

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def prepare(self, X: Any) -> "Learner":
        """Start afresh, taking the features' centre and scale from unlabelled samples; a few hundred are enough.

        Without this call they come from the first batch.
        """
        x = _matrix(X)
        if any(width < 1 for width in self.hidden) or x.shape[1] + sum(self.hidden) > MAX_UNITS:
            raise EdgePadError(f"Widths must be positive, and with the features come to at most {MAX_UNITS} units.")
        self._centre = x.mean(0) if len(x) >= _FEWEST_FOR_A_CENTRE else np.zeros(x.shape[1], np.float32)
        self._scale = np.float32(np.sqrt(np.square(x - self._centre, dtype=np.float64).sum(1).mean()) or 1)
        self._net = Net.prior(x.shape[1], self.hidden, self.seed)
        self._rows: dict[Any, int] = {}
        self._counts = np.zeros(0)
        self._run = (-1, 0)
        return self

    def fit(self, X: Any, y: Any) -> "Learner":
        """Start afresh, and learn from the samples once, in random order."""
        x = _matrix(X)
        order = np.random.default_rng(self.seed).permutation(len(x))
        labels = _labels(y, len(x))[order]
        return self.prepare(x).partial_fit(x[order], labels)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> "Learner":
        """Learn from more samples, in order. New labels become classes, so `classes` is accepted but not needed."""
        labels = _labels(y, len(_matrix(X))).tolist()
        if self._net is None:
            self.prepare(X)
        assert self._net is not None
        if self._rows and isinstance(labels[0], str) != isinstance(next(iter(self._rows)), str):
            raise EdgePadError("Labels must be all text or all numbers, as they were in earlier batches.")
        for x, label in zip(self._scaled(X), labels, strict=True):
            if label not in self._rows:
                self._rows[label] = len(self._rows)
                self._counts = np.append(self._counts, 0)
                self._net.add_class()
            row = self._rows[label]
            self._run = (row, self._run[1] + 1 if self._run[0] == row else 1)
            mixed = self._run[1] <= _LONGEST_RUN <= self._counts[row]
            self._net.update(x, row, frozen=self.frozen or not mixed)
            self._counts[row] += 1
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels seen so far, sorted. Columns of the results follow this order."""
        if self._net is None:
            raise AttributeError("The learner has no classes until it is fitted.")
        return np.array(sorted(self._rows))

    def predict(self, X: Any) -> np.ndarray:
        best = self._means(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(SHARPNESS * self._means(X).astype(np.float64))

    def predict_variance(self, X: Any) -> np.ndarray:
        """(samples, classes): the posterior variance of each class's output, which is high far from the data."""
        net, columns = self._fitted()
        return np.stack([net.variance(x) for x in self._scaled(X)])[:, columns]

    def score(self, X: Any, y: Any) -> float:
        answers = self.predict(X)
        return float(np.mean(answers == _labels(y, len(answers))))

    def pick(self, X: Any, count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald"."""
        require_choice("The rule", rule, QUERY_RULES)
        if count < 1:
            raise EdgePadError(f"The number of samples to pick must be at least 1, not {count}.")
        means = self._means(X)
        variances = self.predict_variance(X) if rule == "bald" or means.shape[1] < 2 else means
        values = np.array([worth(rule, *pair) for pair in zip(means, variances, strict=True)])
        return np.argsort(-values, kind="stable")[:count].tolist()

    def save(self, path: PathLike) -> None:
        """Write the whole state as an .npz file, whole or not at all."""
        net, _ = self._fitted()
        state: dict[str, Any] = {"format": _FORMAT, "labels": list(self._rows), "counts": self._counts}
        state |= {"centre": self._centre, "scale": self._scale, "run": self._run, **self.get_params(), **net.tables()}
        buffer = io.BytesIO()
        np.savez(buffer, **state)
        write_whole(path, buffer.getvalue())

    @classmethod
    def load(cls, path: PathLike) -> "Learner":
        content = io.BytesIO(read_bytes(path, MAX_BYTES))
        try:
            if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
            content.seek(0)
            state = dict(np.load(content, allow_pickle=False))
            if state["format"] != _FORMAT:
                raise ValueError(f"it has format {state['format']}; upgrade edge-pad")
            self = cls(tuple(state["hidden"].tolist()))
            self.set_params(**{name: state[name].item() for name in ("balance", "frozen", "seed")})
            self._rows = {label: row for row, label in enumerate(state["labels"].tolist())}
            self._centre, self._scale = np.float32(state["centre"]).ravel(), np.float32(state["scale"].item())
            (self._counts,) = checked(state, {"counts": (len(self._rows),)})
            self._run = tuple(state["run"].tolist())
            self._net = Net.from_tables(state, self._centre.size, len(self.hidden), len(self._rows))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError) as error:
            raise EdgePadError(f"{path} is not a whole file from Learner.save: {error}") from error
        return self

    def _fitted(self) -> tuple[Net, list[int]]:
        if self._net is None or not self._rows:
            raise EdgePadError("The learner has seen no labels yet. Call fit or partial_fit first.")
        return self._net, [self._rows[label] for label in sorted(self._rows)]

    def _scaled(self, X: Any) -> np.ndarray:
        x = _matrix(X)
        if x.shape[1] != len(self._centre):
            raise EdgePadError(f"The learner takes {len(self._centre)} features a sample, not {x.shape[1]}.")
        return (x - self._centre) / self._scale

    def _means(self, X: Any) -> np.ndarray:
        net, columns = self._fitted()
        lift = (self._counts.mean() / self._counts) ** self.balance
        return (np.stack([net.mean(x) for x in self._scaled(X)]) * lift)[:, columns]


def _matrix(X: Any) -> np.ndarray:
    try:
        x = np.asarray(X, np.float32)
    except (TypeError, ValueError) as error:
        raise EdgePadError(f"X must be an array of numbers: {error}") from error
    if x.ndim != 2 or not x.size:
        raise EdgePadError(f"X must have the shape (samples, features), not {x.shape}. Pass one sample as [x].")
    if not np.isfinite(x).all():
        raise EdgePadError("X holds NaN or infinity.")
    return x


def _labels(y: Any, count: int) -> np.ndarray:
    labels = np.asarray(y)
    if labels.shape != (count,):
        raise EdgePadError(f"y must hold one label for each of the {count} samples, but has the shape {labels.shape}.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise EdgePadError("y holds NaN or infinity.")
    return labels
