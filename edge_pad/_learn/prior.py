"""The model's own classes as imagined samples, drawn from the bundle's tables."""

import numpy as np

from edge_pad._learn.space import Space
from edge_pad._learn.variational import BIAS, PRECISION, Layer, Net

IMAGINED = 40  # samples that each of the model's classes counts as
UNFAMILIAR = 2.2  # standard deviations of distance at which the net's last input is half on

_MOST_IMAGINED = 400
_PRIOR_VARIANCE = 1.0  # wide, since the imagined samples hold the net in place
_FRESH_VARIANCE = 0.1  # where the classes are replaced, and there are none
_USUALLY_UNFAMILIAR = (0.035, 0.0025)  # that input's mean and variance among the imagined samples


def _classes(space: Space) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's mean as the net sees it, and their shared covariance as diag(diagonal) + factor' factor."""
    constants = np.tile([_USUALLY_UNFAMILIAR[0], *BIAS], (len(space.centres), 1))
    means = np.column_stack([space.scaled(space.centres), constants])
    diagonal = np.append(space.diagonal / space.scale**2, [_USUALLY_UNFAMILIAR[1], 0])
    return means, diagonal, np.pad(space.factor / space.scale, ((0, 0), (0, 2)))


def imagined_net(space: Space, replace: bool) -> Net:
    """A net whose one class, "as the model says", has seen the imagined samples. Replaced classes have none."""
    means, diagonal, factor = _classes(space)
    if replace:
        return Net([], Layer(np.zeros((1, len(diagonal))), _FRESH_VARIANCE * np.eye(len(diagonal))))
    moments = np.diag(diagonal) + factor.T @ factor + means.T @ means / len(means)
    evidence = PRECISION * min(IMAGINED * len(means), _MOST_IMAGINED)
    covariance = np.linalg.inv(np.eye(len(moments)) / _PRIOR_VARIANCE + evidence * moments)
    return Net([], Layer((evidence * covariance @ means.mean(0))[None], (covariance + covariance.T) / 2))


def room_before(space: Space, weights: np.ndarray) -> np.ndarray:
    """For each class: by how many of its standard deviations the output of `weights` lies below zero."""
    means, diagonal, factor = _classes(space)
    variance = diagonal @ np.square(weights) + np.square(factor @ weights).sum()
    return -(means @ weights) / np.sqrt(variance + 1e-12)
