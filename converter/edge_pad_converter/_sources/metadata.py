"""Labels and normalisation that Model Maker and similar tools put inside a .tflite."""

import io
import struct
import zipfile
import zlib

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import number_types
from flatbuffers.table import Table

from edge_pad._base import log
from edge_pad._data import MAX_LABELS_BYTES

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


def _labels(content: bytes, tensor: Table) -> bytes | None:
    for file in _children(tensor, _FILES)[:1]:  # further files hold translations
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.open(file.String(file.Pos + _field(file, 0)).decode()).read(MAX_LABELS_BYTES)
    return None


def read(content: bytes) -> tuple[bytes | None, Normalisation | None]:
    """The labels file, and (mean, std), as far as the model holds them."""
    labels = normalisation = None
    try:
        model = schema.Model.GetRootAs(content)
        for entry in map(model.Metadata, range(min(model.MetadataLength(), 64))):
            if entry.Name() == b"TFLITE_METADATA":
                data = model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
                graph = _children(Table(data, struct.unpack_from("<I", data)[0]), _SUBGRAPHS)[0]
                normalisation = next(map(_normalisation, _children(graph, _INPUTS)), None)
                labels = next((_labels(content, tensor) for tensor in _children(graph, _OUTPUTS)), None)
    except (struct.error, zlib.error, zipfile.BadZipFile, LookupError, ValueError, TypeError, AttributeError) as error:
        log.warning(f"Some of the model's metadata cannot be read, and is ignored ({error}).")
    return labels, normalisation
