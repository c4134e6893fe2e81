"""ONNX files, with their weights and metadata, and a TFLite model turned into one.

The converter knows one form: float32, a recent opset, fixed shapes, and outputs that are tensors.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, some, temporary_writes
from edge_pad._engine import onnx_library, open_session, session_options

_OLDEST_OPSET = 11  # previews add ops that came with it
_UPGRADED_OPSET, _UPGRADED_IR = 13, 7
_STANDARD_DOMAINS = ("", "ai.onnx")
_PROBES = (0.1, 1, 10, 100) * 4  # the spreads of random rows, since the features' own are not known


def _parts_of(message: Any, kind: str) -> Iterator[Any]:
    """Every message of one kind, wherever it is nested: among the weights, in attributes, branches and functions."""
    if message.DESCRIPTOR.name == kind:
        yield message
    if message.DESCRIPTOR.name != "TensorProto":  # listing its fields would copy its data
        for field, value in message.ListFields():
            if field.message_type:
                for inner in [value] if hasattr(value, "DESCRIPTOR") else value:
                    yield from _parts_of(inner, kind)


def _class_labels(model: Any) -> list[str]:
    """scikit-learn's exporter, and those built on it, keep them in an op or in a table for the label output."""
    onnx = onnx_library("onnx")
    lookups = {node.input[0] for node in model.graph.node if node.op_type == "ArrayFeatureExtractor" and node.input}
    lists = [onnx.numpy_helper.to_array(t).tolist() for t in model.graph.initializer if t.name in lookups & {"classes"}]
    for node in reversed(model.graph.node):
        lists += [[*own.strings, *own.ints] for own in node.attribute if own.name.startswith("classlabels_")]
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in next(filter(None, lists), [])]


def _check_label_output(content: bytes, labels: list[str]) -> None:
    """The answer will be the class with the highest score, so that must be the one that the model itself names."""
    session = open_session(content, session_options())
    sources = session.get_inputs()
    if len(sources) != 1 or sources[0].type != "tensor(float)" or not all(type(n) is int for n in sources[0].shape[1:]):
        return  # it is refused later, or it is no model of rows
    rng, agreements = np.random.default_rng(0), []
    for spread in _PROBES:
        row = rng.normal(0, spread, (1, *sources[0].shape[1:])).astype(np.float32)
        try:
            outputs = [np.ravel(output) for output in session.run(None, {sources[0].name: row})]
        except Exception:  # whoever runs the model next explains it
            return
        named = [str(output[0]) for output in outputs if output.size == 1 and output.dtype.kind != "f"]
        scores = [output for output in outputs if output.size == len(labels) and output.dtype.kind == "f"]
        agreements += [labels[int(scores[0].argmax())] == named[0]] if named and scores else []
    if agreements and np.mean(agreements) < 0.5:
        raise EdgePadError(
            "The model's scores do not rank the classes as its label output does, as in scikit-learn's SVC with two "
            "classes. Train it with probability=True, and export it again."
        )


def _unzip_maps(model: Any) -> None:
    """A ZipMap turns the scores into a dictionary, as the model's last step."""
    onnx, outputs = onnx_library("onnx"), {output.name: output for output in model.graph.output}
    for node in [node for node in model.graph.node if node.op_type == "ZipMap" and set(node.output) <= set(outputs)]:
        for source, name in zip(node.input, node.output, strict=False):
            outputs[name].CopyFrom(onnx.helper.make_tensor_value_info(source, onnx.TensorProto.FLOAT, None))
        model.graph.node.remove(node)


def _widen_halves(model: Any) -> None:
    """Processors compute in float32 anyway. Every weight keeps its value."""
    onnx = onnx_library("onnx")
    halves, whole = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16), onnx.TensorProto.FLOAT
    for tensor in _parts_of(model, "TensorProto"):
        if tensor.data_type in halves:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("f4"), tensor.name))
    for kind in _parts_of(model, "Tensor"):
        kind.elem_type = whole if kind.elem_type in halves else kind.elem_type
    for attribute in _parts_of(model, "AttributeProto"):
        if attribute.name in ("to", "dtype") and attribute.i in halves:
            attribute.i = whole


