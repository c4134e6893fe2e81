"""`watch` prints on the main thread, while the camera and the other sinks have their own."""

import contextlib
import os
import sys
from argparse import Namespace

from edge_pad._base import EdgePadError, log, to_json, warn_of_idle
from edge_pad._cli.watch.lines import event_text, frame_row, frame_text
from edge_pad._cli.watch.unblocked import can_write, log_that_never_blocks
from edge_pad._sinks import Answered, Notice
from edge_pad._watch import prepare_watch


def run(args: Namespace) -> None:
    warn_of_idle(args.given, no_broker=not args.mqtt)
    running = prepare_watch(vars(args) | {"source": _source(args.source)}, args.every_frame)
    has_other_sinks, is_failing = bool(args.mqtt or args.snapshots), False
    # Ctrl-C and SIGTERM are how a service ends well.
    with log_that_never_blocks(), contextlib.suppress(KeyboardInterrupt), contextlib.closing(iter(running)) as messages:
        for message in messages:
            try:
                if line := _line(message, args, running.live):
                    print(line, flush=True)
                    is_failing = False
            except OSError as error:
                if not has_other_sinks:
                    raise
                if not is_failing:
                    log.warning(f"Cannot print: {error.strerror}. The events still go everywhere else.")
                is_failing = True
    if is_failing or not can_write(sys.stdout):  # what is left in its buffer would fail again, or block, at the exit
        with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _source(given: str) -> str:
    """`env:NAME` keeps an address off the command line, which any user can read."""
    if not given.startswith("env:"):
        return given
    if source := os.environ.get(name := given.removeprefix("env:")):
        return source
    raise EdgePadError(f"The variable {name} is not set. Set it to the camera's address.")


def _line(message: Notice | Answered, args: Namespace, live: bool) -> str | None:
    if isinstance(message, Answered):
        return to_json(frame_row(message)) if args.json else frame_text(message)
    if args.every_frame:
        return None
    return to_json(message.event.as_dict()) if args.json else event_text(message, live)
