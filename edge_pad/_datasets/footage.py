"""Picture files and videos as samples. A video is thinned, since neighbouring frames say the same."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.samples import Samples
from edge_pad._datasets.spool import Spool
from edge_pad._datasets.tags import Tag
from edge_pad._sources import Frame, Recording, has_pages, is_video, open_recording, pages_of

_MOST_A_SECOND = 5
_MOST_FRAMES = 6000
_MOST_BYTES = 2 << 30  # frames wait in a temporary file at their own size, so that they are resized as a camera's are


@dataclass(frozen=True)
class Footage(Samples):
    clips: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # the video that each frame comes from
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # in seconds from that video's start


def _thinned(video: Recording, part: float) -> Iterator[Frame]:
    """Evenly spread frames, within `part` of the limits."""
    step = 0
    for frame in video:
        if not step:
            most = max(part * min(_MOST_FRAMES, _MOST_BYTES / (3 * math.prod(frame.size))), 1)
            step = max(math.ceil(video.count / most), round(video.rate / _MOST_A_SECOND), 1)
        if frame.number % step == 0:
            yield frame


def _from_videos(paths: Sequence[str], tags: Sequence[Tag] | None, may_skip: bool) -> Footage:
    """`tags` name each whole video's class. With `may_skip`, one that cannot be opened is named and left out."""
    spool, names, clips, times = Spool(), [], [], []
    for clip, path in enumerate(paths):
        try:
            video = open_recording(path)
        except EdgePadError as error:
            if not may_skip:
                raise
            log.warning(f"Skipped: {error}")
            continue
        for frame in _thinned(video, 1 / len(paths)):
            spool.put(frame.rgb())
            names.append(f"{path}#{frame.number}")
            clips.append(clip)
            times.append(frame.time)
    tags = None if tags is None else [tags[clip] for clip in clips]
    return Footage(len(names), spool.get, names.__getitem__, tags, clips=np.array(clips, int), times=np.array(times))


def from_files(paths: Sequence[str], tags: Sequence[Tag] | None = None) -> Samples:
    """Pictures, .npy files of one sample each, and videos. Each page of a TIFF is a picture. `tags` go with `paths`."""
    videos = [number for number, path in enumerate(paths) if is_video(path) and not has_pages(path)]
    if videos and len(videos) == len(paths):
        return _from_videos(paths, tags, may_skip=len(paths) > 1)
    found: list[tuple[int, str, Callable[[], Any] | None]] = []  # the file's number, a name, and what reads a part
    for number in sorted(set(range(len(paths))) - set(videos)):
        path = paths[number]
        pages = pages_of(path) if has_pages(path) else []
        found += [(number, f"{path}#{index}", page) for index, page in enumerate(pages)] or [(number, path, None)]
    if videos:
        footage = _from_videos([paths[number] for number in videos], None, may_skip=True)
        found += [(videos[clip], footage.name(at), partial(footage.get, at)) for at, clip in enumerate(footage.clips)]
    found.sort(key=lambda entry: entry[0])

    def get(position: int) -> Any:
        _, name, read = found[position]
        return read() if read else name

    return Samples(len(found), get, lambda at: found[at][1], [tags[one[0]] for one in found] if tags else None)
