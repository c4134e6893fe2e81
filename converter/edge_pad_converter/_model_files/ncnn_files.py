"""An NCNN export: a .param file of layers, a .bin file of weights, and files that say what size it takes."""

import re
from dataclasses import replace
from pathlib import Path

from edge_pad._base import EdgePadError, read_bytes
from edge_pad_converter._model_files.integrity import check_integrity
from edge_pad_converter._model_files.stated import MAX_SIDE, ModelFile


def _input_shape(path: Path, about: dict[str, str], most_bytes: int) -> list[int]:
    """The channels, height and width: from Ultralytics' metadata, or from the text of the example that pnnx writes."""
    sides = re.findall(r"\d+", about.get("imgsz", ""))
    shape = [about.get("channels", "3"), sides[0], sides[-1]] if sides else []
    if not shape and (example := path.with_name(f"{path.stem.replace('.', '_')}.py")).is_file():
        found = re.search(rb"torch\.rand\(1, (\d+), (\d+), (\d+)", read_bytes(example, most_bytes))
        shape = [number.decode() for number in found.groups()] if found else []
    if not shape or not all(number.isdecimal() and 0 < int(number) <= MAX_SIDE for number in shape):
        raise EdgePadError(
            f"{path} does not say what size of picture it takes. Keep it in a folder with its export's metadata.yaml, "
            "or write one that has the height and width, such as `imgsz: [640, 640]`."
        )
    return [int(number) for number in shape]


def with_weights(file: ModelFile, path: Path, most_bytes: int) -> ModelFile:
    """From the .param file alone, to the content that the engine takes."""
    channels, height, width = _input_shape(path, file.about, most_bytes)
    sizes = f" 0={width} 1={height} 2={channels}".encode()
    layers = re.sub(rb"(?m)^(Input(?: +\S+){4}).*", lambda found: found[1] + sizes, file.content)
    content = layers + b"\0" + read_bytes(weights := path.with_suffix(".bin"), most_bytes)
    check_integrity(content, path.name)
    return replace(file, content=content, companions=(*file.companions, weights))
