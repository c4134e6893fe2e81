"""The record that says all that is particular to one family of detectors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edge_pad._base import Size
from edge_pad._engine import Port
from edge_pad._families.layouts import BoxDecoder, layout_decoder
from edge_pad._format import DetectorBundle, Grid, Input, Shortlist


class GridOutput(NamedTuple):
    """An output with a row for each cell of some grids, or for each of a cell's anchors: a box, and then scores."""

    layout: Grid  # without an objectness, since only the family can tell that
    table: np.ndarray  # its values for the probe
    anchors: int  # in each cell


class ProbedFile(NamedTuple):
    """What the converter found out about a model file, by reading it and by running it on noise."""

    content: bytes
    metadata: Mapping[str, str]
    size: Size  # of its input
    outputs: list[Port]
    ops: frozenset[str]  # the kinds that it holds, by their names in TFLite
    head_channels: list[int]  # of the last convolutions on its finest grid
    grid: GridOutput | None
    shortlist: Shortlist | None  # where NMS is built into the file


class Fit(IntEnum):
    """How well a file fits a family. The best fit wins, and if it is only `POSSIBLE` the user must choose."""

    POSSIBLE = 1
    LIKELY = 2  # by its ops
    NAMED = 3  # by its metadata
    CERTAIN = 4  # no other family has such outputs


class Match(NamedTuple):
    fit: Fit
    layout: Grid | Shortlist
    classes: int


class YoloHead(NamedTuple):
    """What a YOLO's last convolutions hold. The model is cut there."""

    # From the box values of some cells, each cell's column and row, and each one's anchor: corners, in cells.
    corners: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    objectness: bool  # a score for "anything at all", which multiplies those of the classes
    anchors: int = 1  # in a cell. Several share one convolution; otherwise boxes and scores each have their own.


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str  # as in --family, and in bundles
    input: Input  # how its models usually take their pictures; it has no shape
    recognise: Callable[[ProbedFile], Match | None]
    overlap: float  # in its makers' NMS, the IoU from which the weaker of two boxes of one class goes
    head: YoloHead | None = None  # without one, its models are not cut
    decoder: Callable[[DetectorBundle], BoxDecoder] = layout_decoder  # for the outputs of an uncut model
    takes_8_bit_pixels: bool = False  # an 8-bit input gets the pixels as they are, whatever its quantization says
    other_range_advice: str | None = None  # for a model whose first layer shows that its pixels are scaled otherwise
    # Edits a file so that its built-in NMS lists every box over a score. Only some files allow that.
    list_all: Callable[[bytes, float], bytes] | None = None

    def head_for(self, layout: Grid | Shortlist) -> YoloHead | None:
        """A layout may read a model's objectness as the score of its only class."""
        return self.head._replace(objectness=layout.objectness) if self.head and isinstance(layout, Grid) else self.head
