"""`edge-pad export`: the whole cascade as one standard .tflite."""

from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._engine import open_interpreter
from edge_pad._format import Bundle
from edge_pad._model import ClassifierModel, Policy
from edge_pad_converter._graph import pack, unpack
from edge_pad_converter._write.export_graph import Exporter
from edge_pad_converter._write.export_metadata import carry_over_names, preprocessing, with_files, write_metadata


def export(bundle: Bundle, budget: float | None = None, single_output: bool = False) -> tuple[bytes, dict[str, Any]]:
    """The file, and a description of its input and outputs."""
    if bundle.manifest.engine != "litert":
        raise EdgePadError("`export` writes TFLite, but this bundle's stages are ONNX. Run it with edge-pad itself.")
    policy = Policy(budget)
    loaded = ClassifierModel(bundle, policy)  # loading checks the tables against the stages
    manifest, head = loaded.plan.manifest, loaded.plan.head
    if not loaded.labels:
        raise EdgePadError("The model's classes were replaced, and no new ones are taught yet. Teach some first.")
    if loaded.predictor.cascade.final.sigmoids and (loaded.exits or (head and not head.basis.replaces)):
        raise EdgePadError(
            "This model has one sigmoid for each of several labels, and neither an early exit nor teaching gives such "
            "an output. Convert it again, which leaves out the exits."
        )
    exits, setting = policy.setting(manifest)
    pairs = zip(exits, setting.thresholds, strict=True)
    gates = {manifest.exits[index].stage: (index, threshold) for index, threshold in pairs if threshold is not None}
    whole, extras = bundle.whole_model(), loaded.plan.alarm is not None and not single_output
    original = unpack(whole)
    model = Exporter(bundle, gates, original, head, extras).build()
    carry_over_names(original, model)
    needs = preprocessing(manifest.input, original)
    if view := loaded.view:
        needs = {"region": [view.x, view.y, view.width, view.height], "frame": view.frame, **needs}
    if loaded.predictor.cascade.final.output_size == 1 and head is None:
        needs["second_class_above"] = 0.5 if manifest.final.kind == "probabilities" else 0.0
    files = write_metadata(whole, model, needs, loaded.labels, same_outputs=head is None)
    content = with_files(pack(model), files)
    open_interpreter(content)
    scores = "float32 chances of the taught model's classes" if head else "class scores, as in the original model"
    report = {
        "outputs": [scores, "the number of the exit taken", "the novelty"][: 3 if extras else 1],
        "exits": [*loaded.exits, "whole model"],
        "unknown_above": policy.alarm(setting) if loaded.exits else loaded.plan.alarm,
        "no_exits_because": manifest.notes.no_exits_because if head and not head.basis.replaces else None,
        "preprocessing": needs,
        "certified": head is None or loaded.plan.certificate is not None,
        "needs_audits": manifest.promise.audited and bool(loaded.exits),
    }
    return content, report
