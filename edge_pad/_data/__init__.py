"""Samples as users keep them: pictures, arrays, folders, CSV, labels, video and cameras."""

from edge_pad._data.labels import (
    MAX_LABELS_BYTES,
    LabelIndex,
    check_labels,
    classes_of,
    match_tags,
    parse_labels,
    read_labels,
)
from edge_pad._data.opening import open_samples
from edge_pad._data.raw import raw_reader
from edge_pad._data.samples import Samples
from edge_pad._data.video import (
    Frame,
    Outage,
    Region,
    Source,
    Video,
    hide_passwords,
    is_source,
    is_video,
    parse_address,
)
from edge_pad._data.video.frames import named_samples

__all__ = [
    "MAX_LABELS_BYTES",
    "Frame",
    "LabelIndex",
    "Outage",
    "Region",
    "Samples",
    "Source",
    "Video",
    "check_labels",
    "classes_of",
    "hide_passwords",
    "is_source",
    "is_video",
    "match_tags",
    "named_samples",
    "open_samples",
    "parse_address",
    "parse_labels",
    "raw_reader",
    "read_labels",
]
