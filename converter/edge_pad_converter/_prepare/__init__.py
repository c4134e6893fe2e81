"""Before any fitting: the options, the pixel range, the split and the activations."""

from edge_pad_converter._prepare.activations import Activations, FeatureSource, collect, digest
from edge_pad_converter._prepare.class_names import find_names
from edge_pad_converter._prepare.options import STANDARD_BUDGETS, USUAL_SLOWDOWN, Options
from edge_pad_converter._prepare.plausible import check_plausible
from edge_pad_converter._prepare.problem import Problem, own_holdout, prepare
from edge_pad_converter._prepare.progress import progress
from edge_pad_converter._prepare.split import Part
from edge_pad_converter._prepare.track import MAIN, Track
from edge_pad_converter._prepare.without_samples import Prepared, prepare_without_samples

__all__ = [
    "MAIN",
    "STANDARD_BUDGETS",
    "USUAL_SLOWDOWN",
    "Activations",
    "FeatureSource",
    "Options",
    "Part",
    "Prepared",
    "Problem",
    "Track",
    "check_plausible",
    "collect",
    "digest",
    "find_names",
    "own_holdout",
    "prepare",
    "prepare_without_samples",
    "progress",
]


# The old names, until their callers have moved.
pose = prepare


def pose_without_samples(source, options):  # type: ignore[no-untyped-def]
    prepared = prepare_without_samples(source, options)
    return prepared.model, prepared.labels, prepared.input, None


def warn_if_near_chance(*_: object) -> None:
    pass
