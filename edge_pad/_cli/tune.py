"""`edge-pad tune`."""

from argparse import Namespace

from edge_pad._base import check_writable, paragraphs, table
from edge_pad._cli.flags import Add, interpreter_flags
from edge_pad._cli.printing import show
from edge_pad._format import read_bundle, write_bundle
from edge_pad._measure import Report, hardware, tune

ABOUT = "keep the certified plan that is fastest on this machine"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("-o", "--output", required=True, metavar="OUT.pad")
    interpreter_flags(add)


def run(args: Namespace) -> None:
    check_writable(args.output)
    tuned, plans = tune(read_bundle(args.bundle), args.threads, args.delegate)
    write_bundle(tuned, args.output)
    show(args, {"plans": plans, "hardware": hardware()}, tune_text)


def tune_text(report: Report) -> str:
    rows = [
        [
            ", ".join(p["exits"]) or "whole model",
            f"{p['speedup']:.2f}x",
            f"{p['slowest_path']:.2f}x",
            "kept" * p["chosen"] if p["allowed"] else "over the bundle's --max-slowdown",
        ]
        for p in report["plans"]
    ]
    return paragraphs(table(["plan", "speed-up", "slowest path", ""], rows), f"Hardware  {report['hardware']}")
