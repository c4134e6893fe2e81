"""From one picture or array to the model's raw sample: decoding, resizing and units."""

from edge_pad._input.filters import prefetch
from edge_pad._input.pictures import Unreadable, in_mode, loaded_picture, open_picture
from edge_pad._input.raw import as_array, as_pixels, raw_reader, sample_kind, squeezed, to_raw
from edge_pad._input.resize import bind_picture, placement
from edge_pad._input.units import picture_input, warn_once
