"""Opening a sensor's model: a bundle as it is, and any other model file by converting it first."""

import os
import tempfile
from typing import Any

from edge_pad._base import EdgePadError, temporary_writes
from edge_pad._engine import backend
from edge_pad._format import is_bundle
from edge_pad._model import Model, load
from edge_pad._service import ModelFile

_FOR_CONVERTING = ("mean", "std", "labels", "family")


def open_model(file: ModelFile) -> Model:
    options: dict[str, Any] = {"threads": file.threads, "delegate": file.delegate, "provider": file.provider}
    given = {key: value for key in (*_FOR_CONVERTING, "classes") if (value := getattr(file, key))}
    if is_bundle(file.model):
        for key in _FOR_CONVERTING:
            if key in given:
                raise EdgePadError(f"--{key} is for a model file. A bundle has its own: convert the model again.")
        return load(file.model, **options)
    if not backend().__name__.startswith("ai_edge_litert"):
        raise EdgePadError(
            "Opening a model file needs ai-edge-litert. Convert it on a workstation, and give the bundle."
        )
    from edge_pad_converter import convert

    with temporary_writes():
        folder = tempfile.TemporaryDirectory()
    with folder:
        path = os.path.join(folder.name, "model.pad")
        convert(file.model, None, path, **given)
        return load(path, **options)
