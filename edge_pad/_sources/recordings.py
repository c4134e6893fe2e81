"""What is on a disk, as frames: a video, an animation, a still, or a folder of any of these."""

import functools
import itertools
import math
import os
import random
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from fnmatch import fnmatch
from typing import NamedTuple, Protocol

import msgspec

from edge_pad._base import EdgePadError, PathLike, log
from edge_pad._sources.decoder import import_av
from edge_pad._sources.frame import Frame
from edge_pad._sources.stills import UNTIMED_GAP, Animation, Still, is_animation
from edge_pad._sources.times import recording_times
from edge_pad._sources.video import VIDEO_SUFFIXES, Video, holds_video
from edge_pad._sources.walking import PICTURE_SUFFIXES, SNAPSHOT, walk

# Files that often lie among samples by the thousand, and that FFmpeg need not look into.
_NEVER_VIDEO = (".npy", ".npz", ".csv", ".tsv", ".txt", ".json", ".xml", ".wav", ".pad", ".tflite", ".onnx")
_ENOUGH_TO_TELL = 200  # files, of a folder that may hold a million
_ROUNDING = 1e-6  # seconds, in the times of frames
_LEAST_GAP = 0.001  # seconds, where a file's own time lies within the file before it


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
    files = _files_in(os.fspath(path), _ENOUGH_TO_TELL)
    return 2 * sum(bool(file.taken) or is_video(os.path.join(path, file.name)) for file in files) > len(files)


def open_recording(path: PathLike) -> Recording:
    if os.path.isdir(path):
        return Folder(path)
    if os.fspath(path).lower().endswith(PICTURE_SUFFIXES):
        return Animation(path) if is_animation(path) else Still(path)
    return Video(path)


def slot_of(time: float, max_fps: float) -> int:
    """A recording is thinned to the first frame of each slot."""
    return math.floor((time + _ROUNDING) * max_fps)


def thinned_count(recording: Recording, max_fps: float) -> int:
    """At least so many frames are left. Each file of a folder may share a slot with the one before it."""
    if isinstance(recording, Folder):
        return sum(thinned_count(part, max_fps) - 1 for part in recording.parts())
    assert isinstance(recording, Video | Animation | Still)
    return len({slot_of(time, max_fps) for time in recording.times})


class _File(NamedTuple):
    name: str  # its path inside the folder
    taken: datetime | None


def _files_in(folder: str, most: int | None = None) -> list[_File]:
    """In the order of their times. One that states none stays behind the file whose name comes before its own."""
    root = os.path.join(folder, "")
    paths = list(walk(root))
    if most and len(paths) > most:
        paths = random.Random(0).sample(paths, most)
    names = [path[len(root) :] for path in paths if path.lower().endswith(PICTURE_SUFFIXES) or is_video(path)]
    times = recording_times(root, names)
    first = next(filter(None, times), datetime.min)
    places = list(itertools.accumulate(times, lambda before, time: time or before, initial=first))[1:]
    return [_File(names[index], times[index]) for index in sorted(range(len(names)), key=lambda i: places[i] or first)]


def _without_snapshots(files: list[_File]) -> list[_File]:
    """An earlier run may have saved its own among the recordings, and they would give each event again."""
    others = [file for file in files if not fnmatch(file.name, SNAPSHOT)]
    if 0 < len(others) < len(files):
        log.info(f"Left out {len(files) - len(others)} snapshots that edge-pad saved among the recordings.")
    return others or files


class Folder:
    """The clips and stills in a folder and its subfolders, as one timeline. A file that cannot be read is named."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self._files = _without_snapshots(_files_in(self.name))
        self._opened: dict[str, Recording] = {}
        self._unreadable: set[str] = set()
        if not self._files:
            raise EdgePadError(f"There are no videos or pictures in {self.name}.")
        if any(file.name.lower().endswith(VIDEO_SUFFIXES) for file in self._files):
            import_av()  # without it, every clip would be skipped as unreadable

    @functools.cached_property
    def count(self) -> int:
        return sum(self._count(file) for file in self._files)

    def parts(self) -> Iterator[Recording]:
        """Each file that has frames."""
        return map(self._open, filter(self._count, self._files))

    @property
    def rate(self) -> float:
        """That of the first file."""
        return self._open(next(filter(self._count, self._files), self._files[0])).rate

    def __iter__(self) -> Iterator[Frame]:
        last: Frame | None = None
        origin: datetime | None = None  # the camera's clock at our time 0
        in_second = Counter(file.taken for file in self._files)
        for file in self._files:
            gap = _LEAST_GAP if origin and file.taken else UNTIMED_GAP
            if last and last.still and file.taken and file.taken == last.taken:
                gap = 1 / in_second[file.taken]  # a burst: most cameras state only the second
            start = 0.0 if last is None else last.time + gap
            if file.taken:
                origin = origin or file.taken - timedelta(seconds=start)
                start = max(start, (file.taken - origin).total_seconds())
            for frame in self._frames(file):
                last = msgspec.structs.replace(
                    frame,
                    number=last.number + 1 if last else 0,
                    time=round(start + frame.time, 6),
                    clip=file.name,
                    clip_frame=frame.number,
                    clip_time=frame.time,
                    starts=frame.number == 0 and not (frame.still and (last is None or last.still)),
                    taken=file.taken and file.taken + timedelta(seconds=frame.time),
                )
                yield last
        if last is None:
            raise EdgePadError(f"None of the files in {self.name} can be read.")

    def _open(self, file: _File) -> Recording:
        if file.name not in self._opened:
            self._opened[file.name] = open_recording(os.path.join(self.name, file.name))
        return self._opened[file.name]

    def _count(self, file: _File) -> int:
        try:
            return self._open(file).count
        except EdgePadError:
            return 0

    def _frames(self, file: _File) -> Iterator[Frame]:
        try:
            yield from self._open(file)
        except EdgePadError as error:
            if file.name not in self._unreadable:
                log.warning(f"Skipped: {error}")
            self._unreadable.add(file.name)
