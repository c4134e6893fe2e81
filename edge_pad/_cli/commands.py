"""The table of commands, their parser, and running one of them."""

import argparse
import contextlib
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import edge_pad
from edge_pad._base import EdgePadError, log, printable
from edge_pad._cli import bench, convert, demo, evaluate, export, inspect, learn, pick, run, scan, serve, tune, watch
from edge_pad._cli.parser import Parser, guarded_outputs, shown

COMMANDS = {
    "demo": demo,
    "convert": convert,
    "run": run,
    "watch": watch,
    "scan": scan,
    "serve": serve,
    "eval": evaluate,
    "bench": bench,
    "inspect": inspect,
    "tune": tune,
    "learn": learn,
    "pick": pick,
    "export": export,
}  # each has ABOUT, add_flags and run, and may have EXAMPLES

EXAMPLES = """
edge-pad demo
edge-pad watch yolov8n.tflite rtsp://CAMERA/stream --classes person
edge-pad learn model.tflite --data lessons --replace -o gate.pad
edge-pad serve cameras.yaml
edge-pad convert model.keras --data photos -o model.pad
edge-pad run model.pad photo.jpg
edge-pad convert --help
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"edge-pad {edge_pad.__version__}")
        parser.exit()


def _help(description: str, examples: str) -> dict[str, Any]:
    lines = textwrap.indent(textwrap.dedent(examples).strip(), "  ")
    return {
        "description": textwrap.fill(description, 78),
        "epilog": f"examples:\n{lines}" if lines else None,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def build_parser() -> Parser:
    description = "Faster inference for TFLite and ONNX models, with a stated bound on changed answers."
    parser = Parser(prog="edge-pad", **_help(description, EXAMPLES))
    parser.add_argument("--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="print the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        about, examples = command.ABOUT, getattr(command, "EXAMPLES", "")
        own = commands.add_parser(name, help=about, **_help(f"{about[0].upper()}{about[1:]}.", examples))
        own.set_defaults(command=command.run)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_flags(own.add_argument)
    return parser


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())


@contextlib.contextmanager
def _logging_to_stderr() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def run_command(argv: Sequence[str] | None) -> int:
    args = build_parser().parse(argv)
    # TensorFlow only ever converts here. Its oneDNN kernels would gain nothing, and announce themselves at length.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    warnings.filterwarnings("ignore", module="PIL")  # about a picture that is then read, or refused in our own words
    try:
        with _logging_to_stderr(), guarded_outputs(args):
            args.command(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `edge-pad run ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (EdgePadError, OSError) as error:
        print(f"edge-pad: error: {shown(str(error))}", file=sys.stderr)
        return getattr(error, "exit_status", 2)
    return 0
