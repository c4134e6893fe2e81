"""A model's graph in either format: its ops, where it can be cut, and the stages between the cuts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edge_pad._engine import Port

_MARGIN = 0.107  # trimmed from each side in a zoomed preview
_RELABELLING_OPS = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "QUANTIZE", "DEQUANTIZE", "PAD", "CAST", "TRANSPOSE"}
_NOT_LAYERS = {"batchnorm", "moments", "BiasAdd", "convolution", "Tensordot", "MatMul", "ReadVariableOp", "while"}

# Gives the shape to store in place of one that a file holds. It is told whether one size may be left as -1.
Reshaper = Callable[[Sequence[int], bool], list[int]]


class Operator(NamedTuple):
    kind: str  # by its name in TFLite
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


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
    """A model with one input. Tensors go by number. Those that do not depend on the input are constants."""

    content: bytes
    channels_first: bool  # inside the convolutions

    def __init__(self, source: int, outputs: list[int], operators: Iterable[Operator]) -> None:
        self.input, self.outputs, self.output = source, outputs, outputs[0]
        self.operators: list[Operator] = []  # in running order
        self.makers: dict[int, Operator] = {}
        self.variables = {source}
        for operator in operators:
            self._append(operator)

    def _append(self, operator: Operator) -> None:
        self.operators.append(operator)
        self.makers |= dict.fromkeys(operator.outputs, operator)
        if not self.variables.isdisjoint(operator.inputs):
            self.variables.update(operator.outputs)

    @property
    def ops(self) -> list[str]:
        """Each operator's kind."""
        return [operator.kind for operator in self.operators]

    @abstractmethod
    def name(self, tensor: int) -> str: ...

    @abstractmethod
    def shape(self, tensor: int) -> tuple[int, ...]:
        """In a graph that was opened without a run, a size that is not known is -1, and such a shape is empty."""

    @abstractmethod
    def blank(self, tensor: int) -> Port:
        """Zeros of its shape and type, with its quantization."""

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
        """The real values of the constants that an op reads, but for its indices and sizes."""

    def needed(self, ends: Iterable[int], given: Iterable[int] = ()) -> list[int]:
        """The positions of the ops that lead to the tensors `ends`, from those `given` or else from the input."""
        known = set(given)
        wanted, positions = set(ends) - known, []
        for position in reversed(range(len(self.operators))):
            if not wanted.isdisjoint(self.operators[position].outputs):
                positions.append(position)
                wanted |= set(self.operators[position].inputs) - known
        return positions[::-1]

    @cached_property
    def cuts(self) -> list[Cut]:
        """In running order, from the first op's output to the model's own."""
        needed = {position: self.operators[position] for position in self.needed([self.output])}
        last_use = {tensor: position for position, operator in needed.items() for tensor in operator.inputs}
        last_use[self.output] = len(self.operators)
        live, cuts = {self.input}, []
        for position, operator in needed.items():
            if live.isdisjoint(operator.inputs):
                continue  # it works on constants, as when float16 weights are widened
            live = {tensor for tensor in live | set(operator.outputs) if last_use.get(tensor, -1) > position}
            if len(live) == 1 and (tensor := next(iter(live))) in operator.outputs:
                cuts.append(self._cut(tensor, position))
        return [cut for cut in cuts if cut]

    @abstractmethod
    def _cut(self, tensor: int, position: int) -> Cut | None:
        """None if no stage can end with this tensor."""

    @abstractmethod
    def with_channels(self, chain: Sequence[Operator], channels: Sequence[int]) -> int:
        """Add a copy of a convolution and the ops that scale its result, which gives only these channels."""

    @abstractmethod
    def subgraph(self, starts: Sequence[int], ends: Sequence[int], reshaper: Reshaper | None = None) -> bytes:
        """A model file of its own that takes the tensors `starts` and gives the tensors `ends`.

        With a `reshaper`, each shape that may depend on the picture's size is left open, or else goes through that.
        """

    def stage(self, start: int, ends: Sequence[int]) -> bytes:
        return self.subgraph([start], ends)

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
