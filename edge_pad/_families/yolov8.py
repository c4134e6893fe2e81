"""Ultralytics' YOLOv8, YOLO11, YOLO26 and YOLOv5u: no anchors, and no objectness."""

import re

import numpy as np

from edge_pad._families.family import Family, Fit, Match, ProbedFile, YoloHead
from edge_pad._families.yolo import BINNED_BOX, ULTRALYTICS_INPUT, ULTRALYTICS_RANGE_ADVICE, match


def _corners(values: np.ndarray, cells: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Each side's distance from the cell's middle is the mean of a softmax over 0, 1, 2..., or else given directly."""
    bins = values.reshape(len(values), 4, values.shape[1] // 4)
    if bins.shape[2] > 1:
        weights = np.exp(bins - bins.max(axis=2, keepdims=True))
        values = weights @ np.arange(bins.shape[2], dtype=np.float32) / weights.sum(axis=2)
    return np.concatenate([cells + 0.5 - values[:, :2], cells + 0.5 + values[:, 2:]], axis=1)


def _recognise(probe: ProbedFile) -> Match | None:
    if probe.metadata.get("task") == "detect":  # forks with other outputs write this too
        names, grid = len(re.findall(r"[{,] ?'?\d+'?: ", probe.metadata.get("names", ""))), probe.grid
        has_own_form = grid is None or (grid.table.shape[1] == 4 + names if names else grid.layout.transposed)
        return match(_HEAD, probe, Fit.NAMED if has_own_form else Fit.POSSIBLE)
    if probe.grid:
        is_likely = "EXP" not in probe.ops and ("SOFTMAX" in probe.ops or probe.grid.layout.transposed)
    else:
        is_likely = "SOFTMAX" in probe.ops and BINNED_BOX in probe.head_channels
    return match(_HEAD, probe, Fit.LIKELY if is_likely else Fit.POSSIBLE)


_HEAD = YoloHead(_corners, objectness=False)
FAMILY = Family(
    name="yolov8",
    input=ULTRALYTICS_INPUT,
    recognise=_recognise,
    overlap=0.7,
    head=_HEAD,
    other_range_advice=ULTRALYTICS_RANGE_ADVICE,
)
