"""A picture's layout, as built-in ops: the twin of `edge_pad._learn.layout`."""

import math

import numpy as np

from edge_pad._engine import Tensor
from edge_pad._format import Input
from edge_pad._learn import layout
from edge_pad_converter._graph import Builder


def _picked(ops: Builder, x: Tensor, positions: np.ndarray) -> Tensor:
    return ops.gather(ops.reshape(x, (math.prod(x.shape),)), positions.ravel().astype(np.int32))


def _thumbnail(ops: Builder, spec: Input, sample: Tensor) -> Tensor:
    """Transposed, and without the input's mean, which no difference between pixels shows."""
    reader = layout.LayoutReader(spec)
    grey = reader.grey * np.array(spec.std)
    across, down = np.kron(reader.columns, grey), reader.rows
    if spec.channels_first:
        across, down = reader.columns, np.kron(grey, reader.rows)
    narrow = ops.dense(ops.to_float(sample), across)
    return ops.dense(_picked(ops, narrow, np.arange(math.prod(narrow.shape)).reshape(narrow.shape).T), down)


def export_layout(ops: Builder, spec: Input, sample: Tensor) -> Tensor:
    """Shape (1, LAYOUT_SIZE), from the model's input tensor."""
    cells, directions, pixels, _ = layout.NEIGHBOURS.shape
    transposed = np.arange(layout.SIDE**2).reshape(layout.SIDE, layout.SIDE).T.ravel()
    triples = _picked(ops, _thumbnail(ops, spec, sample), transposed[layout.NEIGHBOURS])
    bends = ops.unary("ABS", ops.dense(triples, layout.BEND[None]))
    edges = ops.dense(bends, np.kron(np.diag(layout.PER_PIXEL), np.ones(pixels)))
    strength = ops.dense(edges, np.full((1, directions), 1 / directions))
    floor = ops.dense(strength, np.full((1, cells), layout.PART_OF_MEAN / cells), np.array([layout.GREY_LEVELS]))
    relative = ops.binary("DIV", ops.binary("SUB", edges, strength), ops.binary("ADD", strength, floor))
    shared = ops.dense(relative, np.tile(np.eye(directions), cells) * layout.SHARED / cells)
    rest = ops.reshape(ops.binary("SUB", relative, shared), (1, layout.LAYOUT_SIZE))
    squares = ops.dense(ops.binary("MUL", rest, rest), np.ones((1, layout.LAYOUT_SIZE)), np.array([layout.FAINT]))
    return ops.binary("MUL", rest, ops.unary("RSQRT", squares))
