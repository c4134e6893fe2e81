"""Models, which put the folders before this one together."""

from edge_pad._model.active_plan import ActivePlan
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.detector import Detector, DetectorModel, Search
from edge_pad._model.finders import ROUNDING, CutFinder
from edge_pad._model.framing import sizes_in, view_on
from edge_pad._model.loading import model_of
from edge_pad._model.model import USUAL_BUDGET, Model
from edge_pad._model.multi_label import MultiLabelModel, not_multi_label, watching
from edge_pad._model.object_model import ObjectModel
from edge_pad._model.picking import pick_from, save_picked
from edge_pad._model.policy import Policy
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.teach_samples import recertify, teach, true_classes
from edge_pad._model.wrapping import wrap
