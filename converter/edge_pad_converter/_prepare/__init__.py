"""Before any fitting: the options, the pixel range, the split and the activations."""

from edge_pad_converter._prepare.activations import Activations, FeatureSource, collect, digest
from edge_pad_converter._prepare.options import STANDARD_BUDGETS, USUAL_SLOWDOWN, Options
from edge_pad_converter._prepare.problem import Problem, own_holdout, pose
from edge_pad_converter._prepare.progress import progress
from edge_pad_converter._prepare.split import Part
from edge_pad_converter._prepare.track import MAIN, Track
from edge_pad_converter._prepare.trial import warn_if_near_chance
from edge_pad_converter._prepare.without_samples import pose_without_samples

__all__ = [
    "MAIN",
    "STANDARD_BUDGETS",
    "USUAL_SLOWDOWN",
    "Activations",
    "FeatureSource",
    "Options",
    "Part",
    "Problem",
    "Track",
    "collect",
    "digest",
    "own_holdout",
    "pose",
    "pose_without_samples",
    "progress",
    "warn_if_near_chance",
]
