"""The variational ReLU net as a classifier of any feature vectors, in scikit-learn's manner, and its .npz file."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, read_bytes, require_choice, softmax, write_whole
from edge_pad._format import MAX_BYTES, Shapes, checked, rows_of
from edge_pad._learn.scaling import FEWEST_FOR_A_CENTRE, Scaling, are_wild, as_labels, as_matrix, weights_of
from edge_pad._learn.variational import SHARPNESS, VariationalNet, worth

_FORMAT = 2  # adds "wild", "early" and "early_rows", and leaves out a seed that is no plain number

QUERY_RULES = ("margin", "bald")
MAX_UNITS = 8192  # features and hidden units together; the covariance is the square of this

_BLOCK = 1024  # samples that are scored at once
# Class-sorted streams wreck hidden layers, so those sit out a class's first few samples and any long run of one label.
_LONGEST_RUN = 3


@dataclass
class State:
    scaling: Scaling
    net: VariationalNet
    rows: dict[Any, int] = field(default_factory=dict)  # each label's row in the net
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))
    wild: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of each class's samples, how many lay far out
    run: tuple[int, int] = (-1, 0)  # the last row, and how many times in a row it came
    early: tuple[np.ndarray, list[Any]] | None = None  # all samples and labels so far, while too few to give a scale


def write_state(state: State, params: dict[str, Any], path: PathLike) -> None:
    arrays: dict[str, Any] = {"counts": state.counts, "centre": state.scaling.centre, "scale": state.scaling.scale}
    arrays |= {"wild": state.wild, **state.net.tables()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise EdgePadError("The learner's state is not finite, so it was not saved. Check the features, and fit again.")
    arrays |= {"format": _FORMAT, "labels": list(state.rows), "run": state.run, **params}
    if np.asarray(params["seed"]).dtype == object or np.ndim(params["seed"]):
        del arrays["seed"]
    if state.early:
        arrays |= {"early": state.early[0], "early_rows": [state.rows[label] for label in state.early[1]]}
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    if buffer.tell() > MAX_BYTES:
        raise EdgePadError(f"The learner would take {buffer.tell() >> 20} MB; the limit is {MAX_BYTES >> 20} MB.")
    write_whole(path, buffer.getvalue())


def read_state(path: PathLike) -> tuple[State, dict[str, Any]]:
    """The state, and the learner's parameters."""
    content = io.BytesIO(read_bytes(path, MAX_BYTES))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
        content.seek(0)
        archive = np.load(content, allow_pickle=False)
        arrays = {name: archive[name] for name in archive if name != "seed"}
        if arrays["format"] not in (1, _FORMAT):
            raise ValueError(f"it has format {arrays['format']}; upgrade edge-pad")
        params = {name: arrays[name].item() for name in ("balance", "frozen")}
        return _state(arrays), {**params, "hidden": tuple(arrays["hidden"].tolist()), "seed": _seed(archive)}
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, EOFError, RuntimeError) as error:
        raise EdgePadError(f"{path} is not a whole file from Learner.save: {error}") from error


def _seed(archive: Any) -> int | None:
    try:
        return archive["seed"].item()
    except (KeyError, ValueError):  # format 1 pickled None, and nothing is ever unpickled
        return None


def _state(arrays: dict[str, np.ndarray]) -> State:
    labels = arrays["labels"].tolist()
    scaling = Scaling(arrays["centre"].astype(np.float32).ravel(), float(arrays["scale"].item()))
    net = VariationalNet.from_tables(arrays, scaling.centre.size, len(arrays["hidden"]), len(labels))
    shapes: Shapes = {"counts": (len(labels),), "wild": (len(labels),)}
    counts, wild = checked({"wild": np.zeros(len(labels)), **arrays}, shapes)
    numbers = [scaling.centre, np.array(scaling.scale), counts, *net.tables().values()]
    if not all(np.isfinite(array).all() for array in numbers):
        raise ValueError("its state is not finite, so fit it again")
    row, length = arrays["run"].tolist()
    state = State(scaling, net, {label: row for row, label in enumerate(labels)}, counts, wild, (row, length))
    if "early" in arrays:
        (early,) = checked(arrays, {"early": (rows_of(arrays, "early_rows"), scaling.centre.size)})
        state.early = early, [labels[row] for row in arrays["early_rows"]]
    return state


