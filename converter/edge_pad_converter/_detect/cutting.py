"""Cutting a YOLO at its last convolutions. A cut is kept only if it is shown to give what the model gives."""

import struct
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, Size, log
from edge_pad._engine import open_function
from edge_pad._families import decode_grid
from edge_pad._format import DetectorBundle, DetectorCut, Grid, Shortlist, SizeField
from edge_pad._model import ROUNDING, CutFinder, Search
from edge_pad_converter._detect.heads import Channels, Explained, explain, last_convolutions, random_logits
from edge_pad_converter._detect.layouts import grid_form
from edge_pad_converter._detect.recognition import Recognised
from edge_pad_converter._graph import Graph

# Stands in a stage for a picture's height, with the stride in the width's place, until its offset has been noted.
_SIZE_MARK = 0x51DE_F1E1
_STRIDES = (1, 2, 4, 8, 16, 32, 64)
_SAME_SCORE = 1e-4  # float32's rounding, after sums in another order
_SAME_BOX = 0.05  # pixels; likewise
_ROUGH_BOX = 1.0  # cells; an 8-bit ending rounds boxes by less
_CLASSES_CHECKED = 3


def _dense(detector: Recognised, objectness: bool) -> tuple[int, Grid] | None:
    """The tensor with a row for each cell. In a model with a built-in NMS, it lies ahead of that."""
    graph = detector.graph
    if isinstance(detector.layout, Grid):
        return graph.outputs[detector.layout.output], detector.layout
    for op in reversed(graph.operators):
        shape = graph.shape(op.outputs[0])
        is_joined = op.kind == "CONCATENATION" and 4 + objectness + detector.classes in shape[1:]
        if is_joined and (form := grid_form(shape, detector.probe.size)):
            return op.outputs[0], Grid(0, form[0], objectness)
    return None


def _narrowed(graph: Graph, part: Channels, columns: Sequence[int] | slice = slice(None)) -> int:
    channels = part.numbers[:, columns].ravel().tolist()
    is_whole = channels == list(range(part.convolution.channels))
    return part.convolution.tensor if is_whole else graph.with_channels(part.convolution.chain, channels)


def _handed_over(graph: Graph, in_trunk: set[int], outputs: Sequence[int]) -> list[int]:
    """The trunk's tensors that it takes to get `outputs`."""
    read = (tensor for position in graph.needed(outputs, in_trunk) for tensor in graph.operators[position].inputs)
    return list(dict.fromkeys(tensor for tensor in read if tensor in in_trunk))


