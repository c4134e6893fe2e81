"""Before any fitting: the options, the pixel range, the split and the activations."""

from edge_pad_converter._prepare.activations import MAIN, Activations, FeatureSource, Track, collect, digest
from edge_pad_converter._prepare.class_names import find_names
from edge_pad_converter._prepare.options import STANDARD_BUDGETS, Options
from edge_pad_converter._prepare.problem import Probe, Problem, own_holdout, prepare, prepare_without_samples, progress
from edge_pad_converter._prepare.ranges import check_plausible, with_statistics
from edge_pad_converter._prepare.split import Subset
