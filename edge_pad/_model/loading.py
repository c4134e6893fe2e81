"""From a bundle to the kind of model that it holds."""

from typing import Any

from edge_pad._base import EdgePadError, PathLike, require_choice
from edge_pad._engine import accelerator
from edge_pad._format import AnyBundle, DetectorBundle, only_classifiers, read_any_bundle
from edge_pad._model.bundle_detector import BundleDetector
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.detector import DetectorModel
from edge_pad._model.model import Model
from edge_pad._model.multi_label import MultiLabelModel
from edge_pad._model.policy import Policy


def load(
    path: PathLike,
    *,
    threads: int = 1,
    delegate: Any = None,
    channel_order: str = "rgb",
    budget: float | str | None = None,
    false_alarms: float | str = 0.05,
    unknown_rule: str = "distance",
    target_accuracy: float | str | None = None,
    ensand: bool = False,
    audit: float | str = 0.0,
    provider: str = "cpu",
) -> Model:
    """Open a bundle. Shares may be written as 0.05 or "5%".

    Args:
        threads: CPU threads for every stage.
        delegate: A TFLite delegate library's path, or a function that returns a new delegate; each stage gets one.
        channel_order: "rgb" or "bgr" (OpenCV, Picamera2), for pictures given as arrays.
        budget: Use the boldest certified setting within this bound, in place of the one chosen at conversion. Streams
            keep to it too.
        false_alarms: The share of familiar inputs that may be flagged `unknown`.
        unknown_rule: "distance", or the paper's "s1" (softmax), "s2" (KL) or "s3" (both).
        target_accuracy: Abstain on enough answers that the rest reach this accuracy.
        ensand: Abstain unless softmax, KL and Z name the same class. This always runs the whole model.
        audit: The share of predictions to check against the whole model; see `Model.audit`.
        provider: Where an ONNX bundle runs: "cpu", "cuda" or "tensorrt".
    """
    policy = Policy(budget, false_alarms, unknown_rule, target_accuracy, ensand, audit)  # type: ignore[arg-type]
    return model_of(read_any_bundle(path), policy, threads, accelerator(delegate, provider), channel_order)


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


def load_classifier(path: PathLike, **options: Any) -> ClassifierModel:
    """`load`, for the commands that can take nothing else."""
    model = load(path, **options)
    if not isinstance(model, ClassifierModel):
        kind = "a detector" if isinstance(model, DetectorModel) else "a multi-label model with watched classes"
        raise only_classifiers(path, kind)
    return model
