"""Fitting on the fitting samples: prior tables, heads and previews."""

from edge_pad_converter._fit.candidates import CandidateExit, Trials, exit_tables
from edge_pad_converter._fit.heads import Examples, Method, methods_for
from edge_pad_converter._fit.int8_forms import faster_int8
from edge_pad_converter._fit.network import build_network
from edge_pad_converter._fit.novelty import with_spreads
from edge_pad_converter._fit.targets import final_tables, head_targets, table_allowance
from edge_pad_converter._fit.tracks import main_track, previews
from edge_pad_converter._fit.training.previews import TrainedPreviews, trained_previews
