"""From one picture or array to the model's raw sample: decoding, resizing and units."""

from edge_pad._input.filters import prefetch
from edge_pad._input.pictures import Unreadable, in_mode, loaded_picture, open_picture
from edge_pad._input.raw import kind_of, raw_reader, to_raw, warner
from edge_pad._input.units import Warn, picture_input

__all__ = [
    "Unreadable",
    "Warn",
    "in_mode",
    "kind_of",
    "loaded_picture",
    "open_picture",
    "picture_input",
    "prefetch",
    "raw_reader",
    "to_raw",
    "warner",
]
