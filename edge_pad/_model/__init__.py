"""Model and Prediction, which put the folders before this one together."""

from edge_pad._model.in_force import in_force, without_teaching
from edge_pad._model.model import Model, Parts, load, parts_of
from edge_pad._model.picking import pick_from, save_picked
from edge_pad._model.policy import Policy
from edge_pad._model.prediction import Prediction, logits_of
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.recertify import recertify
from edge_pad._model.shortcuts import Shortcuts, counts_as_changed
from edge_pad._model.stream import Stream, shortcuts_of
from edge_pad._model.stream_report import REUSED, StreamReport
from edge_pad._model.teach_samples import teach, true_classes

__all__ = [
    "REUSED",
    "Mode",
    "Model",
    "Parts",
    "Policy",
    "Prediction",
    "Predictor",
    "Shortcuts",
    "Stream",
    "StreamReport",
    "counts_as_changed",
    "in_force",
    "load",
    "logits_of",
    "parts_of",
    "pick_from",
    "recertify",
    "save_picked",
    "shortcuts_of",
    "teach",
    "true_classes",
    "without_teaching",
]
