"""Kernels come in pairs: loops for Numba, and a NumPy twin that is the reference and runs where Numba does not.

Numba checks no bounds, so whoever binds arrays to a kernel checks their shapes first.
"""

import os
from collections.abc import Callable
from typing import Any

Kernel = Callable[..., Any]

# Reordering sums lets them vectorise. The flags that assume "no NaN" stay off, because the kernels look for NaN.
_REORDER = {"reassoc", "contract", "nsz"}


def _import_numba() -> Any:
    if os.environ.get("EDGE_PAD_NUMBA") == "0":
        return None
    try:
        import numba
    except ImportError:
        return None
    return numba


_numba = _import_numba()
COMPILED = _numba is not None


def kernel(twin: Kernel, *, exact: bool = False) -> Callable[[Kernel], Kernel]:
    """Compile the decorated loops, or put `twin` in their place. `exact` keeps NumPy's rounding to the bit."""

    def choose(loops: Kernel) -> Kernel:
        if not COMPILED:
            return twin
        options = {"fastmath": False if exact else _REORDER, "error_model": "numpy"}
        try:
            return _numba.njit(loops, cache=True, **options)
        except RuntimeError:  # a read-only install with no writable home has nowhere to keep a cache
            return _numba.njit(loops, **options)

    return choose
