"""A bundle made without samples: the whole model and no tables. It has no exits, but it streams."""

from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._base import PathLike
from edge_pad._format import (
    FALSE_ALARM_RATES,
    RULES,
    Bundle,
    Final,
    Input,
    Measured,
    Network,
    Notes,
    Promise,
    Setting,
    Stage,
    Structure,
)
from edge_pad._measure import compare, describe
from edge_pad._model import ClassifierModel
from edge_pad_converter._certify import Certificate
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import for_engine, open_model
from edge_pad_converter._prepare import MAIN, Options, prepare_without_samples
from edge_pad_converter._write.bundle import build_bundle

_REASON = "No samples were given, so there are no early exits, and no input is flagged as unknown."


def bare_bundle(model: Classifier, labels: list[str], spec: Input, options: Options) -> Bundle:
    stage = model.graph.stage(model.graph.input, list(dict.fromkeys([model.graph.output, model.hidden.tensor])))
    final = Final(model.kind, model.hidden.layer, model.pooling)
    network = Network(Structure(labels, [], spec, [Stage(MAIN, "output")], [], final), [stage], {})
    alarms = {rule: [0.0] * len(FALSE_ALARM_RATES) for rule in RULES}
    uncalibrated = [(1.0, 0.0)]  # the confidence is the model's own probability
    whole = Setting(None, [], uncalibrated, alarms, [], Measured([1.0], 0.0, 0.0, None))
    promise = Promise("disagreement", options.budget, options.level, False, 0, options.slowdown_cap())
    return build_bundle(network, Certificate(promise, [], None, whole), model.graph.content, Notes((), _REASON))


def teachable_bundle(path: PathLike, keeps_classes: bool, **given: Any) -> Bundle:
    """A model's own file, for `learn` and `pick`. `given` are some of `Options`."""
    options = Options(**given)
    prepared = prepare_without_samples(for_engine(open_model(path)), options, features_only=not keeps_classes)
    spec = prepared.input
    if spec.resize and not keeps_classes:  # every part of a sensor's region counts, whatever the model's makers cropped
        spec = structs.replace(spec, resize="squash", crop_share=1.0)
    return bare_bundle(prepared.model, prepared.labels, spec, options)


def bare_summary(name: str, bundle: Bundle) -> dict[str, Any]:
    """With the keys of any conversion's summary. The speed is that of `predict`, on a blank sample."""
    speed = compare(ClassifierModel(bundle), [np.zeros(bundle.manifest.input.shape, np.uint8)] * 4, seconds=0.2)
    return {
        "model": name,
        **describe(bundle),
        "no_exits_because": bundle.manifest.notes.no_exits_because,
        "speedup": speed["speedup"],
        "whole_model_ms": speed["whole_model"]["mean_ms"],
        "hardware": speed["hardware"],
        "per_class": [],
        "quantizing": None,
    }
