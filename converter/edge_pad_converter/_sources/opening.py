"""From whatever the user has to one .tflite or ONNX file, with the labels and normalisation that came with it."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, read_bytes, some, temporary_writes
from edge_pad._datasets import MAX_LABELS_BYTES
from edge_pad_converter._sources import keras_files, metadata
from edge_pad_converter._sources.onnx_files import names_in, read_onnx
from edge_pad_converter._sources.saved_models import from_saved_model
from edge_pad_converter._sources.soundness import check_sound

MAX_MODEL_BYTES = 512 << 20

_MAX_MEMBERS = 10_000
_MOST_ZIPS = 2  # one inside the other, as a .keras file in a download is
_MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite", ".lite", ".onnx")
_LABELS = r"(labels?|label[_-]?map|classes|class[_-]?(names|map|indices|labels))"
_TEXT = r"\.(txt|csv|json|pbtxt|yaml|names)"


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes
    original: Callable[[np.ndarray], np.ndarray] | None = None  # the model before conversion, to check against
    labels: bytes | None = None  # a labels file that came with it
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    labels_beside: tuple[tuple[str, bytes], ...] = ()  # files that may name its classes, the likeliest first
    usual_range: str | None = None  # of the pixels, where its exporter or its first layer tells
    picture_size: tuple[int, int] | None = None  # that it was trained at, where the metadata tells
    companions: tuple[Path, ...] = ()  # other files that were read with it


def _converted(name: str, converted: keras_files.Converted) -> Source:
    return Source(name, converted.content, converted.original, usual_range="0 to 255" if converted.rescales else None)


def open_model(model: Any, allow_code: bool = False) -> Source:
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "layers"):
            raise EdgePadError(f"The model must be a Keras model or a path, not {type(model).__name__}.")
        return _converted(model.name, keras_files.to_tflite(model))
    path = Path(os.path.abspath(model))
    if not os.path.exists(path):
        raise EdgePadError(f"{model} does not exist. Check the path.")
    source = _open_path(Path(model), allow_code, _MOST_ZIPS)
    beside = source.labels_beside or _labels_beside(path)
    companions = (*source.companions, *(path.parent / name for name, _ in beside))
    name = os.fsencode(path.resolve().name).decode(errors="replace")
    return replace(source, name=name, labels_beside=beside, companions=companions)


def _labels_among(files: list[Path], stem: str) -> tuple[tuple[str, bytes], ...]:
    """Those named after the model come first."""
    own = re.escape(stem)
    patterns = (rf"{own}[._-]?{_LABELS}{_TEXT}|{own}\.(txt|names)", _LABELS + _TEXT, r"metadata\.yaml|dict\.txt")
    found = [file for pattern in patterns for file in files if re.fullmatch(pattern, file.name, re.IGNORECASE)]
    usable = [file for file in found if os.path.isfile(file) and os.access(file, os.R_OK)]
    return tuple((file.name, file.read_bytes()) for file in usable[:4] if file.stat().st_size <= MAX_LABELS_BYTES)


def _labels_beside(model: Path) -> tuple[tuple[str, bytes], ...]:
    folders = [model, model / "assets", model.parent]
    return _labels_among([file for folder in folders for file in sorted(folder.glob("*"))], model.stem)


def _is_keras_folder(path: Path) -> bool:
    return all((path / name).is_file() for name in keras_files.KERAS_MEMBERS)


def _open_path(path: Path, allow_code: bool, zips_left: int) -> Source:
    """Files are told apart by their content, since exports come with all sorts of names."""
    if path.name == "saved_model.pb" or (path.name in keras_files.KERAS_MEMBERS and _is_keras_folder(path.parent)):
        path = path.parent
    if (path / "saved_model.pb").is_file():
        return _converted(path.name, from_saved_model(path, allow_code))
    if _is_keras_folder(path):
        return _converted(path.name, keras_files.from_keras_folder(path, allow_code))
    if path.is_dir():
        return _from_export(path, path, allow_code, zips_left)
    content = read_bytes(path, MAX_MODEL_BYTES)
    if content[4:8] == b"TFL3":
        check_sound(content, path.name)
        labels, normalisation = metadata.read(content)
        usual_range = "0 to 1" if labels and b"ultralytics" in labels.lower() else None
        return Source(path.name, content, None, labels, normalisation, usual_range=usual_range)
    if content.startswith(b"\x89HDF"):
        return _converted(path.name, keras_files.from_h5(path, allow_code))
    if content.startswith(b"PK") and zips_left:
        return _from_zip(path, allow_code, zips_left - 1)
    if content[:1] == b"\x08" and content[2:3] in b"\x12\x1a\x22\x28\x32\x3a":  # the IR version, and a field after it
        return _from_onnx(path, content)
    if content.startswith(b"version https://git-lfs"):
        raise EdgePadError(f"{path} is only a Git LFS pointer to the model. Fetch the file itself: git lfs pull")
    raise EdgePadError(
        f"{path} is not a model that edge-pad reads. Give a .keras, .h5, .tflite, .onnx or a SavedModel."
    )


def _from_onnx(path: Path, content: bytes) -> Source:
    content, about, files = read_onnx(path, content, MAX_MODEL_BYTES)
    usual_range = "0 to 1" if "ultralytics" in about.get("author", "").lower() else None
    sides = [int(side) for side in re.findall(r"\b[1-9]\d{0,3}\b", about.get("imgsz", ""))]
    size = (sides[0], sides[-1]) if sides else None
    source = Source(path.name, content, labels=names_in(about), usual_range=usual_range, picture_size=size)
    return replace(source, companions=tuple(files))


def _from_zip(path: Path, allow_code: bool, zips_left: int) -> Source:
    try:
        with zipfile.ZipFile(path) as archive:
            names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
            if len(names) > _MAX_MEMBERS or size > 4 * MAX_MODEL_BYTES:
                raise EdgePadError(f"{path} unpacks to over {_MAX_MEMBERS} files or 2 GB. Give the model file alone.")
            if "manifest.json" in names and "shell.bin" in names:
                raise EdgePadError(f"{path} is already a bundle. Give the original model.")
            if any(name.endswith("/data.pkl") for name in names):
                raise EdgePadError(f"{path} is a PyTorch file. Export the model with torch.onnx.export.")
            if "config.json" in names and "metadata.json" in names:
                return _converted(path.name, keras_files.from_keras(path, archive, allow_code))
            with temporary_writes(), tempfile.TemporaryDirectory() as folder:
                archive.extractall(folder)
                return _from_export(Path(folder), path, allow_code, zips_left)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, UnicodeDecodeError) as error:
        raise EdgePadError(f"{path} is a damaged or locked zip file ({error}). Save or download it again.") from error


def _from_export(folder: Path, origin: Path, allow_code: bool, zips_left: int) -> Source:
    """A download from Teachable Machine or Edge Impulse: one model, perhaps with labels.txt beside it."""
    files = [path for depth in range(1, 5) for path in sorted(folder.glob("/".join("*" * depth)))]
    files = [path for path in files if path.is_file() and not path.name.startswith(".")]
    models = [path for path in files if path.suffix.lower() in _MODEL_SUFFIXES or path.name == "saved_model.pb"]
    whole = [path for path in models if not path.name.endswith(".weights.h5") or _is_keras_folder(path.parent)]
    models = whole or models
    if not models:
        raise EdgePadError(
            f"{origin} holds no model. Export it as Keras, SavedModel, TensorFlow Lite or ONNX, not as "
            "TensorFlow.js or a C++ library."
        )
    if len(models) > 1:
        raise EdgePadError(f"{origin} holds several models ({some(path.name for path in models)}). Give one of them.")
    source = replace(_open_path(models[0], allow_code, zips_left), labels_beside=_labels_among(files, models[0].stem))
    labels = [path for path in files if path.name.lower() == "labels.txt"]
    return replace(source, labels=read_bytes(labels[0], MAX_LABELS_BYTES)) if labels else source
