"""From whatever the user has to one .tflite or ONNX file, with all that its export says about it."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, read_bytes, some, temporary_writes
from edge_pad_converter._model_files import keras_files
from edge_pad_converter._model_files.exports import Surroundings, describe, files_near
from edge_pad_converter._model_files.onnx_files import read_onnx
from edge_pad_converter._model_files.saved_models import from_saved_model
from edge_pad_converter._model_files.soundness import check_sound
from edge_pad_converter._model_files.stated import Fact, Stated

MAX_MODEL_BYTES = 512 << 20

_MAX_MEMBERS = 10_000
_MOST_ZIPS = 2  # one inside the other, as a .keras file in a download is
_MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite", ".lite", ".onnx")


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes
    original: Callable[[np.ndarray], np.ndarray] | None = None  # the model before conversion, to check against
    rescales: bool = False  # its first Keras layer scales down pixels from 0 to 255
    stated: Stated = field(default_factory=Stated)
    names: tuple[Fact[bytes], ...] = ()  # labels files that came with it, the likeliest first
    about: dict[str, str] = field(default_factory=dict)  # its metadata as it stands, with the keys in lower case
    companions: tuple[Path, ...] = ()  # other files that were read with it


def _converted(name: str, converted: keras_files.Converted) -> Source:
    return Source(name, converted.content, converted.original, converted.rescales)


def _described(source: Source, near: Surroundings) -> Source:
    told = describe(source.name, source.content, source.about, near)
    companions = (*source.companions, *told.files)
    return replace(source, stated=told.stated, names=told.names, about=told.about, companions=companions)


def open_model(model: Any, allow_code: bool = False) -> Source:
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "layers"):
            raise EdgePadError(f"The model must be a Keras model or a path, not {type(model).__name__}.")
        return _described(_converted(model.name, keras_files.to_tflite(model)), Surroundings())
    path = Path(os.path.abspath(model))
    if not os.path.exists(path):
        raise EdgePadError(f"{model} does not exist. Check the path.")
    files = files_near(path)
    is_alone = sum(map(_is_model, files)) <= 1
    source = _open_path(Path(model), allow_code, _MOST_ZIPS, Surroundings(files, is_alone))
    return replace(source, name=os.fsencode(path.name).decode(errors="replace"))


def _is_keras_folder(path: Path) -> bool:
    return all((path / name).is_file() for name in keras_files.KERAS_MEMBERS)


def _is_model(path: Path) -> bool:
    return path.suffix.lower() in _MODEL_SUFFIXES or path.name == "saved_model.pb"


def _open_path(path: Path, allow_code: bool, zips_left: int, near: Surroundings) -> Source:
    """Files are told apart by their content, since exports come with all sorts of names."""
    if path.name == "saved_model.pb" or (path.name in keras_files.KERAS_MEMBERS and _is_keras_folder(path.parent)):
        path = path.parent
    if (path / "saved_model.pb").is_file():
        return _described(_converted(path.name, from_saved_model(path, allow_code)), near)
    if _is_keras_folder(path):
        return _described(_converted(path.name, keras_files.from_keras_folder(path, allow_code)), near)
    if path.is_dir():
        return _from_export(path, path, allow_code, zips_left, near)
    content = read_bytes(path, MAX_MODEL_BYTES)
    if content.startswith(b"PK") and content[4:8] != b"TFL3" and zips_left:
        return _from_zip(path, allow_code, zips_left - 1, near)
    return _described(_from_file(path, content, allow_code), near)


def _from_file(path: Path, content: bytes, allow_code: bool) -> Source:
    if content[4:8] == b"TFL3":
        check_sound(content, path.name)
        return Source(path.name, content)
    if content.startswith(b"\x89HDF"):
        return _converted(path.name, keras_files.from_h5(path, allow_code))
    if content[:1] == b"\x08" and content[2:3] in b"\x12\x1a\x22\x28\x32\x3a":  # the IR version, and a field after it
        content, about, files = read_onnx(path, content, MAX_MODEL_BYTES)
        return Source(path.name, content, about=about, companions=tuple(files))
    if content.startswith(b"version https://git-lfs"):
        raise EdgePadError(f"{path} is only a Git LFS pointer to the model. Fetch the file itself: git lfs pull")
    raise EdgePadError(
        f"{path} is not a model that edge-pad reads. Give a .keras, .h5, .tflite, .onnx or a SavedModel."
    )


def _from_zip(path: Path, allow_code: bool, zips_left: int, near: Surroundings) -> Source:
    try:
        with zipfile.ZipFile(path) as archive:
            names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
            if len(names) > _MAX_MEMBERS or size > 4 * MAX_MODEL_BYTES:
                raise EdgePadError(f"{path} unpacks to over {_MAX_MEMBERS} files or 2 GB. Give the model file alone.")
            if "manifest.json" in names and "shell.bin" in names:
                raise EdgePadError(f"{path} is already a bundle. Give the original model.")
            if any(name.endswith("/data.pkl") for name in names):
                raise EdgePadError(f"{path} is a PyTorch file. Export the model with torch.onnx.export.")
            if {"config.json", "metadata.json"} <= set(names) and any(".weights." in name for name in names):
                return _described(_converted(path.name, keras_files.from_keras(path, archive, allow_code)), near)
            with temporary_writes(), tempfile.TemporaryDirectory() as folder:
                archive.extractall(folder)
                return _from_export(Path(folder), path, allow_code, zips_left, near)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, UnicodeDecodeError) as error:
        raise EdgePadError(f"{path} is a damaged or locked zip file ({error}). Save or download it again.") from error


def _from_export(folder: Path, origin: Path, allow_code: bool, zips_left: int, outside: Surroundings) -> Source:
    """A download from a training service or a model hub: one model, with the files that describe it."""
    files = [path for depth in range(1, 5) for path in sorted(folder.glob("/".join("*" * depth)))]
    files = [path for path in files if path.is_file() and not path.name.startswith(".")]
    models = [path for path in files if _is_model(path)]
    models = [
        path for path in models if not path.name.endswith(".weights.h5") or _is_keras_folder(path.parent)
    ] or models
    if not models:
        raise EdgePadError(
            f"{origin} holds no model. Export it as Keras, SavedModel, TensorFlow Lite or ONNX, not as "
            "TensorFlow.js, safetensors or a C++ library."
        )
    if all(re.fullmatch(r"model(_\w+)?\.onnx", path.name) for path in models):  # Hugging Face's, with smaller copies
        models = [path for path in models if path.name == "model.onnx"] or models
    if len(models) > 1:
        raise EdgePadError(f"{origin} holds several models ({some(path.name for path in models)}). Give one of them.")
    beside = [path for path in files if path.parent == models[0].parent]
    labels_outside = [path for path in outside.files if path.suffix.lower() == ".txt"]
    return _open_path(models[0], allow_code, zips_left, Surroundings([*beside, *files, *labels_outside], True))
