"""Long, quiet recordings from real cameras' encoders, made by repeating the quiet groups of short ones."""

import random
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av


class Camera(NamedTuple):
    file: str
    quiet_groups: tuple[int, ...]  # those in which no cell's brightness moves by more than 20
    rate: float
    about: str


CAMERAS = {
    "office": Camera("office.h264", (2, 3, 4), 25.0, "An office: H.264, 1920x1080, a key frame every 1.2 s"),
    "shed": Camera("shed.h265", (5, 6), 12.5, "A shed at night: H.265, 2560x1920, a key frame every 4 s"),
    "shed-25": Camera("shed.h265", (5, 6), 25.0, "The same at twice the speed, so with a key frame every 2 s"),
}


def quiet_recording(camera: Camera, videos: Path, path: Path, seconds: float) -> Path:
    """The groups follow each other in a random order."""
    if path.exists():
        return path
    with av.open(str(videos / camera.file)) as source, av.open(str(path), "w") as output:
        groups: list[list[bytes]] = []
        for packet in source.demux(video=0):
            groups += [[]] if packet.is_keyframe else []
            groups[-1].append(bytes(packet))
        stream, choose, count = output.add_stream_from_template(source.streams.video[0]), random.Random(0).choice, 0
        while count < seconds * camera.rate:
            for place, content in enumerate(groups[choose(camera.quiet_groups)]):
                copy: Any = av.Packet(content)
                copy.stream, copy.is_keyframe, copy.time_base = stream, not place, Fraction(1, 90_000)
                copy.pts = copy.dts = round(count * 90_000 / camera.rate)
                output.mux(copy)
                count += 1
    return path
