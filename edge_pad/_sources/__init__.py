"""Video files, folders and cameras, as frames whose colours are converted only when they are needed."""

from edge_pad._sources.address import Address, hide_passwords, parse_address
from edge_pad._sources.decoder import import_av
from edge_pad._sources.excerpts import clip_of, frames_from
from edge_pad._sources.frame import BgrPicture, Frame, Region, RgbPicture
from edge_pad._sources.groups import GroupSizes, HeldPicture
from edge_pad._sources.live import Outage
from edge_pad._sources.mp4 import Coding, Footage, mp4_of
from edge_pad._sources.recordings import (
    Recording,
    extent_of,
    is_timed_folder,
    is_video,
    open_recording,
    recordings_among,
    slot_of,
)
from edge_pad._sources.sources import SCHEMES, SOURCE_PASSWORD, Source, is_source, named_frames, source_kind
from edge_pad._sources.stills import has_pages, pages_of, still_picture
from edge_pad._sources.tape import MOST_TAPE_BYTES, Tape
from edge_pad._sources.timeline import Part, Timeline
from edge_pad._sources.times import seconds_of
from edge_pad._sources.video import VIDEO_SUFFIXES, Extent, Video
from edge_pad._sources.walking import PICTURE_SUFFIXES, SNAPSHOT, entries, natural_order, walk
