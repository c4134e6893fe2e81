"""Tables are float32 in memory and float16 on disk, where a power of two brings each one into float16's range."""

import math
from collections.abc import Mapping

import numpy as np

from edge_pad._base import damaged

TAUGHT = "taught"  # tables under this prefix are updated on the device, so they keep float32

Tables = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]


def narrow(table: np.ndarray) -> tuple[np.ndarray, int]:
    """The float16 form and its exponent. The largest value lands near 2**14, which leaves nine decades below it."""
    exponent = min(max(math.frexp(float(np.abs(table).max(initial=0)))[1] - 14, -120), 110)
    return np.ldexp(table, -exponent).astype(np.float16), exponent


def widen(stored: np.ndarray, exponent: int) -> np.ndarray:
    return np.ascontiguousarray(np.ldexp(stored.astype(np.float32), exponent))


def as_stored(tables: Tables) -> dict[str, np.ndarray]:
    """The tables as a device will read them back."""
    return {name: widen(*narrow(table)) for name, table in tables.items()}


def stored_bytes(tables: Tables) -> int:
    return sum(2 * table.size for table in tables.values())


def under(prefix: str, tables: Tables) -> dict[str, np.ndarray]:
    return {name[len(prefix) + 1 :]: table for name, table in tables.items() if name.startswith(f"{prefix}/")}


def prefixed(prefix: str, tables: Tables) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": table for name, table in tables.items()}


def rows_of(tables: Tables, name: str) -> int:
    """The first dimension of a table whose size the manifest leaves open."""
    return len(tables[name]) if name in tables else 0


def checked(tables: Tables, shapes: Shapes) -> list[np.ndarray]:
    """The tables in the order of `shapes`. This is the gate in front of the kernels."""
    for name, shape in shapes.items():
        found = tables[name].shape if name in tables else "missing"
        if found != shape:
            raise damaged(f"the table {name!r} is {found}, but must be {shape}")
    return [tables[name] for name in shapes]
