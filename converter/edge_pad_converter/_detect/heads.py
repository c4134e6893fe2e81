"""A YOLO's last convolutions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from edge_pad._format import Family
from edge_pad_converter._detect.net import Net, Op, Tensor

ANCHORS = 3  # in each cell of a YOLOv5

_SCALING_OPS = {"CAST", "MUL", "ADD", "QUANTIZE", "DEQUANTIZE"}


class Head(NamedTuple):
    chain: tuple[Op, ...]  # the convolution, and the ops that scale its result to real values
    channels: int

    @property
    def tensor(self) -> Tensor:
        return self.chain[-1].outputs[0]

    @property
    def unrounded(self) -> Tensor:
        """Before any quantization, which also limits its range."""
        return next((op.inputs[0] for op in self.chain if op.kind == "QUANTIZE"), self.tensor)


def _stride(net: Net, op: Op) -> int | None:
    """Of a convolution that gives a grid over the picture."""
    shape = net.shape(op.outputs[0])
    if op.kind != "CONV_2D" or len(shape) != 4:
        return None
    rows, columns = shape[2:] if net.channels_first else shape[1:3]
    stride = net.size[0] // rows
    return stride if (rows * stride, columns * stride) == net.size else None


def _head(net: Net, convolution: Op) -> Head:
    chain, shape = [convolution], net.shape(convolution.outputs[0])
    # A .tflite's convolution holds its own bias and scale.
    while net.channels_first and len(readers := net.readers(chain[-1].outputs[0])) == 1:
        others = [tensor for tensor in readers[0].inputs if tensor != chain[-1].outputs[0]]
        if readers[0].kind not in _SCALING_OPS or any(math.prod(net.shape(other)) > shape[1] for other in others):
            break
        chain.append(readers[0])
    return Head(tuple(chain), shape[1 if net.channels_first else 3])


def find_heads(net: Net, outputs: Sequence[Tensor]) -> dict[int, list[Head]]:
    """The convolutions that lead to `outputs` through no other, by their stride, finest first."""
    wanted, inner, found = set(outputs), set[Tensor](), defaultdict[int, list[Head]](list)
    for op in reversed(net.ops):
        if not inner.isdisjoint(op.outputs):
            inner.update(op.inputs)
        elif not wanted.isdisjoint(op.outputs) and not net.variables.isdisjoint(op.inputs):
            if stride := _stride(net, op):
                found[stride].insert(0, _head(net, op))
            (inner if stride else wanted).update(op.inputs)
    return dict(sorted(found.items()))


def class_count(net: Net, family: Family, outputs: Sequence[Tensor]) -> int | None:
    """As the last convolutions tell it."""
    channels = [head.channels for head in next(iter(find_heads(net, outputs).values()), [])]
    if len(channels) == 1:
        return channels[0] // ANCHORS - 5 if channels[0] % ANCHORS == 0 and channels[0] > 5 * ANCHORS else None
    for of_boxes in [4, 1] if family == "yolox" else [64 if net.has("SOFTMAX") and 64 in channels else 4]:
        if of_boxes not in channels:
            return None
        channels.remove(of_boxes)
    return channels[0] if len(channels) == 1 else None
