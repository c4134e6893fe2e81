"""The command line. It parses and prints; the work is done elsewhere."""

import logging
import os
import sys
from collections.abc import Sequence

from edge_pad._cli.parser import build_parser
from edge_pad._errors import EdgePadError, log
from edge_pad._text import printable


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
