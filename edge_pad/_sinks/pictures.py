"""An event's picture."""

import io

from PIL import Image, ImageDraw

from edge_pad._rules import Shot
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
    if widest:
        image.thumbnail((widest, widest))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=_QUALITY, comment=comment)
    return buffer.getvalue()
