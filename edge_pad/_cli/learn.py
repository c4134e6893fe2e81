"""`edge-pad learn`."""

import msgspec

from edge_pad._base import EdgePadError, dimensions, paragraphs, percent, printable, some, table, warn_of_idle
from edge_pad._cli.flags import Add, Arguments, show
from edge_pad._cli.teachable import model_flags, open_teachable
from edge_pad._datasets import open_samples
from edge_pad._learn import Check, check_sentences
from edge_pad._measure import describe
from edge_pad._model import ClassifierModel, recertify, sizes_in, teach, view_on
from edge_pad._wording import Report, bound_sentence

ABOUT = "teach a model your own classes, or corrections, from a few pictures"
EXAMPLES = """
edge-pad learn mobilenet.tflite --data lessons --replace --region 200,0,320,360 -o gate.pad
edge-pad learn gate.pad --data more-lessons -o gate.pad
edge-pad learn model.pad --data corrections --holdout unseen -o taught.pad
edge-pad learn taught.pad --reset -o model.pad
"""

_DESCRIBED = ("exits", "bound", "budgets", "taught", "speedup", "no_exits_because", "whole_model_share")


def add_flags(add: Add) -> None:
    model_flags(add)
    add("--data", help="labelled samples, such as a folder for each class")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--replace", action="store_true", help="start afresh, with only the classes in --data")
    add("--reset", action="store_true", help="first forget all earlier teaching, and the region")
    add("--holdout", metavar="DATA", help="unseen samples of old and new classes, to certify the early exits again on")


def run(args: Arguments) -> None:
    if not args.data and (args.replace or args.region or not (args.reset or args.holdout)):
        raise EdgePadError("Give labelled samples with --data, --holdout to certify, or --reset to undo all teaching.")
    model = open_teachable(args)
    exits, labels, view = model.exits, set(model.labels), None if args.reset else model.view
    data = open_samples(args.data, model.input.shape, "lessons") if args.data else None
    holdout = open_samples(args.holdout, model.input.shape, "val") if args.holdout else None
    warn_of_idle(args.given & {"reset"}, replaced=args.replace and not model.view, untaught=not model.plan.head)
    model.warns = False  # the report says the same
    if args.reset or args.replace:
        model.reset(keep_classes=not args.replace)
        labels = set(model.labels)
    sizes = sizes_in(data) if data and (args.region or view) else set()
    model.view = view = view_on(args.region, sizes, view) if args.region else view
    crops = sorted(size for size in sizes if view and view.box_in_picture(size) is None)
    counts = teach(model, data) if data else {}
    certifiable = model.plan.head is not None and bool(model.plan.stream_manifest.plans)
    warn_of_idle(args.given & {"holdout"}, untaught=not model.plan.head, nothing_to_certify=not certifiable)
    uncovered = recertify(model, holdout) if holdout and certifiable else []
    model.save(args.output)
    report = _report(model, counts, labels) | {"output": args.output, "not_in_holdout": uncovered, "crops": crops}
    show(args, {**report, "exits_turned_off": [name for name in exits if name not in model.exits]}, learn_text)


def _report(model: ClassifierModel, counts: dict[str, int], known: set[str]) -> Report:
    described, check = describe(model.taught_bundle()), model.check()
    report = {name: described[name] for name in (*_DESCRIBED, "disagreement", "disagreement_limit")}
    right = {one.label: one.right_now for one in check.classes}
    classes = [
        {"label": label, "new": label not in known, "samples": count, "right_now": min(right[label], count)}
        for label, count in counts.items()
    ]
    return report | {"classes": classes, "check": msgspec.to_builtins(check), "region": msgspec.to_builtins(model.view)}


def _kept_lines(report: Report) -> list[str]:
    if report["taught"]["replace"] or not any(one["new"] for one in report["classes"]):
        return []
    return ["Classes   the model's own are kept beside these. For only yours, add --replace."]


def _region_lines(report: Report) -> list[str]:
    if (view := report["region"]) is None:
        return []
    frame = "of a frame of {}x{}".format(*view["frame"]) if view["frame"] else "in the pixels of the camera's frame"
    crops = [f"          pictures of {some(list(map(dimensions, report['crops'])))} are ready crops"]
    return ["Region    {x},{y},{width},{height}, ".format(**view) + frame, *(crops if report["crops"] else [])]


def _exit_lines(report: Report) -> list[str]:
    """Nothing for a model that had none, or whose classes were replaced."""
    if report["exits"] and report["taught"]["certified"]:
        share, changed = 1 - report["whole_model_share"], percent(report["disagreement"])
        line = f"Exits     on: {share:.0%} of {report['bound']['samples']} held-out samples left early"
        return [f"{line}, and {changed} changed", f"Bound     {bound_sentence(report)}"]
    if report["taught"]["certified"]:
        working = [budget["budget"] for budget in report["budgets"] if budget["early_share"] > 0]
        remedy = f"--budget {min(working):g} turns them on." if working else "More samples may let some pass."
        return [f"Exits     off. {report['no_exits_because']} {remedy}"]
    matters = report["exits_turned_off"] and not report["taught"]["replace"]
    return [f"Exits     off. {report['no_exits_because']}"] if matters else []


def learn_text(report: Report) -> str:
    if report["taught"] is None:
        return "The bundle is as it was converted."
    check = msgspec.convert(report["check"], Check)
    rows = [[c.label, c.lessons, c.scenes, f"{c.right} of {c.tested}" if c.tested else "-"] for c in check.classes]
    step = "watch {} CAMERA" if report["taught"]["replace"] else "eval {} --data DATA"
    blocks = (
        check_sentences(check),
        [*_kept_lines(report), *_region_lines(report), *_exit_lines(report)],
        [f"Wrote {report['output']}. Next: `edge-pad {step.format(report['output'])}`."],
    )
    lessons = table(["class", "lessons", "distinct", "recognised"], rows) if rows else None
    return paragraphs(lessons, *("\n".join(map(printable, block)) for block in blocks))
