"""What the YOLO families share: reading their last convolutions, and the habits of Ultralytics' exports."""

import numpy as np
from msgspec import structs

from edge_pad._families.family import Fit, Match, ProbedFile, YoloHead
from edge_pad._format import Input, Level

ULTRALYTICS_INPUT = Input((), std=(255.0,), resize="letterbox", padding=114, filter="bilinear")
ULTRALYTICS_RANGE_ADVICE = (
    "This YOLO seems to take pixels from 0 to 255, and not from 0 to 1 as its family does. If so, give --std 1; "
    "if not, --std 255."
)
BINNED_BOX = 4 * 16  # channels, where each side of a box is a softmax over distances


def match(head: YoloHead, probe: ProbedFile, fit: Fit) -> Match | None:
    """The file, read as one with this head. None if its outputs cannot be."""
    if probe.shortlist:
        classes = _class_count(head, probe)
        return Match(fit, probe.shortlist, classes) if classes else None
    if probe.grid is None or probe.grid.anchors > head.anchors:
        return None
    layout = structs.replace(probe.grid.layout, objectness=head.objectness)
    return Match(fit, layout, probe.grid.table.shape[1] - 4 - head.objectness)


def _class_count(head: YoloHead, probe: ProbedFile) -> int | None:
    """The outputs of a built-in NMS do not tell it, but the last convolutions do."""
    channels = list(probe.head_channels)
    if head.anchors > 1:
        is_whole = len(channels) == 1 and channels[0] % head.anchors == 0
        return max(channels[0] // head.anchors - 4 - head.objectness, 0) if is_whole else None
    of_boxes = BINNED_BOX if "SOFTMAX" in probe.ops and BINNED_BOX in channels else 4
    for other in (of_boxes, 1) if head.objectness else (of_boxes,):
        if other not in channels:
            return None
        channels.remove(other)
    return channels[0] if len(channels) == 1 else None


def by_place(array: np.ndarray, channels_first: bool, level: Level) -> np.ndarray:
    """A convolution's output with a row for each place: each anchor of the first cell, then of the next, and so on."""
    cells = array.reshape(array.shape[1], -1).T if channels_first else array.reshape(-1, array.shape[3])
    return cells.reshape(len(cells) * len(level.anchors), -1) if level.anchors else cells


def corners_at(head: YoloHead, level: Level, columns: int, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The boxes of some places in a grid of so many `columns`, in the pixels of the model's input."""
    anchors = np.array(level.anchors or [(1, 1)], np.float32) / level.stride
    cell, anchor = np.divmod(places, len(anchors))
    cells = np.stack([cell % columns, cell // columns], axis=1).astype(np.float32)
    return head.corners(values, cells, anchors[anchor]) * level.stride
