"""`edge-pad export`."""

from argparse import Namespace

from edge_pad._base import check_writable, paragraphs, refuse_overwriting, table, write_whole
from edge_pad._cli.flags import Add, parse_share, require_litert
from edge_pad._cli.printing import show
from edge_pad._format import read_bundle
from edge_pad._measure import Report

ABOUT = "write the whole cascade as one standard .tflite"


def add_flags(add: Add) -> None:
    add("bundle", help="a .pad file")
    add("-o", "--output", required=True, metavar="OUT.tflite")
    add("--budget", type=parse_share, metavar="SHARE", help="another certified bound: 0.005, 0.01, 0.02 or 0.05")
    add("--single-output", action="store_true", help="leave out the exit and novelty outputs")


def run(args: Namespace) -> None:
    require_litert()
    from edge_pad_converter._write import export

    check_writable(args.output)
    refuse_overwriting(args.output, args.bundle)
    content, report = export(read_bundle(args.bundle), args.budget, args.single_output)
    write_whole(args.output, content)
    show(args, report, export_text)


def export_text(report: Report) -> str:
    lines = [f"Output {index}  {meaning}" for index, meaning in enumerate(report["outputs"])]
    exits = table(["exit", "number"], [[name, number] for number, name in enumerate(report["exits"])])
    unknown = f"Unknown   where the novelty is above {report['unknown_above']:.3f}, for 5% false alarms"
    return paragraphs(exits, "\n".join([*lines, *([unknown] if len(lines) > 1 else [])]))
