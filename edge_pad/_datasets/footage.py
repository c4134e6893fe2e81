"""Videos as samples: thinned, since neighbouring frames say the same, and with each frame's time."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edge_pad._base import PathLike
from edge_pad._datasets.labels import Tag
from edge_pad._datasets.samples import Samples
from edge_pad._datasets.spool import Spool
from edge_pad._sources import Frame, Video

_MOST_A_SECOND = 5
_MOST_FRAMES = 6000
_MOST_BYTES = 2 << 30  # frames wait in a temporary file at their own size, so that they are resized as a camera's are


@dataclass(frozen=True)
class Footage(Samples):
    clips: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the video that each frame comes from
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # in seconds from that video's start


def _thinned(video: Video, part: float) -> Iterator[Frame]:
    """Evenly spread frames, within `part` of the limits."""
    step = 0
    for frame in video:
        if not step:
            most = max(part * min(_MOST_FRAMES, _MOST_BYTES / (3 * frame.luma.size)), 1)
            step = max(math.ceil(video.count / most), round(video.rate / _MOST_A_SECOND), 1)
        if frame.number % step == 0:
            yield frame


def from_videos(paths: Sequence[PathLike], tags: Sequence[Tag] | None = None) -> Footage:
    """`tags` name each whole video's class."""
    spool = Spool()
    offsets, names, clips, times = [], [], [], []
    for clip, path in enumerate(paths):
        for frame in _thinned(Video(path), 1 / len(paths)):
            offsets.append(spool.put(frame.rgb()))
            names.append(f"{os.fspath(path)}#{frame.number}")
            clips.append(clip)
            times.append(frame.time)
    return Footage(
        len(offsets),
        lambda position: spool.get(offsets[position]),
        names.__getitem__,
        None if tags is None else [tags[clip] for clip in clips],
        clips=np.array(clips, int),
        times=np.array(times),
    )