def _upgraded(model: Any) -> Any:
    onnx = onnx_library("onnx")
    opset = max((entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS), default=0)
    if opset >= _OLDEST_OPSET:
        return model
    if any(node.domain in _STANDARD_DOMAINS for node in model.graph.node):
        try:
            model = onnx.version_converter.convert_version(model, _UPGRADED_OPSET)
        except Exception as error:  # the converter's exceptions come from C++, and share no base
            raise EdgePadError(
                f"The model has opset {opset}, and cannot be upgraded. Export it with opset {_OLDEST_OPSET} or newer."
            ) from error
    others = [(entry.domain, entry.version) for entry in model.opset_import if entry.domain not in _STANDARD_DOMAINS]
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in [("", _UPGRADED_OPSET), *others])
    model.ir_version = max(model.ir_version, _UPGRADED_IR)
    return model


def _plain(model: Any) -> Any:
    _unzip_maps(model)
    _widen_halves(model)
    return _upgraded(model)


def with_sigmoid(content: bytes) -> bytes:
    """A multi-label model of Hugging Face's gives logits, and leaves the sigmoid to its caller."""
    onnx = onnx_library("onnx")
    model = onnx.load_from_string(content)
    for output in model.graph.output:
        if output.name == "logits":
            output.name = "probabilities"
            model.graph.node.append(onnx.helper.make_node("Sigmoid", ["logits"], [output.name]))
    return model.SerializeToString()


