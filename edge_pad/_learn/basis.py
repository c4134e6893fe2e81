"""What teaching starts from: the bundle, and whatever formats 1 and 2 stored in the place of lessons."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edge_pad._base import damaged
from edge_pad._engine import alarm_at
from edge_pad._format import Bundle, Tables, Taught, checked, rows_of, under
from edge_pad._learn.layout import NO_LAYOUT, LayoutReader
from edge_pad._learn.reach import Centre
from edge_pad._learn.table_space import TableSpace
from edge_pad._learn.variational import Layer, Net

USUAL_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Basis:
    bundle: Bundle
    replaces: bool  # the model's own classes are gone
    nothing: np.ndarray  # the features of `pictures_of_nothing`: (0, width) for other models than those of pictures
    # Formats 1 and 2 kept a posterior, which holds more samples than their lessons do:
    stored: Layer | None = None
    stored_counts: list[float] = field(default_factory=list)
    centres: list[Centre] = field(default_factory=list)  # for the labels of format 1, which come first

    @classmethod
    def read(cls, bundle: Bundle, taught: Taught, tables: Tables, width: int) -> "Basis":
        if "0/weights" not in tables:
            return cls(bundle, taught.replace, checked(tables, {"nothing": (rows_of(tables, "nothing"), width)})[0])
        count, old = rows_of(tables, "0/weights") - 1, rows_of(tables, "scatter")
        if not (bundle.manifest.has_tables and old <= count <= len(taught.labels)):
            raise damaged("its taught labels do not match what was taught")
        counts, means, scatter = checked(tables, {"counts": (count,), "centres": (old, width), "scatter": (old,)})
        centres = [Centre(*fields) for fields in zip(means, scatter.tolist(), counts.tolist(), strict=False)]
        stored = Net.from_tables(tables, width + 1, 0, count + 1).output
        return cls(bundle, taught.replace, np.zeros((0, width), np.float32), stored, counts.tolist(), centres)

    def tables(self) -> dict[str, np.ndarray]:
        if self.stored is None:
            return {"nothing": self.nothing}
        means = np.reshape([centre.mean for centre in self.centres], (-1, self.nothing.shape[1]))
        kept = {"counts": self.stored_counts, "centres": means, "scatter": [centre.scatter for centre in self.centres]}
        return {**Net([], self.stored).tables(), **{name: np.array(kept[name], np.float32) for name in kept}}

    @property
    def own(self) -> list[str]:
        return [] if self.replaces else self.bundle.manifest.labels

    @property
    def sights_exits(self) -> bool:
        """Exits know only the model's own classes, and format 1 did not note how they saw the taught samples."""
        return not self.replaces and not self.centres

    @property
    def has_own_novelty(self) -> bool:
        """Does the conversion's own measure of novelty still count, and so set the scale of it?"""
        return self.stored is not None or (self.bundle.manifest.has_tables and not self.replaces)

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
        return TableSpace(self.bundle.manifest, self.novelty_tables("final"), self.replaces, self.stored)

    def novelty_tables(self, head: str) -> Tables:
        tables = under(f"{head}/novelty", self.bundle.tables)
        width, kept, classes = rows_of(tables, "scale"), rows_of(tables, "basis"), len(self.bundle.manifest.classes)
        checked(tables, {"centre": (classes + 1, width), "scale": (width,), "basis": (kept, width)})
        return tables
