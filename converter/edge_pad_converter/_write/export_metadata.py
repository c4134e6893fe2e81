"""What an exported file says about itself: names, signatures, labels and the preprocessing that it needs."""

import io
import json
import struct
import zipfile
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad._datasets import parse_labels
from edge_pad._families import FlatTable
from edge_pad._format import MAX_BYTES, Input
from edge_pad._input import picture_input
from edge_pad_converter._graph import made
from edge_pad_converter._model_files import metadata

_STANDARD = b"TFLITE_METADATA"
_LABELS, _PREPROCESSING = "labels.txt", "preprocessing.json"
_TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items() if not name.startswith("_")}

# Numbers from TFLite Support's metadata_schema.fbs, for which LiteRT ships no writer.
_CREDITS = (0, 1, 2, 4, 5)  # the model's name, description, version, author and licence
_FEATURE, _IMAGE = 1, 2
_COLOUR_SPACES = {"rgb": 1, "grey": 2, "bgr": 0}
_NORMALISATION, _AXIS_LABELS = 1, 2


def carry_over_names(original: schema.ModelT, model: schema.ModelT) -> None:
    """The names and signatures by which programs know the original."""
    old, new = original.subgraphs[0], model.subgraphs[0]
    names = [old.tensors[old.inputs[0]].name, old.tensors[old.outputs[0]].name, b"edge_pad_exit", b"edge_pad_novelty"]
    for index, name in zip([*new.inputs, *new.outputs], names, strict=False):
        new.tensors[index].name = name
    new.name, model.description = old.name, original.description
    model.signatureDefs = [signature for signature in original.signatureDefs or [] if signature.subgraphIndex == 0]
    for signature in model.signatureDefs:
        signature.inputs[0].tensorIndex = new.inputs[0]
        keys = [signature.outputs[0].name, *names[2:]]
        pairs = zip(keys, new.outputs, strict=False)
        signature.outputs = [made(schema.TensorMapT, name=key, tensorIndex=index) for key, index in pairs]
    model.metadata = []
    for entry in original.metadata or []:
        if entry.name != b"OfflineMemoryAllocation":  # it describes tensors that have moved
            model.metadata.append(made(schema.MetadataT, name=entry.name, buffer=len(model.buffers)))
            model.buffers.append(original.buffers[entry.buffer])


def preprocessing(spec: Input, original: schema.ModelT) -> dict[str, Any]:
    """From a sample, or a picture of 8-bit pixels, to the input tensor. The keys stand in the order of the steps."""
    main = original.subgraphs[0]
    tensor, spec = main.tensors[main.inputs[0]], picture_input(spec)
    stored = tensor.quantization
    quantized = tensor.type != schema.TensorType.FLOAT32 and stored is not None and stored.scale is not None
    colours = "grey" if spec.shape[2:] != (3,) else "bgr" if spec.bgr else "rgb"
    return {
        "shape": list(spec.shape),
        "resize": spec.resize,
        "crop_share": spec.crop_share,
        "filter": spec.filter if spec.resize else None,
        "colours": colours if spec.resize else None,
        "mean": list(spec.mean),
        "std": list(spec.std),
        "channels_first": spec.channels_first,
        "scale": float(stored.scale[0]) if quantized else None,
        "zero_point": int(stored.zeroPoint[0]) if quantized else None,
        "type": _TYPE_NAMES[tensor.type],
    }


def _still_holds(original: bytes, needs: dict[str, Any], labels: Sequence[str]) -> bool:
    """Does the original's own metadata give these labels and this normalisation?"""
    names, normalisation = metadata.read(original)
    if normalisation is None:
        return False
    try:
        same_labels = names is None or parse_labels(names, "the metadata", len(labels)) == list(labels)
        return same_labels and all(map(np.allclose, normalisation, (needs["mean"], needs["std"])))
    except (EdgePadError, ValueError):
        return False


def _credits(data: bytes) -> dict[int, bytes]:
    try:
        return {field: text for field in _CREDITS if (text := FlatTable(data).data(field))}
    except struct.error:
        return {}


def _standard(needs: dict[str, Any], outputs: int, credits: dict[int, bytes]) -> bytes:
    """The metadata that TFLite's own tools read."""
    builder = flatbuffers.Builder(1024)

    def table(children: dict[int, int], small: dict[int, int] | None = None) -> int:
        builder.StartObject(8)
        for field, offset in children.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, value in (small or {}).items():
            builder.PrependUint8Slot(field, value, 0)
        return builder.EndObject()

    def vector(*offsets: int) -> int:
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def features() -> int:
        return table({1: table({})}, {0: _FEATURE})

    text = builder.CreateString
    mean, std = (builder.CreateNumpyVector(x) for x in np.array(np.broadcast_arrays(needs["mean"], needs["std"]), "f4"))
    unit = table({1: table({0: mean, 1: std})}, {0: _NORMALISATION})
    colours = needs["colours"]
    content = table({1: table({}, {0: _COLOUR_SPACES[colours]})}, {0: _IMAGE}) if colours else features()
    sample = table({0: text("sample"), 1: text(f"See {_PREPROCESSING}."), 3: content, 4: vector(unit)})
    scores = table({0: text("scores"), 3: features(), 6: vector(table({0: text(_LABELS)}, {2: _AXIS_LABELS}))})
    extras = [table({0: text(name), 3: features()}) for name in ("edge_pad_exit", "edge_pad_novelty")[: outputs - 1]]
    graph = table({2: vector(sample), 3: vector(scores, *extras)})
    strings = {field: text(value) for field, value in credits.items()}
    builder.Finish(table({**strings, 3: vector(graph), 7: text("1.0.0")}), b"M001")
    return bytes(builder.Output())


def _files_of(original: bytes) -> dict[str, bytes]:
    if not zipfile.is_zipfile(io.BytesIO(original)):
        return {}
    with zipfile.ZipFile(io.BytesIO(original)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise EdgePadError(f"The files inside the model unpack to more than the limit of {MAX_BYTES >> 20} MB.")
        return {name: archive.read(name) for name in archive.namelist()}


def write_metadata(
    original: bytes, model: schema.ModelT, needs: dict[str, Any], labels: Sequence[str], same_outputs: bool
) -> dict[str, bytes]:
    """Give `model` standard metadata, unless the original's still holds. Returns the files that go with it."""
    names = {_LABELS: "".join(f"{' '.join(label.splitlines())}\n" for label in labels).encode()}
    steps = {_PREPROCESSING: json.dumps(needs, indent=2).encode()}
    if same_outputs and _still_holds(original, needs, labels):
        return {**names, **_files_of(original), **steps}
    old = [model.buffers[entry.buffer].data for entry in model.metadata if entry.name == _STANDARD]
    credits = _credits(bytes(old[0])) if old and old[0] is not None else {}
    data = _standard(needs, len(model.subgraphs[0].outputs), credits)
    model.metadata = [entry for entry in model.metadata if entry.name != _STANDARD]
    model.metadata.append(made(schema.MetadataT, name=_STANDARD, buffer=len(model.buffers)))
    model.buffers.append(made(schema.BufferT, data=np.frombuffer(data, np.uint8)))
    return {**_files_of(original), **names, **steps}


def with_files(content: bytes, files: dict[str, bytes]) -> bytes:
    """TFLite's convention for such files is a zip appended to the flatbuffer."""
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()
