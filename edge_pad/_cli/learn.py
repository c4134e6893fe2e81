"""`edge-pad learn`."""

from argparse import Namespace

from edge_pad._base import EdgePadError, log, paragraphs, percent, printable, some, table
from edge_pad._cli.flags import Add
from edge_pad._cli.printing import show
from edge_pad._datasets import open_samples
from edge_pad._measure import Report, bound_sentence, describe
from edge_pad._model import ClassifierModel, load_classifier, recertify, teach

ABOUT = "teach corrections and new classes"
EXAMPLES = """
edge-pad learn model.pad --data lessons -o taught.pad
edge-pad learn taught.pad --holdout unseen -o taught.pad
edge-pad learn model.pad --data lessons --replace -o other.pad
edge-pad learn taught.pad --reset -o model.pad
"""

_FEW = 10  # samples of a new class, below which it is often missed
_DESCRIBED = ("exits", "bound", "budgets", "taught", "speedup", "no_exits_because", "whole_model_share")


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("--data", help="labelled samples, such as a folder for each class")
    add("--holdout", metavar="DATA", help="unseen samples of old and new classes, to certify the exits again on")
    add("-o", "--output", required=True, metavar="OUT.pad")
    add("--replace", action="store_true", help="start afresh, with only the classes in --data")
    add("--reset", action="store_true", help="first forget all earlier teaching")


def run(args: Namespace) -> None:
    if not args.data and (args.replace or not (args.reset or args.holdout)):
        raise EdgePadError("Give labelled samples with --data, --holdout to certify, or --reset to undo all teaching.")
    model = load_classifier(args.bundle)
    exits = model.exits
    data = open_samples(args.data, model.input.shape, "train") if args.data else None
    holdout = open_samples(args.holdout, model.input.shape, "val") if args.holdout else None
    if args.reset and (args.replace or model.teaching.teacher is None):
        log.warning(f"--reset has no effect: {'--replace forgets too' if args.replace else 'nothing was taught'}.")
    model.teaching.warns = False  # the report says the same
    if args.reset or args.replace:
        model.reset(keep_classes=not args.replace)
    lessons = teach(model, data) if data else None
    uncovered = recertify(model, holdout, lessons.digests if lessons else ()) if holdout and _can_certify(model) else []
    model.save(args.output)
    described = describe(model.teaching.bundle())
    report = {name: described[name] for name in (*_DESCRIBED, "disagreement", "disagreement_limit")}
    report |= {"classes": lessons.classes if lessons else [], "not_in_holdout": uncovered}
    show(args, {**report, "exits_turned_off": [name for name in exits if name not in model.exits]}, learn_text)


def _can_certify(model: ClassifierModel) -> bool:
    teaching = model.teaching
    if teaching.teacher is None:
        log.warning("--holdout has no effect: nothing is taught, so the conversion's bound stands.")
    elif not teaching.manifest.plans:
        log.warning("--holdout has no effect: the taught bundle has no exits to certify.")
    return teaching.teacher is not None and bool(teaching.manifest.plans)


def _exits_line(report: Report) -> str:
    if not report["exits"]:
        working = [budget["budget"] for budget in report["budgets"] if budget["early_share"] > 0]
        cause = report["no_exits_because"] or ""
        if report["taught"]["certified"]:
            cause += f" --budget {min(working):g} turns them on." if working else " More samples may let some pass."
        return f"Exits     {'off' if report['exits_turned_off'] else 'none'}. {cause}".rstrip()
    share = f"{1 - report['whole_model_share']:.0%}"
    if report["taught"]["certified"]:
        line = f"Exits     on: {share} of {report['bound']['samples']} held-out samples left early"
        return f"{line}, and {percent(report['disagreement'])} changed"
    speed = f", for about {report['speedup']:.1f}x" if report["speedup"] else ""
    return f"Exits     on: about {share} of inputs of the old classes should still leave early{speed}"


def learn_text(report: Report) -> str:
    if report["taught"] is None:
        return "The bundle is as it was converted."
    classes, lines = report["classes"], [_exits_line(report)]
    rows = [[c["label"], "new" if c["new"] else "known", c["samples"], c["right_now"]] for c in classes]
    if report["exits"]:
        lines.append(f"Bound     {bound_sentence(report)}")
    advice = []
    if missed := [c["label"] for c in classes if c["right_now"] < 0.8 * c["samples"]]:
        advice.append(f"Many samples of {some(missed)} are still answered otherwise. Check their labels, or add more.")
    counts = dict(zip(report["taught"]["labels"], report["taught"]["samples"], strict=True))
    if few := [c["label"] for c in classes if c["new"] and counts[c["label"]] < _FEW]:
        advice.append(f"With fewer than {_FEW} samples, {some(few)} will often be missed. Teach more, and varied ones.")
    if report["exits"] and not report["taught"]["certified"]:
        advice.append("Next: certify the exits with `edge-pad learn BUNDLE --holdout DATA -o BUNDLE`.")
    else:
        advice.append("Next: see what the teaching changed, with `edge-pad eval BUNDLE --data DATA`.")
    taught = table(["class", "", "taught", "right now"], rows) if rows else None
    return paragraphs(taught, *("\n".join(map(printable, block)) for block in (lines, advice)))
