"""`edge-pad learn`."""

from argparse import Namespace

from edge_pad._base import EdgePadError, check_writable, paragraphs, printable, table
from edge_pad._cli.flags import Add
from edge_pad._cli.printing import show
from edge_pad._data import open_samples
from edge_pad._measure import Report
from edge_pad._model import load, parts_of, teach

ABOUT = "teach corrections and new classes"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("--data", help="labelled samples, such as a folder for each class")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--replace", action="store_true", help="start afresh, with only the classes in --data")
    add("--reset", action="store_true", help="first forget all earlier teaching")


def run(args: Namespace) -> None:
    if not args.data and (args.replace or not args.reset):
        raise EdgePadError("Give labelled samples with --data, or --reset alone to undo all teaching.")
    check_writable(args.output)
    model = load(args.bundle)
    exits = model.exits
    if args.reset or args.replace:
        model.reset(keep_classes=not args.replace)
    classes = teach(model, open_samples(args.data, parts_of(model).input.shape)) if args.data else []
    model.save(args.output)
    show(args, {"classes": classes, "exits_turned_off": [] if model.exits else list(exits)}, learn_text)


def learn_text(report: Report) -> str:
    rows = [[c["label"], "new" if c["new"] else "known", c["samples"], c["right_now"]] for c in report["classes"]]
    off = report["exits_turned_off"]
    note = f"Early exits turned off, since their bound was for the untaught model: {', '.join(off)}" if off else None
    done = table(["class", "", "taught", "right now"], rows) if rows else "The bundle is as it was converted."
    return paragraphs(done, note and printable(note))
