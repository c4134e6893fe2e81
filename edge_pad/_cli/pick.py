"""`edge-pad pick`."""

import threading
from argparse import Namespace

from edge_pad._base import printable
from edge_pad._cli.flags import DATA_HELP, Add, parse_count
from edge_pad._cli.printing import show
from edge_pad._data import named_samples
from edge_pad._learn import QUERY_RULES
from edge_pad._model import load, most_worth_labelling, parts_of

ABOUT = "choose the samples that are most worth labelling"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("inputs", nargs="+", metavar="INPUT", help=f"{DATA_HELP}, or a video file")
    add("--count", type=parse_count, default=10, metavar="N", help="how many (default 10)")
    add("--rule", type=str.lower, choices=QUERY_RULES, default="margin")


def run(args: Namespace) -> None:
    parts = parts_of(load(args.bundle))
    named = named_samples(args.inputs, parts.input)
    names = most_worth_labelling(parts.teaching, parts.read, threading.Lock(), named, args.count, args.rule)
    show(args, {"picked": names}, lambda report: "\n".join(map(printable, report["picked"])))
