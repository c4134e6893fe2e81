"""A YOLO's last convolutions. Which of their channels hold what is found by feeding random values to its ending."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from edge_pad._base import Size, sigmoid
from edge_pad._engine import Port, open_function
from edge_pad._families import YoloHead, by_place, corners_at, grid_boxes, grid_table
from edge_pad._format import Grid, Level
from edge_pad._tasks import around
from edge_pad_converter._graph import Graph, Operator

_SPREAD = 2.0  # of the random logits, which makes scores cover 0 to 1
_SCALING_OPS = {"CAST", "MUL", "ADD", "QUANTIZE", "DEQUANTIZE"}


class Convolution(NamedTuple):
    chain: tuple[Operator, ...]  # the convolution, and the ops that scale its result to real values
    channels: int

    @property
    def tensor(self) -> int:
        return self.chain[-1].outputs[0]

    @property
    def unrounded(self) -> int:
        """Before any quantization, which also limits its range."""
        return next((op.inputs[0] for op in self.chain if op.kind == "QUANTIZE"), self.tensor)


def _stride(graph: Graph, size: Size, op: Operator) -> int | None:
    """Of a convolution that gives a grid over the picture."""
    shape = graph.shape(op.outputs[0])
    if op.kind != "CONV_2D" or len(shape) != 4:
        return None
    rows, columns = shape[2:] if graph.channels_first else shape[1:3]
    stride = size.height // rows
    return stride if (columns * stride, rows * stride) == size else None


def _with_scaling(graph: Graph, convolution: Operator) -> Convolution:
    chain, shape = [convolution], graph.shape(convolution.outputs[0])
    # A .tflite's convolution holds its own bias and scale.
    while (
        graph.channels_first
        and len(readers := [op for op in graph.operators if chain[-1].outputs[0] in op.inputs]) == 1
    ):
        others = [tensor for tensor in readers[0].inputs if tensor != chain[-1].outputs[0]]
        if readers[0].kind not in _SCALING_OPS or any(math.prod(graph.shape(other)) > shape[1] for other in others):
            break
        chain.append(readers[0])
    return Convolution(tuple(chain), shape[1 if graph.channels_first else 3])


def last_convolutions(graph: Graph, size: Size, outputs: Sequence[int]) -> dict[int, list[Convolution]]:
    """The convolutions that lead to `outputs` through no other, by their stride, finest first."""
    wanted, inner, found = set(outputs), set[int](), defaultdict[int, list[Convolution]](list)
    for op in reversed(graph.operators):
        if not inner.isdisjoint(op.outputs):
            inner.update(op.inputs)
        elif not wanted.isdisjoint(op.outputs) and not graph.variables.isdisjoint(op.inputs):
            if stride := _stride(graph, size, op):
                found[stride].insert(0, _with_scaling(graph, op))
            (inner if stride else wanted).update(op.inputs)
    return dict(sorted(found.items()))


class Channels(NamedTuple):
    convolution: Convolution
    numbers: np.ndarray  # (anchors, values)


class Roles(NamedTuple):
    boxes: Channels
    objectness: Channels | None
    classes: Channels


class Explained(NamedTuple):
    """One level, and how far our decoder is from the model's own there."""

    level: Level
    roles: Roles
    score_errors: np.ndarray  # ours less the model's
    box_errors: np.ndarray  # in pixels


def _possible_roles(head: YoloHead, convolutions: Sequence[Convolution], classes: int) -> Iterator[Roles]:
    if head.anchors > 1:
        if [own.channels for own in convolutions] == [head.anchors * (5 + classes)]:
            table = np.arange(convolutions[0].channels).reshape(head.anchors, -1)
            boxes, objectness, scores = (Channels(convolutions[0], part) for part in np.split(table, [4, 5], 1))
            yield Roles(boxes, objectness, scores) if head.objectness else Roles(boxes, None, objectness)
        return
    whole = [Channels(own, np.arange(own.channels)[None]) for own in convolutions]
    wanted = [1, classes] if head.objectness else [classes]
    for boxes, *others in permutations(whole) if len(whole) == 1 + len(wanted) else ():
        if boxes.numbers.size % 4 == 0 and [part.numbers.size for part in others] == wanted:
            yield Roles(boxes, others[0] if head.objectness else None, others[-1])


