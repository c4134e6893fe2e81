"""Wording that the commands share with the converter's summary. Each function takes the data that `--json` prints."""

from collections import Counter
from typing import Any

from edge_pad._base import dimensions, percent, printable, some, table

Report = dict[str, Any]

_MOST_CLASS_ROWS = 12


def class_table(rows: list[Report]) -> str:
    worst = sorted(rows, key=lambda row: -(row["disagreement"] or 0))[:_MOST_CLASS_ROWS]
    columns = {"disagreement": "changed", "recall": "recall", "whole_model_recall": "whole model's"}
    columns = {key: name for key, name in columns.items() if key in rows[0]}
    cells = [[row["label"], row["answers"], *(percent(row[key]) for key in columns)] for row in rows if row in worst]
    more = f"\n  ({len(rows) - len(worst)} less affected classes are in --json)" if len(rows) > len(worst) else ""
    return table(["class", "answers", *columns.values()], cells) + more


def bound_sentence(report: Report) -> str:
    bound = report["bound"]
    level = f"{100 * bound['confidence']:g}% confidence"
    if not report["exits"]:
        return "Every input runs the whole model, so no answer changes."
    taught = report.get("taught")
    whole = "taught whole model's" if taught else "whole model's"
    if bound["audited"] and bound["budget"] is None:
        return "None: the threshold was set by hand, and the model may have been trained on the held-out samples."
    if bound["audited"]:
        return (
            f"On average at most {100 * bound['budget']:g}% of all answers differ "
            f"from the {whole}. Random checks keep that, and take some time; an exported file has none."
        )
    if taught and not taught["certified"]:
        return _bound_after_teaching(bound, level)
    if bound["budget"] is None:
        return (
            f"The threshold was set by hand; at most {report['disagreement_limit']:.1%} of answers differ, at {level}."
        )
    budget, each = f"{100 * bound['budget']:g}", " in each class" if bound["per_class"] else ""
    if bound["metric"] == "accuracy_drop":
        return f"Accuracy drops by at most {budget} in 100{each}, at {level}."
    return f"At most {budget}% of answers{each} differ from the {whole}, at {level}."


def _bound_after_teaching(bound: Report, level: str) -> str:
    """Teaching only takes early answers away, so the count of those that differ from the original's cannot rise."""
    sentence = "None is certified against the taught model; a stream's audits hold all the same."
    if bound["metric"] != "disagreement" or bound["budget"] is None:
        return sentence
    return (
        f"{sentence} Of inputs like the conversion's, at most {100 * bound['budget']:g}% get an early answer that the "
        f"original model would not give, at {level}."
    )


def exit_table(report: Report) -> str | None:
    rows = [[e["name"], e["score"], dimensions(e["grid"]), percent(e["share"])] for e in report["exits"]]
    last = ["whole model", "", "", percent(report["whole_model_share"])]
    return table(["exit", "score", "grid", "leave here"], [*rows, last]) if rows else None


def bundle_facts(report: Report) -> list[str]:
    lines = [f"Bound     {bound_sentence(report)}"]
    held_out = f"Held out  {report['bound']['samples']} samples, {percent(report['disagreement'])} changed"
    if report["accuracy"] is not None:
        held_out += f"; accuracy {percent(report['accuracy'])} (whole model {percent(report['whole_model_accuracy'])})"
    if report["bound"]["samples"] and (not report["taught"] or report["taught"]["certified"]):
        lines.append(held_out)
    if report["budgets"]:
        shares = ", ".join(f"{100 * b['budget']:g}%: {b['early_share']:.0%}" for b in report["budgets"])
        lines.append(f"Budgets   inputs that leave early at {shares}")
    return [*lines, *_model_facts(report)]


def _model_facts(report: Report) -> list[str]:
    spec, sizes = report["input"], report["bytes"]
    mean, std = (",".join(f"{value + 0:g}" for value in spec[name]) for name in ("mean", "std"))
    middle = f", the middle {spec['crop_share']:.0%}" if spec["crop_share"] < 1 else ""
    form = f", resized by {spec['resize']} ({spec['filter']}{middle})" if spec["resize"] else ""
    form += ", BGR" if spec["bgr"] else ""
    lines = [f"Input     {dimensions(spec['shape'])}, mean {mean}, std {std}{form}; {len(report['labels'])} classes"]
    if classes := report.get("classes"):
        which = f"all {len(classes)} classes" if len(classes) == len(report["labels"]) > 8 else some(classes, 8)
        lines.append(f"Watches   {which}, over a score of {report['threshold']:g}")
    return [*lines, "Size      " + ", ".join(f"{name} {size / 1e3:,.0f} KB" for name, size in sizes.items())]


def detector_facts(report: Report) -> list[str]:
    cut = "ends at its last convolutions, and finds boxes only where a watched class may be; no answer changes"
    ways = "reuse answers" + ", and try smaller pictures" * report["resizable"]
    uncut = "runs in int8 where that is faster" if report["int8_copy"] else "runs as it came"
    return [
        f"Detector  {report['family']}; it {cut if report['cut'] else uncut}",
        f"Streams   {ways}. At most {percent(report['budget'])} of their answers differ from the whole model's.",
        *_model_facts(report),
    ]


def share_table(report: Report) -> str:
    """What gave the answers: an exit, a stream's shortcut or the whole model. Nothing if the whole model gave all."""
    shares = report.get("shares") or report["exit_shares"]
    rows = [[name, percent(share)] for name, share in shares.items()]
    return table(["answered by", "share"], rows if len(rows) > 1 else [])


def tally(found: Counter[str]) -> str:
    """The commonest labels, with their numbers."""
    counts = [f"{label} ({count})" for label, count in found.most_common() if count]
    return printable(", ".join(counts[:_MOST_CLASS_ROWS]) + ", ..." * (len(counts) > _MOST_CLASS_ROWS)) or "nothing"