class Learner:
    """A Bayesian classifier that learns in one pass by closed-form updates, with no learning rate.

    Args:
        hidden: The widths of the gated ReLU layers. None suits few samples and CNN features; (100,) long streams.
        balance: From 0 to 1: how far rare classes are lifted towards common ones.
        frozen: Keep the hidden layers as they are. The result then does not depend on the samples' order.
        seed: For the hidden layers' start, and for the order in `fit`. None draws them afresh.
    """

    def __init__(
        self, hidden: Sequence[int] = (), *, balance: float = 0.5, frozen: bool = False, seed: int | None = 0
    ) -> None:
        self.hidden, self.balance, self.frozen, self.seed = hidden, balance, frozen, seed
        self._state: State | None = None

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
        x = as_matrix(X)
        self._state = self._start(x, centred=len(x) >= FEWEST_FOR_A_CENTRE)
        return self

    def fit(self, X: Any, y: Any) -> "Learner":
        """Start afresh, and learn from the samples once, in random order."""
        x = as_matrix(X)
        order = np.random.default_rng(self.seed).permutation(len(x))
        labels = as_labels(y, len(x))[order]
        return self.prepare(x).partial_fit(x[order], labels)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> "Learner":
        """Learn from more samples, in order. New labels become classes, so `classes` is accepted but not needed."""
        labels = as_labels(y, len(as_matrix(X))).tolist()
        x, state = as_matrix(X), self._state
        if state is None:
            state = self._start(x, centred=len(x) >= FEWEST_FOR_A_CENTRE)
            state.early = (x[:0], []) if len(x) < FEWEST_FOR_A_CENTRE else None
        if state.rows and isinstance(labels[0], str) != isinstance(next(iter(state.rows)), str):
            raise EdgePadError("Labels must be all text or all numbers, as they were in earlier batches.")
        scaled = state.scaling.apply(x)
        if state.early:  # one sample is a poor guide to the scale, so start again from all so far
            x, labels = np.concatenate([state.early[0], x]), [*state.early[1], *labels]
            state = self._start(x, centred=False)
            state.early = (x, labels) if len(x) < FEWEST_FOR_A_CENTRE else None
            scaled = state.scaling.apply(x)
        self._learn(state, scaled, labels)
        self._state = state
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The labels seen so far, sorted. Columns of the results follow this order."""
        if self._state is None:
            raise AttributeError("The learner has no classes until it is fitted.")
        return np.array(sorted(self._state.rows))

    def predict(self, X: Any) -> np.ndarray:
        best = np.concatenate([means.argmax(1) for means in self._means(X)])
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.concatenate([softmax(SHARPNESS * means.astype(np.float64)) for means in self._means(X)])

    def predict_variance(self, X: Any) -> np.ndarray:
        """(samples, classes): the posterior variance of each class's output, which is high far from the data."""
        state, columns = self._fitted()
        return np.stack([state.net.variance(x) for x in state.scaling.apply(as_matrix(X))])[:, columns]

    def score(self, X: Any, y: Any) -> float:
        answers = self.predict(X)
        return float(np.mean(answers == as_labels(y, len(answers))))

    def pick(self, X: Any, count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald"."""
        require_choice("The rule", rule, QUERY_RULES)
        if count < 1:
            raise EdgePadError(f"The number of samples to pick must be at least 1, not {count}.")
        means = np.concatenate(list(self._means(X)))
        variances = self.predict_variance(X) if rule == "bald" or means.shape[1] < 2 else means
        values = np.array([worth(rule, *pair) for pair in zip(means, variances, strict=True)])
        return np.argsort(-values, kind="stable")[:count].tolist()

    def save(self, path: PathLike) -> None:
        """Write the whole state as an .npz file, whole or not at all."""
        write_state(self._fitted()[0], self.get_params(), path)

    @classmethod
    def load(cls, path: PathLike) -> "Learner":
        state, params = read_state(path)
        self = cls(**params)
        self._state = state
        return self

    def _start(self, x: np.ndarray, centred: bool) -> State:
        if any(width < 1 for width in self.hidden) or x.shape[1] + sum(self.hidden) > MAX_UNITS:
            raise EdgePadError(f"Widths must be positive, and with the features come to at most {MAX_UNITS} units.")
        return State(Scaling.of(x, centred), VariationalNet.prior(x.shape[1], self.hidden, self.seed))

    def _learn(self, state: State, scaled: np.ndarray, labels: list[Any]) -> None:
        rows = [state.rows.setdefault(label, len(state.rows)) for label in labels]
        if added := len(state.rows) - len(state.counts):
            state.counts, state.wild = np.pad(state.counts, (0, added)), np.pad(state.wild, (0, added))
            state.net.add_class(added)
        np.add.at(state.wild, rows, are_wild(scaled))
        totals = state.counts + np.bincount(rows, minlength=len(state.counts))
        weights = weights_of(scaled, believed=(state.wild > np.maximum(totals / 2, 1))[rows])
        at_once = (self.frozen or not self.hidden) and state.net.batch_pays(len(rows))
        if at_once:
            state.net.update_frozen(scaled, np.array(rows), weights)
        for x, row, weight in zip(scaled, rows, weights.tolist(), strict=True):
            state.run = (row, state.run[1] + 1 if state.run[0] == row else 1)
            mixed = state.run[1] <= _LONGEST_RUN <= state.counts[row]
            if not at_once:
                state.net.update(x, row, frozen=self.frozen or not mixed, weight=weight)
            state.counts[row] += 1

    def _fitted(self) -> tuple[State, list[int]]:
        state = self._state
        if state is None or not state.rows:
            raise EdgePadError("The learner has seen no labels yet. Call fit or partial_fit first.")
        return state, [state.rows[label] for label in sorted(state.rows)]

    def _means(self, X: Any) -> Iterator[np.ndarray]:
        """Blocks of (samples, classes)."""
        (state, columns), x = self._fitted(), as_matrix(X)
        lift = ((state.counts.mean() / state.counts) ** self.balance).astype(np.float32)
        weights = (state.net.output.weights * lift[:, None])[columns]
        for start in range(0, len(x), _BLOCK):
            yield state.net.forward(state.scaling.apply(x[start : start + _BLOCK]))[0] @ weights.T
