"""Early-exit inference for TFLite classifiers. The names listed here are the whole public interface."""

from edge_pad._audit import AuditReport
from edge_pad._errors import EdgePadError
from edge_pad._learner import Learner
from edge_pad._model import Model, load
from edge_pad._prediction import Prediction

__all__ = ["AuditReport", "EdgePadError", "Learner", "Model", "Prediction", "load"]
