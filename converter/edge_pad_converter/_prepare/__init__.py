"""Before any fitting: the options, the pixel range, the split and the activations."""

from edge_pad_converter._prepare.activations import Activations, FeatureSource, collect, digest
from edge_pad_converter._prepare.options import STANDARD_BUDGETS, Options
from edge_pad_converter._prepare.pixel_range import warn_if_near_chance
from edge_pad_converter._prepare.problem import Problem, pose
from edge_pad_converter._prepare.progress import progress
from edge_pad_converter._prepare.split import Part
from edge_pad_converter._prepare.track import MAIN, Track

__all__ = [
    "MAIN",
    "STANDARD_BUDGETS",
    "Activations",
    "FeatureSource",
    "Options",
    "Part",
    "Problem",
    "Track",
    "collect",
    "digest",
    "pose",
    "progress",
    "warn_if_near_chance",
]
