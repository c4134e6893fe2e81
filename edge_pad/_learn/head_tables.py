"""A taught head in a bundle's tables, in this format and in the two before it.

Formats 1 and 2 kept the regression's posterior, which holds more samples than can be told from the file. So it becomes
the prior on top of which later lessons count. Format 2 also kept some of those samples, which become lessons without a
name. Format 1 kept only each label's centre, and nothing of how the exits saw it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_pad._base import damaged
from edge_pad._engine import squared_distance
from edge_pad._format import TAUGHT, Bundle, Tables, Taught, checked, prefixed, rows_of, under
from edge_pad._learn.head import Basis, TaughtHead
from edge_pad._learn.lessons import ByLabel, Lesson, Sighting, lesson_tables, read_lessons
from edge_pad._learn.space import Space, TableSpace
from edge_pad._learn.variational import GaussianLayer, VariationalNet

_FEWEST_FOR_A_CENTRE = 5


@dataclass(frozen=True)
class Centre:
    """All that format 1 kept of a label's samples. Such a label goes on judging novelty by it."""

    mean: np.ndarray
    scatter: float
    count: float

    def after(self, units: Iterable[np.ndarray], tables: Tables) -> "Centre":
        """With more samples, by Welford's update."""
        mean, scatter, count = self.mean, self.scatter, self.count
        for unit in units:
            offset, count = unit - mean, count + 1
            mean = mean + offset / np.float32(count)
            scatter += float(squared_distance(tables, offset)) * (1 - 1 / count)
        return Centre(mean, scatter, count)

    @property
    def expected(self) -> float | None:
        """A new member's squared distance. None where the samples were too few to say."""
        if self.count < _FEWEST_FOR_A_CENTRE or self.scatter <= 0:
            return None
        return self.scatter / (self.count - 1) * (self.count + 1) / self.count


@dataclass(frozen=True)
class EarlierBasis(Basis):
    posterior: GaussianLayer
    counts: list[float]  # of the samples in it, for each of the first taught labels
    centres: list[Centre]  # for the labels of format 1, which come first

    has_own_novelty = keeps_crop = True

    @classmethod
    def read(cls, bundle: Bundle, taught: Taught, tables: Tables, width: int) -> "EarlierBasis":
        count, old = rows_of(tables, "0/weights") - 1, rows_of(tables, "scatter")
        if not (bundle.manifest.has_tables and old <= count <= len(taught.labels)):
            raise damaged("its taught labels do not match what was taught")
        counts, means, scatter = checked(tables, {"counts": (count,), "centres": (old, width), "scatter": (old,)})
        centres = [Centre(*fields) for fields in zip(means, scatter.tolist(), counts.tolist(), strict=False)]
        posterior = VariationalNet.from_tables(tables, width + 1, 0, count + 1).output
        return cls(bundle, taught.replace, np.zeros((0, width), np.float32), posterior, counts.tolist(), centres)

    @property
    def sights_exits(self) -> bool:
        return super().sights_exits and not self.centres

    @cached_property
    def table_space(self) -> TableSpace:
        return TableSpace(self.bundle.manifest, self.novelty_tables("final"), self.replaces, self.posterior)


class EarlierHead(TaughtHead):
    basis: EarlierBasis

    def __init__(self, basis: Basis, lessons: ByLabel, weights: np.ndarray | None = None) -> None:
        super().__init__(basis, lessons, weights)
        self.counts[: len(self.basis.counts)] += self.basis.counts
        self.keeps_bound = not any(lesson.name for lesson in self.lessons)  # format 2 left the exits on
        if self.keeps_bound:
            self._weights = self.basis.posterior.weights

    def without(self, leaves: Callable[[Lesson], bool]) -> TaughtHead:
        """The posterior's labels stay, even with no lesson."""
        stored: ByLabel = dict.fromkeys(self.taught[: len(self.basis.counts)], ())
        return EarlierHead(self.basis, {**stored, **self._lessons_without(leaves)})

    def tables(self) -> dict[str, np.ndarray]:
        basis = self.basis
        means = np.reshape([centre.mean for centre in basis.centres], (-1, basis.nothing.shape[1]))
        kept = {"counts": basis.counts, "centres": means, "scatter": [centre.scatter for centre in basis.centres]}
        tables = VariationalNet([], basis.posterior).tables() | ({} if self.keeps_bound else {"weights": self.weights})
        return tables | {name: np.array(values, np.float32) for name, values in kept.items()}

    @cached_property
    def space(self) -> Space:
        return self.basis.table_space

    @property
    def no_exits_because(self) -> str | None:
        too_old = "An older edge-pad taught this bundle. Teach it again with --reset."
        return super().no_exits_because or (too_old if self.basis.centres else None)

    @cached_property
    def centres(self) -> list[Centre]:
        pairs = zip(self.basis.centres, self.by_label.values(), strict=False)
        return [centre.after((x.seen.unit for x in own), self.basis.table_space.tables) for centre, own in pairs]

    @property
    def centre_width(self) -> float:
        """A label of format 1 may vary more than the model's classes."""
        return 2 * self.basis.bundle.manifest.final.spreads["distance"].width

    def _judge(self, row: int, seen: Sighting, own_novelty: float) -> tuple[bool, float]:
        if row >= len(self.centres):
            return super()._judge(row, seen, own_novelty)
        centre, is_new = self.centres[row], self.is_new(row)
        if centre.expected is None:
            return True, 0.0 if is_new else own_novelty
        distance = squared_distance(self.basis.table_space.tables, seen.unit - centre.mean)
        novelty = math.log(distance / centre.expected + 1e-12) / self.centre_width
        return True, novelty if is_new else min(novelty, own_novelty)


def read_head(bundle: Bundle, width: int | None = None) -> TaughtHead | None:
    """What a bundle was taught. `width` is that of the model's features, to check the tables against."""
    manifest, tables = bundle.manifest, under(TAUGHT, bundle.tables)
    if (taught := manifest.taught) is None:
        return None
    if width is None:
        width = np.shape(tables.get("nothing", tables.get("centres", [])))[-1]
    if "nothing" in tables:
        basis = Basis(bundle, taught.replace, checked(tables, {"nothing": (rows_of(tables, "nothing"), width)})[0])
    else:
        basis = EarlierBasis.read(bundle, taught, tables, width)
    exits = range(len(manifest.exits)) if basis.sights_exits else ()
    widths = [*(rows_of(basis.novelty_tables(f"exits/{index}"), "scale") for index in exits), width]
    lessons = read_lessons(under("lessons", tables), taught, widths, max(len(manifest.labels), 1), basis.sees_layout)
    without_lessons = len(basis.centres) if isinstance(basis, EarlierBasis) else 0
    if len(lessons) < len(taught.labels) or not all(list(lessons.values())[without_lessons:]):
        raise damaged("its taught labels do not match its taught samples")
    head = (EarlierHead if isinstance(basis, EarlierBasis) else TaughtHead)(basis, lessons, tables.get("weights"))
    if head.lessons:
        inputs = head.space.inputs(head.lessons[0].seen)
        checked({"weights": head.weights}, {"weights": (len(lessons) + 1, inputs.size)})
    return head


def head_tables(head: TaughtHead) -> dict[str, np.ndarray]:
    return prefixed(TAUGHT, {**head.tables(), **prefixed("lessons", lesson_tables(head.by_label))})
