"""How far a taught label reaches: it claims only what is like its nearest lesson.

No sample of anything else is needed. How alike the label's own lessons are gives one end of the scale, and how alike
unrelated vectors of this width are gives the other.
"""

import math
from dataclasses import dataclass

import numpy as np

_CHANCE = 3.0  # over the root of the width: the likeness of an unrelated sample to the nearest of a few
_MOST_CHANCE = 0.6
_PART = 0.25  # of the way from chance to the label's typical likeness, at which its edge lies
_HIGHEST_EDGE = 0.75  # of the typical likeness, for samples that have little in common
_DEVIATIONS = 3.0  # a tight label whose samples are all much alike has its edge this far below them
_USUAL_DEVIATION = 0.08
_CLAIM = 0.9  # of the lowest edge; between the two, the answer is the label, but unknown
_LONE = 0.25  # the typical likeness that a single sample is given, as a part of the way from chance to 1
# Samples that are hardly more alike than chance are a mixture, such as "anything else", and that has no edge.
_MIXTURE = (1.3, 1.8)  # times chance: from no edge to the full one
_FEWEST_FOR_A_MIXTURE = 8
_COPY = 0.999


def chance_likeness(width: int) -> float:
    return min(_CHANCE / math.sqrt(width), _MOST_CHANCE)


@dataclass(frozen=True)
class Reach:
    samples: np.ndarray  # times a sample's features, they give its likeness to each lesson
    least: float  # the likeness below which the label claims nothing
    typical: float  # the likeness at which the novelty is 0
    slope: float  # of the novelty, as the likeness falls
    surest: np.ndarray | None = None  # for each of the model's answers: the certainty above which it stands

    @classmethod
    def around(
        cls,
        features: np.ndarray,
        chance: float,
        alarm: float,
        shares: np.ndarray | None = None,
        tight: bool = True,
        view: tuple[float, float] = (0.0, 0.0),
    ) -> "Reach":
        """From the features of a label's lessons.

        Args:
            alarm: The novelty that the edge is to have.
            shares: What each feature counts in a likeness.
            tight: Lessons that are much alike draw the edge close. That keeps a label off the model's own classes.
            view: How clearly the lessons show one view, and the edge if they do. A few pictures of one afternoon say
                nothing of how far other weather lies, so that edge does not follow from them.
        """
        samples = features if shares is None else features * shares
        pairs = samples @ features.T
        own = np.diag(pairs)
        nearest = np.where(2 * pairs < _COPY * (own + own[:, None]), pairs, -1).max(1)
        nearest = nearest[nearest > -1] if (nearest > -1).any() else np.array([chance + _LONE * (1 - chance)])
        typical = max(float(nearest.mean()), chance / 2)
        deviation = math.sqrt((len(nearest) * nearest.var() + 2 * _USUAL_DEVIATION**2) / (len(nearest) + 1))
        edge = lowest = min(chance + _PART * (typical - chance), _HIGHEST_EDGE * typical)
        if tight:
            edge = max(lowest, min(typical - _DEVIATIONS * deviation, _HIGHEST_EDGE * typical))
        if len(nearest) >= _FEWEST_FOR_A_MIXTURE:
            by_chance = chance * math.sqrt(math.log10(len(nearest)))  # the nearest of more samples is nearer
            part = float(np.interp(typical / by_chance, _MIXTURE, (0, 1)))
            lowest, edge = part * lowest, part * edge
        lowest, edge = (value + view[0] * (view[1] - value) for value in (lowest, edge))
        typical = max(typical, edge / _HIGHEST_EDGE)
        return cls(samples, _CLAIM * lowest, typical, alarm / (typical - edge))

    def judge(self, features: np.ndarray, answer: int, certainty: float) -> tuple[bool, float]:
        """Whether the label claims a sample, and the sample's novelty among the label's own."""
        nearest = float((self.samples @ features).max())
        stands = self.surest is not None and certainty > self.surest[answer]
        return nearest >= self.least and not stands, self.slope * (self.typical - nearest)
