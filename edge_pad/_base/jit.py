"""Kernels come in pairs: loops for Numba, and a NumPy twin that is the reference and runs where Numba does not.

Numba checks no bounds, so whoever binds arrays to a kernel checks their shapes first.
"""

import contextlib
import importlib
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Kernel = Callable[..., Any]

# Reordering sums lets them vectorise. The flags that assume "no NaN" stay off, because the kernels look for NaN.
_REORDER = {"reassoc", "contract", "nsz"}

_numba: Any = None
if os.environ.get("EDGE_PAD_NUMBA") != "0":
    with contextlib.suppress(ImportError):
        _numba = importlib.import_module("numba")
COMPILED = _numba is not None


def kernel(twin: Kernel | None = None, *, exact: bool = False) -> Callable[[Kernel], Kernel]:
    """Compile the decorated loops, or put `twin` in their place. `exact` keeps NumPy's rounding to the bit.

    A kernel that only calls others needs no twin.
    """

    def choose(loops: Kernel) -> Kernel:
        if not COMPILED:
            return twin or loops
        # No kernel allocates, so Numba's reference counting (its "NRT") is off. It cost more than small kernels do.
        compiled = _numba.njit(loops, fastmath=False if exact else _REORDER, error_model="numpy", _nrt=False)
        _give_cache(compiled, loops)
        return compiled

    return choose


def _give_cache(compiled: Any, loops: Kernel) -> None:
    """What `cache=True` does, but with a cache that cannot stop a start. Numba has no public way to choose one."""
    from edge_pad._base.jit_cache import ForgivingCache

    with contextlib.suppress(RuntimeError, OSError):  # a read-only install with no writable home has no place for it
        compiled._cache = ForgivingCache(loops)


def bind_kernel(function: Kernel, *arguments: Any, then: tuple[Any, ...] = ()) -> Kernel:
    """`function` with its leading arguments fixed; `then` are examples of those that each call adds.

    The types are settled here, once. Numba's own check of them on every call costs as much as a small kernel does.
    """
    if hasattr(function, "compile"):
        function = function.compile(tuple(map(_numba.typeof, (*arguments, *then))))
    return partial(function, *arguments)


def bind_for_samples(function: Kernel, *arguments: Any) -> tuple[Kernel, Kernel]:
    """`bind_kernel` for a last argument that is a flat raw sample: one function for uint8, and one for float32."""
    for_bytes = bind_kernel(function, *arguments, then=(np.zeros(1, np.uint8),))
    return for_bytes, bind_kernel(function, *arguments, then=(np.zeros(1, np.float32),))
