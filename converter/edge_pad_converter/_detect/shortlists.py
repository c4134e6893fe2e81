"""Recognising the outputs of a model that suppresses overlapping boxes itself."""

from collections.abc import Sequence

from edge_pad._engine import Port
from edge_pad._format import Column, Family, Shortlist
from edge_pad_converter._detect.heads import find_heads
from edge_pad_converter._detect.net import Net, Op, Tensor

# These hand on the values of their first input.
_MOVING_OPS = {
    "CAST", "RESHAPE", "SQUEEZE", "UNSQUEEZE", "EXPAND_DIMS", "FLATTEN", "IDENTITY", "TRANSPOSE", "STRIDED_SLICE",
    "GATHER", "GATHERND", "GATHER_ND", "GATHERELEMENTS", "QUANTIZE", "DEQUANTIZE", "PAD",
}  # fmt: skip


def _origin(net: Net, tensor: Tensor) -> tuple[Op | None, Tensor]:
    """The op that computed a tensor's values, and the output in which it gave them."""
    while (maker := net.makers.get(tensor)) and maker.kind in _MOVING_OPS:
        tensor = maker.inputs[0]
    return maker, tensor


def _corners(output: int, *positions: int) -> tuple[Column, Column, Column, Column]:
    left, top, right, bottom = (Column(output, position) for position in positions)
    return left, top, right, bottom


def ssd_layout(net: Net, ending: Op) -> Shortlist | None:
    """The op's own outputs have one order, whichever the model's have."""
    places = {_origin(net, output)[1]: number for number, output in enumerate(net.outputs)}
    if len(ending.outputs) != 4 or not all(tensor in places for tensor in ending.outputs):
        return None
    boxes, classes, scores, length = (places[tensor] for tensor in ending.outputs)
    return Shortlist(_corners(boxes, 1, 0, 3, 2), Column(scores), Column(classes), length)


def _with_batch_column(net: Net) -> Shortlist | None:
    """Exporters join the picture's number, the box, the class and the score in any order. The joining op tells."""
    joining = _origin(net, net.outputs[0])[0]
    if joining is None or joining.kind != "CONCATENATION" or len(joining.inputs) != 4 or "y1x1" in str(net.outputs[0]):
        return None
    parts = joining.inputs[1:]
    widths = [(net.shape(part) or (-1,))[-1] for part in parts]
    makers = [_origin(net, part)[0] for part in parts]
    is_whole = [maker is not None and maker.kind in ("ARG_MAX", "SUPPRESS") for maker in makers]
    if widths.count(4) != 1 or is_whole.count(True) != 1 or is_whole.index(True) == widths.index(4):
        return None
    box, label = widths.index(4), is_whole.index(True)
    start = [1 + part + 3 * (part > box) for part in range(3)]
    corners = _corners(0, *range(start[box], start[box] + 4))
    return Shortlist(corners, Column(0, start[3 - box - label]), Column(0, start[label]))


def yolo_layout(net: Net, outputs: Sequence[Port]) -> Shortlist | None:
    widths = [port.array.shape[-1] if port.array.ndim > 1 else 0 for port in outputs]
    if widths == [6]:  # Ultralytics
        return Shortlist(_corners(0, 0, 1, 2, 3), Column(0, 4), Column(0, 5))
    if widths == [7]:
        return _with_batch_column(net)
    whole = [number for number, port in enumerate(outputs) if port.array.dtype.kind == "i"]
    if len(outputs) == 2 and len(whole) == 1 and outputs[boxes := 1 - whole[0]].array.shape[2:] == (5,):  # OpenMMLab
        return Shortlist(_corners(boxes, 0, 1, 2, 3), Column(boxes, 4), Column(whole[0]))
    return None


def yolo_family(net: Net) -> Family | None:
    """By the last convolutions of each grid: YOLOv5 has one, YOLOv8 two, and YOLOX three."""
    channels = [head.channels for head in next(iter(find_heads(net, net.outputs).values()), [])]
    if len(channels) == 3 and {1, 4} <= set(channels) and net.has("EXP"):
        return "yolox"
    if len(channels) == 2 and 64 in channels and net.has("SOFTMAX"):
        return "yolov8"
    if len(channels) == 1 and not net.has("EXP", "SOFTMAX"):
        return "yolov5"
    return None
