"""Models that are neither classifiers nor detectors get a refusal that says what they are."""

from collections.abc import Sequence

from edge_pad._base import EdgePadError, Size, dimensions

Shape = tuple[int, ...]

_OTHER_TASKS = {  # by Ultralytics' names for them
    "segment": "a segmentation model, which outlines objects",
    "semantic": "a segmentation model, which labels every pixel",
    "pose": "a pose model, which finds a body's joints",
    "obb": "a detector of turned boxes",
}
_JOINTS = 17  # of a body, in COCO
_PEOPLE_WITH_JOINTS = (1, 6, 3 * _JOINTS + 5)  # MoveNet's output for several people
_LANDMARKS = {(1, 195), (1, 63), (1, 1, 1, 1404)}  # MediaPipe's body, hand and face, each beside one score
_SHORTEST_SOUND = 4000  # samples; a quarter of a second of speech


def other_kind(task: str) -> EdgePadError:
    return _refusal(f"This is {_OTHER_TASKS[task]}.")


def unknown(outputs: Sequence[Shape]) -> EdgePadError:
    shapes = ", ".join(map(dimensions, outputs[:6]))
    return _refusal(f"The model's outputs ({shapes}) are neither a classifier's nor those of a known detector.")


def _refusal(cause: str) -> EdgePadError:
    return EdgePadError(
        f"{cause} edge-pad takes classifiers, and these detectors as their own exporters write them: SSD, "
        "EfficientDet-Lite, MediaPipe's, FOMO, YOLOv5, YOLOv7, YOLOv8, YOLO11, YOLO26 and YOLOX."
    )


def refuse_stated_task(task: str | None) -> None:
    if task in _OTHER_TASKS:
        raise other_kind(task)


def refuse_audio_model(shape: Shape, wants_detector: bool) -> None:
    """One that takes a batch of sounds is a classifier of arrays like any other, until it is asked about pictures."""
    if max(shape, default=0) >= _SHORTEST_SOUND and (len(shape) == 1 or (len(shape) == 2 and wants_detector)):
        raise EdgePadError(
            f"This is a sound model: it takes a wave of {max(shape)} samples. Give a model that takes pictures."
        )


def refuse_by_shapes(size: Size, outputs: Sequence[Shape], has_scores: bool) -> None:
    """For a model that takes pictures of this size. Beside a vector of scores, maps may be a classifier's features."""
    if len(outputs) > 1 and not _LANDMARKS.isdisjoint(outputs) and (1, 1) in [shape[-2:] for shape in outputs]:
        raise other_kind("pose")
    if has_scores:
        return
    maps = [shape for shape in outputs if len(shape) == 4 and min(shape[1:]) > 1]
    has_joints = any(shape[-2:] == (_JOINTS, 3) or shape == _PEOPLE_WITH_JOINTS for shape in outputs)
    if has_joints or any(_JOINTS in (shape[1], shape[3]) for shape in maps):
        raise other_kind("pose")
    if len(outputs) == 2 and any(_covers(shape, size, 4) for shape in maps) and len(maps) == 1:
        raise other_kind("segment")  # boxes, and the masks' prototypes
    if any(_covers(shape, size, stride) for shape in outputs for stride in (1, 2, 4)):
        raise _refusal("This is a segmentation model or an autoencoder, which gives values for every pixel.")


def _covers(shape: Shape, size: Size, stride: int) -> bool:
    grid = (-(-size.height // stride), -(-size.width // stride))
    return min(grid) > 4 and len(shape) in (3, 4) and grid in (shape[1:3], shape[-2:])
