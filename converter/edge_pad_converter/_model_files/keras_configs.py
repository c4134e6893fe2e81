"""Repairs to a Keras model's description, for stock models that Keras cannot load, or TFLite cannot convert."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_pad_converter._model_files.attempts import library

# Layers that keras.applications defines for its own models, and does not register.
APPLICATION_LAYERS = {
    "LayerScale": "convnext",
    "StochasticDepth": "convnext",
    "CustomScaleLayer": "inception_resnet_v2",
}

_OP_MODULES = ("numpy", "nn", "math", "image", "core", "linalg")
_PASSES_PIXELS = re.compile(r"InputLayer|Random\w+|Resizing|CenterCrop|Cast|Permute|Reshape")
_HALF = re.compile(r"(mixed_)?b?float16")


def dicts_in(config: Any, skipped_keys: tuple[str, ...] = ()) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += [value for key, value in item.items() if key not in skipped_keys]
        elif isinstance(item, list | tuple):
            pending += item


def application_layers(keras: Any) -> dict[str, Any]:
    modules = {name: library(f"{keras.__name__}.src.applications.{part}") for name, part in APPLICATION_LAYERS.items()}
    return {name: getattr(module, name) for name, module in modules.items()}


def _spell_out_ellipsis(tensor: dict[str, Any], key: Any = None) -> None:
    """x[..., 2] becomes x[:, :, :, 2], since the loader decodes an ellipsis twice."""
    ellipsis = {"class_name": "__ellipsis__", "config": {}}
    if isinstance(key, list) and ellipsis in key:
        whole_axis = {"class_name": "__slice__", "config": dict.fromkeys(("start", "stop", "step"))}
        count, at = len(tensor["config"]["shape"]) - (len(key) - key.count(None) - 1), key.index(ellipsis)
        key[at : at + 1] = [whole_axis] * count


def with_modules(text: str | bytes) -> str:
    """For a Keras 3 .h5, which does not say where each class comes from.

    Its loader then looks for plain arithmetic (x / 127.5, x + 3) among the layers, and drops a list of axes. Given a
    module, it reads the entry as it would from a .keras file.
    """
    config = json.loads(text)
    modules = [library(f"keras.src.ops.{name}") for name in _OP_MODULES]
    operation = library("keras").Operation
    for entry in dicts_in(config):
        name, own = entry.get("class_name"), entry.get("config")
        if "inbound_nodes" in entry and isinstance(own, dict) and "trainable" not in own and "batch_shape" not in own:
            classes = [getattr(module, str(name), None) for module in modules]
            if found := next((c for c in classes if isinstance(c, type) and issubclass(c, operation)), None):
                entry |= {"module": found.__module__, "registered_name": name}
        elif name and isinstance(own, dict) and "trainable" in own and isinstance(own.get("axis"), list | dict):
            entry |= {"module": "keras.layers", "registered_name": None}
        if name == "GetItem":
            for node in entry.get("inbound_nodes", ()):
                _spell_out_ellipsis(*node["args"])
    return json.dumps(config)


def _layers(model: Any) -> list[Any]:
    return [model, *(layer for own in getattr(model, "layers", ()) for layer in _layers(own))]


def rescales(model: Any) -> bool:
    """Does the model start by scaling down pixels from 0 to 255? The .tflite may have that folded into its weights."""
    for step in getattr(model, "operations", None) or model.layers:
        kind = type(step).__name__
        if hasattr(step, "layers"):
            if any(not _PASSES_PIXELS.fullmatch(type(layer).__name__) for layer in step.layers):
                return rescales(step)
        elif not _PASSES_PIXELS.fullmatch(kind):
            is_small = kind == "Rescaling" and np.max(step.scale) < 1 / 40
            return bool(is_small or kind == "TrueDivide" or getattr(step, "symbol", None) == "math.truediv")
    return False


def in_float32(keras: Any, model: Any) -> Any:
    """The model, or a copy if it computes in 16 bits, for which TFLite has no kernels. The weights stay as they are."""
    layers = _layers(model)
    if not any(_HALF.fullmatch(str(layer.compute_dtype)) for layer in layers):
        return model
    config = keras.saving.serialize_keras_object(model)
    for entry in dicts_in(config):
        is_policy = str(entry.get("class_name")).endswith("Policy")
        holder, key = (entry["config"], "name") if is_policy else (entry, "dtype")
        if isinstance(holder.get(key), str) and _HALF.fullmatch(holder[key]):
            holder[key] = "float32"
    classes = {type(layer).__name__: type(layer) for layer in layers if type(layer).__name__ not in vars(keras.layers)}
    policy = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy("float32")
    try:
        # Any code in the description comes from a model that is already running in this process.
        copy = keras.saving.deserialize_keras_object(config, custom_objects=classes, safe_mode=False)
    finally:
        keras.mixed_precision.set_global_policy(policy)
    pairs = zip(model.get_weights(), copy.get_weights(), strict=True)
    copy.set_weights([weights.astype(own.dtype) for weights, own in pairs])
    for layer in _layers(copy):
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()  # it keeps a copy of its weights
    return copy
