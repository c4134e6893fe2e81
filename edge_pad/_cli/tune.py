"""`edge-pad tune`."""

import math

from edge_pad._base import paragraphs, table
from edge_pad._cli.flags import Add, Arguments, accelerator_of, interpreter_flags, show
from edge_pad._format import read_bundle, write_bundle
from edge_pad._measure import hardware, tune
from edge_pad._wording import Report

ABOUT = "keep the certified plan that is fastest on this machine"
EXAMPLES = "edge-pad tune model.pad -o model.pad --threads 4"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("-o", "--output", required=True, metavar="OUT.pad")
    interpreter_flags(add)


def run(args: Arguments) -> None:
    tuned, plans = tune(read_bundle(args.bundle), args.threads, accelerator_of(args))
    write_bundle(tuned, args.output)
    show(args, {"plans": plans, "hardware": hardware(tuned.manifest.engine, accelerator_of(args))}, tune_text)


def tune_text(report: Report) -> str:
    candidates = [plan for plan in report["plans"] if plan["exits"] or plan["plan"] is None]
    rows = [
        [
            ", ".join(p["exits"]) or "whole model",
            f"{p['speedup']:.2f}x",
            f"{p['slowest_path']:.2f}x",
            "kept" * p["chosen"] if p["allowed"] else "over the bundle's --max-slowdown",
        ]
        for p in candidates
    ]
    plans = table(["plan", "speed-up", "slowest path", ""], rows)
    return paragraphs(plans, f"Hardware  {report['hardware']}", _verdict(candidates))


def _verdict(plans: list[Report]) -> str:
    chosen = next(plan for plan in plans if plan["chosen"])
    fastest = max(plans, key=lambda plan: plan["speedup"])
    if len(plans) == 1:
        return "The bundle has no certified exits, so there was nothing to choose. `edge-pad inspect` says why."
    if chosen["plan"] is None:
        verdict = "No exit pays on this machine, so the bundle runs the whole model."
    else:
        verdict = f"The bundle should run about {chosen['speedup']:.1f} times as fast as the whole model here."
    if fastest is not chosen:
        cap = math.ceil(fastest["slowest_path"] * 20) / 20
        verdict += f" Converted with --max-slowdown {cap:g}, it could reach {fastest['speedup']:.1f} times."
    return f"{verdict}\nNext: time it on your own inputs, with `edge-pad bench BUNDLE --data DATA`."
