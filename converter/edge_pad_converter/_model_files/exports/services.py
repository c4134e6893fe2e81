"""Training services and toolkits. Where a file leaves something out, it is as the maker's own sample code has it."""

import re
from fractions import Fraction

from edge_pad_converter._model_files.exports.documents import as_text
from edge_pad_converter._model_files.exports.values import (
    MINUS_ONE_TO_ONE,
    ZERO_TO_255,
    ZERO_TO_ONE,
    Document,
    resized_then_cropped,
    scaled_then_normalised,
    size_in,
)

_NOMINAL_RANGES = {
    "nominalrange_0_255": ZERO_TO_255,
    "normalized_0_1": ZERO_TO_ONE,
    "normalized_1_1": MINUS_ONE_TO_ONE,
    "nominalrange_16_235": ((-16 * 255 / 219,), (255 / 219,)),
}


def ultralytics(about: Document) -> Document:
    """Its metadata, which is the same inside a model and in metadata.yaml."""
    if not any("ultralytics" in str(about.get(key)).lower() for key in ("author", "description")):
        return {}
    size = size_in(about.get("imgsz"))
    found: Document = {"normalisation": ZERO_TO_ONE, "bgr": False, "size": size, "task": about.get("task")}
    if about.get("task", "classify") == "classify":
        is_square = size is None or len(set(size)) == 1
        found |= {"resize": "crop" if is_square else "squash", "filter": "smooth"}
    return found


def ultralytics_file(document: Document) -> Document:
    return ultralytics(as_text(document)) | {"names": document.get("names")}


def onnx_image(about: Document) -> Document:
    """The keys of ONNX's own standard (docs/MetadataProps.md), and Custom Vision's for its crop."""
    pixels = about.get("image.bitmappixelformat", "").lower()
    normalisation = _NOMINAL_RANGES.get(about.get("image.nominalpixelrange", "").lower())
    return {
        "normalisation": normalisation,
        "bgr": pixels.startswith("bgr") if pixels else None,
        "resize": "crop" if about.get("customvision.preprocess.cropmethod") == "FullImageShorterSide" else None,
    }


def lobe(signature: Document) -> Document:
    if "Label" not in signature.get("classes", {}):
        return {}
    return {"normalisation": ZERO_TO_ONE, "resize": "crop", "filter": "smooth", "names": signature["classes"]["Label"]}


def paddle(config: Document) -> Document:
    """PaddleClas's and PaddleX's inference.yml."""
    steps = {
        name: own or {} for step in config.get("PreProcess", {}).get("transform_ops", ()) for name, own in step.items()
    }
    if not steps:
        return {}
    resize, normalise = steps.get("ResizeImage", {}), steps.get("NormalizeImage", {"scale": 1, "mean": 0, "std": 1})
    above, _, below = str(normalise.get("scale", "1/255")).partition("/")  # it may be a quotient, as text
    scale = float(Fraction(above) / Fraction(below or 1))
    size, shorter = size_in(resize.get("size")), size_in(resize.get("resize_short"))
    cropped = size_in(steps.get("CropImage", {}).get("size"))
    names = (config.get("PostProcess") or {}).get("Topk", {}).get("label_list")
    return {
        "normalisation": scaled_then_normalised(scale, normalise["mean"], normalise["std"]),
        "names": names if isinstance(names, list) else None,
        "filter": "smooth" if resize.get("backend") == "pil" else "bilinear",
        **resized_then_cropped(shorter[0] if shorter else size and size[::-1], cropped and cropped[::-1]),
    }


def mmdeploy(config: Document) -> Document:
    """OpenMMLab's pipeline.json. It reads pictures as BGR, and a crop's size with the height first."""
    tasks = config.get("pipeline", {}).get("tasks", ())
    steps = {step["type"]: step for task in tasks for step in task.get("transforms", ())}
    if "Normalize" not in steps:
        return {}
    normalise, resize = steps["Normalize"], steps.get("Resize", {})
    size = size_in(resize.get("size"))
    resized = size and (max(size) if min(size) < 0 else size[::-1])  # the shorter side and -1, or the width first
    return {
        "normalisation": scaled_then_normalised(1, normalise["mean"], normalise["std"]),
        "bgr": not normalise.get("to_rgb", True),
        **resized_then_cropped(resized, size_in(steps.get("CenterCrop", {}).get("crop_size"))),
    }


def edge_pad_export(steps: Document) -> Document:
    """The preprocessing.json that `edge-pad export` puts inside a model."""
    if not steps.get("colours") or "zero_point" not in steps:
        return {}
    found = {key: steps.get(key) for key in ("resize", "crop_share", "filter")}
    return found | {"normalisation": (steps["mean"], steps["std"]), "bgr": steps["colours"] == "bgr"}


def teachable_machine(name: str, content: bytes, labels: bytes) -> Document:
    """Known by a layer that only it has, or by the names of its files. "keras_model.h5" alone could be anyone's."""
    is_named_so = name == "model_unquant.tflite" or (name == "keras_model.h5" and b"0 " in labels[:5])
    habits = {"normalisation": MINUS_ONE_TO_ONE, "bgr": False, "resize": "crop", "filter": "smooth"}
    return habits if is_named_so or b"global_average_pooling2d_GlobalAveragePooling2D" in content else {}


def edge_impulse(name: str) -> Document:
    """A project's own settings are not in the file. Without them, its SDK crops the centre."""
    habits = {"resize": "crop", "filter": "smooth", "range_doubt": "Edge Impulse has six ways to scale pixels"}
    return habits if re.fullmatch(r"ei-.+-tensorflow-lite-.+\.lite", name) else {}
