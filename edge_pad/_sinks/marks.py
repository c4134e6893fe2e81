"""What the page draws over a frame for one sensor."""

from typing import Any

from edge_pad._config import SensorSettings
from edge_pad._sources import Frame


def marks_of(frame: Frame, answer: Any, settings: SensorSettings) -> dict[str, Any]:
    """The frame's region, the zone and the answer's boxes, all in the pixels of the whole picture."""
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
    return {"size": size, "region": frame.region, "zone": settings.corners_in(size), "objects": objects}
