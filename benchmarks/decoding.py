"""One pass over each video in a folder, against OpenCV's loop: python -m benchmarks.decoding FOLDER

All decode with one thread, and take turns every few frames, so that a busy machine slows them alike.
"""

import collections
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2

from edge_pad._sources import Video, is_video

_TURN = 20  # frames
_MOST_FRAMES = 400


def _opencv(path: Path) -> Iterator[object]:
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (pixels := capture.read()[1]) is not None:
        yield pixels


def cpu_seconds(path: Path) -> dict[str, float]:
    passes: dict[str, Iterator[object]] = {
        "opencv": _opencv(path),
        "planes": (frame.planes() for frame in Video(path)),
        "rgb": (frame.rgb() for frame in Video(path)),
    }
    spent = dict.fromkeys(passes, 0.0)
    for _ in range(_MOST_FRAMES // _TURN):
        for name, frames in passes.items():
            began = time.process_time()
            collections.deque(itertools.islice(frames, _TURN), maxlen=0)
            spent[name] += time.process_time() - began
    return spent


def main(folder: str) -> None:
    cv2.setNumThreads(1)
    print("| Video | OpenCV's loop | Ours, planes only | Ours, with RGB for every frame |\n| --- | --: | --: | --: |")
    for path in filter(is_video, sorted(Path(folder).iterdir())):
        spent = cpu_seconds(path)
        shares = " | ".join(f"{spent[name] / spent['opencv']:.0%}" for name in ("planes", "rgb"))
        print(f"| {path.name} | {spent['opencv']:.2f} s | {shares} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
