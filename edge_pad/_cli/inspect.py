"""`edge-pad inspect`."""

from edge_pad._base import dimensions, paragraphs, percent, printable, table
from edge_pad._cli.flags import Add, Arguments, allow_code_flag, require_litert, show
from edge_pad._format import is_bundle, read_any_bundle
from edge_pad._measure import describe
from edge_pad._wording import Report, bundle_facts, detector_facts, exit_table

ABOUT = "list a model's cut points, a bundle's exits, or a detector's classes"
EXAMPLES = """
edge-pad inspect model.pad
edge-pad inspect model.keras
"""

_MOST_NAMES = 20
_NAMES_IN_A_ROW = 8


def add_flags(add: Add) -> None:
    add("path", metavar="MODEL_OR_BUNDLE")
    allow_code_flag(add)


def run(args: Arguments) -> None:
    if is_bundle(args.path):
        report, text = describe(read_any_bundle(args.path)), bundle_text
    else:
        require_litert()
        from edge_pad_converter._inspect import inspect_model

        report, text = inspect_model(args.path, args.allow_code), model_text
    show(args, report, detector_text if "family" in report else text)


def detector_text(report: Report) -> str:
    """It lists every class, since those are what --classes takes."""
    labels = report["labels"]
    rows = [", ".join(labels[start : start + _NAMES_IN_A_ROW]) for start in range(0, len(labels), _NAMES_IN_A_ROW)]
    lines = [*detector_facts(report), *(f"{'' if number else 'Classes':10}{row}" for number, row in enumerate(rows))]
    if "model" in report:
        step = "`edge-pad watch MODEL SOURCE --classes NAME,NAME`, or `edge-pad convert` with the same --classes."
    else:
        step = "`edge-pad run BUNDLE PICTURE --draw DIR`, or `edge-pad watch BUNDLE SOURCE`."
    return paragraphs("\n".join(map(printable, lines)), f"Next: {step}")


def _next_step(report: Report) -> str:
    taught = report["taught"]
    if taught and report["exits"] and not taught["certified"]:
        return "certify the exits for what was taught: `edge-pad learn BUNDLE --holdout DATA -o BUNDLE`."
    if report["exits"]:
        return "on the device, run `edge-pad tune BUNDLE -o BUNDLE`, and then `edge-pad bench BUNDLE --data DATA`."
    if working := [budget["budget"] for budget in report["budgets"] if budget["early_share"] > 0]:
        return f"to use the exits, run it with --budget {min(working):g}."
    return "on a camera or a video, `edge-pad watch BUNDLE SOURCE` saves time without exits, by reusing answers."


def bundle_text(report: Report) -> str:
    lines, labels = bundle_facts(report), report["labels"]
    if report["exits"] and report["speedup"]:
        lines.insert(0, f"Speed-up  about {report['speedup']:.2f}x, by the last timing, on {report['hardware']}")
    elif report["exits"]:
        lines.insert(0, "Speed-up  not recorded; `edge-pad bench` measures it")
    lines.append(f"Classes   {_names(labels)}")
    if taught := report["taught"]:
        how = "in place of the model's classes" if taught["replace"] else "on top of the model"
        counted = [f"{label} ({count})" for label, count in zip(taught["labels"], taught["samples"], strict=True)]
        lines.append(f"Taught    {_names(counted) or 'nothing yet'}, {how}")
    if region := (taught or {}).get("region"):
        lines.append(f"Region    {','.join(map(str, region))}")
    notes = [f"No exits: {report['no_exits_because']}"] if report["no_exits_because"] else []
    notes += [f"Caveat: {caveat}" for caveat in report["caveats"]]
    blocks = ["\n".join(map(printable, block)) for block in (lines, notes)]
    return paragraphs(exit_table(report), *blocks, f"Next: {_next_step(report)}")


def _names(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    shown = ("; " if any("," in name for name in names) else ", ").join(names[:_MOST_NAMES])
    return shown + (f", and {more} more in --json" if more > 0 else "")


def model_text(report: Report) -> str:
    about = (
        f"{printable(report['model'])}: {dimensions(report['input']['shape'])} {report['input']['type']} in, "
        f"{report['output']} of {report['classes']} classes out, {report['whole_model_ms']:.3g} ms here"
    )
    rows = [[cut["layer"], dimensions(cut["shape"]), percent(cut["time_share"])] for cut in report["cuts"]]
    cuts = table(["cut after", "shape", "time so far"], rows) if rows else "It has no place to cut, so no exit fits in."
    step = "Next: `edge-pad convert MODEL --data DATA -o OUT.pad` finds the exits that pay."
    return paragraphs(about, cuts, f"Places where an exit could go: {len(rows)}.\n{step}" if rows else step)
