"""Cutting a YOLO at its last convolutions. A cut is kept only if it is shown to give what the model gives."""

import struct
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._engine import open_function
from edge_pad._format import Cut, DetectorBundle, Grid, SizeField
from edge_pad._model import ROUNDING, CutFinder, Search
from edge_pad._tasks import decode_outputs
from edge_pad_converter._detect.grids import grid_form
from edge_pad_converter._detect.heads import find_heads
from edge_pad_converter._detect.net import SIZE_MARK, STRIDES, Net, Tensor
from edge_pad_converter._detect.recognition import Detector
from edge_pad_converter._detect.roles import Explained, Part, explain

_SAME_SCORE = 1e-4  # float32's rounding, after sums in another order
_SAME_BOX = 0.05  # pixels; likewise
_ROUGH_BOX = 1.0  # cells; an 8-bit ending rounds boxes by less
_CLASSES_CHECKED = 3


def _dense(detector: Detector) -> tuple[Tensor, Grid] | None:
    """The tensor with a row for each cell. In a model that holds its suppression, it lies ahead of that."""
    net, objectness = detector.net, detector.family != "yolov8"
    if isinstance(detector.layout, Grid):
        return net.outputs[detector.layout.output], detector.layout
    for op in reversed(net.ops):
        shape = net.shape(op.outputs[0])
        is_joined = op.kind == "CONCATENATION" and 4 + objectness + detector.classes in shape[1:]
        if is_joined and (form := grid_form(shape, net.size)):
            return op.outputs[0], Grid(0, form[0], objectness)
    return None


def _narrowed(net: Net, part: Part, columns: Sequence[int] | slice = slice(None)) -> Tensor:
    channels = part.channels[:, columns].ravel().tolist()
    is_whole = channels == list(range(part.head.channels))
    return part.head.tensor if is_whole else net.with_channels(part.head.chain, channels)


