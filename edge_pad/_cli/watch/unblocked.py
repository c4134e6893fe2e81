"""A terminal that is paused, or a pipe that nobody reads, must not hold up a camera's thread."""

import contextlib
import select
import sys
from collections.abc import Iterator
from typing import TextIO

from edge_pad._base import log


def can_write(stream: TextIO) -> bool:
    """Would a line be taken at once?"""
    try:
        return bool(select.select([], [stream], [], 0)[1])
    except (OSError, ValueError):  # it is no file, so it cannot block
        return True


@contextlib.contextmanager
def log_that_never_blocks() -> Iterator[None]:
    """Lines that would have to wait are dropped."""

    def has_room(_record: object) -> bool:
        return can_write(sys.stderr)

    log.addFilter(has_room)
    try:
        yield
    finally:
        log.removeFilter(has_room)
