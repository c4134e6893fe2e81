"""MediaPipe Model Maker's detectors, and MediaPipe's own: raw boxes and scores, with anchors in the metadata."""

import struct
from collections.abc import Sequence
from functools import cache

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._engine import Port
from edge_pad._families.family import Family, Fit, Match, ProbedFile
from edge_pad._families.flatbuffer import FlatTable, standard_metadata
from edge_pad._families.layouts import BoxDecoder, in_pixels
from edge_pad._format import DetectorBundle, Grid, Input
from edge_pad._tasks import Candidates, around

# Field numbers in MediaPipe's metadata_schema.fbs and object_detector_metadata_schema.fbs.
_OUTPUTS, _CUSTOM_METADATA, _ANCHORS, _DECODING = 3, 9, 1, 2
_CLASSES, _BOXES, _SCALES, _LOG_SIZES, _LOGITS = 0, 1, (6, 7, 8, 9), 10, 11


def _options(graph: FlatTable) -> FlatTable | None:
    own = (entry for entry in graph.children(_CUSTOM_METADATA) if entry.data(0) == b"DETECTOR_METADATA")
    return next((FlatTable(entry.data(1)) for entry in own), None)


def _recognise(probe: ProbedFile) -> Match | None:
    try:
        if (graph := standard_metadata(probe.content)) is None or (options := _options(graph)) is None:
            return None
        boxes, classes = (options.child(_DECODING).number(field, "i") for field in (_BOXES, _CLASSES))
        scores = int([tensor.data(0) for tensor in graph.children(_OUTPUTS)] != [b"score", b"location"])
    except (struct.error, IndexError):  # it is no .tflite, or its metadata is damaged
        return None
    shapes = [port.array.shape for port in probe.outputs]
    fits = (shapes if scores else shapes[::-1]) == [(1, boxes, 4), (1, boxes, classes)]
    return Match(Fit.CERTAIN, Grid(scores, transposed=False, objectness=False), classes) if fits else None


def _decoder(bundle: DetectorBundle) -> BoxDecoder:
    graph, layout = standard_metadata(bundle.shell), bundle.manifest.layout
    if graph is None or (options := _options(graph)) is None or not isinstance(layout, Grid):
        raise ValueError("it has no anchors")
    decoding, listed = options.child(_DECODING), options.child(_ANCHORS).child(0)
    scales = np.array([decoding.number(field, "f") for field in _SCALES])
    has_log_sizes, has_logits = (decoding.number(field, "?") for field in (_LOG_SIZES, _LOGITS))

    @cache  # of some 20,000, few are ever needed
    def anchor(row: int) -> list[float]:
        """Its centre and size, as shares of the picture."""
        return [listed.item(0, row).number(field, "f") for field in range(4)]

    def decode(outputs: Sequence[Port], classes: np.ndarray, lowest: float) -> Candidates:
        scored, placed = outputs[layout.output], outputs[1 - layout.output]
        scores = scored.real(scored.array[0][:, classes])
        scores = sigmoid(scores) if has_logits else scores
        rows, found = np.nonzero(scores > lowest)
        anchors = np.reshape([anchor(row) for row in rows.tolist()], (-1, 4))
        values = placed.real(placed.array[0, rows])[:, [1, 0, 3, 2]] / scales  # the model gives y before x
        centres = anchors[:, :2] + values[:, :2] * anchors[:, 2:]
        sizes = (np.exp(values[:, 2:]) if has_log_sizes else values[:, 2:]) * anchors[:, 2:]
        corners = in_pixels(around(centres, sizes), bundle.manifest.size)
        return Candidates(corners, scores[rows, found], found, scores.max(axis=0))

    return decode


FAMILY = Family(
    name="mediapipe",
    input=Input((), mean=(127.5,), std=(127.5,), resize="squash", filter="bilinear"),
    recognise=_recognise,
    overlap=0.3,
    decoder=_decoder,
    takes_8_bit_pixels=True,
)
