"""A detector's manifest: what it watches, how its outputs are read, and where it was cut."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from edge_pad._base import Size
from edge_pad._format.input import Input
from edge_pad._format.manifest import Engine, Watched, engine_of, require_all, watched_fit
from edge_pad._format.numbers import MAX_CLASSES, Index, Length, Positive, Share


class Grid(Struct, frozen=True, tag="grid"):
    """One output with a row for each cell: the box's centre and size, perhaps an objectness, and each class's score."""

    output: Index
    transposed: bool  # the cells lie along the last axis
    objectness: bool  # it multiplies the scores
    shares: bool = False  # boxes are shares of the picture, and not pixels
    strides: tuple[Length, ...] = ()  # if given, boxes are offsets in a cell and logarithms of sizes, as YOLOX's are


class Column(Struct, frozen=True, array_like=True):
    output: Index
    position: Index = 0  # along that output's last axis


class Shortlist(Struct, frozen=True, tag="shortlist"):
    """NMS is built into the model, which lists the boxes that are left."""

    corners: tuple[Column, Column, Column, Column]  # left, top, right, bottom
    score: Column
    label: Column
    length: Index | None = None  # the output that says how many rows are filled
    threshold: float | None = None  # it drops the boxes that score under this; version 3 does not say


class Level(Struct, frozen=True):
    """One of the grids that a YOLO ends in."""

    stride: Length  # the pixels along a cell's side
    inputs: list[Index]  # the trunk's outputs that this level's branch takes
    anchors: list[tuple[Positive, Positive]] = []  # YOLOv5's widths and heights, in pixels


class SizeField(Struct, frozen=True, array_like=True):
    """Two numbers in a stage's file that must be the picture's height and width, divided by `stride`."""

    stage: Index
    offset: Index
    stride: Length


class DetectorCut(Struct, frozen=True):
    """Stage 0 is the trunk, whose first outputs tell for each level where something may be. Its branches follow.

    The trunk gives the watched classes' logits, and a branch the boxes. In a model with an objectness the trunk gives
    that, and a branch the boxes and then the classes' logits.
    """

    levels: Annotated[list[Level], Meta(min_length=1, max_length=8)]
    # Where the model rounds its boxes, a last stage holds its own ending, and takes these outputs of the trunk.
    ending_inputs: list[Index] = []
    resizable: bool = False  # the trunk and the branches also run on pictures of other sizes
    size_fields: list[SizeField] = []


class DetectorManifest(Struct, frozen=True, kw_only=True, tag="detector", tag_field="kind"):
    version: int
    engine: Engine
    family: str
    labels: Annotated[list[str], Meta(min_length=1, max_length=MAX_CLASSES)]
    watched: Watched
    input: Input
    layout: Grid | Shortlist  # of the uncut model's outputs
    overlap: Annotated[float, Meta(gt=0, le=1)] = 0.45  # the IoU of our NMS
    cut: DetectorCut | None = None
    int8_copy: bool = False  # the only stage is a uint8 model in int8, which differs at most in rounding
    stream_budget: Share | None = None

    @property
    def size(self) -> Size:
        """Of the model's input."""
        return Size(self.input.shape[1], self.input.shape[0])

    @property
    def size_pair(self) -> str:
        """How a `SizeField` is stored, in the notation of `struct`."""
        return "<ii" if self.engine == "litert" else "<qq"

    @property
    def stage_count(self) -> int:
        return int(self.int8_copy) if self.cut is None else 1 + len(self.cut.levels) + bool(self.cut.ending_inputs)


def check_detector(m: DetectorManifest, stages: Sequence[bytes], whole: bytes) -> None:
    spec, fields = m.input, m.cut.size_fields if m.cut else []
    checks = {
        "watched": watched_fit(m.watched, m.labels),
        "picture size": spec.resize in ("squash", "letterbox") and spec.shape[2:] in ((1,), (3,)),
        "input": all(len(values) in (1, *spec.shape[2:]) for values in (spec.mean, spec.std)),
        "engine": all(engine_of(stage) == m.engine for stage in (whole, *stages)),
        "stages": not (m.cut and m.int8_copy),
        "sizes": all(field.stage < len(stages) and field.offset + 16 <= len(stages[field.stage]) for field in fields),
    }
    require_all(checks)
