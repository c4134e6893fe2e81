"""`edge-pad eval`."""

from argparse import Namespace

from edge_pad._base import paragraphs, percent, table
from edge_pad._cli.flags import DATA_HELP, Add, load_flags, load_options
from edge_pad._cli.printing import show
from edge_pad._data import open_samples
from edge_pad._measure import Report, class_table, evaluate, share_table
from edge_pad._model import load, parts_of

ABOUT = "measure changed answers, accuracy and the unknown check"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("--data", required=True, help=DATA_HELP)
    add("--foreign", metavar="DATA", help="samples that should be flagged as unknown")
    load_flags(add)


def run(args: Namespace) -> None:
    model = load(args.bundle, **load_options(args))
    foreign = open_samples(args.foreign, parts_of(model).input.shape) if args.foreign else None
    show(args, evaluate(model, open_samples(args.data, parts_of(model).input.shape), foreign), eval_text)


def eval_text(report: Report) -> str:
    lines = [
        f"Changed   {percent(report['disagreement'])} of {report['samples']} answers differ from the whole model's "
        f"(at most {percent(report['disagreement_limit'])}, at 95% confidence)",
        f"Unknown   {percent(report['unknown'])} flagged",
    ]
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
    return paragraphs(share_table(report), class_table(report["per_class"]), coverage, foreign, "\n".join(lines))
