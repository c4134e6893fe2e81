"""The last hidden layer as teaching sees it, from the tables that the conversion fitted there."""

import math

import numpy as np

from edge_pad._format import Tables

ROOT_FLOOR = 1e-6


def signed_root(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.abs(x) + np.float32(ROOT_FLOOR))


class Space:
    """Its functions take features at unit length."""

    def __init__(self, novelty_tables: Tables) -> None:
        self.tables = novelty_tables
        self.centres, self.middle = novelty_tables["centre"][:-1], novelty_tables["centre"][-1]
        self.width = len(self.middle)
        # The covariance within a class is diag(diagonal) + factor' factor.
        basis, scale = novelty_tables["basis"], np.maximum(novelty_tables["scale"], 1e-3)
        lengths = np.minimum(np.square(basis).sum(1, keepdims=True), 1 - 1e-4)
        self.diagonal, self.factor = scale**-2.0, basis / np.sqrt(1 - lengths) / scale
        between = np.square(self.centres - self.middle).sum(1).mean()
        self.scale = np.float32(math.sqrt(self.diagonal.sum() + np.square(self.factor).sum() + between))
        self.common = self._common_directions()

    def _common_directions(self) -> np.ndarray:
        """Orthonormal rows along which all samples agree or vary, so that they make unrelated ones look alike."""
        directions = np.vstack([signed_root(self.middle), np.ones(self.width), self.middle, self.factor[::-1]])
        directions = directions[: max(self.width // 4, 1)]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-12
        _, sizes, rows = np.linalg.svd(directions, full_matrices=False)
        return rows[sizes > 1e-3].astype(np.float32)

    def scaled(self, unit: np.ndarray) -> np.ndarray:
        """Centred, and with a mean squared length of 1 among the fitting samples."""
        return (unit - self.middle) / self.scale

    def likeness(self, unit: np.ndarray) -> np.ndarray:
        """A vector of length 1, whose dot product with another says how alike their samples are.

        The root keeps a few strong units from deciding alone.
        """
        rest = signed_root(unit)
        rest -= (self.common @ rest) @ self.common
        return rest / np.float32(math.sqrt(float(rest @ rest) + 1e-12))
