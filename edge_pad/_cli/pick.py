"""`edge-pad pick`."""

import os

from edge_pad._base import EdgePadError, log, printable
from edge_pad._cli.flags import DATA_HELP, Add, Arguments, parse_count, show
from edge_pad._cli.teachable import model_flags, open_teachable
from edge_pad._learn import QUERY_RULES
from edge_pad._model import pick_from, save_picked

ABOUT = "choose varied samples that are most worth labelling"
EXAMPLES = """
edge-pad pick model.pad unlabelled --count 20
edge-pad pick mobilenet.tflite yard.mp4 --region 200,0,320,360 --save lessons
"""


def add_flags(add: Add) -> None:
    model_flags(add)
    add("inputs", nargs="+", metavar="INPUT", help=DATA_HELP)
    add("--count", type=parse_count, default=10, metavar="N", help="how many (default 10)")
    add("--rule", type=str.lower, choices=QUERY_RULES, default="margin", help="close calls (default), or most telling")
    add("--save", metavar="DIR", help="write the chosen samples into this folder, for labelling")


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise EdgePadError(f"Cannot use {path} as a folder: {error.strerror}. Give another to --save.") from error


def run(args: Arguments) -> None:
    model = open_teachable(args)
    if args.save:
        _make_folder(args.save)
    picked = pick_from(model, args.inputs, args.count, args.rule, args.region)
    report = {"picked": [one.name for one in picked]}
    if args.save:
        report["saved"] = save_picked(model, picked, args.save)
    show(args, report, lambda report: "\n".join(map(printable, report["saved" if args.save else "picked"])))
    # The verdict goes to the log, so that the list can be piped.
    done = f"Picked {len(picked)}, best first" if len(picked) == args.count else f"Picked all {len(picked)} there are"
    if args.save:
        step = f"sort them into a folder for each class inside {args.save}, and give that to `edge-pad learn --data`"
    else:
        step = "add --save DIR to write them out for labelling"
    log.info(f"{done}. Next: {step}.")
