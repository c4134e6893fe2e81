"""Flags that several commands share, and the types of their values."""

import argparse
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._engine import backend
from edge_pad._format import RULES

Add = Callable[..., Any]  # a parser's add_argument

DATA_HELP = "class folders, a flat folder, or an .npz, .npy or .csv file"


def parse_numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()] or [float(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers joined by commas") from None


def parse_share(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.02 or 2%") from None


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def interpreter_flags(add: Add) -> None:
    add("--threads", type=parse_count, default=1, metavar="N", help="CPU threads for every stage (default 1)")
    add("--delegate", metavar="LIBRARY", help="a TFLite delegate for every stage")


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


_LOAD_OPTIONS = ("threads", "delegate", "budget", "false_alarms", "unknown_rule", "target_accuracy", "ensand")


def load_options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _LOAD_OPTIONS}


def require_litert() -> None:
    if not backend().__name__.startswith("ai_edge_litert"):
        raise EdgePadError("This command needs ai-edge-litert, not tflite-runtime. Run it on a workstation.")
