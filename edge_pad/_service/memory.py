"""Giving freed memory back. Otherwise glibc keeps it in a pool for each thread, and each reload adds to that."""

import ctypes
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_pool() -> None:
    """For the threads that start from here on, in the whole process."""
    if _glibc:
        _glibc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
