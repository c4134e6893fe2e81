"""Where in its camera's frames a sensor looks."""

import math

from msgspec import structs

from edge_pad._base import EdgePadError, Size
from edge_pad._config import SensorSettings
from edge_pad._model import Model
from edge_pad._rules import Points
from edge_pad._sources import Region

_SAME_SHAPE = 0.05  # a frame this near to its region's proportions is taken to be that region, cropped by the camera
_MOST_OVERHANG = 0.1  # of a frame's side; a zone that reaches further out was probably drawn on a larger picture


class FieldOfView:
    """The region, zone and line in frames of one size. It raises if they do not fit, before any stream is touched."""

    def __init__(self, settings: SensorSettings, model: Model, size: tuple[int, int]) -> None:
        self.size = Size(*size)
        self.settings = structs.replace(settings, drawn_on=settings.drawn_on or size)  # for frames of other sizes
        self.region = self._given_region() or self._taught_region(model)
        self.zone = self._placed("zone", settings.corners_in(size), settings)
        self.line = self._placed("line", settings.line_in(size), settings)

    def _placed(self, name: str, points: Points, given: SensorSettings) -> Points:
        """In the pixels of the region, which is all that the model sees."""
        if not points:
            return ()
        size = self.size
        left, top, width, height = self.region or (0, 0, *size)
        xs, ys = [x - left for x, _ in points], [y - top for _, y in points]
        if max(xs) <= 0 or max(ys) <= 0 or min(xs) >= width or min(ys) >= height:
            raise self._misplaced(
                f"{name} lies outside the {'region' if self.region else 'frame'}, so it would see nothing"
            )
        if not given.drawn_on and max(max(x / size[0], y / size[1]) for x, y in points) > 1 + _MOST_OVERHANG:
            raise self._misplaced(f"{name} reaches far beyond the frame")
        return tuple(zip(xs, ys, strict=True))

    def _given_region(self) -> Region | None:
        if not self.settings.region:
            return None
        region, drawn_on = Region(*self.settings.region), Size(*self.settings.drawn_on or self.size)
        region.require_inside(drawn_on)
        return region.scaled(drawn_on, self.size)

    def _taught_region(self, model: Model) -> Region | None:
        view, size = getattr(model, "view", None), self.size
        if view and (box := view.box_in(size)):
            left, top, right, bottom = box
            return Region(left, top, right - left, bottom - top)
        if view and not math.isclose(size.width / size.height, view.width / view.height, rel_tol=_SAME_SHAPE):
            raise EdgePadError(
                f"The bundle was taught on the region {view.x},{view.y},{view.width},{view.height}, which does not fit "
                f"in a frame of {size} pixels. Give --region, in this frame's pixels."
            )
        return None

    def _misplaced(self, problem: str) -> EdgePadError:
        return EdgePadError(
            f"The {problem}. Give it in the pixels of the whole frame, which is {self.size}. If it was "
            "drawn on a picture of another size, give that size with --drawn-on."
        )
