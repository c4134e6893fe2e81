"""Reports as text for people. Each function takes the data that `--json` prints."""

from collections.abc import Sequence
from typing import Any

Report = dict[str, Any]

_MOST_CLASS_ROWS = 12


def printable(text: str) -> str:
    """Labels and file names are the user's text; none of it may steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in cells)


def _times(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def _paragraphs(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def _classes(rows: list[Report]) -> str:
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
    if bound["budget"] is None:
        return (
            f"The threshold was set by hand; at most {report['disagreement_limit']:.1%} of answers differ, at {level}."
        )
    budget, each = f"{100 * bound['budget']:g}", " in each class" if bound["per_class"] else ""
    if bound["metric"] == "accuracy_drop":
        return f"Accuracy drops by at most {budget} in 100{each}, at {level}."
    return f"At most {budget}% of answers{each} differ from the whole model's, at {level}."


def _exits(report: Report) -> str | None:
    rows = [[e["name"], e["score"], _times(e["grid"]), percent(e["share"])] for e in report["exits"]]
    last = ["whole model", "", "", percent(report["whole_model_share"])]
    return table(["exit", "score", "grid", "leave here"], [*rows, last]) if rows else None


def _facts(report: Report) -> list[str]:
    spec, sizes = report["input"], report["bytes"]
    mean, std = (",".join(f"{value + 0:g}" for value in spec[name]) for name in ("mean", "std"))
    lines = [f"Bound     {bound_sentence(report)}"]
    held_out = f"Held out  {report['bound']['samples']} samples, {percent(report['disagreement'])} changed"
    if report["accuracy"] is not None:
        held_out += f"; accuracy {percent(report['accuracy'])} (whole model {percent(report['whole_model_accuracy'])})"
    lines.append(held_out)
    if report["budgets"]:
        shares = ", ".join(f"{100 * b['budget']:g}%: {b['early_share']:.0%}" for b in report["budgets"])
        lines.append(f"Budgets   inputs that leave early at {shares}")
    form = "".join([f", resized by {spec['resize']}" if spec["resize"] else "", ", BGR" if spec["bgr"] else ""])
    lines.append(f"Input     {_times(spec['shape'])}, mean {mean}, std {std}{form}; {len(report['labels'])} classes")
    lines.append("Size      " + ", ".join(f"{name} {size / 1e3:,.0f} KB" for name, size in sizes.items()))
    return lines


def bundle_text(report: Report) -> str:
    lines = _facts(report)
    if taught := report["taught"]:
        how = "in place of the model's classes" if taught["replace"] else "on top of the model"
        lines[:2] = [f"Taught    {printable(', '.join(taught['labels']))} ({how}); early exits are off"]
    return _paragraphs(_exits(report), "\n".join(lines))


def conversion_text(report: Report) -> str:
    lines = [
        f"Speed-up  {report['speedup']:.2f}x over {report['whole_model_ms']:.3g} ms, on this machine with one thread"
    ]
    lines += _facts(report)
    if quantizing := report["quantizing"]:
        before = quantizing["accuracy_before"]
        lines.append(
            f"Quantize  {quantizing['type']} alone changed {percent(quantizing['disagreement'])} of answers"
            + ("" if before is None else f" (accuracy before: {percent(before)})")
            + ". The bound is against the quantized model."
        )
    reason = report["no_exits_because"] and f"{report['no_exits_because']} The bundle runs the whole model."
    return _paragraphs(
        reason, _exits(report), _classes(report["per_class"]) if report["exits"] else None, "\n".join(lines)
    )


def model_text(report: Report) -> str:
    about = (
        f"{printable(report['model'])}: {_times(report['input']['shape'])} {report['input']['type']} in, "
        f"{report['output']} of {report['classes']} classes out, {report['whole_model_ms']:.3g} ms here"
    )
    rows = [[cut["layer"], _times(cut["shape"]), percent(cut["time_share"])] for cut in report["cuts"]]
    return _paragraphs(about, table(["cut after", "shape", "time so far"], rows))


def _shares(report: Report) -> str:
    return table(["exit", "leave here"], [[name, percent(share)] for name, share in report["exit_shares"].items()])


def bench_text(report: Report) -> str:
    keys = ("mean_ms", "p50_ms", "p95_ms")
    rows = [[name, *(f"{report[key][k]:.3f}" for k in keys)]
            for name, key in (("edge-pad", "edge_pad"), ("whole model", "whole_model"))]  # fmt: skip
    lines = [f"Speed-up  {report['speedup']:.2f}x on {report['samples']} samples, threads: {report['threads']}"]
    if "startup_s" in report:
        memory = f", {report['peak_memory_mb']:.0f} MB at the peak" if report["peak_memory_mb"] else ""
        lines.append(f"Start-up  {report['startup_s']:.2f} s from a new process to its first answer{memory}")
    lines.append(f"Hardware  {report['hardware']}")
    return _paragraphs(table(["ms", "mean", "p50", "p95"], rows), _shares(report), "\n".join(lines))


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
    return _paragraphs(_shares(report), _classes(report["per_class"]), coverage, foreign, "\n".join(lines))


def tune_text(report: Report) -> str:
    rows = [
        [
            ", ".join(p["exits"]) or "whole model",
            f"{p['speedup']:.2f}x",
            f"{p['slowest_path']:.2f}x",
            "kept" * p["chosen"] if p["allowed"] else "over the bundle's --max-slowdown",
        ]
        for p in report["plans"]
    ]
    return _paragraphs(table(["plan", "speed-up", "slowest path", ""], rows), f"Hardware  {report['hardware']}")


def learn_text(report: Report) -> str:
    rows = [[c["label"], "new" if c["new"] else "known", c["samples"], c["right_now"]] for c in report["classes"]]
    off = report["exits_turned_off"]
    note = f"Early exits turned off, since their bound was for the untaught model: {', '.join(off)}" if off else None
    done = table(["class", "", "taught", "right now"], rows) if rows else "The bundle is as it was converted."
    return _paragraphs(done, note and printable(note))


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
    verdict = "THE BOUND NO LONGER HOLDS" if report["alarm"] else "no alarm"
    return (
        f"Audit: {report['changed']} of {report['audited']} checked answers changed, against a bound of "
        f"{percent(report['bound'])}; {verdict}. Exits: {shares}"
    )


def export_text(report: Report) -> str:
    lines = [f"Output {index}  {meaning}" for index, meaning in enumerate(report["outputs"])]
    exits = table(["exit", "number"], [[name, number] for number, name in enumerate(report["exits"])])
    unknown = f"Unknown   where the novelty is above {report['unknown_above']:.3f}, for 5% false alarms"
    return _paragraphs(exits, "\n".join([*lines, *([unknown] if len(lines) > 1 else [])]))


def demo_text(report: Report) -> str:
    rows = [[e["truth"], e["label"], percent(e["confidence"]), e["exit"] or "whole model"] for e in report["examples"]]
    seen = report["eval"]
    return _paragraphs(
        "1. Convert",
        conversion_text(report["convert"]),
        "2. Classify",
        table(["picture", "answer", "confidence", "exit"], rows),
        f"Of {seen['samples']} unseen pictures, {percent(seen['disagreement'])} got another answer than the whole "
        f"model's.\nAccuracy {percent(seen['accuracy'])} (whole model {percent(seen['whole_model_accuracy'])})",
        "3. Benchmark",
        bench_text(report["bench"]),
    )
