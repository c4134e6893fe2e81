"""A source in the form that its engine runs."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError
from edge_pad._datasets import open_samples
from edge_pad._format import engine_of
from edge_pad._input import Unreadable, open_picture
from edge_pad_converter._graph import settled_onnx, sized_tflite
from edge_pad_converter._model_files.onnx_files import from_tflite
from edge_pad_converter._model_files.onnx_forms import with_sigmoid
from edge_pad_converter._model_files.opening import Source
from edge_pad_converter._model_files.stated import MAX_SIDE, Fact

USUAL_SIZE = Fact((224, 224), "what most models take", is_sure=False)

_LARGEST_OWN_SIDE = 400  # larger pictures are photographs or frames, not a data set at the model's size
_LOOKED_AT = 12


def _size_of(sample: Any) -> tuple[int, ...]:
    if isinstance(sample, str | os.PathLike):
        try:
            sample = np.load(sample, mmap_mode="r") if str(sample).lower().endswith(".npy") else open_picture(sample)
        except (Unreadable, OSError, ValueError):
            return ()  # it is named when the samples are read
    return sample.size[::-1] if isinstance(sample, Image.Image) else tuple(n for n in np.shape(sample) if n > 4)


def _picture_size(source: Source, data: Any) -> Fact[tuple[int, int]]:
    """For a model that takes any size: the one that it was trained at, as far as that can be told."""
    if source.stated.size:
        return source.stated.size
    # An iterable can be read only once, so it is not looked into.
    if isinstance(data, str | os.PathLike | tuple | list) or hasattr(data, "__array__"):
        samples = open_samples(data, (*USUAL_SIZE.value, 3), "train")
        sizes = {_size_of(samples.get(n)) for n in range(0, len(samples), len(samples) // _LOOKED_AT + 1)} - {()}
        if len(sizes) == 1 and len(own := sizes.pop()) == 2 and max(own) <= _LARGEST_OWN_SIDE:
            return Fact((own[0], own[1]), "the samples")
    return USUAL_SIZE


def _given_size(size: Any, source: Source) -> Fact[tuple[int, int]]:
    """`size` is one side, or the width and the height."""
    sides = np.ravel(size)
    if (
        sides.dtype.kind not in "iuf"
        or len(sides) not in (1, 2)
        or (sides % 1).any()
        or not 1 <= min(sides) <= max(sides) <= MAX_SIDE
    ):
        raise EdgePadError(f"--size is one side, or the width and the height, each from 1 to {MAX_SIDE}; not {size}.")
    given, own = (int(sides[-1]), int(sides[0])), source.stated.size
    if own is None or own.value == given:
        return Fact(given, "--size")
    return Fact(given, f"--size, in place of {own.value[1]}x{own.value[0]} from {own.origin}")


def for_engine(source: Source, engine: str | None = None, data: Any = None, size: Any = None) -> Source:
    """Without an `engine`, an ONNX file runs in ONNX Runtime and every other model in LiteRT.

    A picture size that the model leaves open is fixed, and `stated.size` then says where it came from.
    """
    own, stated, is_fixed = engine_of(source.content), source.stated, True

    def picture_size() -> tuple[int, int]:
        nonlocal stated, is_fixed
        fact = _picture_size(source, data) if size is None else _given_size(size, source)
        stated, is_fixed = replace(stated, size=fact), False
        return fact.value

    content = source.content if own == "onnx" else sized_tflite(source.content, picture_size)
    if (engine or own) == "onnx":
        content = content if own == "onnx" else from_tflite(content)
        is_multi_label = stated.task is not None and stated.task.value == "multi-label"
        content = settled_onnx(with_sigmoid(content) if is_multi_label else content, picture_size)
    elif own == "onnx":
        raise EdgePadError("An ONNX model runs in ONNX Runtime, not in LiteRT. Leave out --engine.")
    if size is not None and is_fixed:
        raise EdgePadError("The model's input has a fixed size. Leave out --size.")
    return replace(source, content=content, stated=stated)
