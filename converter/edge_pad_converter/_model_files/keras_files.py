"""Keras 2 and Keras 3 models, to TFLite. Only this folder imports TensorFlow, and only when a model needs it."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_pad._base import EdgePadError, log, temporary_writes
from edge_pad_converter._model_files import safety
from edge_pad_converter._model_files.attempts import converting, library, loading
from edge_pad_converter._model_files.keras_configs import application_layers, in_float32, rescales, with_modules

KERAS_MEMBERS = ("config.json", "metadata.json", "model.weights.h5")


class Converted(NamedTuple):
    content: bytes
    original: Callable[[np.ndarray], np.ndarray]
    rescales: bool = False


def sample_shape(shapes: list[Any], outputs: int) -> list[int]:
    if len(shapes) != 1 or outputs != 1:
        raise EdgePadError(f"The model has {len(shapes)} inputs and {outputs} outputs. Give one with one of each.")
    shape = list(shapes[0])[1:]
    if None in shape:
        raise EdgePadError(f"The model's input shape {shape} is not fixed. Rebuild it on an Input of a fixed shape.")
    return shape


def to_tflite(model: Any) -> Converted:
    """At a batch size of 1, where shapes are static and LSTMs need no Flex ops."""
    log.info("Converting the model to TFLite")
    tf = library("tensorflow")
    keras = library("tf_keras" if any(c.__module__.startswith("tf_keras") for c in type(model).__mro__) else "keras")
    with converting():
        if not getattr(model, "inputs", None):
            raise EdgePadError(
                "The model has no input shape. Wrap it: x = keras.Input(shape); keras.Model(x, model(x))"
            )
        shape = sample_shape([tensor.shape for tensor in model.inputs], len(model.outputs))
        dtype = tf.as_dtype(model.inputs[0].dtype)
        sample = keras.Input(shape, batch_size=1, dtype="float32" if dtype.is_floating else dtype.name)
        output = tf.nest.flatten(in_float32(keras, model)(sample, training=False))[0]
        single = in_float32(keras, keras.Model(sample, output))  # it may have taken on the global policy
        content = tf.lite.TFLiteConverter.from_keras_model(single).convert()
    return Converted(content, lambda tensor: np.asarray(single(tensor, training=False)), rescales(model))


def _load(path: Path, suffix: str, version: str, allow_code: bool, write: Callable[[Path], object]) -> Converted:
    """Keras goes by the file's name, so it gets a copy, which `write` makes."""
    keras = library("keras" if version[:1] >= "3" else "tf_keras")
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"model{suffix}")
        with loading(path):
            write(copy)
            known = application_layers(keras)
            model = keras.models.load_model(str(copy), known, compile=False, safe_mode=not allow_code)
    return to_tflite(model)


def from_h5(path: Path, allow_code: bool) -> Converted:
    h5py = library("h5py")
    with loading(path), h5py.File(path, "r") as file:
        config, stated = file.attrs.get("model_config"), file.attrs.get("keras_version", "2")
    if config is None:
        raise EdgePadError(f"{path.name} holds weights but no architecture. Save it with model.save('model.keras').")
    if not allow_code:
        safety.check_config(config)
    version = stated.decode(errors="replace") if isinstance(stated, bytes) else str(stated)

    def write(copy: Path) -> None:
        shutil.copyfile(path, copy)
        if version[:1] >= "3":
            with h5py.File(copy, "r+") as file:
                file.attrs["model_config"] = with_modules(config)

    return _load(path, ".h5", version, allow_code, write)


def _from_members(
    path: Path, read: Callable[[str], bytes], allow_code: bool, write: Callable[[Path], object]
) -> Converted:
    with loading(path):
        version = str(json.loads(read("metadata.json"))["keras_version"])
        if not allow_code:
            safety.check_config(read("config.json"))
    return _load(path, ".keras", version, allow_code, write)


def from_keras(path: Path, archive: zipfile.ZipFile, allow_code: bool) -> Converted:
    return _from_members(path, archive.read, allow_code, lambda copy: shutil.copyfile(path, copy))


def from_keras_folder(folder: Path, allow_code: bool) -> Converted:
    """A .keras file that was unzipped, or saved with zipped=False."""

    def write(copy: Path) -> None:
        with zipfile.ZipFile(copy, "w", strict_timestamps=False) as archive:
            for file in [*(folder / name for name in KERAS_MEMBERS), *folder.glob("assets/**/*")]:
                archive.write(file, file.relative_to(folder))

    return _from_members(folder, lambda name: (folder / name).read_bytes(), allow_code, write)
