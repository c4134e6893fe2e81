"""Asking every exporter's reader. A model's own file counts first, then the files beside it, then habits."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from edge_pad._base import EdgePadError, log
from edge_pad._datasets import MAX_LABELS_BYTES
from edge_pad._format import engine_of
from edge_pad_converter._sources import metadata
from edge_pad_converter._sources.exports import hugging_face, services
from edge_pad_converter._sources.exports.documents import as_text, is_flat, parse
from edge_pad_converter._sources.exports.values import Document
from edge_pad_converter._sources.stated import Fact, Stated, checked, merged

Reader = Callable[[Document], Document]

_INSIDE = "the model's metadata"
_METADATA_READERS = (services.ultralytics, services.onnx_image, services.model_api, hugging_face.plain_keys)
_FILE_READERS: dict[str, Reader] = {
    "preprocessor_config.json": hugging_face.preprocessor,
    "processor_config.json": lambda config: hugging_face.preprocessor(config) if "image_processor" in config else {},
    "metadata_properties.json": lambda about: services.onnx_image(as_text(about)),
    "metadata.yaml": lambda about: services.ultralytics(as_text(about)) | {"names": about.get("names")},
    "inference.yml": services.paddle,
    "inference_cls.yaml": services.paddle,
    "nvinfer_config.txt": services.deepstream,
    "signature.json": services.lobe,
    "pipeline.json": services.mmdeploy,
    "config.json": hugging_face.model_config,
    "metadata.json": hugging_face.plain_keys,
}
_COMMON_NAMES = ("signature.json", "pipeline.json", "config.json", "metadata.json")  # other programs use them too
_FORMAT_FOLDERS = ("onnx", "tflite")  # in which Hugging Face keeps exports, below the files that describe them
_LABELS = r"(labels?|label[_-]?map|classes|class[_-]?(names|map|indices|labels))\.(txt|csv|json|pbtxt|yaml|names)"
_MOST_LABELS_FILES = 4


@dataclass(frozen=True)
class Surroundings:
    files: list[Path] = field(default_factory=list)  # the nearest first
    are_its_own: bool = False  # they came in one download with the model, or no other model lies among them


@dataclass(frozen=True)
class Description:
    stated: Stated
    names: tuple[Fact[bytes], ...]
    about: dict[str, str]
    files: tuple[Path, ...]  # that were read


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


class _Collection:
    def __init__(self) -> None:
        self.statements: list[Stated] = []
        self.names: list[Fact[bytes]] = []

    def add(self, read: Callable[[], Document], origin: str, is_sure: bool = True) -> str | None:
        """Returns what is wrong, if the document cannot be understood."""
        try:
            values = dict(read())
            names = values.pop("names", None)
            self.statements.append(checked(values, origin, is_sure))
            if names and is_flat(names):
                text = names if isinstance(names, str) else json.dumps(names)
                self.names.append(Fact(text.encode(), origin, origin == _INSIDE))
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:  # any shape of JSON
            return f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        return None


def _from_tflite(content: bytes, found: _Collection) -> dict[str, str]:
    """Returns the metadata of Ultralytics, which is a file in the appended zip."""
    labels, normalisation = metadata.read(content)
    about: dict[str, str] = {}
    for name, text in metadata.appended_files(content).items():
        if name == "preprocessing.json":
            found.add(lambda: services.edge_pad_export(parse(text, name)), _INSIDE)  # noqa: B023
        elif re.match(rb"""\s*\{.*\bnames['"] *:""", text, re.DOTALL):
            found.add(lambda: about.update(as_text(parse(text, name))) or {}, _INSIDE)  # noqa: B023
    if fault := found.add(lambda: {"normalisation": normalisation}, metadata.STANDARD):
        log.warning(f"The normalisation in {metadata.STANDARD} is not used: {fault}.")
    if labels and "names" not in about:
        found.names.append(Fact(labels, _INSIDE))
    return about


def _from_file(file: Path, is_onnx: bool, found: _Collection, is_sure: bool) -> None:
    name = file.name.lower()
    reader = _FILE_READERS[name]
    if name == "metadata_properties.json" and not is_onnx:
        reader = lambda about: services.custom_vision_tensorflow(as_text(about))  # noqa: E731
    fault = found.add(lambda: reader(parse(file.read_bytes(), name)), file.name, is_sure)
    if fault and name not in _COMMON_NAMES:
        raise EdgePadError(
            f"{file.name}, beside the model, says what the model takes, but cannot be understood: {fault}. Export it "
            "again, or move it away and give --mean, --std and --resize."
        )


def describe(name: str, content: bytes, about: dict[str, str], near: Surroundings) -> Description:
    """`about` is an ONNX file's metadata, with its keys in lower case."""
    found, is_onnx = _Collection(), engine_of(content) == "onnx"
    about = about if is_onnx else _from_tflite(content, found)
    for reader in _METADATA_READERS:
        found.add(lambda: reader(about), _INSIDE)  # noqa: B023

    by_name = {file.name.lower(): file for file in reversed(near.files)}
    documents = _readable(by_name[name] for name in _FILE_READERS if name in by_name)
    for file in documents:
        _from_file(file, is_onnx, found, near.are_its_own)
        if file.name.lower() == "metadata.yaml" and not about:
            about = as_text(parse(file.read_bytes(), file.name))

    lists = {file: file.read_bytes() for file in _labels_files(near.files, Path(name).stem)}
    if services.is_from_teachable_machine(name, content, next(iter(lists.values()), b"")):
        found.add(lambda: services.TEACHABLE_MACHINE, "Teachable Machine's habits")
    if services.is_from_edge_impulse(name):
        found.add(lambda: services.EDGE_IMPULSE, "Edge Impulse's habits")
    names = (*found.names, *(Fact(text, file.name, is_sure=False) for file, text in lists.items()))
    return Description(merged(found.statements), names, about, (*documents, *lists))
