"""A tensor as every engine hands it over."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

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
