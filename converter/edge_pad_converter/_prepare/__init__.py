"""Before any fitting: the options, the pixel range, the split and the activations."""

from edge_pad_converter._prepare.activations import Activations, FeatureSource, collect, digest
from edge_pad_converter._prepare.class_names import find_names
from edge_pad_converter._prepare.options import STANDARD_BUDGETS, Options
from edge_pad_converter._prepare.plausible import check_plausible
from edge_pad_converter._prepare.problem import Problem, own_holdout, prepare
from edge_pad_converter._prepare.progress import progress
from edge_pad_converter._prepare.split import Part
from edge_pad_converter._prepare.track import MAIN, Track
from edge_pad_converter._prepare.without_samples import prepare_without_samples
