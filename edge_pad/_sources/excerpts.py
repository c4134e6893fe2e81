"""Some of a timeline's files, as frames or as a clip."""

from collections.abc import Iterable, Iterator

from edge_pad._base import EdgePadError
from edge_pad._sources.frame import Frame
from edge_pad._sources.mp4 import Coding, mp4_of
from edge_pad._sources.recordings import open_recording
from edge_pad._sources.timeline import Part
from edge_pad._sources.video import FileClock, every_frame, opened_file, packets_from
from edge_pad._sources.walking import PICTURE_SUFFIXES


def frames_from(part: Part, seconds: float) -> Iterator[Frame]:
    """From `seconds` into the file, or as much earlier as decoding has to begin. Damage is raised after the last."""
    if part.path.lower().endswith(PICTURE_SUFFIXES):
        yield from open_recording(part.path)
        return
    with opened_file(part.path) as decoder:
        if fault := (yield from every_frame(decoder, seconds if part.extent.can_seek else 0.0)):
            raise EdgePadError(f"{part.path} {fault}.")


def clip_of(parts: Iterable[Part], start: float, end: float) -> bytes:
    """An MP4 file of copied packets, from the last key frame up to `start`. The times are on the timeline."""
    copied = []
    for part in parts:
        with opened_file(part.path) as decoder:
            first, packets = packets_from(decoder, start - part.start if part.extent.can_seek else 0.0)
            clock, own = FileClock(decoder, part.start + first), list[object]()
            for packet in (packet for packet in packets if packet.stream is decoder.stream):
                if (time := clock.read(packet.pts)) >= end:
                    break
                own = [] if packet.is_keyframe and time <= start else own
                own.append(packet)
            copied.append((Coding(decoder), own))
    return mp4_of(copied)
