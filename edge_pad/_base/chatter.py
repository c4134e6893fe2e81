"""Keeping other libraries' notices out of our output."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def without_native_stderr() -> Iterator[None]:
    """Discard what compiled libraries write straight to stderr. That holds for all threads, so keep it short."""
    with contextlib.ExitStack() as restore:
        if sys.__stderr__ is not None:  # else the process began without one, and its number may be some other file's
            sys.__stderr__.flush()
            kept = restore.enter_context(open(os.dup(2), "wb"))
            restore.callback(os.dup2, kept.fileno(), 2)
            os.dup2(restore.enter_context(open(os.devnull, "wb")).fileno(), 2)
        yield
