"""Edge Impulse's FOMO: in each cell of a grid, a softmax over the background and the classes. It gives no boxes."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from edge_pad._engine import Port
from edge_pad._families.family import Family, Fit, Match, ProbedFile
from edge_pad._format import DetectorManifest, Grid, Input
from edge_pad._tasks import Candidates


def _recognise(probe: ProbedFile) -> Match | None:
    (width, height), scores = probe.size, probe.outputs[0].real()
    grids = [(1, -(-height // stride), -(-width // stride)) for stride in (8, 16)]
    if len(probe.outputs) > 1 or scores.shape[:-1] not in grids or not np.allclose(scores.sum(axis=3), 1, atol=0.05):
        return None
    return Match(Fit.CERTAIN, Grid(0, transposed=False, objectness=False), scores.shape[3] - 1)


def _groups(is_marked: np.ndarray) -> Iterator[np.ndarray]:
    """The rows and columns of marked cells that touch, if only at a corner."""
    waiting = set(map(tuple, np.argwhere(is_marked).tolist()))
    while waiting:
        group = [waiting.pop()]
        for row, column in group:
            touching = waiting.intersection(product(range(row - 1, row + 2), range(column - 1, column + 2)))
            waiting -= touching
            group += touching
        yield np.array(group).T


def _decode(manifest: DetectorManifest, outputs: Sequence[Port], classes: np.ndarray, lowest: float) -> Candidates:
    """A group of cells over the threshold is one object. Fainter cells make a near miss only apart from those."""
    scores, threshold, found = outputs[0].real()[0][..., 1 + classes], manifest.watched.threshold, []
    for position, own in enumerate(scores.transpose(2, 0, 1)):
        faint = [cells for cells in _groups(own > lowest) if own[tuple(cells)].max() <= threshold]
        for rows, columns in (*_groups(own > threshold), *faint):
            if (score := own[rows, columns].max()) > lowest:
                found.append((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1, score, position))
    table, stride = np.reshape(found, (-1, 6)), round(manifest.size.width / scores.shape[1])
    return Candidates(table[:, :4] * stride, table[:, 4], table[:, 5].astype(int), scores.max(axis=(0, 1)))


FAMILY = Family(
    name="fomo",
    input=Input((), std=(255.0,), resize="squash", filter="smooth"),
    recognise=_recognise,
    overlap=1.0,  # it needs no NMS
    decoder=lambda bundle: partial(_decode, bundle.manifest),
)
