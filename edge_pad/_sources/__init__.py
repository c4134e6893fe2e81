"""Video files and cameras, as frames whose colours are converted only when they are needed."""

from edge_pad._sources.address import Address, hide_passwords, parse_address
from edge_pad._sources.frame import BgrPicture, Frame, Region
from edge_pad._sources.live import Outage
from edge_pad._sources.recording import Video, is_video
from edge_pad._sources.sources import Source, is_source, named_frames

__all__ = [
    "Address",
    "BgrPicture",
    "Frame",
    "Outage",
    "Region",
    "Source",
    "Video",
    "hide_passwords",
    "is_source",
    "is_video",
    "named_frames",
    "parse_address",
]
