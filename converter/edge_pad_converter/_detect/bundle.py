"""From a recognised detector to its bundle."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from edge_pad._base import EdgePadError, log, read_bytes, require_share
from edge_pad._datasets import MAX_LABELS_BYTES, check_labels
from edge_pad._format import VERSION, DetectorBundle, DetectorManifest, Family, Input, Watched, engine_of
from edge_pad._tasks import USUAL_THRESHOLD, class_positions
from edge_pad_converter._detect.cutting import with_cut
from edge_pad_converter._detect.names import parse_detector_names
from edge_pad_converter._detect.recognition import Detector
from edge_pad_converter._detect.signed import with_int8_copy
from edge_pad_converter._prepare import Options
from edge_pad_converter._sources import Source

# How each family's own scripts prepare a picture.
_ULTRALYTICS = Input((), std=(255.0,), resize="letterbox", padding=114, filter="bilinear")
_HABITS: dict[Family, Input] = {
    "ssd": Input((), mean=(127.5,), std=(127.5,), resize="squash", filter="bilinear"),
    "yolov5": _ULTRALYTICS,
    "yolov8": _ULTRALYTICS,
    "yolox": Input((), resize="letterbox", padding=114, align="corner", bgr=True, filter="bilinear"),
}


def _as_tuple(values: float | Sequence[float] | None, usual: float) -> tuple[float, ...]:
    values = usual if values is None else values
    return (float(values),) if isinstance(values, int | float) else tuple(map(float, values))


def _input(detector: Detector, source: Source, options: Options) -> Input:
    shape, port = detector.input.array.shape, detector.input
    channels_first = shape[1:3] != detector.net.size
    spec = structs.replace(_HABITS[detector.family], shape=(*detector.net.size, 3), channels_first=channels_first)
    if options.model_order:
        spec = structs.replace(spec, bgr=options.model_order == "bgr")
    if options.mean is not None or options.std is not None:
        return structs.replace(spec, mean=_as_tuple(options.mean, 0), std=_as_tuple(options.std, 1))
    if port.array.dtype.kind == "f":
        mean, std = source.normalisation or (spec.mean, spec.std)
        return structs.replace(spec, mean=mean, std=std)
    if detector.family == "ssd" or port.scale == 1:  # the 256 levels are the pixels themselves
        lowest = -128 if port.array.dtype.kind == "i" else 0
        return structs.replace(spec, mean=(port.zero - lowest,), std=(1 / port.scale,))
    return spec


def _names(source: Source, count: int, given: Any) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return parse_detector_names(read_bytes(given, MAX_LABELS_BYTES), given, count)
    if isinstance(given, dict):
        return parse_detector_names(repr(given).encode(), "The map of labels", count)
    if given is not None:
        return check_labels([str(label) for label in given], "The list of labels", count)
    if source.labels:
        return parse_detector_names(source.labels, f"The labels file in {source.name}", count)
    for name, content in source.labels_beside:
        try:
            return parse_detector_names(content, name, count)
        except EdgePadError as error:
            log.warning(f"The labels file beside the model is not used: {error}")
    return [str(index) for index in range(count)]


def watched_among(labels: Sequence[str], classes: Sequence[str], threshold: float | None) -> Watched:
    """Without `classes`, all are watched."""
    threshold = USUAL_THRESHOLD if threshold is None else threshold
    require_share("--threshold", threshold)
    return Watched(class_positions(classes, labels) or [n for n, label in enumerate(labels) if label], threshold)


def detector_bundle(
    detector: Detector, source: Source, options: Options, classes: Sequence[str], threshold: float | None
) -> DetectorBundle:
    labels = _names(source, detector.classes, options.labels)
    manifest = DetectorManifest(
        version=VERSION,
        engine=engine_of(detector.content),
        family=detector.family,
        labels=labels,
        watched=watched_among(labels, classes, threshold),
        input=_input(detector, source, options),
        layout=detector.layout,
        stream_budget=options.max_disagreement,
    )
    uncut = DetectorBundle(manifest, [], detector.content)
    for faster in (with_cut, with_int8_copy):
        try:
            if bundle := faster(uncut, detector):
                return bundle
        except (EdgePadError, LookupError, ValueError) as error:  # a graph that the edit does not foresee
            log.debug(f"The model is left as it is: {error}")
    return uncut