def _marked(size: Size, channels_first: bool, shape: Sequence[int], may_infer: bool) -> list[int]:
    """A shape with a mark for a grid's height and width, or else with -1 for its number of cells."""
    sizes, usual = list(shape), 2 if channels_first else 1
    grids = {(size.height // stride, size.width // stride): stride for stride in _STRIDES if stride < min(size)}
    for axis in sorted(range(len(sizes) - 1), key=lambda axis: axis != usual):
        if stride := grids.get((sizes[axis], sizes[axis + 1])):
            return [*sizes[:axis], _SIZE_MARK, stride, *sizes[axis + 2 :]]
    cells = [count for count in sizes if any(count == rows * columns for rows, columns in grids)]
    if may_infer and cells and -1 not in sizes:
        sizes[sizes.index(max(cells))] = -1
    return sizes


def _unmarked(stage: bytes, number: int, size: Size, pair: str) -> tuple[bytes, list[SizeField]]:
    content, fields = bytearray(stage), []
    for stride in _STRIDES:
        while (offset := content.find(struct.pack(pair, _SIZE_MARK, stride))) >= 0:
            struct.pack_into(pair, content, offset, size.height // stride, size.width // stride)
            fields.append(SizeField(number, offset, stride))
    return bytes(content), fields


def _cut_bundle(
    uncut: DetectorBundle, graph: Graph, levels: Sequence[Explained], own_ending: bool, resizable: bool
) -> DetectorBundle:
    gates, branches = [], []
    for roles in (level.roles for level in levels):
        boxes, classes = _narrowed(graph, roles.boxes), _narrowed(graph, roles.classes, uncut.manifest.watched.classes)
        gates.append(_narrowed(graph, roles.objectness) if roles.objectness else classes)
        branches.append([boxes, classes] if roles.objectness else [boxes])
    # An engine fuses a dequantization with the op that reads it, so each stage does its own.
    trunk_ops = [op for position in graph.needed(gates) if (op := graph.operators[position]).kind != "DEQUANTIZE"]
    in_trunk = {tensor for op in trunk_ops for tensor in op.outputs} & graph.variables
    later = [*branches, graph.outputs] if own_ending else branches
    inputs = [_handed_over(graph, in_trunk, outputs) for outputs in later]
    features = list(dict.fromkeys([*gates, *(tensor for tensors in inputs for tensor in tensors)]))
    stages, fields, mark = [], [], partial(_marked, uncut.manifest.size, graph.channels_first)
    for number, (given, wanted) in enumerate([([graph.input], features), *zip(inputs, later, strict=True)]):
        stage = graph.subgraph(given, wanted, mark if resizable and number <= len(levels) else None)
        stage, own_fields = _unmarked(stage, number, uncut.manifest.size, uncut.manifest.size_pair)
        stages.append(stage)
        fields += own_fields
    places = [[features.index(tensor) for tensor in tensors] for tensors in inputs]
    cut_levels = [structs.replace(fit.level, inputs=own) for fit, own in zip(levels, places, strict=False)]
    cut = DetectorCut(cut_levels, places[-1] if own_ending else [], resizable, fields)
    return DetectorBundle(structs.replace(uncut.manifest, cut=cut), stages, uncut.shell)


def _agrees(
    bundle: DetectorBundle, cut: DetectorCut, detector: Recognised, dense: int, grid: Grid, slack: float
) -> bool:
    """On a probe, through the code that the device runs: every cell's score, and at another size just that it runs."""
    graph, size, noise = detector.graph, detector.probe.size, detector.input.array
    watched = np.array(bundle.manifest.watched.classes)
    search = Search(np.unique(np.linspace(0, len(watched) - 1, _CLASSES_CHECKED).astype(int)), -1.0, -1.0)
    is_output = dense in graph.outputs
    outputs = detector.probe.outputs if is_output else open_function(graph.stage(graph.input, [dense]))(noise)
    theirs = decode_grid(grid, size, outputs, watched[search.classes], -1.0)
    without_ending = structs.replace(cut, ending_inputs=[])
    ours = CutFinder(bundle, without_ending, size, open_function).candidates(noise, search)
    if cut.ending_inputs:
        CutFinder(bundle, cut, size, open_function).candidates(noise, search)
    if cut.resizable:
        step, planes = cut.levels[-1].stride, bundle.manifest.input.channels_first
        width, height = max(size.width // step - 1, 1) * step, max(size.height // step - 3, 1) * step
        part = np.ascontiguousarray(noise[:, :, :height, :width] if planes else noise[:, :height, :width])
        found = CutFinder(bundle, cut, Size(width, height), open_function).candidates(part, search)
        if len(found.scores) * size.width * size.height != len(ours.scores) * width * height:
            return False
    return np.allclose(np.sort(ours.scores), np.sort(theirs.scores), rtol=1e-2, atol=slack)


def _nms_keeps_scores(uncut: DetectorBundle, detector: Recognised, dense: int, grid: Grid) -> bool:
    """Only then may a cut leave the built-in NMS out."""
    graph, size, classes = detector.graph, detector.probe.size, np.arange(detector.classes)
    fed = random_logits(graph, last_convolutions(graph, size, [dense]))
    ending = open_function(graph.subgraph(list(fed), [dense, *graph.outputs]))
    table, *listed = ending(*(port.array for port in fed.values()))
    before, after = decode_grid(grid, size, [table], classes, 1.0), detector.family.decoder(uncut)(listed, classes, 1.0)
    return abs(before.best.max() - after.best.max()) <= ROUNDING


def _knows_boxes(levels: Sequence[Explained]) -> bool:
    return all(np.median(fit.box_errors) <= _ROUGH_BOX * fit.level.stride for fit in levels)


def with_cut(uncut: DetectorBundle, detector: Recognised) -> DetectorBundle | None:
    head = detector.family.head_for(detector.layout)
    if head is None or (found := _dense(detector, head.objectness)) is None:
        return None
    graph, size, (dense, grid) = detector.graph, detector.probe.size, found
    levels = explain(graph, size, head, grid, dense, detector.classes)
    if not _knows_boxes(levels) and grid != detector.layout:  # ahead of an NMS, they may be shares
        levels = explain(graph, size, head, structs.replace(grid, shares=True), dense, detector.classes)
    # An 8-bit ending may also cap high scores. That does no harm, since we then leave the answer to it.
    if not levels or not all(max(-fit.score_errors.min(), 2 * fit.score_errors.mean()) <= ROUNDING for fit in levels):
        return None
    if isinstance(detector.layout, Shortlist) and not _nms_keeps_scores(uncut, detector, dense, grid):
        return None
    score_error = max(np.abs(fit.score_errors).max() for fit in levels)
    is_exact = score_error <= _SAME_SCORE and all(fit.box_errors.max() <= _SAME_BOX for fit in levels)
    slack = 2 * score_error + 1e-6
    for resizable in (True, False) if _knows_boxes(levels) else (False,):
        own_ending = not (is_exact if isinstance(detector.layout, Grid) else resizable)
        bundle = _cut_bundle(uncut, graph, levels, own_ending, resizable)
        try:
            if bundle.manifest.cut and _agrees(bundle, bundle.manifest.cut, detector, dense, grid, slack):
                return bundle
        except (EdgePadError, LookupError, ValueError) as error:
            log.debug(f"A cut does not run: {error}")
    return None
