"""ONNX files: their weights, their metadata, and a Keras or TFLite model turned into one."""

import json
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, log, temporary_writes
from edge_pad._engine import onnx_library
from edge_pad_converter._model_files import onnx_forms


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
    for tensor in onnx_forms.parts_of(model, "TensorProto"):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            files |= {path.parent / entry.value for entry in tensor.external_data if entry.key == "location"}
            room -= _read_weights(tensor, path, room)
    try:
        about = {entry.key.lower(): entry.value for entry in model.metadata_props}
        classes, content = onnx_forms.class_labels(model), onnx_forms.plain(model).SerializeToString()
    except EdgePadError:
        raise
    except (ValueError, TypeError, KeyError) as error:  # a tensor whose data does not fit its type or shape
        raise EdgePadError(f"{path} is a damaged ONNX model ({error}). Export or download it again.") from error
    if classes:
        onnx_forms.check_label_output(content, classes)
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
