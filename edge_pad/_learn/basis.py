"""What teaching starts from: the bundle, and what its model makes of pictures of nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._engine import alarm_at
from edge_pad._format import Bundle, Tables, checked, rows_of, under
from edge_pad._learn.layout import NO_LAYOUT, LayoutReader
from edge_pad._learn.space import TableSpace

USUAL_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Basis:
    bundle: Bundle
    replaces: bool  # the model's own classes are gone
    nothing: np.ndarray  # the features of `pictures_of_nothing`: (0, width) for other models than those of pictures

    keeps_crop = False  # every part of a sensor's picture counts, whatever was cropped for the model's own classes

    @property
    def own(self) -> list[str]:
        return [] if self.replaces else self.bundle.manifest.labels

    @property
    def sights_exits(self) -> bool:
        """Exits know only the model's own classes."""
        return not self.replaces

    @property
    def has_own_novelty(self) -> bool:
        """Does the conversion's own measure of novelty still count, and so set the scale of it?"""
        return self.bundle.manifest.has_tables and not self.replaces

    @cached_property
    def usual_alarm(self) -> float:
        alarms = self.bundle.manifest.whole.alarms["distance"] if self.has_own_novelty else None
        return max(alarm_at(alarms, USUAL_FALSE_ALARMS), 1.0)

    @property
    def sees_layout(self) -> bool:
        return bool(len(self.nothing))

    @cached_property
    def layout(self) -> Callable[[np.ndarray], np.ndarray]:
        return LayoutReader(self.bundle.manifest.input) if self.sees_layout else lambda _: NO_LAYOUT

    @cached_property
    def table_space(self) -> TableSpace:
        return TableSpace(self.bundle.manifest, self.novelty_tables("final"), replaces=False)

    def novelty_tables(self, head: str) -> Tables:
        tables = under(f"{head}/novelty", self.bundle.tables)
        width, kept, classes = rows_of(tables, "scale"), rows_of(tables, "basis"), len(self.bundle.manifest.classes)
        checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
        return tables
