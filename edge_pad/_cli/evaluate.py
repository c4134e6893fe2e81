"""`edge-pad eval`."""

import os
from collections import Counter

from edge_pad._base import fact_lines, paragraphs, percent, some, table, write_whole
from edge_pad._cli.flags import Add, Arguments, show
from edge_pad._cli.measuring import measuring_flags, open_inputs, video_settings
from edge_pad._cli.timeline import timeline_page
from edge_pad._datasets import open_samples
from edge_pad._measure import LATE, evaluate, evaluate_objects, evaluate_stream
from edge_pad._model import ClassifierModel
from edge_pad._wording import Report, class_table, share_table, tally

ABOUT = "measure changed answers, accuracy and the unknown check"
EXAMPLES = """
edge-pad eval model.pad --data test
edge-pad eval model.pad --data test --foreign others --budget 1%
edge-pad eval model.pad --data door.mp4 --report door.html
"""

_MOST_MOVES = 6
_PAPER_RULES = {"kl": "KL", "z": "Z", "ensand": "EnsAND", "ensopt": "EnsOPT oracle"}


def add_flags(add: Add) -> None:
    measuring_flags(add)
    add("--foreign", metavar="DATA", help="samples that should be flagged as unknown")
    add("--report", metavar="FILE.html", help="for a video: write a page with a timeline of the answers")


def run(args: Arguments) -> None:
    model, recording = open_inputs(args)
    if recording is not None:
        report, timeline = evaluate_stream(model, recording, video_settings(args))
        if args.report:
            page = timeline_page(os.path.basename(os.path.abspath(args.data)), report, timeline, _video_facts(report))
            write_whole(args.report, page.encode(errors="replace"))
        show(args, report, lambda _: paragraphs(video_text(report), _video_verdict(report)))
    elif isinstance(model, ClassifierModel):
        foreign = open_samples(args.foreign, model.input.shape) if args.foreign else None
        show(args, evaluate(model, open_samples(args.data, model.input.shape), foreign), _classifier_text)
    else:
        show(args, evaluate_objects(model, args.data), _objects_text)


def _changed(share: float, count: int, whole: str = "whole model") -> str:
    return f"{percent(share)} of {count} answers differ from the {whole}'s"


def _objects_text(report: Report) -> str:
    rows = [[row["label"], row["pictures"], row["objects"]] for row in report["per_class"]]
    found = Counter({row["label"]: row["objects"] for row in report["per_class"]})
    return paragraphs(
        table(["class", "pictures", "objects"], rows),
        fact_lines({"Changed": _changed(report["disagreement"], report["samples"])}),
        f"The model found {tally(found)}. To see whether that is right, use `edge-pad run BUNDLE DATA --draw DIR`.\n"
        "Next: `edge-pad eval BUNDLE --data VIDEO` checks a stream's answers and events.",
    )


def _event_text(event: Report) -> str:
    what = f"{event['label']} {event['count']}" if "count" in event else event["label"]
    return f"{what} at {event['time']:.1f} s" + (f" by {event['seconds']:.1f} s" if "seconds" in event else "")


def _crossings_text(totals: Report) -> str:
    return " and ".join(f"{sum(own.get(way, 0) for own in totals.values())} {way}" for way in ("in", "out"))


def _video_facts(report: Report) -> dict[str, str]:
    events, (low, high) = report["events"], report["estimate_interval"]
    missed, extra, late = events["missed"], events["extra"], events["late"]
    changed = _changed(report["changed"], report["frames"])
    if report["forgive_ties"]:
        changed += f" by more than a near tie ({percent(report['disagreement'])} at all)"
    return {
        "Events": f"{events['whole_model']} by the whole model; {len(missed)} missed, {len(extra)} extra, "
        f"{len(late)} over {LATE:g} s late",
        **{kind.title(): some(map(_event_text, events[kind])) for kind in ("missed", "extra", "late") if events[kind]},
        "Changed": f"{changed}; the budget is {percent(report['budget'])}, on average over runs",
        "Audits": f"{report['audits']}, from which the stream itself estimates {percent(report['estimate'])} "
        f"(95% interval {percent(low)} to {percent(high)})",
        "Oldest": f"{report['oldest']} frames since the model ran",
        "Flicker": f"the whole model's own answer changes on {percent(report['whole_model_flicker'])} of frames",
    }


def video_text(report: Report) -> str:
    return paragraphs(share_table(report), fact_lines(_video_facts(report)))


