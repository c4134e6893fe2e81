"""Copying packets of H.264 or H.265 into an MP4 file, with no encoding."""

import io
import itertools
import statistics
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._sources.decoder import Decoder, import_av

CODEC_TAGS = {"h264": "avc1", "hevc": "hvc1"}  # Apple's players refuse FFmpeg's usual tag for H.265
LONGEST_STEP = 10.0  # seconds between two frames; more is a jump of the time stamps

_TICKS = 90_000  # in a second


class Coding:
    """How one file's or connection's packets are coded. Make it while that is open; it may be used afterwards."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, context = decoder, decoder.context
        if context.name not in CODEC_TAGS:
            raise EdgePadError(f"Clips are copied from H.264 or H.265, and this is {context.name}.")
        self.parameters = context.name, context.width, context.height, context.extradata
        self.unit, self.step = (
            float(decoder.stream.time_base),
            1 / decoder.rate,
        )  # seconds of a stamp, and of a frame
        self.template = import_av().open(io.BytesIO(), "w", "mp4").add_stream_from_template(decoder.stream, opaque=True)


Footage = Iterable[tuple[Coding, Sequence[Any]]]  # the packets of each file or connection


def mp4_of(parts: Footage) -> bytes:
    """Each part's packets are in the order of decoding, and are used from its first key frame on.

    The parts follow each other without a gap. The file ends before one that is coded otherwise than the first.
    """
    av, file, first = import_av(), io.BytesIO(), None
    copies: list[Any] = []
    shown: list[Any] = []  # the same, in the order of showing
    for coding, packets in parts:
        first = first or coding
        if coding.parameters != first.parameters:
            break
        own = list(itertools.dropwhile(lambda packet: not packet.is_keyframe, packets))
        timed = _timed_copies(coding, own, start=shown[-1].pts + shown[-1].duration if shown else 0) if own else {}
        copies += [timed[index] for index in sorted(timed)]
        shown += timed.values()
    if first is None or not copies:
        raise EdgePadError("There is no key frame for a clip to start from.")
    delay = max(due.pts - copy.pts for due, copy in zip(shown, copies, strict=True))  # that B-frames need
    with av.open(file, "w", "mp4") as container:
        stream, context = container.add_stream_from_template(first.template, opaque=True), first.decoder.context
        stream.width, stream.height = context.width, context.height  # a camera may state them only in its packets
        stream.codec_tag, stream.time_base = CODEC_TAGS[context.name], Fraction(1, _TICKS)
        for due, copy in zip(shown, copies, strict=True):
            copy.stream, copy.dts = stream, due.pts - delay
        container.mux(copies)
    return file.getvalue()


def _timed_copies(coding: Coding, packets: list[Any], start: int) -> dict[int, Any]:
    """By their places in `packets`, in the order of showing. Where stamps are missing or jump, a usual step does."""
    order = _order_of_showing(coding, packets)
    order = order[order.index(0) :] if 0 in order else order  # those before the key frame lean on the group before
    stamps = [packets[index].pts for index in order]
    steps = [0.0 if None in pair else (pair[1] - pair[0]) * coding.unit for pair in itertools.pairwise(stamps)]
    usual = statistics.median([step for step in steps if 0 < step < LONGEST_STEP] or [coding.step])
    copies = {}
    for index, step in zip(order, [*steps, usual], strict=False):
        copies[index] = copy = import_av().Packet(bytes(packets[index]))  # a decoder may still need the original
        copy.is_keyframe, copy.time_base = packets[index].is_keyframe, Fraction(1, _TICKS)
        copy.pts, copy.duration = start, max(round((step if 0 < step < LONGEST_STEP else usual) * _TICKS), 1)
        start += copy.duration
    return copies


def _order_of_showing(coding: Coding, packets: list[Any]) -> list[int]:
    """Only B-frames without stamps have to be decoded for it."""
    if all(packet.pts is not None for packet in packets):
        groups = list(itertools.accumulate(packet.is_keyframe for packet in packets))  # stamps may start again
        return sorted(range(len(packets)), key=lambda index: (groups[index], packets[index].pts))
    if not coding.decoder.context.reorder_depth:
        return list(range(len(packets)))
    twin, numbered = coding.decoder.twin(), [import_av().Packet(bytes(packet)) for packet in packets]
    for index, packet in enumerate(numbered):
        packet.pts = index
    return [
        picture.stamp for packet in (*numbered, None) for picture in twin.decode(packet) if picture.stamp is not None
    ]
