"""The process around a command: signals, the terminal, and turning what goes wrong into a message and a status.

Only the standard library is imported at the top, so that Ctrl-C is handled before the slow imports begin.
"""

import contextlib
import io
import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PHOTOS, _FEW_PHOTOS = (".jpg", ".jpeg", ".png", ".bmp", ".webp"), 20


class _Stopped(KeyboardInterrupt):
    """A request to stop. Commands treat every such signal as they treat Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


def _unwind(number: int, _frame: object) -> None:
    raise _Stopped(number)


def _leave_at_once(number: int, _frame: object) -> None:
    """An exception inside an import comes out as some other error, and there is nothing to clean up yet."""
    os._exit(128 + number)


@contextlib.contextmanager
def _on_stop(handler: Callable[[int, Any], None]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that the parent told us to ignore, as nohup does, stays ignored.
    numbers = [n for n in _STOP_SIGNALS if in_main_thread and signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def is_brief(words: Sequence[str]) -> bool:
    """Would the command be over before Numba had paid for its start? That is so for teaching, and for a few photos."""
    command, *plain = [*itertools.takewhile(lambda word: not word.startswith("-"), words)] or [""]
    if command == "run":
        return 0 < len(plain[1:]) <= _FEW_PHOTOS and all(name.lower().endswith(_PHOTOS) for name in plain[1:])
    return command == "learn" and not any(word.startswith("--holdout") for word in words)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and is_brief(sys.argv[1:]):
        os.environ.setdefault("EDGE_PAD_NUMBA", "0")
    with _on_stop(_leave_at_once):
        from edge_pad._cli.commands import run_command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a label that the terminal cannot show
    try:
        with _on_stop(_unwind):
            return run_command(argv)
    except KeyboardInterrupt as stop:
        return getattr(stop, "status", 130)
