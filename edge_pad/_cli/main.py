"""Running one command, and turning what goes wrong into a message and a status."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from edge_pad._base import EdgePadError, log, printable
from edge_pad._cli import bench, convert, demo, evaluate, export, inspect, learn, pick, run, tune

COMMANDS = {
    "demo": demo,
    "convert": convert,
    "run": run,
    "eval": evaluate,
    "bench": bench,
    "inspect": inspect,
    "tune": tune,
    "learn": learn,
    "pick": pick,
    "export": export,
}  # each has ABOUT, add_flags and run


def build_parser() -> argparse.ArgumentParser:
    description = "Early-exit inference for TFLite classifiers, with a stated bound on changed answers."
    parser = argparse.ArgumentParser(prog="edge-pad", description=description, allow_abbrev=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        about = command.ABOUT
        own = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.", allow_abbrev=False)
        own.set_defaults(command=command.run)
        own.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_flags(own.add_argument)
    return parser


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    # TensorFlow only ever converts here. Its oneDNN kernels would gain nothing, and announce themselves at length.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines())
    before = (log.level, log.propagate)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        args.command(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `edge-pad run ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (EdgePadError, OSError) as error:
        print("edge-pad: error: " + "\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]
    return 0
