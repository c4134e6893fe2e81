"""`edge-pad convert`."""

import shlex
from typing import get_args

from edge_pad._base import log, paragraphs, printable
from edge_pad._cli.flags import DATA_HELP, Add, allow_code_flag, parse_numbers, parse_share, require_litert, show
from edge_pad._cli.parser import Arguments
from edge_pad._families import FAMILIES
from edge_pad._format import Resize
from edge_pad._wording import Report

ABOUT = "make a bundle from a model, and from samples if you have them"
EXAMPLES = """edge-pad convert model.keras --data photos/train --holdout photos/val -o model.pad
edge-pad convert model.tflite --std 255 --labels labels.txt -o camera.pad
edge-pad convert yolov8n.onnx --classes person,car -o yard.pad"""


def add_flags(add: Add) -> None:
    add("model", help="a .keras, .h5, .tflite or .onnx file, a SavedModel, or a zip or folder that holds one")
    add("--data", help=f"samples to fit exits on: {DATA_HELP}. A stream needs none.")
    add("--holdout", metavar="DATA", help="unseen samples to certify on (default: a part of --data)")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--engine", type=str.lower, choices=("litert", "onnx"), help="what runs the stages (default: as the model)")
    add("--labels", metavar="FILE", help="the class names, one to a line")
    add("--classes", metavar="NAME[,NAME]", help="what a detector or a multi-label model watches (default: all)")
    add("--family", type=str.lower, choices=FAMILIES, help="of a detector, where its file does not tell")
    add("--mean", type=parse_numbers, metavar="M[,M,M]", help="the model's input is (raw - mean) / std")
    add("--std", type=parse_numbers, metavar="S[,S,S]", help="without either: as the model's files or labels show")
    fitting = "how pictures are made to fit (default: as the export says, else squash)"
    add("--resize", type=str.lower, choices=get_args(Resize), help=fitting)
    add("--size", type=parse_numbers, metavar="N|W,H", help="the picture size, for an ONNX model that takes any")
    shrinking = "how pictures shrink (default: as the export says, else smooth; bilinear for a video)"
    add("--filter", type=str.lower, choices=("smooth", "bilinear"), help=shrinking)
    add("--model-order", type=str.lower, choices=("rgb", "bgr"), help="the channel order that the model expects")
    add("--quantize", type=str.lower, choices=("float16", "int8"), help="quantize the whole model first")
    add("--max-disagreement", type=parse_share, metavar="SHARE", help="answers that may change (default 0.02)")
    drop = "bound the loss of accuracy instead; needs labels"
    add("--max-accuracy-drop", type=parse_share, metavar="SHARE", help=drop)
    add("--confidence", type=parse_share, default=0.95, metavar="SHARE", help="of the bound (default 0.95)")
    add("--per-class", action="store_true", help="certify the bound for each class")
    slowdown = "cap on the slowest path (default 1.4, or from 1.8 up for a model that is faster in int8)"
    add("--max-slowdown", type=float, metavar="RATIO", help=slowdown)
    add("--effort", type=str.lower, choices=("full", "quick"), default="full", help="quick trains no previews")
    add("--at", action="append", metavar="LAYER", help="put an exit here; may be repeated")
    add("--score", type=str.lower, default="auto", help="auto (default), kl, z, whitened or learned")
    threshold = "the score over which a watched class is there (0.5); with --at and --score, an exit's, set by hand"
    add("--threshold", type=parse_share, metavar="T", help=threshold)
    add("--report", metavar="FILE.html", help="write a page about the result")
    add("--seed", type=int, default=0, metavar="N")
    allow_code_flag(add)


def run(args: Arguments) -> None:
    require_litert()
    from edge_pad_converter import convert

    options = {name: value for name, value in vars(args).items() if name not in ("command", "json")}
    made = convert(**options)
    log.info(f"Wrote {args.output}")
    show(args, made.summary, lambda summary: paragraphs(str(made), _next_step(summary, args.output)))


def _next_step(summary: Report, output: str) -> str:
    bundle = printable(shlex.quote(output))
    if "classes" in summary and summary["input"]["resize"]:
        return f"Next: `edge-pad run {bundle} PICTURE`, or on a camera `edge-pad watch {bundle} SOURCE`."
    if summary["exits"]:
        return (
            f"With its exits, it ran {summary['speedup']:.1f} times as fast as the whole model here.\n"
            f"Next: check it on new samples with `edge-pad eval {bundle} --data DATA`, and run `edge-pad tune` on the "
            "device."
        )
    if summary["input"]["resize"]:
        return f"Next: a camera gains even without exits. Try `edge-pad watch {bundle} SOURCE`."
    return f"Next: `edge-pad run {bundle} INPUT`."
