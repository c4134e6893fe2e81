"""Asking every exporter's reader. A model's own file counts first, then the files beside it, then habits."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from edge_pad._base import EdgePadError
from edge_pad._datasets import MAX_LABELS_BYTES
from edge_pad._format import engine_of
from edge_pad_converter._model_files import metadata
from edge_pad_converter._model_files.calibration import calibrated
from edge_pad_converter._model_files.exports import hugging_face, services
from edge_pad_converter._model_files.exports.documents import as_text, is_flat, parse
from edge_pad_converter._model_files.exports.values import Document
from edge_pad_converter._model_files.stated import Fact, ModelFile, Stated, checked, merged

_INSIDE = "the model's metadata"
_METADATA_READERS = (services.ultralytics, services.onnx_image, hugging_face.plain_keys)
_FILE_READERS: dict[str, Callable[[Document], Document]] = {
    "preprocessor_config.json": hugging_face.preprocessor,
    "processor_config.json": hugging_face.processor,
    "metadata.yaml": services.ultralytics_file,
    "inference.yml": services.paddle,
    "inference_cls.yaml": services.paddle,
    "signature.json": services.lobe,
    "pipeline.json": services.mmdeploy,
    "config.json": hugging_face.model_config,
    "metadata.json": hugging_face.plain_keys,
}
_COMMON_NAMES = ("signature.json", "pipeline.json", "config.json", "metadata.json")  # other programs use them too
_FORMAT_FOLDERS = ("onnx", "tflite")  # in which Hugging Face keeps exports, below the files that describe them
_LABELS = r"(labels?|label[_-]?map|classes|class[_-]?(names|map|indices|labels))\.(txt|csv|json|pbtxt|yaml|names)"
_MOST_LABELS_FILES = 4
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)  # of a document in another shape


@dataclass(frozen=True)
class Surroundings:
    files: list[Path] = field(default_factory=list)  # the nearest first
    are_its_own: bool = False  # they came in one download with the model, or no other model lies among them


def files_near(model: Path) -> list[Path]:
    folders = [model, model / "assets", model.parent]
    folders += [model.parent.parent] if model.parent.name.lower() in _FORMAT_FOLDERS else []
    return [file for folder in folders for file in sorted(folder.glob("*"))]


def _readable(files: Iterator[Path]) -> list[Path]:
    usable = [file for file in dict.fromkeys(files) if os.path.isfile(file) and os.access(file, os.R_OK)]
    return [file for file in usable if file.stat().st_size <= MAX_LABELS_BYTES]


def _labels_files(files: list[Path], stem: str) -> list[Path]:
    """Those named after the model come first."""
    own = re.escape(stem)
    patterns = (rf"{own}[._-]?{_LABELS}|{own}\.(txt|names)", _LABELS, r"dict\.txt")
    found = (file for pattern in patterns for file in files if re.fullmatch(pattern, file.name, re.IGNORECASE))
    return _readable(found)[:_MOST_LABELS_FILES]


@dataclass
class _Collection:
    statements: list[Stated] = field(default_factory=list)
    names: list[Fact[bytes]] = field(default_factory=list)

    def add(self, values: Document, origin: str, is_sure: bool = True) -> None:
        if (names := values.get("names")) and is_flat(names):
            text = names if isinstance(names, str) else json.dumps(names)
            self.names.append(Fact(text.encode(), origin, is_sure=origin == _INSIDE))
        self.statements.append(checked({key: values[key] for key in values if key != "names"}, origin, is_sure))


def _from_tflite(content: bytes, found: _Collection) -> dict[str, str]:
    """Returns the metadata of Ultralytics, which is a file in the appended zip."""
    labels, normalisation = metadata.read(content)
    about: dict[str, str] = {}
    for name, text in metadata.appended_files(content).items():
        with suppress(*_FAULTS):
            if name == "preprocessing.json":
                found.add(services.edge_pad_export(parse(text, name)), _INSIDE)
            elif re.match(rb"""\s*\{.*\bnames['"] *:""", text, re.DOTALL):
                about = as_text(parse(text, name))
    with suppress(*_FAULTS):
        found.add({"normalisation": normalisation}, metadata.STANDARD)
    if labels and "names" not in about:
        found.names.append(Fact(labels, _INSIDE))
    return about


def _from_file(file: Path, found: _Collection, is_sure: bool) -> Document:
    try:
        document = parse(file.read_bytes(), file.name)
        found.add(_FILE_READERS[file.name.lower()](document), file.name, is_sure)
    except _FAULTS as error:
        if file.name.lower() in _COMMON_NAMES:
            return {}
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EdgePadError(
            f"{file.name}, beside the model, says what the model takes, but cannot be understood: {fault}. Export it "
            "again, or move it away and give --mean, --std and --resize."
        ) from error
    return document


def described(model: ModelFile, near: Surroundings) -> ModelFile:
    """With all that its export says about it."""
    name, content, about = model.name, model.content, model.about
    found = _Collection()
    if engine_of(content) == "litert":
        about = _from_tflite(content, found)
        if calibration := metadata.calibration(content):
            model = replace(model, content=calibrated(content, calibration))
    for reader in _METADATA_READERS:
        with suppress(*_FAULTS):  # metadata is free text, and another tool may mean something else by a key
            found.add(reader(about), _INSIDE)

    by_name = {file.name.lower(): file for file in reversed(near.files)}
    documents = _readable(by_name[name] for name in _FILE_READERS if name in by_name)
    for file in documents:
        document = _from_file(file, found, near.are_its_own)
        if file.name.lower() == "metadata.yaml" and near.are_its_own:  # among several models, it may be another's
            about = about or as_text(document)

    lists = {file: file.read_bytes() for file in _labels_files(near.files, Path(name).stem)}
    found.add(services.teachable_machine(name, content, next(iter(lists.values()), b"")), "Teachable Machine's habits")
    found.add(services.edge_impulse(name), "Edge Impulse's habits")
    names = (*found.names, *(Fact(text, file.name, is_sure=False) for file, text in lists.items()))
    companions = (*model.companions, *documents, *lists)
    return replace(model, stated=merged(found.statements), names=names, about=about, companions=companions)
