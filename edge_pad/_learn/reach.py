"""How far a taught label reaches: it claims only what is like its nearest sample.

No sample of anything else is needed. How alike the label's own samples are gives one end of the scale, and how alike
unrelated vectors of this width are gives the other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._engine import squared_distance
from edge_pad._format import Tables
from edge_pad._learn.lessons import Lesson

_CHANCE = 3.0  # over the root of the width: the likeness of an unrelated sample to the nearest of a few
_MOST_CHANCE = 0.6
_PART = 0.25  # of the way from chance to the label's typical likeness, at which its edge lies
_HIGHEST_EDGE = 0.75  # of the typical likeness, for samples that have little in common
_DEVIATIONS = 3.0  # a label whose samples are all much alike has its edge this far below them
_USUAL_DEVIATION = 0.08
_CLAIM = 0.9  # of the lowest edge; between the two, the answer is the label, but unknown
_LONE = 0.25  # the typical likeness that a single sample is given, as a part of the way from chance to 1
# Samples that are hardly more alike than chance are a mixture, such as "anything else", and that has no edge.
_MIXTURE = (1.3, 1.8)  # times chance: from no edge to the full one
_FEWEST_FOR_A_MIXTURE = 8
_COPY = 0.999
_FEWEST_FOR_A_CENTRE = 5


@dataclass(frozen=True)
class Reach:
    samples: np.ndarray  # their likeness vectors
    least: float  # the likeness below which the label claims nothing
    typical: float  # the likeness at which the novelty is 0
    slope: float  # of the novelty, as the likeness falls
    strange: bool  # many of the samples were unknown to the model, so they extend what is familiar

    @classmethod
    def of(cls, lessons: Sequence[Lesson], alarm: float) -> "Reach":
        """`alarm` is the novelty that the label's edge is to have."""
        samples = np.stack([lesson.likeness for lesson in lessons])
        chance = min(_CHANCE / math.sqrt(samples.shape[1]), _MOST_CHANCE)
        pairs = samples @ samples.T
        nearest = np.where(pairs < _COPY, pairs, -1).max(1)
        nearest = nearest[nearest > -1] if (nearest > -1).any() else np.array([chance + _LONE * (1 - chance)])
        typical = max(float(nearest.mean()), chance / 2)
        deviation = math.sqrt((len(nearest) * nearest.var() + 2 * _USUAL_DEVIATION**2) / (len(nearest) + 1))
        lowest = min(chance + _PART * (typical - chance), _HIGHEST_EDGE * typical)
        edge = max(lowest, min(typical - _DEVIATIONS * deviation, _HIGHEST_EDGE * typical))
        if len(nearest) >= _FEWEST_FOR_A_MIXTURE:
            by_chance = chance * math.sqrt(math.log10(len(nearest)))  # the nearest of more samples is nearer
            part = float(np.interp(typical / by_chance, _MIXTURE, (0, 1)))
            lowest, edge = part * lowest, part * edge
        strange = 3 * sum(lesson.strange for lesson in lessons) >= len(lessons)
        return cls(samples, _CLAIM * lowest, typical, alarm / (typical - edge), strange)

    def judge(self, likeness: np.ndarray) -> tuple[bool, float]:
        """Whether the label claims a sample, and the sample's novelty among the label's own."""
        nearest = float((self.samples @ likeness).max())
        return nearest >= self.least, self.slope * (self.typical - nearest)


@dataclass
class Centre:
    """All that format 1 kept of a label's samples. Such a label goes on judging novelty by it."""

    mean: np.ndarray
    scatter: float

    def add(self, unit: np.ndarray, count: float, tables: Tables) -> None:
        """Welford's update. `count` includes this sample."""
        offset = unit - self.mean
        self.mean = self.mean + offset / np.float32(count)
        self.scatter += squared_distance(tables, offset) * (1 - 1 / count)

    def expected(self, count: float) -> float | None:
        """A new member's squared distance. None where the samples were too few to say."""
        if count < _FEWEST_FOR_A_CENTRE or self.scatter <= 0:
            return None
        return self.scatter / (count - 1) * (count + 1) / count
