"""From a bundle to the kind of model that it holds."""

from typing import Any

from edge_pad._base import EdgePadError, require_choice
from edge_pad._format import AnyBundle, DetectorBundle
from edge_pad._model.bundle_detector import BundleDetector
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.detector import DetectorModel
from edge_pad._model.model import Model
from edge_pad._model.multi_label import MultiLabelModel
from edge_pad._model.policy import Policy


def model_of(
    bundle: AnyBundle, policy: Policy | None = None, threads: int = 1, delegate: Any = None, channel_order: str = "rgb"
) -> Model:
    require_choice("The channel order", channel_order, ("rgb", "bgr"))
    policy, bgr = policy or Policy(), channel_order == "bgr"
    if isinstance(bundle, DetectorBundle):
        _refuse_classifier_options(policy)
        return DetectorModel(BundleDetector(bundle, threads, delegate), policy.budget, bgr)
    classifier = ClassifierModel(bundle, policy, threads, delegate, bgr)
    if bundle.manifest.watched is None:
        return classifier
    _refuse_classifier_options(policy)
    return MultiLabelModel(classifier, bundle.manifest.watched, bgr)


def _refuse_classifier_options(policy: Policy) -> None:
    usual = Policy()
    for name in ("false_alarms", "unknown_rule", "target_accuracy", "ensand", "audit"):
        if getattr(policy, name) != getattr(usual, name):
            raise EdgePadError(
                f"--{name.replace('_', '-')} is for a classifier, which gives one class for a picture. Leave it out."
            )
