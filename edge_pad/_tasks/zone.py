"""A polygon on the ground, in which an object must stand to count."""

import math
from collections.abc import Sequence

from edge_pad._base import EdgePadError
from edge_pad._sources import Region
from edge_pad._tasks.detections import Box

Point = tuple[float, float]

_MOST_CORNERS = 200
_PROBES = 12  # along each side of a region
_ON_THE_EDGE = 1.0  # pixels; a box that the frame's edge cuts off must count in a zone drawn along its last row


class Zone:
    def __init__(self, corners: Sequence[Point]) -> None:
        if not 3 <= len(corners) <= _MOST_CORNERS or not all(math.isfinite(x + y) for x, y in corners):
            raise EdgePadError(f"A zone has 3 to {_MOST_CORNERS} corners, each an X and a Y in the picture's pixels.")
        self._sides = list(zip(corners, [*corners[1:], corners[0]], strict=True))

    def touches(self, region: Region) -> bool:
        """Could something stand both in the region and in the zone? It errs towards yes, by a few percent of a side."""
        across, down = region.width / _PROBES, region.height / _PROBES
        xs = [region.x + (step + 0.5) * across for step in range(_PROBES)]
        ys = [region.y + (step + 0.5) * down for step in range(_PROBES)]
        return any(self.depth((x, y, x, y)) > -math.hypot(across, down) / 2 for x in xs for y in ys)

    def depth(self, box: Box) -> float:
        """How far inside the middle of the box's bottom edge lies, in pixels; negative outside."""
        x, y = (box[0] + box[2]) / 2, box[3]
        inside, nearest = False, math.inf
        for (x0, y0), (x1, y1) in self._sides:
            across, down = x1 - x0, y1 - y0
            if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * across / down:
                inside = not inside
            along = min(max(((x - x0) * across + (y - y0) * down) / (across**2 + down**2 or 1.0), 0.0), 1.0)
            nearest = min(nearest, math.hypot(x - x0 - along * across, y - y0 - along * down))
        return (nearest if inside else -nearest) + _ON_THE_EDGE
