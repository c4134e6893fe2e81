"""Following the ops that only move values about, by applying them to the values' positions.

Exporters spell a flattening, a channel shuffle or a change of layout in many ways. Where the positions end up says
what was meant, whatever the spelling.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edge_pad_converter._graph.layers import Layer, NotCovered, Shape

_RESHAPING = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout", "Cast", "DequantizeLinear"}
MOVING_OPS = {*_RESHAPING, "Transpose", "Slice", "Split", "Gather"}


@dataclass(frozen=True)
class Rearranged:
    """An ONNX tensor, as a selection from one value of the lifted network."""

    value: int
    picture: Shape  # that value's height, width and channels
    positions: np.ndarray  # in the tensor's shape: where each element lies in the flattened value

    @classmethod
    def whole(cls, value: int, shape: Shape, channel_axis: int) -> "Rearranged":
        """A tensor of this shape that holds all of `value`. A vector is a picture of one pixel."""
        others = [size for axis, size in enumerate(shape) if axis != channel_axis % len(shape)]
        if len(others) != 3 and math.prod(others) > 1:
            raise NotCovered("a sequence of tokens or of time steps")
        positions = np.arange(math.prod(shape), dtype=np.int32).reshape(*others, -1)
        return cls(value, (*[1, 1, *others][-2:], shape[channel_axis]), np.moveaxis(positions, -1, channel_axis))

    @property
    def channel_axis(self) -> int:
        """The longer of the second and the last axis, among those along which the pixel stays the same."""
        pixels = self.positions // self.picture[2]
        axes = [axis for axis in (1, pixels.ndim - 1) if (pixels == pixels.take([0], axis)).all()]
        if not axes:
            raise NotCovered("a reshape that mixes pixels with channels")
        return max(axes, key=lambda axis: pixels.shape[axis])

    def selection(self, channel_axis: int) -> Layer | None:
        """A pointwise convolution that picks the tensor's pixels and channels. None where it has all, in order."""
        (height, width, channels), positions = self.picture, np.moveaxis(self.positions, channel_axis, -1)
        picked = positions.reshape(-1, positions.shape[-1])[0]
        sides = positions.shape[1:3] if positions.ndim == 4 else (height, width)
        stride = (math.ceil(height / sides[0]), math.ceil(width / sides[1]))
        corners = np.arange(height * width).reshape(height, width)[:: stride[0], :: stride[1]] * channels
        if picked.max() >= channels or not np.array_equal(positions.ravel(), (corners[..., None] + picked).ravel()):
            raise NotCovered("a crop, or a reshape that moves pixels")
        if stride == (1, 1) and np.array_equal(picked, np.arange(channels)):
            return None
        return pointwise(self.value, np.eye(channels, dtype=np.float32)[:, picked], stride)

    def moved(
        self, op: str, constants: list[Any], attributes: dict[str, Any], shapes: list[Shape]
    ) -> list["Rearranged"]:
        """The outputs of one of MOVING_OPS. `constants` are its inputs after the first, and `shapes` its outputs'."""
        positions, axis = self.positions, attributes.get("axis", 0)
        if op == "Transpose":
            parts = [positions.transpose(attributes.get("perm"))]
        elif op == "Gather":
            parts = [positions.take(constants[0], axis)]
        elif op == "Split":
            parts = np.split(positions, np.cumsum([shape[axis] for shape in shapes])[:-1], axis)
        elif op == "Slice":
            starts, ends, *rest = constants
            axes, steps = [*rest, None, None][:2]
            window = [slice(None)] * positions.ndim
            for n in range(len(starts)):
                window[n if axes is None else axes[n]] = slice(starts[n], ends[n], 1 if steps is None else steps[n])
            parts = [positions[tuple(window)]]
        else:
            parts = [positions.reshape(shapes[0])]
        return [replace(self, positions=part) for part in parts]


def pointwise(source: int, matrix: np.ndarray, stride: Shape = (1, 1)) -> Layer:
    """`matrix` is (in, out)."""
    return Layer("conv", (source,), matrix[None, None], np.zeros(matrix.shape[1], np.float32), stride=stride)
