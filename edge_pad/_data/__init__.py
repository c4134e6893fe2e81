"""Samples as users keep them: pictures, arrays, folders, CSV, labels, video and cameras."""

from edge_pad._data.filters import prefetch
from edge_pad._data.footage import Footage
from edge_pad._data.labels import LabelIndex, classes_of, match_tags
from edge_pad._data.name_files import MAX_LABELS_BYTES, check_labels, parse_labels, read_labels
from edge_pad._data.opening import open_samples
from edge_pad._data.pictures import Unreadable, open_picture
from edge_pad._data.raw import raw_reader
from edge_pad._data.samples import Samples
from edge_pad._data.splits import splits_of
from edge_pad._data.units import picture_input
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
from edge_pad._data.walking import natural_order

__all__ = [
    "MAX_LABELS_BYTES",
    "Footage",
    "Frame",
    "LabelIndex",
    "Outage",
    "Region",
    "Samples",
    "Source",
    "Unreadable",
    "Video",
    "check_labels",
    "classes_of",
    "hide_passwords",
    "is_source",
    "is_video",
    "match_tags",
    "named_samples",
    "natural_order",
    "open_picture",
    "open_samples",
    "parse_address",
    "parse_labels",
    "picture_input",
    "prefetch",
    "raw_reader",
    "read_labels",
    "splits_of",
]