def random_logits(graph: Graph, by_stride: dict[int, list[Convolution]]) -> dict[int, Port]:
    """Values to feed to the model's ending, in place of these convolutions' own."""
    random, fed = np.random.default_rng(0), {}
    for tensor in (own.unrounded for level in by_stride.values() for own in level):
        blank = graph.blank(tensor)
        values = random.normal(0, _SPREAD, blank.array.shape) / blank.scale + blank.zero
        if blank.array.dtype.kind != "f":
            values = values.round().clip(np.iinfo(blank.array.dtype).min, np.iinfo(blank.array.dtype).max)
        fed[tensor] = Port(values.astype(blank.array.dtype), blank.scale, blank.zero)
    return fed


def _compare(
    head: YoloHead, stride: int, roles: Roles, given: dict[int, np.ndarray], width: int, boxes: np.ndarray,
    scores: np.ndarray,
) -> Explained:  # fmt: skip
    """`given` has each convolution's values by cell. `boxes` and `scores` are what the model makes of those."""

    def values(part: Channels) -> np.ndarray:
        return given[part.convolution.tensor][:, part.numbers].reshape(len(boxes), -1)

    level = Level(stride, [])
    if head.anchors > 1:
        unit = head.corners(values(roles.boxes), np.zeros(2), np.ones(2))  # for anchors of size 1
        anchors = np.median((boxes[:, 2:] / (unit[:, 2:] - unit[:, :2])).reshape(-1, head.anchors, 2), axis=0)
        level = Level(stride, [], [(across, down) for across, down in anchors.astype("f4").clip(1e-3).tolist()])
    ours = sigmoid(values(roles.classes)) * (sigmoid(values(roles.objectness)) if roles.objectness else 1)
    corners = corners_at(head, level, width // stride, np.arange(len(boxes)), values(roles.boxes))
    # Ahead of an NMS, a model may hold corners in place of centres and sizes.
    errors = [np.abs(corners - own).max(axis=1) for own in (around(boxes[:, :2], boxes[:, 2:]), boxes)]
    return Explained(level, roles, ours - scores, min(errors, key=np.median))


def explain(graph: Graph, size: Size, head: YoloHead, grid: Grid, dense: int, classes: int) -> list[Explained]:
    """For each level, the best fit to the tensor `dense`. Empty if a level's convolutions do not suit this head."""
    by_stride = last_convolutions(graph, size, [dense])
    fed = random_logits(graph, by_stride)
    rounded = [own.tensor for level in by_stride.values() for own in level if own.tensor not in fed]
    port, *others = open_function(graph.subgraph(list(fed), [dense, *rounded]))(*(own.array for own in fed.values()))
    ports = fed | dict(zip(rounded, others, strict=True))
    given = {tensor: by_place(own.real(), graph.channels_first, Level(1, [])) for tensor, own in ports.items()}
    table = port.real(grid_table(grid, port))
    boxes = grid_boxes(grid, table[:, :4], np.arange(len(table)), size)
    scores = table[:, 5:] * table[:, 4:5] if grid.objectness else table[:, 4 : 4 + classes]
    levels, start = [], 0
    for stride, convolutions in by_stride.items():
        rows = start + np.arange(size.width * size.height // stride**2 * head.anchors)
        orders = [rows, rows.reshape(head.anchors, -1).T.ravel()] if head.anchors > 1 else [rows]  # by cell, by anchor
        fits = [
            _compare(head, stride, roles, given, size.width, boxes[order], scores[order])
            for roles in _possible_roles(head, convolutions, classes)
            for order in orders
            if rows[-1] < len(table)
        ]
        if not fits:
            return []
        levels.append(min(fits, key=lambda fit: np.abs(fit.score_errors).mean()))
        start += len(rows)
    return levels if start == len(table) else []
