"""Keras 2 and Keras 3 models and SavedModels, to TFLite. This is the only module that imports TensorFlow."""

import contextlib
import importlib
import io
import json
import logging
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad_converter._sources import safety

Converted = tuple[bytes, Callable[[np.ndarray], np.ndarray]]


def _library(name: str) -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise EdgePadError(
            f'Keras models need the convert extra ({error}). In the project\'s folder, run: pip install ".[convert]"'
        ) from error


@contextlib.contextmanager
def _attempt(problem: str, remedy: str) -> Iterator[None]:
    """TensorFlow raises every kind of exception for a bad file, and chatters on stdout, which is for results."""
    loggers = [logging.getLogger(name) for name in ("tensorflow", "absl")]
    states = [logger.disabled for logger in loggers]
    try:
        for logger in loggers:
            logger.disabled = True
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except EdgePadError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise EdgePadError(f"{problem}: {cause[:300] or type(error).__name__}\n{remedy}") from error
    finally:
        for logger, state in zip(loggers, states, strict=True):
            logger.disabled = state


def _loading(path: Path) -> contextlib.AbstractContextManager[None]:
    remedy = "If it has custom layers, load it yourself and pass the model to edge_pad_converter.convert."
    return _attempt(f"{path.name} cannot be loaded", remedy)


def _converting() -> contextlib.AbstractContextManager[None]:
    return _attempt("The model cannot be converted to TFLite", "Use layers that TFLite's built-in ops cover.")


def _sample_shape(shapes: list[Any], outputs: int) -> list[int]:
    if len(shapes) != 1 or outputs != 1:
        raise EdgePadError(f"The model has {len(shapes)} inputs and {outputs} outputs. Give one with one of each.")
    shape = list(shapes[0])[1:]
    if None in shape:
        raise EdgePadError(f"The model's input shape {shape} is not fixed. Rebuild it on an Input of a fixed shape.")
    return shape


def to_tflite(model: Any) -> Converted:
    """At a batch size of 1, where shapes are static and LSTMs need no Flex ops."""
    log.info("Converting the model to TFLite")
    tf = _library("tensorflow")
    keras = _library("tf_keras" if any(c.__module__.startswith("tf_keras") for c in type(model).__mro__) else "keras")
    with _converting():
        if not getattr(model, "inputs", None):
            raise EdgePadError(
                "The model has no input shape. Wrap it: x = keras.Input(shape); keras.Model(x, model(x))"
            )
        shape = _sample_shape([tensor.shape for tensor in model.inputs], len(model.outputs))
        sample = keras.Input(shape, batch_size=1, dtype=model.inputs[0].dtype)
        single = keras.Model(sample, tf.nest.flatten(model(sample, training=False))[0])
        content = tf.lite.TFLiteConverter.from_keras_model(single).convert()
    return content, lambda tensor: np.asarray(single(tensor, training=False))


def _load(path: Path, suffix: str, version: str, allow_code: bool) -> Converted:
    keras = _library("keras" if version[:1] >= "3" else "tf_keras")
    with _loading(path), tempfile.TemporaryDirectory() as folder:
        link = Path(folder, f"model{suffix}")  # Keras goes by the file's name
        link.write_bytes(path.read_bytes())
        model = keras.models.load_model(str(link), compile=False, safe_mode=not allow_code)
    return to_tflite(model)


def from_h5(path: Path, allow_code: bool) -> Converted:
    with _loading(path), _library("h5py").File(path, "r") as file:
        config, version = file.attrs.get("model_config"), file.attrs.get("keras_version", "2")
    if config is None:
        raise EdgePadError(f"{path.name} holds weights but no architecture. Save it with model.save('model.keras').")
    if not allow_code:
        safety.check_config(config)
    return _load(path, ".h5", version.decode() if isinstance(version, bytes) else str(version), allow_code)


def from_keras(path: Path, archive: zipfile.ZipFile, allow_code: bool) -> Converted:
    with _loading(path):
        version = str(json.loads(archive.read("metadata.json"))["keras_version"])
        if not allow_code:
            safety.check_config(archive.read("config.json"))
    return _load(path, ".keras", version, allow_code)


def _messages(module: str, name: str, path: Path) -> Any:
    return getattr(_library(module), name).FromString(path.read_bytes())


def from_saved_model(folder: Path, allow_code: bool) -> Converted:
    tf = _library("tensorflow")
    with _loading(folder):
        saved = _messages("tensorflow.core.protobuf.saved_model_pb2", "SavedModel", folder / "saved_model.pb")
        descriptions = [node.user_object.metadata for g in saved.meta_graphs for node in g.object_graph_def.nodes]
        if (extra := folder / "keras_metadata.pb").exists():
            nodes = _messages("tf_keras.protobuf.saved_metadata_pb2", "SavedMetadata", extra).nodes
            descriptions += [node.metadata for node in nodes]
        if not allow_code:
            for graph in (meta.graph_def for meta in saved.meta_graphs):
                functions = graph.library.function
                safety.check_ops(
                    {node.op for nodes in (graph.node, *(f.node_def for f in functions)) for node in nodes}
                )
            for description in filter(None, descriptions):
                safety.check_config(description)
        if any(descriptions):  # Keras 2 wrote it, and only Keras 2 restores it with its optimizer's slots
            return to_tflite(_library("tf_keras").models.load_model(str(folder), compile=False))
        loaded = tf.saved_model.load(str(folder))
        serve = loaded.signatures["serving_default"]
        specs = serve.structured_input_signature[1]
    shape = _sample_shape([spec.shape for spec in specs.values()], len(serve.structured_outputs))
    ((name, spec),) = specs.items()

    def single(tensor: Any) -> Any:
        return tf.nest.flatten(serve(**{name: tf.convert_to_tensor(tensor)}))[0]

    with _converting():
        function = tf.function(single).get_concrete_function(tf.TensorSpec([1, *shape], spec.dtype))
        content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    return content, lambda tensor, keep=loaded: np.asarray(single(tensor))  # type: ignore[misc]
