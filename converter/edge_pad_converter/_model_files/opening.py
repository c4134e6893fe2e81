"""From whatever the user has to one .tflite or ONNX file as its engine runs it, with all that its export says."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from edge_pad._base import EdgePadError, read_bytes, some, temporary_writes
from edge_pad._datasets import open_samples
from edge_pad._format import engine_of
from edge_pad._input import Unreadable, open_picture
from edge_pad_converter._graph import pack, unpack
from edge_pad_converter._model_files import keras_files
from edge_pad_converter._model_files.exports import Surroundings, described, files_near
from edge_pad_converter._model_files.integrity import check_integrity
from edge_pad_converter._model_files.ncnn_files import with_weights
from edge_pad_converter._model_files.onnx_files import from_tflite, read_onnx, settled_onnx, with_sigmoid
from edge_pad_converter._model_files.other_formats import refuse_other_formats
from edge_pad_converter._model_files.stated import MAX_SIDE, Fact, ModelFile

MAX_MODEL_BYTES = 512 << 20

_MAX_MEMBERS = 10_000
_MOST_ZIPS = 2  # one inside the other, as a .keras file in a download is
_MODEL_SUFFIXES = (".keras", ".h5", ".hdf5", ".tflite", ".lite", ".onnx", ".param")
USUAL_SIZE = Fact((224, 224), "what most models take", is_sure=False)

_LARGEST_OWN_SIDE = 400  # larger pictures are photographs or frames, not a data set at the model's size
_LOOKED_AT = 12


def open_model(model: Any, allow_code: bool = False) -> ModelFile:
    if not isinstance(model, str | os.PathLike):
        if not hasattr(model, "layers"):
            raise EdgePadError(f"The model must be a Keras model or a path, not {type(model).__name__}.")
        return described(keras_files.to_tflite(model, model.name), Surroundings())
    path = Path(os.path.abspath(model))
    if not os.path.exists(path):
        raise EdgePadError(f"{model} does not exist. Check the path.")
    files = files_near(path)
    is_alone = sum(map(_is_model, files)) <= 1
    file = _open_path(Path(model), allow_code, _MOST_ZIPS, Surroundings(files, is_alone))
    return replace(file, name=os.fsencode(path.name).decode(errors="replace"))


def _is_keras_folder(path: Path) -> bool:
    return all((path / name).is_file() for name in keras_files.KERAS_MEMBERS)


def _is_model(path: Path) -> bool:
    is_draft = re.search(r"\.pnnx(sim)?\.", path.name)  # which pnnx leaves beside an NCNN model
    return (path.suffix.lower() in _MODEL_SUFFIXES and not is_draft) or path.name == "saved_model.pb"


def _open_path(path: Path, allow_code: bool, zips_left: int, near: Surroundings) -> ModelFile:
    """Files are told apart by their content, since exports come with all sorts of names."""
    refuse_other_formats([path])
    if path.name == "saved_model.pb" or (path.name in keras_files.KERAS_MEMBERS and _is_keras_folder(path.parent)):
        path = path.parent
    if (path / "saved_model.pb").is_file():
        return described(keras_files.from_saved_model(path, allow_code), near)
    if _is_keras_folder(path):
        return described(keras_files.from_keras(path, None, allow_code), near)
    if path.is_dir():
        return _from_export(path, path, allow_code, zips_left, near)
    content = read_bytes(path, MAX_MODEL_BYTES)
    if engine_of(content) == "ncnn":
        return with_weights(described(ModelFile(path.name, content), near), path, MAX_MODEL_BYTES)
    if content.startswith(b"PK") and content[4:8] != b"TFL3" and zips_left:
        return _from_zip(path, allow_code, zips_left - 1, near)
    return described(_from_file(path, content, allow_code), near)


def _from_file(path: Path, content: bytes, allow_code: bool) -> ModelFile:
    if content[4:8] == b"TFL3":
        check_integrity(content, path.name)
        return ModelFile(path.name, content)
    if content.startswith(b"\x89HDF"):
        return keras_files.from_h5(path, allow_code)
    if content[:1] == b"\x08" and content[2:3] in b"\x12\x1a\x22\x28\x32\x3a":  # the IR version, and a field after it
        content, about, files = read_onnx(path, content, MAX_MODEL_BYTES)
        return ModelFile(path.name, content, about=about, companions=tuple(files))
    if content.startswith(b"version https://git-lfs"):
        raise EdgePadError(f"{path} is only a Git LFS pointer to the model. Fetch the file itself: git lfs pull")
    raise EdgePadError(
        f"{path} is not a model that edge-pad reads. Give a .keras, .h5, .tflite, .onnx, a SavedModel or an NCNN "
        "folder, or run your own code through edge_pad.wrap."
    )


def _from_zip(path: Path, allow_code: bool, zips_left: int, near: Surroundings) -> ModelFile:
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
                return described(keras_files.from_keras(path, archive, allow_code), near)
            with temporary_writes(), tempfile.TemporaryDirectory() as folder:
                archive.extractall(folder)
                return _from_export(Path(folder), path, allow_code, zips_left, near)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, UnicodeDecodeError) as error:
        raise EdgePadError(f"{path} is a damaged or locked zip file ({error}). Save or download it again.") from error


def _from_export(folder: Path, origin: Path, allow_code: bool, zips_left: int, outside: Surroundings) -> ModelFile:
    """A download from a training service or a model hub: one model, with the files that describe it."""
    files = [path for depth in range(1, 5) for path in sorted(folder.glob("/".join("*" * depth)))]
    files = [path for path in files if path.is_file() and not path.name.startswith(".")]
    models = [path for path in files if _is_model(path)]
    whole = [path for path in models if not path.name.endswith(".weights.h5") or _is_keras_folder(path.parent)]
    models = whole or models
    if not models:
        refuse_other_formats(origin / path.relative_to(folder) for path in files)
        raise EdgePadError(
            f"{origin} holds no model. Export it as Keras, SavedModel, TensorFlow Lite, ONNX or NCNN, not as "
            "TensorFlow.js, safetensors or a C++ library."
        )
    if all(re.fullmatch(r"model(_\w+)?\.onnx", path.name) for path in models):  # Hugging Face's, with smaller copies
        models = [path for path in models if path.name == "model.onnx"] or models
    if len(models) > 1:
        raise EdgePadError(f"{origin} holds several models ({some(path.name for path in models)}). Give one of them.")
    beside = [path for path in files if path.parent == models[0].parent]
    labels_outside = [path for path in outside.files if path.suffix.lower() == ".txt"]
    return _open_path(models[0], allow_code, zips_left, Surroundings([*beside, *files, *labels_outside], True))


def _size_of(sample: Any) -> tuple[int, ...]:
    if isinstance(sample, str | os.PathLike):
        try:
            sample = np.load(sample, mmap_mode="r") if str(sample).lower().endswith(".npy") else open_picture(sample)
        except (Unreadable, OSError, ValueError):
            return ()  # it is named when the samples are read
    return sample.size[::-1] if isinstance(sample, Image.Image) else tuple(n for n in np.shape(sample) if n > 4)


def _picture_size(file: ModelFile, data: Any) -> Fact[tuple[int, int]]:
    """For a model that takes any size: the one that it was trained at, as far as that can be told."""
    if file.stated.size:
        return file.stated.size
    # An iterable can be read only once, so it is not looked into.
    if isinstance(data, str | os.PathLike | tuple | list) or hasattr(data, "__array__"):
        samples = open_samples(data, (*USUAL_SIZE.value, 3), "train")
        sizes = {_size_of(samples.get(n)) for n in range(0, len(samples), len(samples) // _LOOKED_AT + 1)} - {()}
        if len(sizes) == 1 and len(own := sizes.pop()) == 2 and max(own) <= _LARGEST_OWN_SIDE:
            return Fact((own[0], own[1]), "the samples")
    return USUAL_SIZE


def _given_size(size: Any, file: ModelFile) -> Fact[tuple[int, int]]:
    """`size` is one side, or the width and the height."""
    sides = np.ravel(size)
    are_whole = sides.dtype.kind in "iuf" and not (sides % 1).any()
    if not are_whole or len(sides) not in (1, 2) or not 1 <= min(sides) <= max(sides) <= MAX_SIDE:
        raise EdgePadError(f"--size is one side, or the width and the height, each from 1 to {MAX_SIDE}; not {size}.")
    given, own = (int(sides[-1]), int(sides[0])), file.stated.size
    if own is None or own.value == given:
        return Fact(given, "--size")
    return Fact(given, f"--size, in place of {own.value[1]}x{own.value[0]} from {own.origin}")


def _sized_tflite(content: bytes, picture_size: Callable[[], tuple[int, int]]) -> bytes:
    """`picture_size` is asked only if the model leaves that open, which TFLite stores as a picture of one pixel."""
    main = schema.Model.GetRootAs(content).Subgraphs(0)
    source = main.Tensors(main.Inputs(0)) if main.InputsLength() == 1 else None
    if source is None or source.ShapeSignatureLength() != 4 or source.ShapeLength() != 4:
        return content
    if [(source.ShapeSignature(axis), source.Shape(axis)) for axis in (1, 2)] != [(-1, 1)] * 2:
        return content
    model = unpack(content)
    tensor = model.subgraphs[0].tensors[main.Inputs(0)]
    tensor.shape, tensor.shapeSignature = [1, *picture_size(), source.Shape(3)], None
    return pack(model)


def for_engine(file: ModelFile, engine: str | None = None, data: Any = None, size: Any = None) -> ModelFile:
    """Without an `engine`, an ONNX file runs in ONNX Runtime and every other model in LiteRT.

    A picture size that the model leaves open is fixed, and `stated.size` then says where it came from.
    """
    own, stated, is_fixed = engine_of(file.content), file.stated, True
    if own == "ncnn" and engine:
        raise EdgePadError("An NCNN model runs in NCNN. Leave out --engine.")

    def picture_size() -> tuple[int, int]:
        nonlocal stated, is_fixed
        fact = _picture_size(file, data) if size is None else _given_size(size, file)
        stated, is_fixed = replace(stated, size=fact), False
        return fact.value

    content = file.content if own != "litert" else _sized_tflite(file.content, picture_size)
    if (engine or own) == "onnx":
        content = content if own == "onnx" else from_tflite(content)
        is_multi_label = stated.task is not None and stated.task.value == "multi-label"
        content = settled_onnx(with_sigmoid(content) if is_multi_label else content, picture_size)
    elif own == "onnx":
        raise EdgePadError("An ONNX model runs in ONNX Runtime, not in LiteRT. Leave out --engine.")
    if size is not None and is_fixed:
        raise EdgePadError("The model's input has a fixed size. Leave out --size.")
    return replace(file, content=content, stated=stated)
