"""Is this model a detector, of which family, and how are its outputs read?"""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, dimensions
from edge_pad._engine import Port, open_function
from edge_pad._format import MAX_CLASSES, Family, Grid, Shortlist, engine_of
from edge_pad_converter._detect.grids import grid_form, read_grid, stated_yolo
from edge_pad_converter._detect.heads import class_count
from edge_pad_converter._detect.net import Net
from edge_pad_converter._detect.other_kinds import refuse_by_shapes, refuse_sound, refuse_stated_task
from edge_pad_converter._detect.shortlists import ssd_layout, yolo_family, yolo_layout
from edge_pad_converter._detect.tflite_net import SSD_ENDING, TfliteNet


@dataclass(frozen=True)
class Detector:
    content: bytes
    net: Net
    input: Port  # it holds a probe of noise
    outputs: list[Port]  # for that probe
    family: Family
    layout: Grid | Shortlist
    classes: int

    @property
    def probe(self) -> np.ndarray:
        return self.input.array


def _open_net(content: bytes) -> Net:
    if engine_of(content) == "litert":
        return TfliteNet(content)
    return importlib.import_module("edge_pad_converter._detect.onnx_net").OnnxNet(content)


def _unknown(outputs: Sequence[Port]) -> EdgePadError:
    shapes = ", ".join(dimensions(port.array.shape) for port in outputs[:6])
    return EdgePadError(
        f"The model's outputs ({shapes}) are neither a classifier's nor those of a detector that edge-pad reads. Give "
        f"a .tflite that ends in {SSD_ENDING}, or a YOLOv5, YOLOv8, YOLO11 or YOLOX as its own exporter writes it."
    )


def _read(
    net: Net, outputs: Sequence[Port], own: Family | None, stated: Family | None
) -> tuple[Family, Grid | Shortlist, int] | None:
    ending = next((op for op in net.ops if op.kind == SSD_ENDING), None)
    if ending and isinstance(net, TfliteNet):
        layout = ssd_layout(net, ending)
        return ("ssd", layout, int(net.options(ending)["num_classes"])) if layout else None
    if net.has("SUPPRESS", "TOPK", "WHILE"):
        if (layout := yolo_layout(net, outputs)) is None:
            return None
        family = own or yolo_family(net) or stated_yolo(stated)
        classes = class_count(net, family, net.outputs)
        return (family, layout, classes) if classes else None
    grids = (read_grid(net, number, port, own, stated) for number, port in enumerate(outputs))
    return next(filter(None, grids), None)


def _probed(content: bytes) -> tuple[Port, list[Port]] | None:
    """An input of noise, and the outputs for it."""
    try:
        function = open_function(content)
        probe = function.blank_input()
        white = 1 if probe.array.dtype.kind == "f" else 127
        probe.array[...] = np.random.default_rng(0).uniform(0, white, probe.array.shape)
        return probe, function(probe.array)
    except (EdgePadError, TypeError):
        return None  # the checks for a classifier say what is wrong with it


def recognise(content: bytes, about: Mapping[str, str], family: Family | None, asked: bool) -> Detector | None:
    """None for what may be a classifier. `about` is the file's metadata, and `asked` says that classes were named."""
    refuse_stated_task(about.get("task"))
    if (probed := _probed(content)) is None:
        return None
    (probe, outputs), asked = probed, asked or family is not None
    shape = probe.array.shape
    refuse_sound(shape, asked)
    if len(shape) != 4 or shape[0] != 1 or not {1, 3} & {shape[1], shape[3]}:
        return None
    shapes = [np.shape(port.array) for port in outputs]
    has_scores = any(sum(size > 1 for size in own) == 1 and 0 not in own for own in shapes)
    if has_scores and len(outputs) == 1 and b"NonMaxSuppression" not in content:  # which may have left just one box
        return None
    net = _open_net(content)
    refuse_by_shapes(net.size, shapes, has_scores)
    if "detr" in f"{about.get('description')} {about.get('head')}".lower():  # it stretches pictures, unlike a YOLO
        raise _unknown(outputs)
    found = _read(net, outputs, "yolov8" if about.get("task") == "detect" else None, family)
    has_boxes = any(len(own) == 3 and (own[2] == 4 or grid_form(own, net.size)) for own in shapes)
    if found is None and not has_boxes and (has_scores or (len(outputs) == 1 and not asked)):
        return None
    if found is None or not 0 < found[2] <= MAX_CLASSES:
        raise _unknown(outputs)
    if family not in (None, found[0]):
        raise EdgePadError(f"The model's outputs are those of {found[0]}, not of {family}. Leave out --family.")
    return Detector(content, net, probe, outputs, *found)
