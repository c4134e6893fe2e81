"""`edge-pad inspect`."""

import zipfile
from argparse import Namespace

from edge_pad._base import dimensions, paragraphs, percent, printable, table
from edge_pad._cli.flags import Add, allow_code_flag, require_litert
from edge_pad._cli.printing import show
from edge_pad._format import read_bundle
from edge_pad._measure import Report, bundle_facts, describe, exit_table

ABOUT = "list a model's cut points, or a bundle's exits"


def add_flags(add: Add) -> None:
    add("path", metavar="MODEL_OR_BUNDLE")
    allow_code_flag(add)


def _is_bundle(path: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "shell.bin" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def run(args: Namespace) -> None:
    if args.path.lower().endswith(".pad") or _is_bundle(args.path):
        show(args, describe(read_bundle(args.path)), bundle_text)
        return
    require_litert()
    from edge_pad_converter._inspect import inspect_model

    show(args, inspect_model(args.path, args.allow_code), model_text)


def bundle_text(report: Report) -> str:
    lines = bundle_facts(report)
    if taught := report["taught"]:
        how = "in place of the model's classes" if taught["replace"] else "on top of the model"
        lines[:2] = [f"Taught    {printable(', '.join(taught['labels']))} ({how}); early exits are off"]
    return paragraphs(exit_table(report), "\n".join(lines))


def model_text(report: Report) -> str:
    about = (
        f"{printable(report['model'])}: {dimensions(report['input']['shape'])} {report['input']['type']} in, "
        f"{report['output']} of {report['classes']} classes out, {report['whole_model_ms']:.3g} ms here"
    )
    rows = [[cut["layer"], dimensions(cut["shape"]), percent(cut["time_share"])] for cut in report["cuts"]]
    return paragraphs(about, table(["cut after", "shape", "time so far"], rows))
