"""YOLOv5, and others with its output: an objectness, and three anchors in each cell."""

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._families.family import Family, Fit, Match, ProbedFile, YoloHead
from edge_pad._families.yolo import ULTRALYTICS_INPUT, ULTRALYTICS_RANGE_ADVICE, match
from edge_pad._tasks import around


def _corners(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    doubled = 2 * sigmoid(values)
    return around(cells + doubled[:, :2] - 0.5, doubled[:, 2:] ** 2 * anchors)


def _recognise(probe: ProbedFile) -> Match | None:
    if grid := probe.grid:
        if grid.anchors > 1 and grid.table.shape[1] == 6:
            # An only class's score is never trained. YOLOv7's stays near 0.5, so the objectness stands in for it.
            return Match(Fit.CERTAIN, grid.layout, classes=1)
        # YOLOv6 has no anchors, but fills in an objectness of 1, so that YOLOv5's scripts can read it.
        is_yolov6 = grid.table.shape[1] > 5 and (grid.table[:, 4] == 1).all()
        return match(_HEAD, probe, Fit.CERTAIN if grid.anchors > 1 or is_yolov6 else Fit.POSSIBLE)
    return match(_HEAD, probe, Fit.POSSIBLE if probe.ops & {"EXP", "SOFTMAX"} else Fit.LIKELY)


_HEAD = YoloHead(_corners, objectness=True, anchors=3)
FAMILY = Family(
    name="yolov5",
    input=ULTRALYTICS_INPUT,
    recognise=_recognise,
    overlap=0.45,
    head=_HEAD,
    other_range_advice=ULTRALYTICS_RANGE_ADVICE,
)
