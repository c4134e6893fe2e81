"""A tensor as every engine hands it over."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Port:
    """A tensor's memory. Its real values are (array - zero) * scale."""

    array: np.ndarray
    scale: float = 1.0
    zero: float = 0.0

    def real(self) -> np.ndarray:
        return (self.array.astype(np.float32) - np.float32(self.zero)) * np.float32(self.scale)