def _handed_over(net: Net, in_trunk: set[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """The trunk's tensors that it takes to get `outputs`."""
    read = (tensor for position in net.needed(outputs, in_trunk) for tensor in net.ops[position].inputs)
    return list(dict.fromkeys(tensor for tensor in read if tensor in in_trunk))


def _unmarked(stage: bytes, number: int, size: tuple[int, int], pair: str) -> tuple[bytes, list[SizeField]]:
    content, fields = bytearray(stage), []
    for stride in STRIDES:
        while (offset := content.find(struct.pack(pair, SIZE_MARK, stride))) >= 0:
            struct.pack_into(pair, content, offset, size[0] // stride, size[1] // stride)
            fields.append(SizeField(number, offset, stride))
    return bytes(content), fields


def _cut_bundle(
    uncut: DetectorBundle, net: Net, levels: Sequence[Explained], own_ending: bool, resizable: bool
) -> DetectorBundle:
    gates, branches = [], []
    for roles in (level.roles for level in levels):
        boxes, classes = _narrowed(net, roles.boxes), _narrowed(net, roles.classes, uncut.manifest.watched.classes)
        gates.append(_narrowed(net, roles.objectness) if roles.objectness else classes)
        branches.append([boxes, classes] if roles.objectness else [boxes])
    # An engine fuses a dequantization with the op that reads it, so each stage does its own.
    trunk_ops = [op for position in net.needed(gates) if (op := net.ops[position]).kind != "DEQUANTIZE"]
    in_trunk = {tensor for op in trunk_ops for tensor in op.outputs} & net.variables
    later = [*branches, net.outputs] if own_ending else branches
    inputs = [_handed_over(net, in_trunk, outputs) for outputs in later]
    features = list(dict.fromkeys([*gates, *(tensor for tensors in inputs for tensor in tensors)]))
    stages, fields = [], []
    for number, (given, wanted) in enumerate([([net.input], features), *zip(inputs, later, strict=True)]):
        stage = net.stage(given, wanted, marked=resizable and number <= len(levels))
        stage, own_fields = _unmarked(stage, number, net.size, uncut.manifest.size_pair)
        stages.append(stage)
        fields += own_fields
    places = [[features.index(tensor) for tensor in tensors] for tensors in inputs]
    cut_levels = [structs.replace(fit.level, inputs=own) for fit, own in zip(levels, places, strict=False)]
    cut = Cut(cut_levels, places[-1] if own_ending else [], resizable, fields)
    return DetectorBundle(structs.replace(uncut.manifest, cut=cut), stages, uncut.shell)


def _agrees(bundle: DetectorBundle, cut: Cut, detector: Detector, dense: Tensor, grid: Grid, slack: float) -> bool:
    """On a probe, through the code that the device runs: every cell's score, and at another size just that it runs."""
    net, watched = detector.net, np.array(bundle.manifest.watched.classes)
    search = Search(np.unique(np.linspace(0, len(watched) - 1, _CLASSES_CHECKED).astype(int)), -1.0, -1.0)
    is_output = dense in net.outputs
    outputs = detector.outputs if is_output else open_function(net.stage([net.input], [dense]))(detector.probe)
    theirs = decode_outputs(grid, outputs, net.size, watched[search.classes], -1.0)
    without_ending = structs.replace(cut, ending_inputs=[])
    ours = CutFinder(bundle, without_ending, net.size, open_function).candidates(detector.probe, search)
    if cut.ending_inputs:
        CutFinder(bundle, cut, net.size, open_function).candidates(detector.probe, search)
    if cut.resizable:
        step, planes = cut.levels[-1].stride, bundle.manifest.input.channels_first
        size = (max(net.size[0] // step - 3, 1) * step, max(net.size[1] // step - 1, 1) * step)
        part = detector.probe[:, :, : size[0], : size[1]] if planes else detector.probe[:, : size[0], : size[1]]
        found = CutFinder(bundle, cut, size, open_function).candidates(np.ascontiguousarray(part), search)
        if len(found.scores) * net.size[0] * net.size[1] != len(ours.scores) * size[0] * size[1]:
            return False
    return np.allclose(np.sort(ours.scores), np.sort(theirs.scores), rtol=1e-2, atol=slack)


def _knows_boxes(levels: Sequence[Explained]) -> bool:
    return all(np.median(fit.box_errors) <= _ROUGH_BOX * fit.level.stride for fit in levels)


def with_cut(uncut: DetectorBundle, detector: Detector) -> DetectorBundle | None:
    if detector.family == "ssd" or (found := _dense(detector)) is None:
        return None
    net, (dense, grid) = detector.net, found
    levels = explain(net, detector.family, grid, dense, heads := find_heads(net, [dense]))
    if not _knows_boxes(levels) and grid != detector.layout:  # ahead of a suppression, they may be shares
        levels = explain(net, detector.family, structs.replace(grid, shares=True), dense, heads)
    # An 8-bit ending may also cap high scores. That does no harm, since we then leave the answer to it.
    if not levels or not all(max(-fit.score_errors.min(), 2 * fit.score_errors.mean()) <= ROUNDING for fit in levels):
        return None
    score_error = max(np.abs(fit.score_errors).max() for fit in levels)
    is_exact = score_error <= _SAME_SCORE and all(fit.box_errors.max() <= _SAME_BOX for fit in levels)
    own_ending, slack = not (is_exact and isinstance(detector.layout, Grid)), 2 * score_error + 1e-6
    for resizable in (True, False) if _knows_boxes(levels) else (False,):
        bundle = _cut_bundle(uncut, net, levels, own_ending, resizable)
        try:
            if bundle.manifest.cut and _agrees(bundle, bundle.manifest.cut, detector, dense, grid, slack):
                return bundle
        except (EdgePadError, LookupError, ValueError) as error:
            log.debug(f"A cut does not run: {error}")
    return None
