"""From whatever the user has to one .tflite, with the labels and normalisation that came with it."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, read_bytes, some
from edge_pad._data import MAX_LABELS_BYTES
from edge_pad_converter._sources import keras_files, metadata

MAX_MODEL_BYTES = 512 << 20

_MAX_MEMBERS = 10_000
_MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite", ".lite")


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes
    original: Callable[[np.ndarray], np.ndarray] | None = None  # the model before conversion, to check against
    labels: bytes | None = None  # a labels file that came with it
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    labels_beside: tuple[Path, ...] = ()  # files that may name its classes, the likeliest first
    usual_range: str | None = None  # "0 to 255" or "0 to 1", where its first layers or its exporter suggest one


def open_model(model: Any, allow_code: bool = False) -> Source:
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "layers"):
            raise EdgePadError(f"The model must be a Keras model or a path, not {type(model).__name__}.")
        return Source(model.name, *keras_files.to_tflite(model))
    path = Path(model)
    if not path.exists():
        raise EdgePadError(f"{path} does not exist. Check the path.")
    return replace(_open_path(path, allow_code, may_unzip=True), name=path.resolve().name)


def _open_path(path: Path, allow_code: bool, may_unzip: bool) -> Source:
    """Files are told apart by their content, since exports come with all sorts of names."""
    if path.name == "saved_model.pb":
        path = path.parent
    if (path / "saved_model.pb").is_file():
        return Source(path.name, *keras_files.from_saved_model(path, allow_code))
    if path.is_dir():
        return _from_export(path, allow_code)
    content = read_bytes(path, MAX_MODEL_BYTES)
    if content[4:8] == b"TFL3":
        return Source(path.name, content, None, *metadata.read(content))
    if content.startswith(b"\x89HDF"):
        return Source(path.name, *keras_files.from_h5(path, allow_code))
    if content.startswith(b"PK") and may_unzip:
        return _from_zip(path, allow_code)
    raise EdgePadError(f"{path} is not a model that edge-pad reads. Give a .keras, .h5, .tflite or a SavedModel.")


def _from_zip(path: Path, allow_code: bool) -> Source:
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            names = archive.namelist()
            if (
                len(names) > _MAX_MEMBERS
                or sum(member.file_size for member in archive.infolist()) > 4 * MAX_MODEL_BYTES
            ):
                raise EdgePadError(f"{path} unpacks to over {_MAX_MEMBERS} files or 2 GB. Give the model file alone.")
            if "manifest.json" in names and "shell.bin" in names:
                raise EdgePadError(f"{path} is already a bundle. Give the original model.")
            if "config.json" in names:
                return Source(path.name, *keras_files.from_keras(path, archive, allow_code))
            archive.extractall(folder)
            return _from_export(Path(folder), allow_code, path)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise EdgePadError(f"{path} is a damaged zip file ({error}). Save or download it again.") from error


def _from_export(folder: Path, allow_code: bool, origin: Path | None = None) -> Source:
    """A download from Teachable Machine or Edge Impulse: one model, perhaps with labels.txt beside it."""
    files = [path for depth in range(1, 5) for path in sorted(folder.glob("/".join("*" * depth)))]
    files = [path for path in files if path.is_file() and not path.name.startswith(".")]
    models = [path for path in files if path.suffix.lower() in _MODEL_SUFFIXES or path.name == "saved_model.pb"]
    if len(models) != 1:
        found = f"several models ({some(path.name for path in models)}). Give one of them" if models else (
            "no model. Export it as Keras, SavedModel or TensorFlow Lite, not as TensorFlow.js or a C++ library"
        )  # fmt: skip
        raise EdgePadError(f"{origin or folder} holds {found}.")
    source = _open_path(models[0], allow_code, may_unzip=models[0].suffix.lower() == ".keras" and origin is None)
    labels = [path for path in files if path.name.lower() == "labels.txt"]
    return replace(source, labels=read_bytes(labels[0], MAX_LABELS_BYTES)) if labels else source
