"""An event's picture, with its region and boxes: drawn into a JPEG, or as marks for the page to draw."""

import io
from typing import Any

from PIL import Image, ImageDraw

from edge_pad._config import SensorSettings
from edge_pad._rules import Shot
from edge_pad._sources import Frame
from edge_pad._tasks import draw_objects

_OUTLINE = (255, 40, 40)
_MARGIN = 3  # pixels between a region and its outline, or JPEG would smear the red into a picture to learn from
_QUALITY = 85


def as_jpeg(shot: Shot, widest: int | None = None, comment: bytes = b"") -> bytes:
    """The whole frame, with a detector's boxes. The region's outline hides nothing that the model saw."""
    image, region = Image.fromarray(shot.frame.picture.rgb()), shot.frame.region
    if region:
        pen = max(2, image.width // 320)
        reach = pen + _MARGIN
        right, bottom = region.x + region.width - 1, region.y + region.height - 1
        box = (region.x - reach, region.y - reach, right + reach, bottom + reach)
        ImageDraw.Draw(image).rectangle(box, outline=_OUTLINE, width=pen)
    if shot.objects:
        image = draw_objects(image, shot.objects, region[:2] if region else (0, 0))
    return _encoded(image, widest, comment)


def bare_jpeg(shot: Shot) -> bytes:
    return _encoded(Image.fromarray(shot.frame.picture.rgb()), None, b"")


def _encoded(image: Image.Image, widest: int | None, comment: bytes) -> bytes:
    if widest:
        image.thumbnail((widest, widest))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_QUALITY, comment=comment)
    return buffer.getvalue()


def marks_of(frame: Frame, answer: Any, settings: SensorSettings) -> dict[str, Any]:
    """The frame's region, the zone, the line and the answer's boxes, all in the pixels of the whole picture."""
    left, top = frame.region[:2] if frame.region else (0, 0)
    objects = [
        {
            "label": found.label,
            "confidence": round(found.confidence, 3),
            "box": [round(edge + offset) for edge, offset in zip(found.box, (left, top, left, top), strict=True)],
        }
        for found in getattr(answer, "objects", ())
        if found.box  # a multi-label model has none
    ]
    size = frame.picture.size
    drawn = {"region": frame.region, "zone": settings.corners_in(size), "line": settings.line_in(size)}
    return {"size": size, **drawn, "objects": objects}
