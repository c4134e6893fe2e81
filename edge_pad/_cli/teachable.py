"""What `learn` and `pick` share: they take a bundle or a model's own file, and a region."""

import re
from argparse import ArgumentTypeError, Namespace

from edge_pad._base import EdgePadError
from edge_pad._cli.flags import Add, parse_numbers, require_litert
from edge_pad._format import is_bundle
from edge_pad._model import ClassifierModel
from edge_pad._opening import load_classifier
from edge_pad._sources import Region

_FOR_A_FILE = ("mean", "std", "labels", "model_order")
_LONGEST_SIDE = 100_000


def parse_region(text: str) -> Region:
    parts = re.split(r"[,;\s]+", text.strip())
    if len(parts) != 4 or not all(map(str.isdecimal, parts)) or not all(map(int, parts[2:])):
        raise ArgumentTypeError(f"{text!r} is not left,top,width,height in pixels, such as 200,0,320,400")
    if max(map(int, parts)) > _LONGEST_SIDE:
        raise ArgumentTypeError(f"{text!r} lies beyond any frame")
    return Region(*map(int, parts))


def model_flags(add: Add) -> None:
    add("model", help="a bundle, or a classifier or embedding model as .tflite or .onnx")
    add("--region", type=parse_region, metavar="X,Y,W,H", help="look only at this part of each frame, in pixels")
    add("--mean", type=parse_numbers, help="for a model file that does not say: it takes (pixel - mean) / std")
    add("--std", type=parse_numbers, help="see --mean")
    add("--model-order", type=str.lower, choices=("rgb", "bgr"), help="the order of the colours that it takes (rgb)")
    add("--labels", metavar="FILE", help="for a model file: the names of its classes")


def open_teachable(args: Namespace) -> ClassifierModel:
    options = {name: getattr(args, name) for name in _FOR_A_FILE if getattr(args, name) is not None}
    if is_bundle(args.model):
        if options:
            flag = next(iter(options)).replace("_", "-")
            raise EdgePadError(f"--{flag} is for a model's own file. A bundle has its own: leave it out.")
        return load_classifier(args.model)
    require_litert()
    from edge_pad_converter._detect import refuse_detector
    from edge_pad_converter._write import teachable_bundle

    try:
        bundle = teachable_bundle(args.model, keeps_classes=not getattr(args, "replace", True), **options)
    except EdgePadError:
        refuse_detector(args.model)
        raise
    if bundle.manifest.final.kind == "embedding":  # a detector's table of boxes could pass for features
        refuse_detector(args.model)
    return ClassifierModel(bundle)
