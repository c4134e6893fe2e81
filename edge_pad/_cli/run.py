"""`edge-pad run`."""

import dataclasses
from argparse import Namespace
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, percent, printable, to_json
from edge_pad._cli.flags import DATA_HELP, Add, load_flags, load_options, parse_count, parse_share, warn_of_idle_flags
from edge_pad._cli.objects import run_objects
from edge_pad._cli.printing import show
from edge_pad._measure import WHOLE
from edge_pad._model import ClassifierModel, ObjectModel, load
from edge_pad._tasks import Prediction
from edge_pad._wording import Report

ABOUT = "classify images, arrays, videos or a camera, or find objects in them"
EXAMPLES = """edge-pad run model.pad photo.jpg --top 3
edge-pad run model.pad photos/ --audit 5% --json
edge-pad run yard.pad photo.jpg --draw boxes/"""


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("inputs", nargs="+", metavar="INPUT", help=f"an image, {DATA_HELP}, or camera:N")
    add("--top", type=parse_count, default=1, metavar="K", help="show the best K classes")
    add("--draw", metavar="DIR", help="for a detector: save each picture there, with its boxes")
    add("--scores", action="store_true", help="run the whole model, and add each class's KL and Z score")
    add("--no-early-exit", action="store_true", help="always run the whole model")
    add("--audit", type=parse_share, default=0.0, metavar="SHARE", help="check this share against the whole model")
    add("--channel-order", type=str.lower, choices=("rgb", "bgr"), default="rgb", help="of pictures stored as arrays")
    load_flags(add)


def _row(name: str, said: Prediction, args: Namespace) -> dict[str, Any]:
    fields = ("index", "label", "confidence", "exit", "unknown", "novelty", "abstained")
    row = {"input": name, **{field: getattr(said, field) for field in fields}}
    if args.top > 1:
        row["top"] = [{"label": label, "confidence": chance} for label, chance in said.top(args.top)]
    if args.scores and said.kl is not None and said.z is not None:
        row["kl"], row["z"] = ([float(s) if np.isfinite(s) else None for s in scores] for scores in (said.kl, said.z))
    return row


def run(args: Namespace) -> None:
    model = load(args.bundle, audit=args.audit, **load_options(args))
    if isinstance(model, ObjectModel):
        run_objects(args, model)
    elif isinstance(model, ClassifierModel):
        _classify(args, model)


def _classify(args: Namespace, model: ClassifierModel) -> None:
    if args.draw:
        raise EdgePadError("--draw needs a detector. This model gives one class for the whole picture.")
    warn_of_idle_flags(args, model)
    try:
        for name, sample in model.named_samples(args.inputs, args.channel_order == "bgr"):
            said = model.predict(sample, early_exit=not args.no_early_exit, scores=args.scores)
            show(args, _row(name, said, args), answer_text)
    finally:  # a camera runs until Ctrl-C
        if args.audit:
            report = dataclasses.asdict(model.audit())
            report["exit_shares"] = {exit or WHOLE: share for exit, share in report["exit_shares"].items()}
            log.info(to_json({"audit": report}) if args.json else audit_text(report))


def answer_text(row: Report) -> str:
    ranked = ", ".join(f"{entry['label']} {entry['confidence']:.0%}" for entry in row.get("top", [row]))
    notes = [row["exit"] or "whole model", *(flag for flag in ("unknown", "abstained") if row[flag])]
    scores = [
        f"\n  {name.upper():2} " + " ".join("-" if score is None else f"{score:.3f}" for score in row[name])
        for name in ("kl", "z")
        if name in row
    ]
    return printable(f"{row['input']}: {ranked} ({', '.join(notes)})") + "".join(scores)


def audit_text(report: Report) -> str:
    shares = ", ".join(f"{name} {share:.0%}" for name, share in report["exit_shares"].items())
    verdict = "THE BOUND NO LONGER HOLDS, so convert again with recent samples" if report["alarm"] else "no alarm"
    return (
        f"Audit: {report['changed']} of {report['audited']} checked answers changed, against a bound of "
        f"{percent(report['bound'])}; {verdict}. Exits: {shares}"
    )
