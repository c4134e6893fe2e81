"""`edge-pad eval`."""

from argparse import Namespace

from edge_pad._base import paragraphs, percent, table
from edge_pad._cli.flags import DATA_HELP, Add, load_flags, load_options, warn_of_idle_flags
from edge_pad._cli.objects import evaluate_objects
from edge_pad._cli.printing import show
from edge_pad._cli.video import evaluate_video, is_stream, refuse_video_flags, video_flags
from edge_pad._datasets import open_samples
from edge_pad._measure import evaluate
from edge_pad._model import ClassifierModel, ObjectModel, load
from edge_pad._wording import Report, class_table, share_table

ABOUT = "measure changed answers, accuracy and the unknown check"
EXAMPLES = """
edge-pad eval model.pad --data test
edge-pad eval model.pad --data test --foreign others --budget 1%
edge-pad eval model.pad --data door.mp4 --report door.html
"""

_MOST_MOVES = 6


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("--data", required=True, help=f"{DATA_HELP}. A video is played as a stream")
    add("--foreign", metavar="DATA", help="samples that should be flagged as unknown")
    add("--report", metavar="FILE.html", help="for a video: write a page with a timeline of the answers")
    video_flags(add)
    load_flags(add)


def run(args: Namespace) -> None:
    if is_stream(args):
        evaluate_video(args)
        return
    refuse_video_flags(args)
    model = load(args.bundle, **load_options(args))
    if isinstance(model, ObjectModel):
        evaluate_objects(args, model)
    elif isinstance(model, ClassifierModel):
        _evaluate_classifier(args, model)


def _evaluate_classifier(args: Namespace, model: ClassifierModel) -> None:
    warn_of_idle_flags(args, model)
    foreign = open_samples(args.foreign, model.input.shape) if args.foreign else None
    show(args, evaluate(model, open_samples(args.data, model.input.shape), foreign), eval_text)


def _moves_table(teaching: Report | None) -> str | None:
    if not teaching or teaching["replaced"] or not teaching["moves"]:
        return None
    rows = [[move["from"], move["to"], move["samples"]] for move in teaching["moves"][:_MOST_MOVES]]
    return table(["original model", "after teaching", "answers"], rows)


def _change_lines(report: Report) -> list[str]:
    teaching, lines = report["teaching"], []
    if teaching and not teaching["replaced"]:
        lines.append(f"Teaching  {percent(teaching['changed'])} of answers differ from the original model's")
        if "accuracy" in teaching:
            lines[0] += (
                f": {teaching['mended']} mended, {teaching['broken']} broken; accuracy from "
                f"{percent(teaching['original_accuracy'])} to {percent(teaching['accuracy'])}"
            )
    if report["bound"] is None:
        return [*lines, f"Samples   {report['samples']}"]
    copies = f"; {report['counted']} counted as independent" if report["counted"] < report["samples"] else ""
    return [
        *lines,
        f"Changed   {percent(report['disagreement'])} of {report['samples']} answers differ from the "
        f"{'taught ' * bool(teaching)}whole model's (at most {percent(report['disagreement_limit'])}, at 95% "
        f"confidence{copies})",
    ]


def _bound_verdict(bound: Report | None) -> tuple[str, str | None]:
    """What the count says of the bound, and what to do about that."""
    if bound is None:
        return "The whole model gave every answer, so there is no bound to check.", None
    kind = "lost accuracy" if bound["metric"] == "accuracy_drop" else "changed answers"
    name = f"the {'bound' if bound['certified'] else 'uncertified budget'} of {100 * bound['budget']:.3g}% {kind}"
    certify = "certify the exits on such samples, with `edge-pad learn BUNDLE --holdout DATA -o BUNDLE`."
    step = None if bound["certified"] else certify
    if bound["outcome"] == "needs labels":
        return f"Without labels, {name} cannot be checked.", "give --data with a folder for each class."
    if bound["outcome"] == "confirmed":
        return f"This is consistent with {name}, and enough to confirm it for such inputs.", step
    if bound["outcome"] == "consistent":
        return f"This is consistent with {name}, though these samples are too few to confirm it.", step
    if bound["budget_that_holds"]:
        step = f"use --budget {bound['budget_that_holds']:g}, which stays within that share on these samples."
    again = "convert again with such samples as --data and --holdout. Until then, run with --no-early-exit."
    return f"This is NOT consistent with {name}: on such inputs, the exits do more harm than that.", step or again


def _verdict(report: Report) -> str:
    verdict, step = _bound_verdict(report["bound"])
    lines, teaching = [verdict], report["teaching"] or {}
    if teaching.get("broken", 0) > teaching.get("mended", 0):
        lines.append("Here, teaching broke more answers than it mended. Teach some of those that it broke.")
    expected = report["false_alarms"]
    if report["unknown"] > 2 * expected + 3 * (expected / report["samples"]) ** 0.5:
        lines.append(
            f"Far more than the usual {100 * expected:g}% are unknown, so the inputs are unlike the fitting data."
        )
    if "accuracy" not in report:
        lines.append("Nothing here says whether the answers are right: that takes labels.")
    return "\n".join([*lines, f"Next: {step or 'time it on the device, with `edge-pad bench BUNDLE --data DATA`.'}"])


def eval_text(report: Report) -> str:
    lines = _change_lines(report)
    if report["has_tables"]:
        lines.append(f"Unknown   {percent(report['unknown'])} flagged")
    coverage = foreign = None
    if "accuracy" in report:
        lines.append(
            f"Accuracy  {percent(report['accuracy'])} (whole model {percent(report['whole_model_accuracy'])}); "
            f"calibration error {percent(report['calibration_error'])}"
        )
        points = report["coverage"]
        heading = ["surest", *(f"{point['coverage']:.0%}" for point in points)]
        coverage = table(heading, [["accuracy", *(percent(point["accuracy"]) for point in points)]])
    if rules := report.get("paper_rules"):
        names = {"kl": "KL", "z": "Z", "ensand": "EnsAND", "ensopt": "EnsOPT oracle"}
        lines.append("Paper     " + ", ".join(f"{name} {percent(rules[key])}" for key, name in names.items()))
    if report["answered"] < 1:
        lines.append(
            f"Answered  {percent(report['answered'])}, with accuracy {percent(report.get('answered_accuracy'))}"
        )
    if "foreign" in report:
        rows = [[name.replace("_", " "), f"{f['auroc']:.3f}", percent(f["rejected"]), percent(f["false_alarms"])]
                for name, f in report["foreign"].items()]  # fmt: skip
        foreign = table(["foreign inputs", "AUROC", "rejected", "false alarms"], rows)
    exits = share_table(report) if report["bound"] else None
    tables = exits, class_table(report["per_class"]), _moves_table(report["teaching"])
    return paragraphs(*tables, coverage, foreign, "\n".join(lines), _verdict(report))
