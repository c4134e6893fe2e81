"""The size of a picture."""

from typing import NamedTuple


class Size(NamedTuple):
    """In pixels. An array's shape has the other order."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"
