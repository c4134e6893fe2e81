"""How a detector's outputs are laid out: as a row for each cell of some grids, or as the list of a built-in NMS."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, Size
from edge_pad._engine import Port
from edge_pad._families import SSD_ENDING, GridOutput, cells_of
from edge_pad._format import Column, Grid, Shortlist
from edge_pad_converter._detect.other_kinds import other_kind
from edge_pad_converter._graph import Graph, Operator

_ANCHORS = 3  # in a cell, if it has several
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (4, 8, 16), (16, 32), (8, 16))
_FOLLOWS = 0.75  # the correlation with a cell's place above which a value is a coordinate
_FEWEST_PIXELS = 4  # the boxes' middle one lies half a picture from the edge, which as a share is 0.5
_COARSEST_SCORE = 0.1
_ROUNDING = 0.02  # an 8-bit output puts scores this far outside 0 to 1
_NMS_OPS = {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}
SELECTING_OPS = {*_NMS_OPS, "TOPK_V2", "WHILE", SSD_ENDING}  # a model with one of these chooses its boxes itself
# These hand on the values of their first input.
_MOVING_OPS = {
    "CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "STRIDED_SLICE",
    "SLICE", "GATHER", "GATHERND", "GATHER_ND", "GATHERELEMENTS", "QUANTIZE", "DEQUANTIZE", "PAD",
}  # fmt: skip


def grid_form(shape: tuple[int, ...], size: Size) -> tuple[bool, tuple[int, ...], int] | None:
    """Whether such a tensor is transposed, its strides, and the anchors in a cell."""
    if len(shape) != 3 or shape[0] != 1:
        return None
    for transposed, (rows, width) in ((False, shape[1:]), (True, shape[:0:-1])):
        for strides in _STRIDES:
            anchors, rest = divmod(rows, len(cells_of(size, strides)))
            if not rest and anchors in (1, _ANCHORS) and width > 4:
                return transposed, strides, anchors
    return None


def _follow_the_cells(columns: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each column of a table: is it a horizontal coordinate?"""
    columns, places = columns - columns.mean(axis=0), places - places.mean()
    return places @ columns > _FOLLOWS * np.linalg.norm(places) * np.linalg.norm(columns, axis=0)


def _has_decoded_anchors(centres: np.ndarray, size: Size, strides: tuple[int, ...]) -> bool:
    """A model lists each cell's anchors, or each anchor's cells."""
    levels = [cells_of(size, (stride,))[:, 0] * stride for stride in strides]
    orders = [np.concatenate([spread(level, _ANCHORS) for level in levels]) for spread in (np.repeat, np.tile)]
    return any(_follow_the_cells(centres, places).item() for places in orders)


