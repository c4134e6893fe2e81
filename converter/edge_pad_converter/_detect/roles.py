"""Which channels of the last convolutions hold what, found by feeding random values to the model's own ending."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from edge_pad._base import sigmoid
from edge_pad._engine import Port, open_function
from edge_pad._format import Family, Grid, Level
from edge_pad._tasks import around, by_place, corners_at, grid_boxes, grid_table
from edge_pad_converter._detect.heads import ANCHORS, Head
from edge_pad_converter._detect.net import Net, Tensor

_SPREAD = 2.0  # of the random logits, which makes scores cover 0 to 1


class Part(NamedTuple):
    head: Head
    channels: np.ndarray  # (anchors, values)


class Roles(NamedTuple):
    boxes: Part
    objectness: Part | None
    classes: Part


class Explained(NamedTuple):
    """One level, and how far our decoder is from the model's own there."""

    level: Level
    roles: Roles
    score_errors: np.ndarray  # ours less the model's
    box_errors: np.ndarray  # in pixels


def _possible_roles(family: Family, heads: Sequence[Head], classes: int) -> Iterator[Roles]:
    if family == "yolov5":
        if [head.channels for head in heads] == [ANCHORS * (5 + classes)]:
            table = np.arange(heads[0].channels).reshape(ANCHORS, -1)
            boxes, objectness, scores = (Part(heads[0], part) for part in np.split(table, [4, 5], axis=1))
            yield Roles(boxes, objectness, scores)
        return
    whole = [Part(head, np.arange(head.channels)[None]) for head in heads]
    for parts in permutations(whole) if len(heads) == (3 if family == "yolox" else 2) else ():
        channels = [part.head.channels for part in parts]
        if family == "yolox" and channels == [4, 1, classes]:
            yield Roles(*parts)
        elif family == "yolov8" and channels[0] % 4 == 0 and channels[1] == classes:
            yield Roles(parts[0], None, parts[1])


def _random(blank: Port, random: np.random.Generator) -> Port:
    values = random.normal(0, _SPREAD, blank.array.shape) / blank.scale + blank.zero
    if blank.array.dtype.kind != "f":
        values = values.round().clip(np.iinfo(blank.array.dtype).min, np.iinfo(blank.array.dtype).max)
    return Port(values.astype(blank.array.dtype), blank.scale, blank.zero)


def _compare(
    net: Net, family: Family, stride: int, roles: Roles, given: dict[Tensor, Port], boxes: np.ndarray,
    scores: np.ndarray,
) -> Explained:  # fmt: skip
    """`boxes` and `scores` are the model's own for this level, with a row for each place."""

    def values(part: Part) -> np.ndarray:
        cells = by_place(given[part.head.tensor].real(), net.channels_first, Level(stride, []))
        return cells[:, part.channels].reshape(len(boxes), -1)

    level = Level(stride, [])
    if family == "yolov5":
        sizes = (2 * sigmoid(values(roles.boxes)[:, 2:])) ** 2
        anchors = np.median((boxes[:, 2:] / sizes).reshape(-1, ANCHORS, 2), axis=0).clip(1e-3)
        level = Level(stride, [], [(width, height) for width, height in anchors.tolist()])
    ours = sigmoid(values(roles.classes)) * (sigmoid(values(roles.objectness)) if roles.objectness else 1)
    corners = corners_at(family, level, net.size[1] // stride, np.arange(len(boxes)), values(roles.boxes))
    # Ahead of a suppression, a model may hold corners in place of centres and sizes.
    errors = [np.abs(corners - own).max(axis=1) for own in (around(boxes[:, :2], boxes[:, 2:]), boxes)]
    return Explained(level, roles, ours - scores, min(errors, key=np.median))


def explain(net: Net, family: Family, grid: Grid, dense: Tensor, heads: dict[int, list[Head]]) -> list[Explained]:
    """For each level, the best fit to the tensor `dense`. Empty if a level has no such heads as this family's."""
    random = np.random.default_rng(0)
    every = [head for level in heads.values() for head in level]
    fed = {head.unrounded: _random(net.blank(head.unrounded), random) for head in every}
    rounded = [head.tensor for head in every if head.tensor not in fed]
    port, *others = open_function(net.stage(list(fed), [dense, *rounded]))(*(own.array for own in fed.values()))
    given = fed | dict(zip(rounded, others, strict=True))
    table = port.real(grid_table(grid, port))
    boxes = grid_boxes(grid, table[:, :4], np.arange(len(table)), net.size)
    scores = table[:, 5:] * table[:, 4:5] if grid.objectness else table[:, 4:]
    levels, start = [], 0
    for stride, own_heads in heads.items():
        rows = start + np.arange(net.size[0] * net.size[1] // stride**2 * (ANCHORS if family == "yolov5" else 1))
        orders = [rows, rows.reshape(ANCHORS, -1).T.ravel()] if family == "yolov5" else [rows]  # by cell, or by anchor
        fits = [
            _compare(net, family, stride, roles, given, boxes[order], scores[order])
            for roles in _possible_roles(family, own_heads, scores.shape[1])
            for order in orders
            if rows[-1] < len(table)
        ]
        if not fits:
            return []
        levels.append(min(fits, key=lambda fit: np.abs(fit.score_errors).mean()))
        start += len(rows)
    return levels if start == len(table) else []
