"""One writer at a time for a file that is read, changed and written again."""

import contextlib
import os
import sys
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

from edge_pad._base.errors import EdgePadError, log
from edge_pad._base.files import PathLike

if sys.platform != "win32":
    import fcntl

_holders: dict[Path, int] = {}  # the thread that holds each of this process's locks


@contextlib.contextmanager
def locked(path: PathLike, *, wait: bool = True) -> Iterator[None]:
    """Hold this from before reading `path` until after writing it. It need not exist yet.

    Other processes and threads wait their turn, or with `wait=False` are refused. A thread that waits may nest it.
    The lock is on a hidden file beside it, since each write puts a new file in the old one's place. The system frees
    it when its process dies. Windows has no such lock.
    """
    target = Path(os.path.realpath(path))
    lock = target.with_name(f".edge-pad-{zlib.crc32(os.fsencode(target.name)):08x}.lock")
    if sys.platform == "win32" or (wait and _holders.get(lock) == threading.get_ident()):
        yield
        return
    with contextlib.ExitStack() as held:
        try:
            while not _take(lock, held, path, wait):
                held.close()
        except BlockingIOError:
            raise EdgePadError(f"{path} is in use by another edge-pad. Give each one a file of its own.") from None
        except OSError as error:
            raise EdgePadError(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
        held.callback(lock.unlink, missing_ok=True)
        _holders[lock] = threading.get_ident()
        held.callback(_holders.pop, lock)
        yield


def _take(lock: Path, held: contextlib.ExitStack, path: PathLike, wait: bool) -> bool:
    """False if the holder before us removed the lock's file as it left, so that ours locks nobody out."""
    descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        if not wait:
            raise
        log.info(f"Waiting for another edge-pad to finish writing {path}")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(lock))
    except FileNotFoundError:
        return False
