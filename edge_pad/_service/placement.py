"""Where in its camera's frames a sensor looks, and what it asks of its model."""

import math

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._model import Model, watching
from edge_pad._sources import Region
from edge_pad._stream import FrameStream
from edge_pad._tasks import Question

Size = tuple[int, int]  # width, height
Zone = tuple[tuple[float, float], ...]

_SAME_SHAPE = 0.05  # a frame this near to its region's proportions is taken to be that region, cropped by the camera


class Placement:
    """The region and the zone in frames of one size. It raises if they do not fit, before any stream is touched."""

    def __init__(self, size: Size, first_size: Size, settings: SensorSettings, model: Model) -> None:
        first_size = settings.drawn_on or first_size
        self.region = _region_in(size, first_size, settings, model)
        self._zone = _zone_in(size, first_size, settings, self.region)

    def tell(self, stream: FrameStream) -> None:
        stream.task.set_zone(self._zone)


def _region_in(size: Size, first_size: Size, settings: SensorSettings, model: Model) -> Region | None:
    """The given region, or else the one that the bundle was taught on.

    The settings are in the pixels of the first frame. After a change of size, they cover the same part of the scene.
    """
    if settings.region:
        region = Region(*settings.region)
        region.require_inside(first_size)
        return region.scaled(first_size, size)
    view = getattr(model, "view", None)
    if view and (box := view.box_in(size)):
        left, top, right, bottom = box
        return Region(left, top, right - left, bottom - top)
    if view and not math.isclose(size[0] / size[1], view.width / view.height, rel_tol=_SAME_SHAPE):
        raise EdgePadError(
            f"The bundle was taught on the region {view.x},{view.y},{view.width},{view.height}, which does not fit in "
            f"a frame of {size[0]}x{size[1]} pixels. Give --region, in this frame's pixels."
        )
    return None


def _zone_in(size: Size, first_size: Size, settings: SensorSettings, region: Region | None) -> Zone:
    """The zone is given in the whole frame's pixels, and the model sees only the region."""
    left, top, width, height = region or (0, 0, *size)
    xs = [x * size[0] / first_size[0] - left for x in settings.zone[::2]]
    ys = [y * size[1] / first_size[1] - top for y in settings.zone[1::2]]
    if xs and (max(xs) <= 0 or max(ys) <= 0 or min(xs) >= width or min(ys) >= height):
        raise EdgePadError(
            f"The zone lies outside the {'region' if region else 'frame'}, so nothing could be seen in it. "
            f"Give its corners in the pixels of the whole frame, which is {first_size[0]}x{first_size[1]}."
        )
    return tuple(zip(xs, ys, strict=True))


def stream_for(model: Model, settings: SensorSettings, frames: int | None) -> FrameStream:
    if model.input.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not video.")
    model = watching(model, settings.classes)
    question = Question(
        classes=settings.classes,
        count=settings.count,
        zone=settings.corners,
        threshold=settings.threshold,
        min_confidence=settings.min_confidence,
        forgive_ties=settings.forgive_ties,
    )
    return model.frame_stream(question, settings.budget, seed=settings.seed, frames=frames)
