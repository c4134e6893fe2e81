"""Recognising an output that has a row for each cell of a YOLO's grids, from its shape and its values on a probe."""

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import Port
from edge_pad._format import Family, Grid
from edge_pad._tasks import cells_of
from edge_pad_converter._detect.heads import ANCHORS
from edge_pad_converter._detect.net import Net
from edge_pad_converter._detect.other_kinds import other_kind

_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (4, 8, 16), (16, 32), (8, 16))
_FOLLOWS = 0.75  # the correlation with a cell's place above which a value is a coordinate
_FEWEST_PIXELS = 4  # the boxes' middle one lies half a picture from the edge, which as a share is 0.5
_COARSEST_SCORE = 0.1
_ROUNDING = 0.02  # an 8-bit output puts scores this far outside 0 to 1


def stated_yolo(stated: Family | None) -> Family:
    """For a model whose structure does not tell its family."""
    if stated in (None, "ssd"):
        raise EdgePadError(
            "The file does not tell which YOLO this is, and each takes its pictures in another way. Give --family: "
            "yolov5, yolov8 (also for YOLO11) or yolox."
        )
    return stated


def grid_form(shape: tuple[int, ...], size: tuple[int, int]) -> tuple[bool, tuple[int, ...], int] | None:
    """Whether such a tensor is transposed, its strides, and the anchors in a cell."""
    if len(shape) != 3 or shape[0] != 1:
        return None
    for transposed, (rows, width) in ((False, shape[1:]), (True, shape[:0:-1])):
        for strides in _STRIDES:
            anchors, rest = divmod(rows, len(cells_of(size, strides)))
            if not rest and anchors in (1, ANCHORS) and width > 4:
                return transposed, strides, anchors
    return None


def _follow_the_cells(columns: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each column of a table: is it a horizontal coordinate?"""
    columns, places = columns - columns.mean(axis=0), places - places.mean()
    return places @ columns > _FOLLOWS * np.linalg.norm(places) * np.linalg.norm(columns, axis=0)


def _family_of_boxes(net: Net, table: np.ndarray, transposed: bool) -> Family | None:
    """Of a model with one row for each cell, whose boxes are decoded already."""
    if table.shape[1] > 5 and (table[:, 4] == 1).all():
        return "yolov5"  # YOLOv6 fills in an objectness, so that YOLOv5's scripts can read it
    if net.has("EXP") != (net.has("SOFTMAX") or transposed):
        return "yolox" if net.has("EXP") else "yolov8"
    return None


def _has_decoded_anchors(centres: np.ndarray, size: tuple[int, int], strides: tuple[int, ...]) -> bool:
    """A YOLOv5 lists each cell's anchors, or each anchor's cells."""
    levels = [cells_of(size, (stride,))[:, 0] * stride for stride in strides]
    orders = [np.concatenate([spread(level, ANCHORS) for level in levels]) for spread in (np.repeat, np.tile)]
    return any(_follow_the_cells(centres, places).item() for places in orders)


def _require_scores(output: Port) -> None:
    if output.array.dtype.kind != "f" and output.scale > _COARSEST_SCORE:
        raise EdgePadError(
            f"The model's 8-bit output has steps of {output.scale:.2g}, so its scores are lost beside its boxes. "
            "Export it again with a newer exporter, or with a float output."
        )


def _single_anchor_family(
    net: Net, table: np.ndarray, transposed: bool, strides: tuple[int, ...], stated: Family | None
) -> tuple[Family, bool] | None:
    """With whether its boxes are still offsets in their cells."""
    cells = cells_of(net.size, strides)
    is_coordinate = _follow_the_cells(table, cells[:, 0] * cells[:, 2])
    if net.has("COS"):
        raise other_kind("obb")
    if is_coordinate[0] and is_coordinate[5:].sum() >= max((table.shape[1] - 5) // 4, 2):
        raise other_kind("pose")
    if is_coordinate[2]:
        return None  # corners, and not centres and sizes
    if not is_coordinate[0] and not net.has("SOFTMAX", "EXP"):
        return "yolox", True
    return _family_of_boxes(net, table, transposed) or stated_yolo(stated), False


def read_grid(
    net: Net, number: int, output: Port, own: Family | None, stated: Family | None
) -> tuple[Family, Grid, int] | None:
    """The family, the layout and the number of classes. The file names the family `own`, and the user `stated`."""
    if (form := grid_form(output.array.shape, net.size)) is None:
        return None
    _require_scores(output)
    transposed, strides, anchors = form
    table = output.real()[0].T if transposed else output.real()[0]
    found: tuple[Family, bool] | None
    if anchors > 1:
        found = ("yolov5", False) if _has_decoded_anchors(table[:, :1], net.size, strides) else None
    else:
        found = (own, False) if own else _single_anchor_family(net, table, transposed, strides, stated)
    if found is None or not -_ROUNDING <= table[:, 4:].min() <= table[:, 4:].max() <= 1 + _ROUNDING:
        return None  # it has logits in place of scores
    family, has_offsets = found
    objectness, shares = family != "yolov8", not has_offsets and bool(np.median(np.abs(table[:, 0])) < _FEWEST_PIXELS)
    layout = Grid(number, transposed, objectness, shares, strides if has_offsets else ())
    return family, layout, table.shape[1] - 4 - objectness
