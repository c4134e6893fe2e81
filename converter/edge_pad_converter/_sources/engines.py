"""A source in the form that its engine runs."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, log
from edge_pad._datasets import open_samples
from edge_pad._format import engine_of
from edge_pad._input import Unreadable, open_picture
from edge_pad_converter._graph import settled_onnx
from edge_pad_converter._sources.onnx_files import from_tflite
from edge_pad_converter._sources.opening import Source

_USUAL_SIZE = (224, 224)
_LARGEST_OWN_SIDE = 400  # larger pictures are photographs or frames, not a data set at the model's size
_LOOKED_AT = 12


def _size_of(sample: Any) -> tuple[int, ...]:
    if isinstance(sample, str | os.PathLike):
        try:
            sample = np.load(sample, mmap_mode="r") if str(sample).lower().endswith(".npy") else open_picture(sample)
        except (Unreadable, OSError, ValueError):
            return ()  # it is named when the samples are read
    return sample.size[::-1] if isinstance(sample, Image.Image) else tuple(n for n in np.shape(sample) if n > 4)


def _picture_size(source: Source, data: Any) -> tuple[int, int]:
    """For a model that takes any size: the one that it was trained at, as far as that can be told."""
    size, reason = source.picture_size, "as its metadata says"
    # An iterable can be read only once, so it is not looked into.
    if size is None and (isinstance(data, str | os.PathLike | tuple | list) or hasattr(data, "__array__")):
        samples = open_samples(data, (*_USUAL_SIZE, 3), "train")
        sizes = {_size_of(samples.get(n)) for n in range(0, len(samples), len(samples) // _LOOKED_AT + 1)} - {()}
        if len(sizes) == 1 and len(own := sizes.pop()) == 2 and max(own) <= _LARGEST_OWN_SIDE:
            size, reason = (own[0], own[1]), "the samples' own size"
    if size is None:
        size, reason = _USUAL_SIZE, "the usual size"
    log.warning(
        f"The model takes pictures of any size. Using {size[1]}x{size[0]}, {reason}. If it was trained at another, "
        "export it with that size fixed."
    )
    return size


def for_engine(source: Source, engine: str | None = None, data: Any = None) -> Source:
    """Without an `engine`, an ONNX file runs in ONNX Runtime and every other model in LiteRT."""
    own = engine_of(source.content)
    if (engine or own) == "litert":
        if own == "onnx":
            raise EdgePadError("An ONNX model runs in ONNX Runtime, not in LiteRT. Leave out --engine.")
        return source
    content = source.content if own == "onnx" else from_tflite(source.content)
    return replace(source, content=settled_onnx(content, lambda: _picture_size(source, data)))
