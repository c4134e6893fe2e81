"""What is on a disk, as frames: a video, an animation, a still, or a folder of any of these."""

import functools
import math
import os
import random
from collections.abc import Iterable, Iterator
from datetime import timedelta
from fnmatch import fnmatch
from typing import Protocol

import msgspec

from edge_pad._base import EdgePadError, PathLike, log
from edge_pad._sources.decoder import import_av
from edge_pad._sources.frame import Frame
from edge_pad._sources.stills import Animation, Still, is_animation
from edge_pad._sources.tape import Tape
from edge_pad._sources.timeline import LEAST_GAP, STILL, Timeline
from edge_pad._sources.times import recording_times
from edge_pad._sources.video import VIDEO_SUFFIXES, Extent, Video, holds_video, is_header, video_extent
from edge_pad._sources.walking import PICTURE_SUFFIXES, SNAPSHOT, walk

# Files that often lie among samples by the thousand, and that FFmpeg need not look into.
_NEVER_VIDEO = (".npy", ".npz", ".csv", ".tsv", ".txt", ".json", ".xml", ".wav", ".pad", ".tflite", ".onnx", ".db")
_ENOUGH_TO_TELL = 200  # files, of a folder that may hold a million
_ROUNDING = 1e-6  # seconds, in the times of frames


class Recording(Protocol):
    """Each iteration gives every frame, from the start."""

    name: str

    @property
    def count(self) -> int: ...

    @property
    def rate(self) -> float:
        """Frames a second, on average."""

    def __iter__(self) -> Iterator[Frame]: ...


def is_video(path: object) -> bool:
    """Is this the path of a file with several frames? An animation and a TIFF of several pages count."""
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(path):
        return False
    name = str(path).lower()
    if name.endswith(PICTURE_SUFFIXES):
        return is_animation(path)
    return name.endswith(VIDEO_SUFFIXES) or (not name.endswith(_NEVER_VIDEO) and holds_video(path))


def is_timed_folder(path: object) -> bool:
    """Is this a folder that is mostly clips, or stills that state their times?"""
    if not isinstance(path, str | os.PathLike) or not os.path.isdir(path):
        return False
    paths = list(walk(os.path.abspath(path)))
    paths = recordings_among(random.Random(0).sample(paths, min(len(paths), _ENOUGH_TO_TELL)))
    dates = recording_times(paths, lambda _: 0.0)
    return 2 * sum(bool(date.taken) or is_video(file) for file, date in zip(paths, dates, strict=True)) > len(paths)


def open_recording(path: PathLike) -> Recording:
    if os.path.isdir(path):
        return Folder(path)
    if os.fspath(path).lower().endswith(PICTURE_SUFFIXES):
        return Animation(path) if is_animation(path) else Still(path)
    return Video(path)


def dated_frames(recording: Recording) -> Iterator[Frame]:
    """A single file's frames get the time that its path states, as those of a folder do."""
    is_file = os.path.isfile(recording.name)
    start = recording_times([os.path.abspath(recording.name)], lambda _: 0.0)[0].on_clock if is_file else None
    for frame in recording:
        yield msgspec.structs.replace(frame, taken=start + timedelta(seconds=frame.time)) if start else frame


def slot_of(time: float, max_fps: float) -> int:
    """A recording is thinned to the first frame of each slot."""
    return math.floor((time + _ROUNDING) * max_fps)


def thinned_count(recording: Recording, max_fps: float) -> int:
    """At least so many frames are left. Each file of a folder may share a slot with the one before it."""
    if isinstance(recording, Folder):
        return sum(thinned_count(part, max_fps) - 1 for part in recording.parts())
    assert isinstance(recording, Video | Animation | Still)
    return len({slot_of(time, max_fps) for time in recording.times})


def extent_of(path: str) -> Extent:
    """A file that cannot be read holds nothing. A still is not opened."""
    try:
        if not path.lower().endswith(PICTURE_SUFFIXES):
            return video_extent(path)
        pictures = open_recording(path)
        is_still = isinstance(pictures, Still)
        return Extent(1, 0.0, form=STILL) if is_still else Extent(pictures.count, pictures.count / pictures.rate)
    except EdgePadError:
        return Extent(0, 0.0)


def recordings_among(paths: Iterable[str]) -> list[str]:
    """Without the snapshots that an earlier run may have saved there, which would give each event again."""
    found = [one for one in paths if one.lower().endswith(PICTURE_SUFFIXES) or (is_video(one) and not is_header(one))]
    others = [path for path in found if not fnmatch(path, SNAPSHOT)]
    if 0 < len(others) < len(found):
        log.info(f"Left out {len(found) - len(others)} snapshots that edge-pad saved among the recordings.")
    return others or found


class Folder:
    """The clips and stills in a folder and its subfolders, as one timeline. A file that cannot be read is named."""

    def __init__(self, path: PathLike) -> None:
        self.name, self._root = os.fspath(path), os.path.abspath(path)
        self._paths = recordings_among(walk(self._root))
        self._open, self._extent = functools.cache(open_recording), functools.cache(extent_of)
        self._unreadable: set[str] = set()
        self.tape: Tape | None = None  # it gets the packets as they are read
        if not self._paths:
            raise EdgePadError(f"There are no videos or pictures in {self.name}.")
        if any(path.lower().endswith(VIDEO_SUFFIXES) for path in self._paths):
            import_av()  # without it, every clip would be skipped as unreadable
        self._timeline = Timeline(self._paths, self._extent)

    @functools.cached_property
    def count(self) -> int:
        return sum(recording.count for recording in self.parts())

    def parts(self) -> Iterator[Recording]:
        """Each file that has frames."""
        return (self._open(part.path) for part in self._timeline if part.extent.frames)

    @property
    def rate(self) -> float:
        """That of the first file."""
        return (next(self.parts(), None) or self._open(self._paths[0])).rate

    def __iter__(self) -> Iterator[Frame]:
        last: Frame | None = None
        for part in self._timeline:
            start = part.start if last is None else max(part.start, last.time + LEAST_GAP)
            name = os.path.relpath(part.path, self._root)
            for frame in self._frames(part.path):
                last = msgspec.structs.replace(
                    frame,
                    number=last.number + 1 if last else 0,
                    time=round(start + frame.time, 6),
                    clip=name,
                    clip_frame=frame.number,
                    clip_time=frame.time,
                    starts=frame.number == 0 and not part.continues and not (frame.still and last is None),
                    taken=part.taken and part.taken + timedelta(seconds=frame.time),
                )
                yield last
        if last is None:
            raise EdgePadError(f"None of the files in {self.name} can be read.")

    def _frames(self, path: str) -> Iterator[Frame]:
        try:
            if isinstance(recording := self._open(path), Video):
                recording.tape = self.tape
            yield from recording
        except EdgePadError as error:
            if path not in self._unreadable:
                log.warning(f"Skipped: {error}")
            self._unreadable.add(path)
