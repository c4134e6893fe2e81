"""Giving freed memory back to the system, so that a service does not grow with each reload."""

import ctypes
import gc
import platform

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def give_back(after_changes: bool) -> None:
    """A model that is dropped leaves its interpreters in cycles, which Python may not collect for hours."""
    if after_changes:
        gc.collect()
    if _glibc:
        _glibc.malloc_trim(0)  # it keeps a pool for each thread
