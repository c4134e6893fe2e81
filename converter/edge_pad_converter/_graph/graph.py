"""All that fitting and planning know of a model's format: where it can be cut, and the stages between the cuts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MARGIN = 0.107  # trimmed from each side in a zoomed preview
_RELABELLING_OPS = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "PAD", "CAST", "TRANSPOSE"}
_NOT_LAYERS = {"batchnorm", "moments", "BiasAdd", "convolution", "Tensordot", "MatMul", "ReadVariableOp", "while"}


def tensorflow_layers(name: str, op: str) -> tuple[str, ...]:
    """TensorFlow names a tensor by paths of the form model/layer/op, joined by semicolons where layers were fused."""
    paths = [path.split("/")[:-1] for path in name.split(";")]
    found = [own[-1] for path in paths if (own := [part for part in path if part not in _NOT_LAYERS])]
    return tuple(dict.fromkeys(found)) or (op.lower(),)


@dataclass(frozen=True)
class Cut:
    """A tensor that carries everything the rest of the model needs."""

    tensor: int
    position: int  # of the op that makes it
    op: str
    layers: tuple[str, ...]  # the layers fused into that op, the last one first
    shape: tuple[int, ...]  # with the channels last, however the tensor holds them

    @property
    def layer(self) -> str:
        return self.layers[0]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def relabels(self) -> bool:
        """It holds the same information as the cut before it."""
        return self.op in _RELABELLING_OPS


class Graph(ABC):
    """A model with one input. Tensors go by number, and have the shapes that they have when the model runs."""

    content: bytes
    input: int
    output: int
    ops: list[str]  # each op's kind, in running order, by its name in TFLite

    @abstractmethod
    def shape(self, tensor: int) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def is_float(self) -> bool: ...

    @property
    @abstractmethod
    def picture_axes(self) -> tuple[int, int] | None:
        """The input's axes of height and width, if it is a picture that a preview can shrink."""

    @abstractmethod
    def work(self) -> list[tuple[int, int]]:
        """For each op: its multiplications, and the values that it writes."""

    @abstractmethod
    def constants_of(self, position: int) -> list[np.ndarray]:
        """The float constants that an op reads."""

    @cached_property
    @abstractmethod
    def cuts(self) -> list[Cut]:
        """In running order, from the first op's output to the model's own."""

    @abstractmethod
    def stage(self, start: int, ends: Sequence[int]) -> bytes:
        """A model file of its own that takes the tensor `start` and gives the tensors `ends`."""

    def stages(self, cuts: Sequence[Cut]) -> list[bytes]:
        """One stage up to each cut."""
        starts = [self.input, *(cut.tensor for cut in cuts)]
        return [self.stage(start, [cut.tensor]) for start, cut in zip(starts, cuts, strict=False)]


def zoom_margin(side: int) -> int:
    return round(side * _MARGIN)


def ends_to_try(graph: Graph, hidden: Cut | None) -> list[Cut]:
    """Where a copy on a smaller picture may end, deepest first. Some op further on may have the size built in."""
    spatial = [cut for cut in graph.cuts if len(cut.shape) == 4 and min(cut.shape[1:3]) > 1]
    ends = []
    if spatial and hidden and hidden.position > spatial[-1].position:
        tokens = [cut for cut in graph.cuts if len(cut.shape) == 3 and cut.position > spatial[-1].position]
        if tokens or hidden.shape[-1] != spatial[-1].shape[-1]:  # blocks of a transformer, or dense layers, lie between
            ends.append(hidden)
    while spatial:
        ends.append(spatial[-1])
        spatial = spatial[: len(spatial) * 3 // 4]
    return ends
