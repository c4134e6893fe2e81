"""Every command's flags."""

import argparse
from collections.abc import Callable
from typing import Any, get_args

from edge_pad._cli import device, workstation
from edge_pad._learner import QUERY_RULES
from edge_pad._manifest import Resize
from edge_pad._novelty import RULES

_DATA = "class folders, a flat folder, or an .npz, .npy or .csv file"


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()] or [float(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers joined by commas") from None


def _share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.02 or 2%") from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _interpreter_flags(add: Callable[..., Any]) -> None:
    add("--threads", type=_count, default=1, metavar="N", help="CPU threads for every stage (default 1)")
    add("--delegate", metavar="LIBRARY", help="a TFLite delegate for every stage")


def _load_flags(add: Callable[..., Any]) -> None:
    _interpreter_flags(add)
    add("--budget", type=_share, metavar="SHARE", help="another certified bound: 0.005, 0.01, 0.02 or 0.05")
    add("--false-alarms", type=_share, default=0.05, metavar="SHARE", help="familiar inputs flagged unknown (0.05)")
    add("--unknown-rule", type=str.lower, choices=RULES, default="distance", help="s1, s2 and s3 are the paper's")
    add("--target-accuracy", type=_share, metavar="SHARE", help="abstain on enough answers to reach this accuracy")
    add("--ensand", action="store_true", help="abstain unless softmax, KL and Z agree")


def _allow_code(add: Callable[..., Any]) -> None:
    add("--allow-code", action="store_true", help="run code that the model file holds, such as Lambda layers")


def _convert_flags(add: Callable[..., Any]) -> None:
    add("model", help="a .keras, .h5 or .tflite file, a SavedModel, or a zip or folder that holds one")
    add("--data", required=True, help=f"samples to fit on: {_DATA}")
    add("--holdout", metavar="DATA", help="unseen samples to certify on (default: a part of --data)")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--labels", metavar="FILE", help="the class names, one to a line")
    add("--mean", type=_numbers, metavar="M[,M,M]", help="the model's input is (raw - mean) / std")
    add("--std", type=_numbers, metavar="S[,S,S]", help="without either, the usual pixel ranges are tried")
    add("--resize", type=str.lower, choices=get_args(Resize), default="squash", help="how pictures are made to fit")
    add("--quantize", type=str.lower, choices=("float16", "int8"), help="quantize the whole model first")
    add("--max-disagreement", type=_share, metavar="SHARE", help="answers that may change (default 0.02)")
    add("--max-accuracy-drop", type=_share, metavar="SHARE", help="bound the loss of accuracy instead; needs labels")
    add("--confidence", type=_share, default=0.95, metavar="SHARE", help="of the bound (default 0.95)")
    add("--per-class", action="store_true", help="certify the bound for each class")
    add("--max-slowdown", type=float, default=1.4, metavar="RATIO", help="cap on the slowest path (default 1.4)")
    add("--at", action="append", metavar="LAYER", help="put an exit here; may be repeated")
    add("--score", type=str.lower, default="auto", help="auto (default), kl, z, whitened or learned")
    add("--threshold", type=float, metavar="T", help="with --at and --score: set the exit by hand, with no bound")
    add("--report", metavar="FILE.html", help="write a page about the result")
    add("--seed", type=int, default=0, metavar="N")
    _allow_code(add)


def build_parser() -> argparse.ArgumentParser:
    description = "Early-exit inference for TFLite classifiers, with a stated bound on changed answers."
    parser = argparse.ArgumentParser(prog="edge-pad", description=description, allow_abbrev=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], about: str, bundle: bool = True) -> Any:
        own = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.", allow_abbrev=False)
        own.set_defaults(command=run)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
        if bundle:
            own.add_argument("bundle", help="a .pad file")
        return own.add_argument

    add = command("demo", workstation.demo, "convert, run and time a small built-in model", bundle=False)
    add("-o", "--output", metavar="OUT.pad", help="keep the bundle")
    add("--report", metavar="FILE.html", help="write a page about the result")

    _convert_flags(command("convert", workstation.convert, "make a bundle from a model and samples", bundle=False))

    add = command("run", device.run, "classify images, arrays, videos or a camera")
    add("inputs", nargs="+", metavar="INPUT", help=f"an image, {_DATA}, a video file, or camera:N")
    add("--top", type=_count, default=1, metavar="K", help="show the best K classes")
    add("--scores", action="store_true", help="run the whole model, and add each class's KL and Z score")
    add("--no-early-exit", action="store_true", help="always run the whole model")
    add("--audit", type=_share, default=0.0, metavar="SHARE", help="check this share against the whole model")
    add("--channel-order", type=str.lower, choices=("rgb", "bgr"), default="rgb", help="of pictures stored as arrays")
    _load_flags(add)

    add = command("eval", device.evaluate, "measure changed answers, accuracy and the unknown check")
    add("--data", required=True, help=_DATA)
    add("--foreign", metavar="DATA", help="samples that should be flagged as unknown")
    _load_flags(add)

    add = command("bench", device.bench, "time a bundle against its whole model")
    add("--data", required=True, help=_DATA)
    add("--samples", type=_count, default=1000, metavar="N", help="use at most this many (default 1000)")
    _load_flags(add)

    add = command("inspect", workstation.inspect, "list a model's cut points, or a bundle's exits", bundle=False)
    add("path", metavar="MODEL_OR_BUNDLE")
    _allow_code(add)

    add = command("tune", device.tune, "keep the certified plan that is fastest on this machine")
    add("-o", "--output", required=True, metavar="OUT.pad")
    _interpreter_flags(add)

    add = command("learn", device.learn, "teach corrections and new classes")
    add("--data", help="labelled samples, such as a folder for each class")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--replace", action="store_true", help="start afresh, with only the classes in --data")
    add("--reset", action="store_true", help="first forget all earlier teaching")

    add = command("pick", device.pick, "choose the samples that are most worth labelling")
    add("inputs", nargs="+", metavar="INPUT", help=f"{_DATA}, or a video file")
    add("--count", type=_count, default=10, metavar="N", help="how many (default 10)")
    add("--rule", type=str.lower, choices=QUERY_RULES, default="margin")

    add = command("export", workstation.export, "write the whole cascade as one standard .tflite")
    add("-o", "--output", required=True, metavar="OUT.tflite")
    add("--budget", type=_share, metavar="SHARE", help="another certified bound: 0.005, 0.01, 0.02 or 0.05")
    add("--single-output", action="store_true", help="leave out the exit and novelty outputs")
    return parser