def _read_weights(tensor: Any, path: Path, room: int) -> int:
    """Move one tensor's data in from its file, and return how many bytes that took."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    try:
        folder = path.parent.resolve()
        file = (folder / name).resolve()
        if not file.is_relative_to(folder):
            raise EdgePadError(
                f"{path.name} keeps weights in {name!r}, which lies outside its own folder, and is not read. Copy the "
                "model and its weights into one folder, as files and not as links."
            )
        if not file.is_file():
            raise EdgePadError(f"{path.name} keeps its weights in {name!r}, which is missing. Put that file beside it.")
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", file.stat().st_size - offset))
        if not 0 <= offset <= offset + length <= file.stat().st_size:
            raise EdgePadError(f"{name!r} is shorter than {path.name} says. Copy it again.")
        if length > room:
            raise EdgePadError(f"{path.name} and its weights are over the limit for a model. Give a smaller one.")
        with open(file, "rb") as weights:
            weights.seek(offset)
            tensor.raw_data = weights.read(length)
    except EdgePadError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise EdgePadError(f"The weights of {path.name} in {name!r} cannot be read: {error}") from error
    del tensor.external_data[:]
    tensor.ClearField("data_location")
    return length


def read_onnx(path: Path, content: bytes, most_bytes: int) -> tuple[bytes, dict[str, str], set[Path]]:
    """The model in plain form with all its weights inside, its metadata, and the files that the weights came from."""
    onnx = onnx_library("onnx")
    try:
        model = onnx.load_from_string(content)
    except onnx_library("google.protobuf.message").DecodeError as error:
        raise EdgePadError(f"{path} is not a whole ONNX model. Export or download it again.") from error
    room, files = most_bytes - len(content), set[Path]()
    for tensor in _parts_of(model, "TensorProto"):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            files |= {path.parent / entry.value for entry in tensor.external_data if entry.key == "location"}
            room -= _read_weights(tensor, path, room)
    try:
        about = {entry.key.lower(): entry.value for entry in model.metadata_props}
        classes, content = _class_labels(model), _plain(model).SerializeToString()
    except EdgePadError:
        raise
    except (ValueError, TypeError, KeyError) as error:  # a tensor whose data does not fit its type or shape
        raise EdgePadError(f"{path} is a damaged ONNX model ({error}). Export or download it again.") from error
    if classes:
        _check_label_output(content, classes)
    if classes != [str(number) for number in range(len(classes))]:  # mere numbers leave the naming to others
        about.setdefault("classes", json.dumps(classes))
    return content, about, files


def from_tflite(content: bytes) -> bytes:
    """tf2onnx sets up logging and TensorFlow for its whole process, so it gets one of its own."""
    if not (find_spec("tf2onnx") and find_spec("tensorflow")):
        raise EdgePadError('--engine onnx needs two extras. In the project\'s folder: pip install ".[convert,onnx]"')
    log.info("Converting the model to ONNX")
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "model.tflite"), Path(folder, "model.onnx")
        source.write_bytes(content)
        words = ["--tflite", str(source), "--output", str(target), "--opset", "17"]
        child = subprocess.run([sys.executable, "-m", "tf2onnx.convert", *words], capture_output=True, errors="replace")
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2][:300]
            raise EdgePadError(f"The model cannot be converted to ONNX, so leave out --engine. {cause}")
        return target.read_bytes()


def _fix_input(model: Any, picture_size: Callable[[], tuple[int, int]]) -> None:
    dims = model.graph.input[0].type.tensor_type.shape.dim
    shape = [max(size.dim_value, 0) for size in dims]  # zero where it is free
    if len(shape) == 4 and shape[1:] == [0, 0, 0]:  # as Hugging Face exports; the first convolution knows the channels
        first = next((node for node in model.graph.node if node.op_type == "Conv"), None)
        weights = [t.dims for t in model.graph.initializer if first and t.name in first.input[1:2]]
        shape[1] = next((dims[1] for dims in weights if len(dims) == 4 and dims[1] <= 4), 3)
    free = [axis for axis, size in enumerate(shape) if axis and not size]
    if len(shape) == 4 and free in ([2, 3], [1, 2]):
        shape[free[0]], shape[free[1]] = picture_size()
    if len(shape) < 2 or shape[0] > 1 or not all(shape[1:]):
        raise EdgePadError(
            f"The model's input has the shape {[size.dim_value or size.dim_param or '?' for size in dims]}. Export it "
            "with a batch size that is 1 or free. Of the other sizes, only a picture's height and width may be free."
        )
    for size, value in zip(dims, [1, *shape[1:]], strict=True):
        size.dim_value = value


def _forget_shape(output: Any) -> None:
    if output.type.HasField("tensor_type"):
        output.type.tensor_type.ClearField("shape")


def settled_onnx(content: bytes, picture_size: Callable[[], tuple[int, int]]) -> bytes:
    """With one fixed shape, no shape arithmetic and standard ops alone. `picture_size` is asked if that is open."""
    onnx, onnxruntime = onnx_library("onnx"), onnx_library("onnxruntime")
    model = onnx.load_from_string(content)
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    for entry in [entry for entry in graph.input if entry.name in weights]:  # old exporters list the weights too
        graph.input.remove(entry)
    model.ir_version = max(model.ir_version, 4)
    if len(graph.input) != 1 or not graph.output:
        raise EdgePadError(
            f"The model has {len(graph.input)} inputs ({some(entry.name for entry in graph.input)}) and "
            f"{len(graph.output)} outputs. Export it with one input, which holds the whole sample."
        )
    _fix_input(model, picture_size)
    del graph.value_info[:]
    for output in graph.output:
        _forget_shape(output)
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        options = session_options()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "settled.onnx"))
        shapes = [output.shape for output in open_session(model.SerializeToString(), options).get_outputs()]
        result = onnx.load(options.optimized_model_filepath, load_external_data=False)
    for output, shape in zip(result.graph.output, shapes, strict=True):
        if not all(isinstance(size, int) for size in shape):
            _forget_shape(output)
    del result.graph.value_info[:]
    # ONNX Runtime lists every domain that it knows, which an older one on the device would refuse.
    domains = {"", *(entry.domain for entry in model.opset_import), *(node.domain for node in result.graph.node)}
    for entry in [entry for entry in result.opset_import if entry.domain not in domains]:
        result.opset_import.remove(entry)
    return result.SerializeToString()
