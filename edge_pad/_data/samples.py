"""A data set with random access."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._data.labels import Tag
from edge_pad._data.pictures import Unreadable
from edge_pad._data.raw import to_raw
from edge_pad._format import Input

MAX_SAMPLES = 10_000_000
_NAMED_SKIPS = 3


@dataclass(frozen=True)
class Samples:
    count: int
    get: Callable[[int], Any]  # a path, or an array
    name: Callable[[int], str]
    tags: list[Tag] | None = None  # each sample's class, as the data names it
    unreadable: set[int] = field(default_factory=set)

    def __len__(self) -> int:
        return self.count

    def read(
        self, spec: Input, positions: Iterable[int] | None = None, bgr: bool = False
    ) -> Iterator[tuple[int, np.ndarray]]:
        """(position, raw sample). Corrupt files are skipped, named once, and counted."""
        before, any_read = len(self.unreadable), False
        for position in range(self.count) if positions is None else map(int, positions):
            if position in self.unreadable:
                continue
            try:
                raw = to_raw(self.get(position), spec, bgr)
            except Unreadable as error:
                if self.count == 1:
                    raise
                self.unreadable.add(position)
                if len(self.unreadable) <= _NAMED_SKIPS:
                    log.warning(f"Skipped: {error}")
                continue
            except EdgePadError as error:
                raise EdgePadError(f"{self.name(position)}: {error}") from error
            if raw.dtype != np.uint8 and not np.isfinite(raw).all():
                raise EdgePadError(f"{self.name(position)} holds NaN or infinity. Remove or repair that sample.")
            any_read = True
            yield position, raw
        if len(self.unreadable) > before and not any_read:
            raise EdgePadError("None of the files can be read. Give JPEG, PNG, BMP, GIF, TIFF, WebP or .npy files.")
        if len(self.unreadable) > max(before, _NAMED_SKIPS):
            log.warning(f"Skipped {len(self.unreadable)} unreadable files in all.")
