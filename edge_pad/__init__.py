"""Early-exit inference for TFLite classifiers. The names listed here are the whole public interface."""

from edge_pad._base import EdgePadError
from edge_pad._bound import AuditReport
from edge_pad._learn import Learner
from edge_pad._model import Model, Prediction, load

__all__ = ["AuditReport", "EdgePadError", "Learner", "Model", "Prediction", "load"]
