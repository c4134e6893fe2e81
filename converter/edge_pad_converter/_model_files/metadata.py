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
from edge_pad_converter._model_files.stated import Normalisation

STANDARD = "the model's TFLite metadata"

# Field numbers in TFLite Support's metadata_schema.fbs, for which LiteRT ships no reader.
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_FILE_NAME, _FILE_TYPE = 0, 2
_NORMALISATION, _SCORE_CALIBRATION = 1, 4
_MOST_FILES = 8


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
    for file in _children(tensor, _FILES):
        if not _field(file, _FILE_TYPE) or file.Bytes[file.Pos + _field(file, _FILE_TYPE)] != _SCORE_CALIBRATION:
            return file.String(file.Pos + _field(file, _FILE_NAME)).decode()
    return None


def _described(content: bytes) -> tuple[str | None, Normalisation | None]:
    model = schema.Model.GetRootAs(content)
    for entry in map(model.Metadata, range(min(model.MetadataLength(), 64))):
        if entry.Name() == b"TFLITE_METADATA":
            data = model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
            graph = _children(Table(data, struct.unpack_from("<I", data)[0]), _SUBGRAPHS)[0]
            normalisation = next(map(_normalisation, _children(graph, _INPUTS)), None)
            return next(filter(None, map(_labels_name, _children(graph, _OUTPUTS))), None), normalisation
    return None, None


def appended_files(content: bytes) -> dict[str, bytes]:
    """Files are appended to a model as a zip."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with _ignoring_damage(), zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.open(name).read(MAX_LABELS_BYTES) for name in archive.namelist()[:_MOST_FILES]}
    return {}


def read(content: bytes) -> tuple[bytes | None, Normalisation | None]:
    """The labels file, and (mean, std), as far as the model holds them. Some exporters point to no labels file."""
    name = normalisation = None
    with _ignoring_damage():
        name, normalisation = _described(content)
    files = appended_files(content)
    for member, text in files.items():
        is_likely = re.search(r"label|class", member, re.IGNORECASE) or re.search(rb"""\bnames['"]? *:""", text)
        if member == name or (is_likely and name not in files):
            return text, normalisation
    return None, normalisation


@contextlib.contextmanager
def _ignoring_damage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the flatbuffer reader checks nothing, and fails in any way
        log.warning(f"Some of the model's metadata cannot be read, and is ignored ({error}).")
