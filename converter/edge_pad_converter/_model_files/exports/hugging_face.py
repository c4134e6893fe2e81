"""Hugging Face's and timm's JSON files. The meaning and default of each key are those of their image processors."""

import re

import numpy as np

from edge_pad_converter._model_files.exports.values import (
    Document,
    first,
    numbers,
    resized_then_cropped,
    scaled_then_normalised,
    size_in,
)
from edge_pad_converter._model_files.stated import Normalisation

_SQUARE_BY_DEFAULT = re.compile("(vit|deit|beit|siglip|efficientnet)(image|feature)")  # a bare size is both sides
_CONVNEXT_SQUASHES_FROM = 384
_USUAL_CROP_SHARE = 224 / 256
_NEAREST = 0  # Pillow's number for the one filter that does not average
_NAME_KEYS = ("id2label", "label_names", "class_names", "labels", "classes", "names", "categories")


def _normalisation(config: Document, kind: str) -> Normalisation | None:
    rescales = config.get("do_rescale", True)
    scale = float(config.get("rescale_factor") or 1 / 255) if rescales else 1.0
    mean, std = first(config, "image_mean", "mean"), first(config, "image_std", "std")
    if not config.get("do_normalize", True) or kind.startswith("mobilevit"):
        mean, std = 0, 1
    elif mean is None or std is None:  # they would be the processor's own defaults
        return None if "do_normalize" in config or "do_rescale" not in config else scaled_then_normalised(scale, 0, 1)
    mean = np.array(numbers(mean)) + bool(rescales and config.get("rescale_offset"))
    if config.get("include_top", kind.startswith("efficientnet")) and "image_std" in config:
        std = np.multiply(numbers(std), numbers(config["image_std"])).tolist()  # EfficientNet divides by it once more
    return scaled_then_normalised(scale, mean.tolist(), std)


def _resizing(config: Document, kind: str) -> Document:
    size, share = config.get("size") if config.get("do_resize", True) else None, config.get("crop_pct")
    crops = config.get("do_center_crop", not kind.startswith("efficientnet"))
    cropped, sides = size_in(config.get("crop_size")) if crops else None, size_in(size)
    if sides is None:
        return resized_then_cropped(None, cropped)
    if isinstance(size, dict | list):
        by_shorter_side = "shortest_edge" in size
    else:
        by_shorter_side = not _SQUARE_BY_DEFAULT.match(kind) and bool(kind or share or cropped)
    if kind.startswith("convnext") and sides[0] >= _CONVNEXT_SQUASHES_FROM:
        return resized_then_cropped(sides, None)
    if share := share or (_USUAL_CROP_SHARE if kind.startswith(("convnext", "levit")) else None):
        return resized_then_cropped(int(sides[0] / share), cropped or sides)
    return resized_then_cropped(sides[0] if by_shorter_side else sides, cropped)


def preprocessor(config: Document) -> Document:
    kind = str(first(config, "image_processor_type", "feature_extractor_type") or "").lower()
    flips = first(config, "do_flip_channel_order", "do_flip_channels")
    bgr, normalisation = kind.startswith("mobilevit") if flips is None else flips, _normalisation(config, kind)
    if bgr and normalisation:  # the channels are flipped last
        normalisation = normalisation[0][::-1], normalisation[1][::-1]
    filter = "bilinear" if config.get("resample") == _NEAREST else "smooth"
    return {"normalisation": normalisation, "bgr": bgr, "filter": filter, **_resizing(config, kind)}


def processor(config: Document) -> Document:
    """processor_config.json holds the same one level down."""
    return preprocessor(config["image_processor"]) if "image_processor" in config else {}


def _timm(config: Document) -> Document:
    size, share = size_in(config.get("input_size")), min(config.get("crop_pct") or _USUAL_CROP_SHARE, 1)
    resize = {"center": "crop", "squash": "squash", "border": "letterbox"}[config.get("crop_mode") or "center"]
    normalisation = scaled_then_normalised(1 / 255, config["mean"], config["std"])
    return {"size": size, "resize": resize, "crop_share": share, "filter": "smooth", "normalisation": normalisation}


def plain_keys(config: Document) -> Document:
    """The keys that people write by hand. Statistics up to 1 are for pixels from 0 to 1, as torchvision's are."""
    names = first(config, *_NAME_KEYS)
    if isinstance(names, dict) and all(name == f"LABEL_{number}" for number, name in names.items()):
        names = None  # Hugging Face's stand-ins
    mean, std = first(config, "mean", "image_mean"), first(config, "std", "image_std")
    normalisation = None
    if mean is not None and std is not None and set(numbers(std)) != {1}:  # a std of 1 would fit either scale
        normalisation = scaled_then_normalised(1 / 255 if max(numbers(std)) < 1 else 1, mean, std)
    size = size_in(first(config, "image_size", "input_size", "img_size", "imgsz"))
    return {
        "names": names if isinstance(names, str | list | dict) else None,
        "normalisation": normalisation,
        "size": size,
    }


def model_config(config: Document) -> Document:
    """config.json, of a transformer or of a timm model."""
    timm = config.get("pretrained_cfg") or (config if "architecture" in config and "mean" in config else None)
    is_multi_label = config.get("problem_type") == "multi_label_classification"
    return plain_keys(config) | (_timm(timm) if timm else {}) | {"task": "multi-label" if is_multi_label else None}
