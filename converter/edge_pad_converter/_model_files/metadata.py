"""Labels and normalisation that Model Maker, Ultralytics and similar tools put inside a .tflite."""

import contextlib
import io
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_pad._base import log
from edge_pad._datasets import MAX_LABELS_BYTES
from edge_pad._families import FlatTable, standard_metadata
from edge_pad_converter._model_files.stated import Normalisation

STANDARD = "the model's TFLite metadata"

# Numbers of fields, and of kinds of step and of file, in TFLite Support's metadata_schema.fbs.
_INPUTS, _OUTPUTS, _STEPS, _FILES = 2, 3, 4, 6
_NORMALISING, _CALIBRATING, _CALIBRATION_FILE = 1, 2, 4
_MOST_FILES = 8


class Calibration(NamedTuple):
    transform: int
    default: float  # the score of a class that has no curve
    table: bytes  # a line for each class


def _parts(content: bytes, side: int, field: int) -> list[FlatTable]:
    """The steps or the files of all inputs, or of all outputs."""
    graph = standard_metadata(content)
    return [part for tensor in graph.children(side) for part in tensor.children(field)] if graph else []


def _file_name(content: bytes, of_calibration: bool) -> str | None:
    """Of the first such file that goes with an output. Further ones hold translations."""
    files = _parts(content, _OUTPUTS, _FILES)
    return next((f.data(0).decode() for f in files if (f.number(2, "B") == _CALIBRATION_FILE) == of_calibration), None)


def calibration(content: bytes) -> Calibration | None:
    with contextlib.suppress(struct.error, IndexError, UnicodeDecodeError):  # `read` tells of damage
        for step in _parts(content, _OUTPUTS, _STEPS):
            if step.number(0, "B") == _CALIBRATING:
                table = appended_files(content).get(_file_name(content, of_calibration=True) or "", b"")
                return Calibration(step.child(1).number(0, "B"), step.child(1).number(1, "f"), table)
    return None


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
        name = _file_name(content, of_calibration=False)
        for step in _parts(content, _INPUTS, _STEPS):
            if step.number(0, "B") == _NORMALISING:
                mean, std = (tuple(np.frombuffer(step.child(1).data(field, 4), "<f4").tolist()) for field in (0, 1))
                normalisation = mean, std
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
