"""Sizes and statistics, in the many ways in which exporters write them."""

import re
from typing import Any

import numpy as np

from edge_pad_converter._model_files.stated import Normalisation

Document = dict[str, Any]

ZERO_TO_255, ZERO_TO_ONE, MINUS_ONE_TO_ONE = ((0.0,), (1.0,)), ((0.0,), (255.0,)), ((127.5,), (127.5,))

_NUMBER = re.compile(r"-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)


def first(document: Document, *keys: str) -> Any:
    return next((document[key] for key in keys if document.get(key) is not None), None)


def numbers(value: Any) -> list[float]:
    """From a number, a list of them, or a text such as "[0.5, 0.5]"."""
    items = _NUMBER.findall(value) if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    return [float(item) for item in items]


def size_in(value: Any) -> tuple[int, int] | None:
    """Height and width, from one side, both, or a whole shape with its batch and channels."""
    if isinstance(value, dict):
        value = [value["height"], value["width"]] if "height" in value else value["shortest_edge"]
    sides = [] if value is None else [int(side) for side in numbers(value)]
    sides = [side for side in sides if side > 4] if len(sides) > 2 else sides
    return (sides[0], sides[-1]) if sides else None


def scaled_then_normalised(scale: float, mean: Any, std: Any) -> Normalisation:
    """(pixel * scale - mean) / std, as a mean and std for the pixels. Rounding undoes the error in 1 / 255."""
    means, stds = (tuple(np.round(np.array(numbers(values)) * (1 / scale), 4).tolist()) for values in (mean, std))
    return means, stds


def resized_then_cropped(resized: tuple[int, int] | int | None, cropped: tuple[int, int] | None) -> Document:
    """The usual two steps. The first is to a height and width, or to a length of the shorter side."""
    if resized is None:
        return {"size": cropped, "resize": cropped and "crop"}
    if isinstance(resized, int):  # a model of a fixed size can take only a crop of such a picture
        size = cropped or (resized, resized)
        return {"size": size, "resize": "crop", "crop_share": min(min(size) / resized, 1)}
    size = cropped or resized
    return {"size": size, "resize": "squash", "crop_share": min(size[0] / resized[0], 1)}
