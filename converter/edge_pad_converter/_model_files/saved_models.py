"""SavedModel folders, to TFLite."""

from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import some
from edge_pad_converter._model_files import safety
from edge_pad_converter._model_files.attempts import converting, library, loading
from edge_pad_converter._model_files.keras_configs import application_layers
from edge_pad_converter._model_files.keras_files import Converted, sample_shape, to_tflite

_HALF_TYPES = (14, 19)  # bfloat16 and float16, in TensorFlow's numbering
_GIVE_KERAS = "Give the .keras file instead (model.save('model.keras'))"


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


def _from_signature(folder: Path) -> Converted:
    tf = library("tensorflow")
    with loading(folder):
        loaded = tf.saved_model.load(str(folder))
        serve = loaded.signatures["serving_default"]
        specs = serve.structured_input_signature[1]
    shape = sample_shape([spec.shape for spec in specs.values()], len(serve.structured_outputs))
    ((name, spec),) = specs.items()

    def single(tensor: Any) -> Any:
        return tf.nest.flatten(serve(**{name: tf.convert_to_tensor(tensor)}))[0]

    with converting(lambda: _what_export_froze(serve)):
        function = tf.function(single).get_concrete_function(tf.TensorSpec([1, *shape], spec.dtype))
        content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    return Converted(content, lambda tensor, keep=loaded: np.asarray(single(tensor)))  # type: ignore[misc]


def from_saved_model(folder: Path, allow_code: bool) -> Converted:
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
    return to_tflite(model)
