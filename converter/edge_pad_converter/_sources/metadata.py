"""Labels and normalisation that Model Maker, Ultralytics and similar tools put inside a .tflite."""

import contextlib
import io
import re
import struct
import zipfile
from collections.abc import Iterator

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import number_types
from flatbuffers.table import Table

from edge_pad._base import log
from edge_pad._datasets import MAX_LABELS_BYTES

Normalisation = tuple[tuple[float, ...], tuple[float, ...]]

# Field numbers in TFLite Support's metadata_schema.fbs, for which LiteRT ships no reader.
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_NORMALISATION = 1


def _field(table: Table, number: int) -> int:
    return table.Offset(4 + 2 * number)


def _children(table: Table, number: int) -> list[Table]:
    if not (field := _field(table, number)):
        return []
    start, count = table.Vector(field), min(table.VectorLen(field), 64)
    return [Table(table.Bytes, table.Indirect(start + 4 * index)) for index in range(count)]


def _normalisation(tensor: Table) -> Normalisation | None:
    for unit in _children(tensor, _PROCESS_UNITS):
        if _field(unit, 0) and unit.Bytes[unit.Pos + _field(unit, 0)] == _NORMALISATION:
            options = Table(unit.Bytes, unit.Indirect(unit.Pos + _field(unit, 1)))
            mean, std = (options.GetVectorAsNumpy(number_types.Float32Flags, _field(options, n)) for n in (0, 1))
            return tuple(mean.tolist()), tuple(std.tolist())
    return None


def _labels_name(tensor: Table) -> str | None:
    """Further files hold translations."""
    return next((file.String(file.Pos + _field(file, 0)).decode() for file in _children(tensor, _FILES)), None)


def _described(content: bytes) -> tuple[str | None, Normalisation | None]:
    model = schema.Model.GetRootAs(content)
    for entry in map(model.Metadata, range(min(model.MetadataLength(), 64))):
        if entry.Name() == b"TFLITE_METADATA":
            data = model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
            graph = _children(Table(data, struct.unpack_from("<I", data)[0]), _SUBGRAPHS)[0]
            normalisation = next(map(_normalisation, _children(graph, _INPUTS)), None)
            return next(map(_labels_name, _children(graph, _OUTPUTS)), None), normalisation
    return None, None


def _appended_labels(content: bytes, name: str | None) -> bytes | None:
    """Files are appended to a model as a zip. Ultralytics puts its names into one that no metadata points to."""
    if name is None and not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if name is not None:
            return archive.open(name).read(MAX_LABELS_BYTES)
        for member in archive.namelist()[:8]:
            text = archive.open(member).read(MAX_LABELS_BYTES)
            if re.search(r"label|class", member, re.IGNORECASE) or re.search(rb"""\bnames['"]? *:""", text):
                return text
    return None


def read(content: bytes) -> tuple[bytes | None, Normalisation | None]:
    """The labels file, and (mean, std), as far as the model holds them."""
    labels = name = normalisation = None
    with _ignoring_damage():
        name, normalisation = _described(content)
    with _ignoring_damage():
        labels = _appended_labels(content, name)
    return labels, normalisation


@contextlib.contextmanager
def _ignoring_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the flatbuffer reader checks nothing, and fails in any way
        log.warning(f"Some of the model's metadata cannot be read, and is ignored ({error}).")
