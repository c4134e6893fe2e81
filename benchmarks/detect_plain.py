"""The short script that a detector's user would write: OpenCV, the whole model, and cv2.dnn.NMSBoxes.

It shares no code with edge-pad, so the tests also hold each family's decoder to it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

Found = tuple[int, float, tuple[float, ...]]  # the class, the score, and the left, top, right and bottom

OVERLAPS = {"yolov8": 0.7, "yolov5": 0.45, "yolox": 0.45, "ssd": 1.0}  # their makers'; an SSD's file holds its NMS


def _tflite(path: Path) -> tuple[Callable[[np.ndarray], list[np.ndarray]], list[int]]:
    interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    source, sinks = interpreter.get_input_details()[0], interpreter.get_output_details()

    def run(tensor: np.ndarray) -> list[np.ndarray]:
        if tensor.dtype == np.uint8 != source["dtype"]:  # a float SSD
            tensor = (tensor.astype(np.float32) - 127.5) / 127.5
        if tensor.dtype != source["dtype"]:
            step, zero = source["quantization"]
            tensor = np.rint(tensor / step + zero).astype(source["dtype"])
        interpreter.set_tensor(source["index"], tensor)
        interpreter.invoke()
        outputs = [(interpreter.get_tensor(sink["index"]), *sink["quantization"]) for sink in sinks]
        return [(values.astype(np.float32) - zero) * step if step else values for values, step, zero in outputs]

    return run, source["shape"].tolist()


def _onnx(path: Path) -> tuple[Callable[[np.ndarray], list[np.ndarray]], list[int]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    source = session.get_inputs()[0]
    return lambda tensor: session.run(None, {source.name: tensor}), source.shape


class PlainDetector:
    def __init__(self, path: Path, family: str, classes: Sequence[int], threshold: float = 0.5) -> None:
        self._family, self._classes, self._threshold = family, classes, threshold
        self._overlap = OVERLAPS[family]
        self._run, shape = (_onnx if path.suffix == ".onnx" else _tflite)(path)
        self._planes = shape[1] == 3
        self._height, self._width = shape[2:] if self._planes else shape[1:3]
        grids = [(self._height // stride, self._width // stride, stride) for stride in (8, 16, 32)]
        self._cells = np.array([(x, y, s) for rows, across, s in grids for y in range(rows) for x in range(across)])

    def __call__(self, bgr: np.ndarray) -> list[Found]:
        boxes, scores = self._ssd(bgr) if self._family == "ssd" else self._yolo(bgr)
        found, limits = [], bgr.shape[1::-1] * 2
        for label, own in zip(self._classes, scores.T, strict=True):
            rows = np.flatnonzero(own > self._threshold)
            for kept in cv2.dnn.NMSBoxes(boxes[rows].tolist(), own[rows].tolist(), self._threshold, self._overlap):
                x, y, width, height = boxes[rows[kept]]
                corners = np.clip([x, y, x + width, y + height], 0, limits)
                found.append((label, float(own[rows[kept]]), tuple(corners.tolist())))
        return sorted(found, key=lambda entry: -entry[1])

    def _ssd(self, bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rgb = cv2.cvtColor(cv2.resize(bgr, (self._width, self._height)), cv2.COLOR_BGR2RGB)
        corners, labels, scores, count = (output[0] for output in self._run(rgb[None]))
        top, left, bottom, right = corners[: int(count)].T
        boxes = np.stack([left, top, right - left, bottom - top], axis=1) * (bgr.shape[1::-1] * 2)
        return boxes, (scores[:, None] * (labels[:, None] == self._classes))[: int(count)]

    def _yolo(self, bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_yolox, ratio = self._family == "yolox", min(self._height / bgr.shape[0], self._width / bgr.shape[1])
        height, width = ((int if is_yolox else round)(side * ratio) for side in bgr.shape[:2])
        top, left = (0, 0) if is_yolox else ((self._height - height) // 2, (self._width - width) // 2)
        canvas = np.full((self._height, self._width, 3), 114, np.uint8)
        canvas[top : top + height, left : left + width] = cv2.resize(bgr, (width, height))
        pixels = canvas if is_yolox else cv2.cvtColor(canvas, cv2.COLOR_BGR2RGB)
        tensor = np.ascontiguousarray(pixels.transpose(2, 0, 1) if self._planes else pixels, np.float32)[None]
        table = self._run(tensor if is_yolox else tensor / np.float32(255))[0][0]
        if self._family == "yolov8":
            table = table.T
            scores = table[:, [4 + label for label in self._classes]]
        else:
            scores = table[:, [5 + label for label in self._classes]] * table[:, 4:5]
        if self._family == "yolov5" and table.shape[1] == 6:  # as YOLOv7's script reads a model with one class
            scores = table[:, 4:5]
        centres, sizes = table[:, :2], table[:, 2:4]
        if is_yolox:
            centres, sizes = (centres + self._cells[:, :2]) * self._cells[:, 2:], np.exp(sizes) * self._cells[:, 2:]
        elif centres.max() < 4:  # a .tflite gives shares of the picture
            centres, sizes = centres * (self._width, self._height), sizes * (self._width, self._height)
        return np.concatenate([centres - sizes / 2 - (left, top), sizes], axis=1) / ratio, scores
