"""Opening a model: a bundle as it is, and any other model file by converting it first."""

import contextvars
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import structs

from edge_pad._base import EdgePadError, PathLike
from edge_pad._engine import accelerator, backend, edge_tpu_delegate
from edge_pad._format import AnyBundle, is_bundle, only_classifiers, read_any_bundle
from edge_pad._model import ClassifierModel, DetectorModel, Model, Policy, model_of

if TYPE_CHECKING:  # a program that only loads a model should not wait for the service's imports
    from edge_pad._service import ModelFile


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
    classes: str | Sequence[str] | None = None,
    family: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    labels: PathLike | Sequence[str] | None = None,
) -> Model:
    """Open a bundle, or a model file, which is converted first. Shares may be written as 0.05 or "5%".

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
        classes, family, mean, std, labels: For a model file, as `convert` takes them.
    """
    policy = Policy(budget, false_alarms, unknown_rule, target_accuracy, ensand, audit)  # type: ignore[arg-type]
    options = {"classes": classes, "family": family, "mean": mean, "std": std, "labels": labels}
    bundle = _bundle_of(path, {key: value for key, value in options.items() if value is not None}, delegate)
    return model_of(bundle, policy, threads, accelerator(delegate, provider), channel_order)


def _bundle_of(path: PathLike, options: dict[str, Any], delegate: Any) -> AnyBundle:
    if is_bundle(path):
        for key in options:
            raise EdgePadError(f"--{key} is for a model file. A bundle has its own: convert the model again.")
        return read_any_bundle(path)
    if not backend().__name__.startswith("ai_edge_litert"):
        raise EdgePadError(f"{path} is not a bundle, so it needs ai-edge-litert. Convert it on a workstation.")
    from edge_pad_converter import convert

    context = contextvars.copy_context()
    context.run(edge_tpu_delegate.set, delegate)
    return context.run(convert, path, **options)._bundle


def open_model(file: "ModelFile") -> Model:
    """A sensor chooses among a bundle's classes itself."""
    options: dict[str, Any] = structs.asdict(file)
    options["classes"] = None if is_bundle(file.model) else file.classes or None
    return load(options.pop("model"), **options)


def load_classifier(path: PathLike, **options: Any) -> ClassifierModel:
    """`load`, for the commands that can take nothing else."""
    model = load(path, **options)
    if not isinstance(model, ClassifierModel):
        kind = "a detector" if isinstance(model, DetectorModel) else "a multi-label model with watched classes"
        raise only_classifiers(path, kind)
    return model
