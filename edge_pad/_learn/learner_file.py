"""A learner's state as an .npz file."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, read_bytes, write_whole
from edge_pad._format import MAX_BYTES, Shapes, checked, rows_of
from edge_pad._learn.scaling import Scaling
from edge_pad._learn.variational import VariationalNet

_FORMAT = 2  # adds "wild", "early" and "early_rows", and leaves out a seed that is no plain number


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
