"""Video files, folders and cameras, as frames whose colours are converted only when they are needed."""

from edge_pad._sources.address import Address, hide_passwords, parse_address
from edge_pad._sources.decoder import import_av
from edge_pad._sources.frame import BgrPicture, Frame, Region, RgbPicture
from edge_pad._sources.live import Outage
from edge_pad._sources.recordings import Recording, is_timed_folder, is_video, open_recording
from edge_pad._sources.sources import SCHEMES, SOURCE_PASSWORD, Source, is_source, named_frames, source_kind
from edge_pad._sources.stills import has_pages, pages_of, still_picture
from edge_pad._sources.video import Video
from edge_pad._sources.walking import PICTURE_SUFFIXES, SNAPSHOT, entries, natural_order, walk

__all__ = [
    "PICTURE_SUFFIXES",
    "SCHEMES",
    "SNAPSHOT",
    "SOURCE_PASSWORD",
    "Address",
    "BgrPicture",
    "Frame",
    "Outage",
    "Recording",
    "Region",
    "RgbPicture",
    "Source",
    "Video",
    "entries",
    "has_pages",
    "hide_passwords",
    "import_av",
    "is_source",
    "is_timed_folder",
    "is_video",
    "named_frames",
    "natural_order",
    "open_recording",
    "pages_of",
    "parse_address",
    "source_kind",
    "still_picture",
    "walk",
]
