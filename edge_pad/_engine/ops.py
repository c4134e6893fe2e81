"""What a score needs in order to write itself as built-in TFLite ops. The converter implements it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]


Operand = Tensor | np.ndarray | float


class Ops(Protocol):
    def to_float(self, x: Tensor) -> Tensor: ...

    def reshape(self, x: Tensor, shape: tuple[int, ...]) -> Tensor: ...

    def unary(self, name: str, x: Tensor) -> Tensor:
        """A built-in op that keeps the shape, by its name in the TFLite schema."""

    def binary(self, name: str, x: Operand, y: Operand) -> Tensor:
        """A broadcasting built-in op, by its name in the TFLite schema."""

    def dense(self, x: Tensor, weights: np.ndarray, bias: np.ndarray | None = None, relu: bool = False) -> Tensor:
        """x @ weights.T + bias, with shape (rows, outputs); `x` is read as rows as wide as those of `weights`."""

    def average_pool(self, x: Tensor, window: tuple[int, int], strides: tuple[int, int]) -> Tensor: ...

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        """Along the last axis."""

    def gather(self, table: Operand, rows: Operand) -> Tensor: ...
