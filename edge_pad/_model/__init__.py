"""Model and Prediction, which put the folders before this one together."""

from edge_pad._model.model import Model, load, parts_of
from edge_pad._model.picking import most_worth_labelling
from edge_pad._model.policy import Policy
from edge_pad._model.prediction import Prediction, logits_of
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.shortcuts import Shortcuts, counts_as_changed
from edge_pad._model.stream import Stream, shortcuts_of
from edge_pad._model.stream_report import REUSED, StreamReport
from edge_pad._model.teach_samples import teach

__all__ = [
    "REUSED",
    "Mode",
    "Model",
    "Policy",
    "Prediction",
    "Predictor",
    "Shortcuts",
    "Stream",
    "StreamReport",
    "counts_as_changed",
    "load",
    "logits_of",
    "most_worth_labelling",
    "parts_of",
    "shortcuts_of",
    "teach",
]
