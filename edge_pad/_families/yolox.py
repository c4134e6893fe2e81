"""YOLOX: an objectness, no anchors, and raw BGR pixels."""

import numpy as np

from edge_pad._families.family import Family, Fit, Match, ProbedFile, YoloHead
from edge_pad._families.yolo import match
from edge_pad._format import Input
from edge_pad._tasks import around


def _corners(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    return around(cells + values[:, :2], np.exp(values[:, 2:]))


def _recognise(probe: ProbedFile) -> Match | None:
    grid = probe.grid
    if grid and grid.layout.strides:  # its usual export leaves the boxes as offsets in their cells
        return match(_HEAD, probe, Fit.CERTAIN)
    is_likely = "EXP" in probe.ops and not (grid and ("SOFTMAX" in probe.ops or grid.layout.transposed))
    return match(_HEAD, probe, Fit.LIKELY if is_likely else Fit.POSSIBLE)


_HEAD = YoloHead(_corners, objectness=True)
FAMILY = Family(
    name="yolox",
    input=Input((), resize="letterbox", padding=114, align="corner", bgr=True, filter="bilinear"),
    recognise=_recognise,
    overlap=0.45,
    head=_HEAD,
    other_range_advice=(
        "This YOLOX takes normalised pixels, unlike today's. If it dates from before August 2021, give "
        "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375 --model-order rgb. If you trained it on x / 255, "
        "give --std 255."
    ),
)
