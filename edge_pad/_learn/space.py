"""What teaching makes of a model's last hidden layer: the inputs of one Bayesian linear regression, and a likeness.

Output 0 of the regression is "as the model says", and one for each taught label follows. The spaces differ in what
they know besides the lessons, and so in their prior.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from edge_pad._learn.lessons import Lesson, Sighting
from edge_pad._learn.reach import Reach

ROOT_FLOOR = 1e-6


def signed_root(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.abs(x) + np.float32(ROOT_FLOOR))


def orthonormal(directions: np.ndarray) -> np.ndarray:
    """Rows that span the first of `directions`: so few that most of a narrow layer is left."""
    directions = directions[: max(directions.shape[1] // 4, 1)]
    directions = directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12)
    _, sizes, rows = np.linalg.svd(directions, full_matrices=False)
    return rows[sizes > 1e-3].astype(np.float32)


def posterior_step(inputs: np.ndarray, gains: np.ndarray, errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """How far samples move the weights' mean, by a system as small as the samples or the inputs.

    Args:
        gains: `inputs` times the prior's covariance.
        errors: The targets, less what the prior's mean predicts.
        noise: Each sample's variance.
    """
    inputs, gains = inputs.astype(np.float64), gains.astype(np.float64)
    if len(inputs) <= inputs.shape[1]:
        return np.linalg.solve(gains @ inputs.T + np.diag(noise), errors).T @ gains
    weighted = gains.T / noise
    return np.linalg.solve(np.eye(len(weighted)) + weighted @ inputs, weighted @ errors).T


class Space(ABC):
    common: np.ndarray  # orthonormal rows along which all samples agree or vary, so that unrelated ones look alike
    layout_share = 0.0  # how much a picture's layout counts beside the model's features

    def likeness(self, unit: np.ndarray) -> np.ndarray:
        """Vectors of length 1, whose dot product says how alike their samples are.

        The root keeps a few strong units from deciding alone.
        """
        rest = signed_root(unit)
        rest -= (rest @ self.common.T) @ self.common
        return rest / np.sqrt(np.square(rest).sum(-1, keepdims=True) + np.float32(1e-12))

    @abstractmethod
    def features(self, seen: Sighting) -> np.ndarray:
        """What a label's `Reach` compares."""

    @abstractmethod
    def inputs(self, seen: Sighting) -> np.ndarray:
        """What the regression's weights multiply."""

    @abstractmethod
    def solve(self, seen: Sighting, rows: np.ndarray, corrects: np.ndarray, outputs: int) -> np.ndarray:
        """The weights, after the stacked lessons with these outputs. `corrects` marks those that mend a mistake."""

    @abstractmethod
    def variance(self, seen: Sighting) -> float:
        """Of each output, before any lesson."""

    @abstractmethod
    def lifts(self, counts: np.ndarray) -> np.ndarray:
        """A factor for each taught label's output, given its number of lessons."""

    @abstractmethod
    def reach(self, lessons: Sequence[Lesson], is_new: bool, alarm: float) -> Reach:
        """Of one label. `alarm` is the novelty that its edge is to have."""
