"""Keras models and SavedModels, to TFLite. TensorFlow is imported only when a model needs it."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, some, temporary_writes
from edge_pad_converter._model_files import safety
from edge_pad_converter._model_files.attempts import converting, library, loading
from edge_pad_converter._model_files.keras_configs import application_layers, in_float32, rescales, with_modules
from edge_pad_converter._model_files.stated import ModelFile

KERAS_MEMBERS = ("config.json", "metadata.json", "model.weights.h5")
_HALF_TYPES = (14, 19)  # bfloat16 and float16, in TensorFlow's numbering
_GIVE_KERAS = "Give the .keras file instead (model.save('model.keras'))"


def _sample_shape(shapes: list[Any], outputs: int) -> list[int]:
    if len(shapes) != 1 or outputs != 1:
        raise EdgePadError(f"The model has {len(shapes)} inputs and {outputs} outputs. Give one with one of each.")
    shape = list(shapes[0])[1:]
    if None in shape:
        raise EdgePadError(f"The model's input shape {shape} is not fixed. Rebuild it on an Input of a fixed shape.")
    return shape


def to_tflite(model: Any, name: str) -> ModelFile:
    """At a batch size of 1, where shapes are static and LSTMs need no Flex ops."""
    log.info("Converting the model to TFLite")
    tf = library("tensorflow")
    keras = library("tf_keras" if any(c.__module__.startswith("tf_keras") for c in type(model).__mro__) else "keras")
    with converting():
        if not getattr(model, "inputs", None):
            raise EdgePadError(
                "The model has no input shape. Wrap it: x = keras.Input(shape); keras.Model(x, model(x))"
            )
        shape = _sample_shape([tensor.shape for tensor in model.inputs], len(model.outputs))
        dtype = tf.as_dtype(model.inputs[0].dtype)
        sample = keras.Input(shape, batch_size=1, dtype="float32" if dtype.is_floating else dtype.name)
        output = tf.nest.flatten(in_float32(keras, model)(sample, training=False))[0]
        single = in_float32(keras, keras.Model(sample, output))  # it may have taken on the global policy
        content = tf.lite.TFLiteConverter.from_keras_model(single).convert()
    return ModelFile(name, content, lambda tensor: np.asarray(single(tensor, training=False)), rescales(model))


def _load(path: Path, suffix: str, version: str, allow_code: bool, write: Callable[[Path], object]) -> ModelFile:
    """Keras goes by the file's name, so it gets a copy, which `write` makes."""
    keras = library("keras" if version[:1] >= "3" else "tf_keras")
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, f"model{suffix}")
        with loading(path):
            write(copy)
            known = application_layers(keras)
            model = keras.models.load_model(str(copy), known, compile=False, safe_mode=not allow_code)
    return to_tflite(model, path.name)


def from_h5(path: Path, allow_code: bool) -> ModelFile:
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


def from_keras(path: Path, archive: zipfile.ZipFile | None, allow_code: bool) -> ModelFile:
    """Without an `archive`, `path` is the folder of a .keras file that was unzipped, or saved with zipped=False."""
    read = archive.read if archive else lambda name: (path / name).read_bytes()
    with loading(path):
        version = str(json.loads(read("metadata.json"))["keras_version"])
        if not allow_code:
            safety.check_config(read("config.json"))

    def zip_up(copy: Path) -> None:
        with zipfile.ZipFile(copy, "w", strict_timestamps=False) as target:
            for file in [*(path / name for name in KERAS_MEMBERS), *path.glob("assets/**/*")]:
                target.write(file, file.relative_to(path))

    return _load(path, ".keras", version, allow_code, (lambda copy: shutil.copyfile(path, copy)) if archive else zip_up)


def _messages(module: str, name: str, path: Path) -> Any:
    return getattr(library(module), name).FromString(path.read_bytes())


def _nodes(graph: Any) -> list[Any]:
    return [*graph.node, *(node for function in graph.library.function for node in function.node_def)]


def _what_export_froze(function: Any) -> str | None:
    """An export fixes choices that the Keras model leaves open."""
    nodes = _nodes(function.graph.as_graph_def())
    paths = [node.name.split("/")[:-1] for node in nodes if "Random" in node.op or node.op == "AssignVariableOp"]
    layers = [next((part for part in path if "random" in part.lower()), path[-1]) for path in paths if path]
    if any("Random" in node.op for node in nodes):
        return (
            f"its export holds a random layer that is still active ({some(dict.fromkeys(layers), 3)}), as for "
            f"augmentation. {_GIVE_KERAS}, where such layers are turned off."
        )
    if any("T" in node.attr and node.attr["T"].type in _HALF_TYPES for node in nodes):
        return f"it was exported in mixed precision. {_GIVE_KERAS}, which is converted in float32."
    if any(node.op.startswith("TensorList") for node in nodes):
        return f"its loops were exported for any batch size, which needs Flex ops. {_GIVE_KERAS}."
    return None


def _keras_descriptions(folder: Path, saved: Any) -> list[str]:
    descriptions = [node.user_object.metadata for meta in saved.meta_graphs for node in meta.object_graph_def.nodes]
    if (extra := folder / "keras_metadata.pb").exists():
        nodes = _messages("tf_keras.protobuf.saved_metadata_pb2", "SavedMetadata", extra).nodes
        descriptions += [node.metadata for node in nodes]
    return list(filter(None, descriptions))


def _from_signature(folder: Path) -> ModelFile:
    tf = library("tensorflow")
    with loading(folder):
        loaded = tf.saved_model.load(str(folder))
        serve = loaded.signatures["serving_default"]
        specs = serve.structured_input_signature[1]
    shape = _sample_shape([spec.shape for spec in specs.values()], len(serve.structured_outputs))
    ((name, spec),) = specs.items()

    def single(tensor: Any) -> Any:
        return tf.nest.flatten(serve(**{name: tf.convert_to_tensor(tensor)}))[0]

    with converting(lambda: _what_export_froze(serve)):
        function = tf.function(single).get_concrete_function(tf.TensorSpec([1, *shape], spec.dtype))
        content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    return ModelFile(folder.name, content, lambda tensor, keep=loaded: np.asarray(single(tensor)))  # type: ignore[misc]


def from_saved_model(folder: Path, allow_code: bool) -> ModelFile:
    with loading(folder):
        saved = _messages("tensorflow.core.protobuf.saved_model_pb2", "SavedModel", folder / "saved_model.pb")
        descriptions = _keras_descriptions(folder, saved)
        if not allow_code:
            safety.check_ops({node.op for meta in saved.meta_graphs for node in _nodes(meta.graph_def)})
            for description in descriptions:
                safety.check_config(description)
    if not descriptions:
        return _from_signature(folder)
    keras = library("tf_keras")  # Keras 2 wrote it, and only Keras 2 restores it with its optimizer's slots
    with loading(folder):
        model = keras.models.load_model(str(folder), application_layers(keras), compile=False)
    return to_tflite(model, folder.name)
