"""A data set with random access."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.tags import Tag
from edge_pad._format import Input
from edge_pad._input import Unreadable, sample_kind, to_raw
from edge_pad._sources import PICTURE_SUFFIXES

SAMPLE_SUFFIXES = (*PICTURE_SUFFIXES, ".npy")
MAX_SAMPLES = 10_000_000
NAMED_SKIPS = 3  # further files that cannot be read are only counted

T = TypeVar("T")


def within_limit(samples: Iterable[T], source: object) -> Iterator[T]:
    for count, sample in enumerate(samples):
        if count == MAX_SAMPLES:
            raise EdgePadError(f"{source} holds more than {MAX_SAMPLES} samples. Give a part of them.")
        yield sample


@dataclass(frozen=True)
class Samples:
    count: int
    get: Callable[[int], Any]  # a path, a PIL image, encoded bytes or an array; it may raise Unreadable
    name: Callable[[int], str]
    tags: list[Tag] | None = None  # each sample's class, as the data names it
    unreadable: set[int] = field(default_factory=set)
    class_order: Sequence[str] = ()  # where the data states one

    def __post_init__(self) -> None:
        if self.count > MAX_SAMPLES:
            raise EdgePadError(f"The data holds {self.count} samples; the limit is {MAX_SAMPLES}. Give a part of them.")

    def __len__(self) -> int:
        return self.count

    def kind(self, position: int) -> str | None:
        """As `sample_kind` gives it; None if the sample cannot be read."""
        try:
            return sample_kind(self.get(position))
        except Unreadable:
            return None

    def _raw(self, position: int, spec: Input, bgr: bool) -> np.ndarray:
        sample = self.get(position)
        if isinstance(sample, np.ndarray) and sample.shape == (math.prod(spec.shape),):
            sample = sample.reshape(spec.tensor_shape)  # a flat row lies as the model's input does
        return to_raw(sample, spec, bgr)

    def read(
        self, spec: Input, positions: Iterable[int] | None = None, bgr: bool = False
    ) -> Iterator[tuple[int, np.ndarray]]:
        """(position, raw sample). Corrupt files are skipped, named once, and counted."""
        before, any_read = len(self.unreadable), False
        for position in range(self.count) if positions is None else map(int, positions):
            if position in self.unreadable:
                continue
            try:
                raw = self._raw(position, spec, bgr)
            except Unreadable as error:
                if self.count == 1:
                    raise
                self.unreadable.add(position)
                if len(self.unreadable) <= NAMED_SKIPS:
                    log.warning(f"Skipped: {error}")
                continue
            except EdgePadError as error:
                raise EdgePadError(f"{self.name(position)}: {error}") from error
            if raw.dtype != np.uint8 and not np.isfinite(raw).all():
                raise EdgePadError(f"{self.name(position)} holds NaN or infinity. Remove or repair that sample.")
            any_read = True
            yield position, raw
        if len(self.unreadable) > before and not any_read:
            raise EdgePadError("None of the files can be read. Give whole JPEG, PNG, BMP, GIF, TIFF, WebP or .npy.")
        if len(self.unreadable) > max(before, 1):
            log.warning(f"Skipped {len(self.unreadable)} unreadable files in all.")
