"""A tensor as every engine hands it over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._format import Pooling


@dataclass(frozen=True)
class Port:
    """A tensor's memory. Its real values are (array - zero) * scale.

    An output has its channels last, as a view if need be.
    """

    array: np.ndarray
    scale: float = 1.0
    zero: float = 0.0
    pooler: Callable[[Pooling], tuple[Callable[[], None], np.ndarray]] | None = None  # on a GPU

    def real(self, part: np.ndarray | None = None) -> np.ndarray:
        """Of the whole array, or of a `part` that was taken from it."""
        values = self.array if part is None else part
        return (values.astype(np.float32) - np.float32(self.zero)) * np.float32(self.scale)


def scaling_of(detail: dict[str, Any]) -> tuple[float, float]:
    """The scale and the zero of a tensor that LiteRT describes."""
    scale, zero = detail["quantization"]
    return (float(scale), float(zero)) if scale and np.dtype(detail["dtype"]).kind != "f" else (1.0, 0.0)


def does_not_run(error: Exception) -> EdgePadError:
    return EdgePadError(f"The model does not run: {' '.join(str(error).split())[:400]}")
