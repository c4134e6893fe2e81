"""Models, which put the folders before this one together."""

from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.in_force import in_force, without_teaching
from edge_pad._model.loading import load, load_classifier, model_of
from edge_pad._model.model import Model
from edge_pad._model.picking import pick_from, save_picked
from edge_pad._model.policy import Policy
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.recertify import recertify
from edge_pad._model.teach_samples import teach, true_classes

__all__ = [
    "ClassifierModel",
    "Mode",
    "Model",
    "Policy",
    "Predictor",
    "in_force",
    "load",
    "load_classifier",
    "model_of",
    "pick_from",
    "recertify",
    "save_picked",
    "teach",
    "true_classes",
    "without_teaching",
]
