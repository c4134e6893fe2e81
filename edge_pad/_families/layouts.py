"""Decoders for the outputs of an uncut detector."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from edge_pad._base import EdgePadError, Size
from edge_pad._engine import Port
from edge_pad._format import Column, DetectorBundle, DetectorManifest, Grid, Shortlist
from edge_pad._tasks import Candidates, around

# From a model's outputs, some of its classes and a score: their boxes over that, in the pixels of the model's input.
BoxDecoder = Callable[[Sequence[Port], np.ndarray, float], Candidates]

# A shortlist has boxes in pixels, or as shares of the picture, and does not say which. No object is as small as this
# many pixels and also as near to the corner.
_LARGEST_SHARE = 3.0


@lru_cache(maxsize=16)
def cells_of(size: Size, strides: tuple[int, ...]) -> np.ndarray:
    """The column, row and stride of each cell of each grid, in the order in which a YOLO lists them."""
    width, height = size
    grids = [np.mgrid[: -(-height // stride), : -(-width // stride), stride : stride + 1] for stride in strides]
    return np.concatenate([grid.reshape(3, -1).T for grid in grids])[:, [1, 0, 2]].astype(np.float32)


def in_pixels(shares: np.ndarray, size: Size) -> np.ndarray:
    return shares * np.array(2 * size, np.float32)


def grid_table(layout: Grid, port: Port) -> np.ndarray:
    """With a row for each cell."""
    return port.array[0].T if layout.transposed else port.array[0]


def grid_boxes(layout: Grid, values: np.ndarray, rows: np.ndarray, size: Size) -> np.ndarray:
    """Centres and sizes in pixels, from the first four values of some rows."""
    if layout.strides:
        cells = cells_of(size, layout.strides)[rows]
        return np.concatenate([values[:, :2] + cells[:, :2], np.exp(values[:, 2:])], axis=1) * cells[:, 2:]
    return in_pixels(values, size) if layout.shares else values


def decode_grid(layout: Grid, size: Size, outputs: Sequence[Port], classes: np.ndarray, lowest: float) -> Candidates:
    port = outputs[layout.output]
    table = grid_table(layout, port)
    scores = port.real(table[:, 4 + layout.objectness + classes])
    if layout.objectness:
        scores *= port.real(table[:, 4:5])
    rows, found = np.nonzero(scores > lowest)
    boxes = grid_boxes(layout, port.real(table[rows, :4]), rows, size)
    return Candidates(around(boxes[:, :2], boxes[:, 2:]), scores[rows, found], found, scores.max(axis=0))


def _decode_shortlist(
    layout: Shortlist, size: Size, outputs: Sequence[Port], classes: np.ndarray, lowest: float
) -> Candidates:
    length = None if layout.length is None else round(outputs[layout.length].real().item())

    def read(column: Column) -> np.ndarray:
        port = outputs[column.output]
        is_table = any(column.output == corner.output for corner in layout.corners)
        return port.real((port.array[..., column.position] if is_table else port.array).ravel()[:length])

    # Rounding makes whole numbers again of classes that an 8-bit output has scaled.
    scores = read(layout.score)[:, None] * (np.rint(read(layout.label))[:, None] == classes)
    rows, found = np.nonzero(scores > lowest)
    corners = np.stack([read(corner)[rows] for corner in layout.corners], axis=1)
    corners = np.where(np.abs(corners).max(axis=1, keepdims=True) > _LARGEST_SHARE, corners, in_pixels(corners, size))
    return Candidates(corners, scores[rows, found], found, scores.max(axis=0, initial=0))


def layout_decoder(bundle: DetectorBundle) -> BoxDecoder:
    layout, size = bundle.manifest.layout, bundle.manifest.size
    return partial(decode_grid, layout, size) if isinstance(layout, Grid) else partial(_decode_shortlist, layout, size)


def require_reachable(manifest: DetectorManifest, is_cut: bool, threshold: float) -> None:
    """A built-in NMS has a threshold of its own. A resizable cut ends ahead of it."""
    layout, cut = manifest.layout, manifest.cut
    if isinstance(layout, Grid) or (is_cut and cut and cut.resizable):
        return
    if layout.threshold is None and threshold < manifest.watched.threshold:
        raise EdgePadError(
            f"This bundle does not say which boxes its model's built-in NMS drops, so a threshold under its own, "
            f"{manifest.watched.threshold:g}, may not work. Convert the model again."
        )
    if layout.threshold and threshold < layout.threshold:
        raise EdgePadError(
            f"This model's built-in NMS drops every box that scores under {layout.threshold:g}, so a threshold of "
            f"{threshold:g} cannot work. Give a higher one, or export the model again without NMS."
        )
