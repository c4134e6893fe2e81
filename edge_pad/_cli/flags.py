"""Flags that several commands share: the types of their values, and what they do."""

import argparse
from collections.abc import Callable
from typing import Any

from edge_pad._base import EdgePadError, as_share, to_json, warn_of_idle
from edge_pad._cli.parser import Arguments
from edge_pad._engine import PROVIDER_NAMES, accelerator, backend
from edge_pad._format import RULES, Manifest, is_bundle
from edge_pad._model import ClassifierModel, Model
from edge_pad._wording import Report

Add = Callable[..., Any]  # a parser's add_argument

MODEL_FILE_FLAGS = ("family", "mean", "std", "labels")
DATA_HELP = "class folders, a flat folder, a video, or an .npz, .npy or .csv file"


def show(args: Arguments, report: Report, text: Callable[[Report], str]) -> None:
    """Print a command's result: as text, or with --json as it is."""
    print(to_json(report) if args.json else text(report), flush=True)


def parse_numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()] or [float(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers joined by commas") from None


def parse_share(text: str) -> float:
    try:
        return as_share("A share", text)
    except EdgePadError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.02 or 2%") from None


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def interpreter_flags(add: Add) -> None:
    add("--threads", type=parse_count, default=1, metavar="N", help="CPU threads for every stage (default 1)")
    add("--delegate", metavar="LIBRARY", help="a TFLite delegate for every stage")
    add("--provider", type=str.lower, choices=PROVIDER_NAMES, default="cpu", help="where an ONNX bundle runs (cpu)")


def accelerator_of(args: Arguments) -> Any:
    return accelerator(args.delegate, args.provider)


def load_flags(add: Add) -> None:
    interpreter_flags(add)
    add("--budget", type=parse_share, metavar="SHARE", help="another certified bound: 0.005, 0.01, 0.02 or 0.05")
    add(
        "--false-alarms", type=parse_share, default=0.05, metavar="SHARE", help="familiar inputs flagged unknown (0.05)"
    )
    add("--unknown-rule", type=str.lower, choices=RULES, default="distance", help="s1, s2 and s3 are the paper's")
    add("--target-accuracy", type=parse_share, metavar="SHARE", help="abstain on enough answers to reach this accuracy")
    add("--ensand", action="store_true", help="abstain unless softmax, KL and Z agree")


def allow_code_flag(add: Add) -> None:
    add("--allow-code", action="store_true", help="run code that the model file holds, such as Lambda layers")


def load_options(args: Arguments) -> dict[str, Any]:
    """The values of `load_flags` and `MODEL_FILE_FLAGS`, as keywords for `load`."""
    policy = ("budget", "false_alarms", "unknown_rule", "target_accuracy", "ensand")
    converting = MODEL_FILE_FLAGS if is_bundle(args.bundle) else (*MODEL_FILE_FLAGS, "classes")
    return {name: getattr(args, name) for name in ("threads", "delegate", "provider", *policy, *converting)}


def require_litert() -> None:
    if not backend().__name__.startswith("ai_edge_litert"):
        raise EdgePadError("This command needs ai-edge-litert, not tflite-runtime. Run it on a workstation.")


def check_flags(args: Arguments, model: Model) -> None:
    """For separate samples: refuse the flags that this model cannot follow, and name those that change nothing."""
    if not isinstance(model, ClassifierModel):
        for name in sorted(args.given & {"top", "scores", "foreign"}):
            raise EdgePadError(f"--{name} is for a classifier, which gives one class for a picture. Leave it out.")
        return
    manifest = model.plan.manifest
    warn_of_idle(
        args.given,
        whole_model_only=args.given & {"no_early_exit", "scores", "ensand"},
        no_exits=not model.exits and (_budget_too_small(manifest, args.budget) or True),
        not_pictures=manifest.input.resize is None,
        no_tables=model.plan.alarm is None,
    )


def _budget_too_small(manifest: Manifest, budget: float | None) -> str | None:
    settings = [] if manifest.plan is None else manifest.plans[manifest.plan].settings
    least = min((setting.budget for setting in settings if setting.budget and setting.has_exits), default=0)
    if least > (budget or manifest.promise.budget or 1):
        return f"no exit is certified for so small a budget. The smallest that has one is --budget {least:g}."
    return None
