"""`edge-pad export`."""

from edge_pad._base import dimensions, paragraphs, table, warn_of_idle, write_whole
from edge_pad._cli.flags import Add, Arguments, parse_share, require_litert, show
from edge_pad._format import read_bundle
from edge_pad._wording import Report

ABOUT = "write the whole cascade as one standard .tflite"
EXAMPLES = """
edge-pad export model.pad -o cascade.tflite
edge-pad export model.pad -o cascade.tflite --budget 1% --single-output
"""

_RESIZES = {
    "squash": "squash it",
    "crop": "crop it about the middle and resize it",
    "letterbox": "letterbox it in black",
}
_FILTERS = {
    "smooth": "an anti-aliasing filter",
    "pillow": "Pillow's bilinear filter",
    "bilinear": "OpenCV's INTER_LINEAR",
}


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("-o", "--output", required=True, metavar="OUT.tflite")
    add("--budget", type=parse_share, metavar="SHARE", help="another certified bound: 0.005, 0.01, 0.02 or 0.05")
    add("--single-output", action="store_true", help="leave out the exit and novelty outputs")


def run(args: Arguments) -> None:
    require_litert()
    from edge_pad_converter._write import export

    bundle = read_bundle(args.bundle)
    content, report = export(bundle, args.budget, args.single_output)
    warn_of_idle(args.given, no_exits=len(report["exits"]) == 1, no_tables=report["unknown_above"] is None)
    write_whole(args.output, content)
    show(args, report, export_text)


def _steps(needs: Report) -> list[str]:
    mean, std = (",".join(f"{value + 0:.6g}" for value in needs[name]) for name in ("mean", "std"))
    steps = [f"take an array of {dimensions(needs['shape'])} values"]
    if needs["resize"]:
        colours = needs["colours"] if needs["colours"] == "grey" else needs["colours"].upper()
        size = f"{needs['shape'][1]} wide and {needs['shape'][0]} high"
        steps = [f"take the picture as {colours}, 0 to 255"]
        if "region" in needs:
            frame = " of a frame of {}x{}".format(*needs["frame"]) if needs["frame"] else ""
            steps.append("cut out the region {},{},{},{} (left, top, width, height)".format(*needs["region"]) + frame)
        if needs["crop_share"] < 1:
            steps.append(f"keep the middle {needs['crop_share']:.1%} of each side")
        steps.append(f"{_RESIZES[needs['resize']]} to {size}, with {_FILTERS[needs['filter']]}")
    if any(needs["mean"]) or any(value != 1 for value in needs["std"]):
        steps.append(f"subtract {mean}, and divide by {std}")
    if needs["channels_first"]:
        steps.append("put the channels first")
    if needs["scale"] and (needs["scale"], needs["zero_point"]) != (1, 0):
        steps.append(f"quantize: divide by {needs['scale']:.6g}, round, add {needs['zero_point']}, and clip")
    return [*steps, f"pass it as {needs['type']}, in a batch of one"]


def export_text(report: Report) -> str:
    steps = enumerate(_steps(report["preprocessing"]), start=1)
    lines = [f"{'Input' if number == 1 else '':10}{number}. {step}" for number, step in steps]
    lines += [f"Output {index}  {meaning}" for index, meaning in enumerate(report["outputs"])]
    if len(report["outputs"]) > 1:
        lines.append(f"Unknown   where the novelty is above {report['unknown_above']:.3f}")
    exits, verdict = None, ["It has no early exit, so it is no faster than the original model."]
    verdict += filter(None, [report["no_exits_because"]])
    if len(report["exits"]) > 1:
        exits = table(["exit", "number"], [[name, number] for number, name in enumerate(report["exits"])])
        verdict = [f"Early exits in the file: {len(report['exits']) - 1}."]
        if not report["certified"]:
            verdict.append("Its exits are not certified for what was taught: see learn --holdout.")
    if report["needs_audits"]:
        verdict.append(
            "This file has no bound on changed answers. Without --holdout only random checks can keep one, and an "
            "exported file cannot make them. For a bound, convert again with --holdout."
        )
    verdict.append(
        "The file holds its labels and these steps, as labels.txt and preprocessing.json in a zip at its end."
    )
    verdict.append("Next: run it in any TFLite interpreter, as examples/stock_interpreter.py does.")
    return paragraphs(exits, "\n".join(lines), "\n".join(verdict))
