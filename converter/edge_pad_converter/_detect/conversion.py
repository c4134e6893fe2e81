"""From a detector's file, or a multi-label classifier's bundle, to a bundle that watches some classes."""

import re
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from edge_pad._base import EdgePadError, PathLike, log, require_share
from edge_pad._datasets import parse_detector_labels
from edge_pad._families import require_reachable
from edge_pad._format import VERSION, Bundle, DetectorBundle, DetectorManifest, Watched, engine_of, only_classifiers
from edge_pad._measure import describe
from edge_pad._tasks import USUAL_THRESHOLD, class_positions
from edge_pad_converter._detect.cutting import with_cut
from edge_pad_converter._detect.pixels import detector_input
from edge_pad_converter._detect.recognition import Recognised, recognise
from edge_pad_converter._detect.signed import with_int8_copy
from edge_pad_converter._model_files import USUAL_SIZE, Fact, ModelFile, for_engine, open_model
from edge_pad_converter._prepare import Options, find_names
from edge_pad_converter._write import Conversion

_USUAL_SIDE = 640  # that YOLOs are trained at
_FOR_DETECTORS = {"labels", "mean", "std", "resize", "filter", "model_order", "max_disagreement"}


def class_list(classes: str | Sequence[str] | None) -> list[str]:
    given = re.split("[,;]", classes) if isinstance(classes, str) else [str(name) for name in classes or ()]
    names = [name.strip() for name in given if name.strip()]
    if given and not names:
        raise EdgePadError("--classes names no class. Give names joined by commas, or leave it out to watch all.")
    return names


def _watched(labels: Sequence[str], classes: Sequence[str], threshold: float | None) -> Watched:
    """Without `classes`, all are watched."""
    threshold = USUAL_THRESHOLD if threshold is None else threshold
    require_share("--threshold", threshold)
    return Watched(class_positions(classes, labels) or [n for n, label in enumerate(labels) if label], float(threshold))


def as_detector(
    opened: ModelFile, file: ModelFile, family: str | None, asked: bool
) -> tuple[Recognised, ModelFile] | None:
    """`file` is `opened` as its engine runs it. A detector that takes any size gets its own usual one."""
    detector = recognise(file.content, file.about, family, asked)
    if detector and file.stated.size == USUAL_SIZE:
        file = for_engine(opened, "onnx", size=_USUAL_SIDE)
        file = replace(file, stated=replace(file.stated, size=Fact((_USUAL_SIDE,) * 2, "what is usual for YOLO")))
        detector = recognise(file.content, file.about, family, asked)
    return (detector, file) if detector else None


def refuse_detector(path: PathLike) -> None:
    """For a command that could not open this file as a classifier, and would not say why in a detector's terms."""
    try:
        file = for_engine(open_model(path))
        detector = recognise(file.content, file.about, None, False)
    except EdgePadError:
        return
    if detector:
        raise only_classifiers(path)


def _fastest(uncut: DetectorBundle, detector: Recognised) -> DetectorBundle:
    for faster in (with_cut, with_int8_copy) if uncut.manifest.engine != "ncnn" else ():
        try:
            if bundle := faster(uncut, detector):
                return bundle
        except (EdgePadError, LookupError, ValueError) as error:  # a graph that the edit does not foresee
            log.debug(f"The model is left as it is: {error}")
    return uncut


def convert_detector(
    detector: Recognised, file: ModelFile, options: Options, classes: Sequence[str], threshold: float | None
) -> Conversion:
    if others := sorted(options.given - _FOR_DETECTORS):
        raise EdgePadError(
            f"--{others[0].replace('_', '-')} is for a classifier, and this is a detector. Leave it out."
        )
    names = find_names(file, detector.classes, options.labels, parse=parse_detector_labels)
    labels = names.value if names else [str(index) for index in range(detector.classes)]
    spec, range_origin = detector_input(detector, file.stated, options)
    manifest = DetectorManifest(
        version=VERSION,
        engine=engine_of(detector.graph.content),
        family=detector.family.name,
        labels=labels,
        watched=_watched(labels, classes, threshold),
        input=spec,
        layout=detector.layout,
        overlap=detector.family.overlap,
        stream_budget=options.max_disagreement,
    )
    bundle = _fastest(DetectorBundle(manifest, [], detector.graph.content), detector)
    require_reachable(bundle.manifest, True, manifest.watched.threshold)
    facts = {"size": file.stated.size, "class names": names}
    origins = {"pixel range": range_origin} | {what: fact.origin for what, fact in facts.items() if fact}
    return Conversion({"model": file.name, **describe(bundle), "origins": origins}, bundle)


def watching_labels(made: Conversion, classes: Sequence[str], threshold: float | None) -> Conversion:
    """The conversion of a multi-label classifier, made to answer for each of these classes."""
    bundle = made._bundle
    assert isinstance(bundle, Bundle)
    watched = _watched(bundle.manifest.labels, classes, threshold)
    bundle = replace(bundle, manifest=structs.replace(bundle.manifest, watched=watched))
    return Conversion(describe(bundle) | made.summary, bundle)