def grid_output(graph: Graph, size: Size, number: int, output: Port) -> GridOutput | None:
    """From the output's shape, and its values for the probe."""
    if (form := grid_form(output.array.shape, size)) is None:
        return None
    if output.array.dtype.kind != "f" and output.scale > _COARSEST_SCORE:
        raise EdgePadError(
            f"The model's 8-bit output has steps of {output.scale:.2g}, so its scores are lost beside its boxes. "
            "Export it again with a newer exporter, or with a float output."
        )
    transposed, strides, anchors = form
    table = output.real()[0].T if transposed else output.real()[0]
    has_offsets = False
    if anchors == 1:
        cells = cells_of(size, strides)
        is_coordinate = _follow_the_cells(table, cells[:, 0] * cells[:, 2])
        if "COS" in graph.ops:
            raise other_kind("obb")
        if is_coordinate[0] and is_coordinate[5:].sum() >= max((table.shape[1] - 5) // 4, 2):
            raise other_kind("pose")
        if is_coordinate[2]:
            return None  # corners, and not centres and sizes
        has_offsets = not is_coordinate[0] and {"SOFTMAX", "EXP"}.isdisjoint(graph.ops)
    elif not _has_decoded_anchors(table[:, :1], size, strides):
        return None
    if not -_ROUNDING <= table[:, 4:].min() <= table[:, 4:].max() <= 1 + _ROUNDING:
        return None  # it has logits in place of scores
    shares = not has_offsets and bool(np.median(np.abs(table[:, 0])) < _FEWEST_PIXELS)
    return GridOutput(Grid(number, transposed, False, shares, strides if has_offsets else ()), table, anchors)


def _origin(graph: Graph, tensor: int) -> tuple[Operator | None, int]:
    """The op that computed a tensor's values, and the output in which it gave them."""
    while (maker := graph.makers.get(tensor)) and maker.kind in _MOVING_OPS:
        tensor = maker.inputs[0]
    return maker, tensor


def _corners(output: int, *positions: int) -> tuple[Column, Column, Column, Column]:
    left, top, right, bottom = (Column(output, position) for position in positions)
    return left, top, right, bottom


def _ssd_layout(graph: Graph, ending: Operator) -> Shortlist | None:
    """The op's own outputs have one order, whichever the model's have."""
    places = {_origin(graph, output)[1]: number for number, output in enumerate(graph.outputs)}
    if len(ending.outputs) != 4 or not all(tensor in places for tensor in ending.outputs):
        return None
    boxes, classes, scores, length = (places[tensor] for tensor in ending.outputs)
    return Shortlist(_corners(boxes, 1, 0, 3, 2), Column(scores), Column(classes), length)


def _with_batch_column(graph: Graph) -> Shortlist | None:
    """Exporters join the picture's number, the box, the class and the score in any order. The joining op tells."""
    joining = _origin(graph, graph.outputs[0])[0]
    is_y_first = "y1x1" in graph.name(graph.output)
    if joining is None or joining.kind != "CONCATENATION" or len(joining.inputs) != 4 or is_y_first:
        return None
    parts = joining.inputs[1:]
    widths = [(graph.shape(part) or (-1,))[-1] for part in parts]
    makers = [_origin(graph, part)[0] for part in parts]
    is_whole = [maker is not None and maker.kind in ("ARG_MAX", *_NMS_OPS) for maker in makers]
    if widths.count(4) != 1 or is_whole.count(True) != 1 or is_whole.index(True) == widths.index(4):
        return None
    box, label = widths.index(4), is_whole.index(True)
    start = [1 + part + 3 * (part > box) for part in range(3)]
    corners = _corners(0, *range(start[box], start[box] + 4))
    return Shortlist(corners, Column(0, start[3 - box - label]), Column(0, start[label]))


def _yolo_layout(graph: Graph, outputs: Sequence[Port]) -> Shortlist | None:
    widths = [port.array.shape[-1] if port.array.ndim > 1 else 0 for port in outputs]
    if widths == [6]:  # Ultralytics
        return Shortlist(_corners(0, 0, 1, 2, 3), Column(0, 4), Column(0, 5))
    if widths == [7]:
        return _with_batch_column(graph)
    whole = [number for number, port in enumerate(outputs) if port.array.dtype.kind == "i"]
    if len(outputs) == 2 and len(whole) == 1 and outputs[boxes := 1 - whole[0]].array.shape[2:] == (5,):  # OpenMMLab
        return Shortlist(_corners(boxes, 0, 1, 2, 3), Column(boxes, 4), Column(whole[0]))
    return None


def _built_in_threshold(graph: Graph) -> float:
    """The NMS op's own, or that of a comparison ahead of it. The op takes the IoU first, and then the score."""
    selecting = next(op for op in reversed(graph.operators) if op.kind in SELECTING_OPS)
    thresholds = [0.0]
    for position in graph.needed(selecting.outputs):
        kind = graph.operators[position].kind
        if kind in _NMS_OPS or kind in ("GREATER", "GREATER_EQUAL"):
            numbers = [float(values.item()) for values in graph.constants_of(position) if values.size == 1]
            thresholds += numbers[1:2] if kind in _NMS_OPS else numbers
    return round(max(value for value in thresholds if value < 1), 6)


def shortlist(graph: Graph, outputs: Sequence[Port]) -> Shortlist | None:
    """For a model with one of the `SELECTING_OPS`."""
    if ending := next((op for op in graph.operators if op.kind == SSD_ENDING), None):
        return _ssd_layout(graph, ending)
    layout = _yolo_layout(graph, outputs)
    return layout and structs.replace(layout, threshold=_built_in_threshold(graph))
