"""A detector's graph in either format, as far as recognising and cutting it need to know it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from edge_pad._engine import Port

Tensor = Hashable  # a number in a .tflite, and a name in ONNX

# Stands in a stage for a picture's height, with the stride in the width's place, until its offset has been noted.
SIZE_MARK = 0x51DE_F1E1

STRIDES = (1, 2, 4, 8, 16, 32, 64)


class Op(NamedTuple):
    kind: str  # by its name in TFLite
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class Net(ABC):
    """`ops` are in running order. Tensors that do not depend on the input are constants."""

    input: Tensor
    outputs: list[Tensor]
    channels_first: bool  # inside the convolutions

    def __init__(self, ops: Iterable[Op]) -> None:
        self.ops: list[Op] = []
        self.makers: dict[Tensor, Op] = {}
        self.variables = {self.input}
        for op in ops:
            self._note(op)

    def _note(self, op: Op) -> None:
        self.ops.append(op)
        self.makers |= dict.fromkeys(op.outputs, op)
        if not self.variables.isdisjoint(op.inputs):
            self.variables.update(op.outputs)

    @abstractmethod
    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        """With -1 for a size that is not known, and empty if none is."""

    @abstractmethod
    def blank(self, tensor: Tensor) -> Port:
        """Zeros of its shape and type, with its quantization."""

    @abstractmethod
    def with_channels(self, chain: Sequence[Op], channels: Sequence[int]) -> Tensor:
        """Add a copy of a convolution and the ops that scale its result, which gives only these channels."""

    @abstractmethod
    def _file(
        self, positions: Sequence[int], inputs: Sequence[Tensor], outputs: Sequence[Tensor], marked: bool
    ) -> bytes: ...

    def stage(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], marked: bool = False) -> bytes:
        """A model file of its own. If `marked`, what depends on the picture's size is left open, or has a SIZE_MARK."""
        return self._file(self.needed(outputs, inputs), inputs, outputs, marked)

    def needed(self, outputs: Iterable[Tensor], given: Iterable[Tensor] = ()) -> list[int]:
        """The positions of the ops that it takes to get `outputs`."""
        known = set(given)
        wanted, positions = set(outputs) - known, []
        for position in reversed(range(len(self.ops))):
            if not wanted.isdisjoint(self.ops[position].outputs):
                positions.append(position)
                wanted |= set(self.ops[position].inputs) - known
        return positions[::-1]

    def readers(self, tensor: Tensor) -> list[Op]:
        return [op for op in self.ops if tensor in op.inputs]

    def has(self, *kinds: str) -> bool:
        return any(op.kind in kinds for op in self.ops)

    @property
    def size(self) -> tuple[int, int]:
        """The input's height and width."""
        shape = self.shape(self.input)
        return (shape[2], shape[3]) if shape[1] < shape[3] > 4 >= shape[1] else (shape[1], shape[2])

    def marked(self, shape: Sequence[int], may_infer: bool = False) -> list[int]:
        """A shape with a mark for a grid's height and width, or else with -1 for its number of cells."""
        sizes, (height, width) = [int(size) for size in shape], self.size
        grids = {(height // stride, width // stride): stride for stride in STRIDES if stride < min(height, width)}
        usual = 2 if self.channels_first else 1
        for axis in sorted(range(len(sizes) - 1), key=lambda axis: axis != usual):
            if stride := grids.get((sizes[axis], sizes[axis + 1])):
                return [*sizes[:axis], SIZE_MARK, stride, *sizes[axis + 2 :]]
        cells = [size for size in sizes if any(size == rows * columns for rows, columns in grids)]
        if may_infer and cells and -1 not in sizes:
            sizes[sizes.index(max(cells))] = -1
        return sizes