def _video_verdict(report: Report) -> str:
    if "crossings" in report:
        own, whole = map(_crossings_text, report["crossings"].values())
        return f"The stream counted {own}; with the whole model on every frame, {whole}. No bound covers crossings."
    missed = len(report["events"]["missed"])
    found = f"The stream missed {missed or 'none'} of the whole model's events."
    if missed:
        verdict = "Only what the whole model says for --hold plus --max-age seconds on end is sure to be seen."
        step = "to catch shorter ones too, lower --max-age or --budget."
    elif report["changed"] <= report["budget"]:
        verdict, step = "It kept within the budget.", "time it, with `edge-pad bench BUNDLE --data VIDEO`."
    else:
        verdict = "It went over the budget, as single runs may: the bound is on the average over the random audits."
        step = f"try another --seed, or leave room with --budget {report['budget'] / 2:g}."
    return f"{found} {verdict}\nNext: {step}"


def _classifier_facts(report: Report) -> dict[str, str]:
    teaching, facts = report["teaching"], {}
    if teaching and not teaching["replaced"]:
        facts["Teaching"] = _changed(teaching["changed"], report["samples"], "original model")
        if "accuracy" in teaching:
            facts["Teaching"] += (
                f": {teaching['mended']} mended, {teaching['broken']} broken; accuracy from "
                f"{percent(teaching['original_accuracy'])} to {percent(teaching['accuracy'])}"
            )
    if report["bound"] is None:
        facts["Samples"] = str(report["samples"])
    else:
        changed = _changed(report["disagreement"], report["samples"], "taught " * bool(teaching) + "whole model")
        copies = f"; {report['counted']} counted as independent" if report["counted"] < report["samples"] else ""
        facts["Changed"] = f"{changed} (at most {percent(report['disagreement_limit'])}, at 95% confidence{copies})"
    if report["has_tables"]:
        facts["Unknown"] = f"{percent(report['unknown'])} flagged"
    if "accuracy" in report:
        facts["Accuracy"] = (
            f"{percent(report['accuracy'])} (whole model {percent(report['whole_model_accuracy'])}); "
            f"calibration error {percent(report['calibration_error'])}"
        )
    if rules := report.get("paper_rules"):
        facts["Paper"] = ", ".join(f"{name} {percent(rules[key])}" for key, name in _PAPER_RULES.items())
    if report["answered"] < 1:
        facts["Answered"] = f"{percent(report['answered'])}, with accuracy {percent(report.get('answered_accuracy'))}"
    return facts


def _classifier_text(report: Report) -> str:
    teaching, points = report["teaching"], report.get("coverage", [])
    moves = [list(move.values()) for move in teaching["moves"]] if teaching and not teaching["replaced"] else []
    curve = [["accuracy", *(percent(point["accuracy"]) for point in points)]] if points else []
    foreign = [
        [name.replace("_", " "), f"{one['auroc']:.3f}", percent(one["rejected"]), percent(one["false_alarms"])]
        for name, one in report.get("foreign", {}).items()
    ]
    return paragraphs(
        share_table(report),
        class_table(report["per_class"]),
        table(["original model", "after teaching", "answers"], moves[:_MOST_MOVES]),
        table(["surest", *(f"{point['coverage']:.0%}" for point in points)], curve),
        table(["foreign inputs", "AUROC", "rejected", "false alarms"], foreign),
        fact_lines(_classifier_facts(report)),
        _classifier_verdict(report),
    )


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


def _classifier_verdict(report: Report) -> str:
    verdict, step = _bound_verdict(report["bound"])
    lines, teaching = [verdict], report["teaching"] or {}
    if teaching.get("broken", 0) > teaching.get("mended", 0):
        lines.append("Here, teaching broke more answers than it mended. Teach some of those that it broke.")
    expected = report["false_alarms"]
    if report["unknown"] > 2 * expected + 3 * (expected / report["samples"]) ** 0.5:
        lines.append(
            f"Far more than the usual {100 * expected:g}% are unknown, so the inputs are unlike the fitting data."
        )
    if "accuracy" in report:
        lines.append(f"The model gave the right class for {percent(report['accuracy'])} of these samples.")
    else:
        lines.append("Nothing here says whether the answers are right: that takes labels.")
    return "\n".join([*lines, f"Next: {step or 'time it on the device, with `edge-pad bench BUNDLE --data DATA`.'}"])
