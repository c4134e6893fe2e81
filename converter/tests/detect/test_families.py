"""Each family, as its exporters write it, gives what a plain script gives."""

import json
import zipfile

import cv2
import numpy as np
import onnx
import pytest
from msgspec import structs
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static

import edge_pad
from benchmarks.detect_plain import OVERLAPS, PlainDetector
from edge_pad import EdgePadError
from edge_pad._engine import open_function
from edge_pad._families import FAMILIES, Family, Fit, Match
from edge_pad._format import Grid
from edge_pad._tasks import Candidates, Question
from edge_pad_converter import convert
from edge_pad_converter._graph import TfliteGraph, to_float16, to_int8

from .tiny import Tiny
from .writers import Onnx, Tflite

YOLOS = ("yolov5", "yolov8", "yolox")


def tiny(family, writer, classes=3, **options):
    return getattr(Tiny(writer, classes, white=255.0 if family == "yolox" else 1.0, **options), family)()


@pytest.mark.parametrize("writer", [Onnx, Tflite])
@pytest.mark.parametrize("family", YOLOS)
@pytest.mark.parametrize(("classes", "watched"), [(1, [0]), (4, [3, 1]), (64, [7, 20, 41, 63])])
def test_a_cut_yolo_finds_what_the_plain_script_finds(
    family, writer, classes, watched, saved, loaded, same_objects, pictures
):
    """With 1, 4 or 64 classes, their convolution is as wide as that of the objectness or the boxes."""
    path = saved(tiny(family, writer, classes))
    model = loaded(path, classes=watched, threshold=0.3)
    manifest = model.bundle.manifest
    assert (manifest.family, manifest.cut.resizable, manifest.cut.ending_inputs) == (family, True, [])
    same_objects(model, PlainDetector(path, family, watched, 0.3), pictures)


@pytest.mark.parametrize(("family", "writer"), [("yolov5", Onnx), ("yolov8", Tflite), ("yolox", Onnx)])
def test_without_its_padding_a_picture_gives_the_same_boxes(family, writer, saved, loaded, pictures):
    """The tiny networks see only a cell around them, so the padding matters to little but the edge."""
    model = loaded(saved(tiny(family, writer, size=(192, 192))), threshold=0.4)
    runner = model.answerer(Question(count=True))
    smaller, trimmed = runner.approximations()
    for picture in pictures[:2]:
        whole, found = runner.whole(picture), trimmed.answer(picture, 0)
        boxes = np.array([entry.box for entry in whole.objects])
        same = [np.abs(boxes - entry.box).max(axis=1).min() < 0.1 for entry in found.objects]
        assert (whole.exit, found.exit, smaller.answer(picture, 0).exit) == (None, "no padding", "smaller picture")
        assert np.mean(same) > 0.6
        assert smaller.costs["smaller picture"] < trimmed.costs["no padding"] < 0.7
    assert trimmed.answer(pictures[0][:, :180], 0).exit is None


def test_no_branch_runs_where_nothing_may_be(saved, loaded, pictures):
    model = loaded(saved(tiny("yolov8", Tflite)), threshold=0.9999)
    model.detector._finder(model.bundle.manifest.size)._branches = None
    found = model.predict(pictures[0])
    assert found.objects == []
    assert found._best == pytest.approx(model.predict(pictures[0], early_exit=False)._best, abs=1e-5)


def _tensors(family, writer, pictures):
    squashed = [cv2.resize(picture, (128, 96))[None] / (1 if family == "yolox" else 255) for picture in pictures]
    return [(x.transpose(0, 3, 1, 2) if writer is Onnx else x).astype(np.float32) for x in squashed]


class _Calibration(CalibrationDataReader):
    def __init__(self, tensors):
        self._feeds = ({"x": tensor} for tensor in tensors)

    def get_next(self):
        return next(self._feeds, None)


@pytest.mark.parametrize(
    ("family", "form"),
    [("yolov8", "float16"), ("yolov8", "int8"), ("yolov5", "int8"), ("yolov8", "dynamic"), ("yolox", "static")],
)
def test_a_quantized_yolo_keeps_the_rounding_of_its_own_ending(family, form, saved, loaded, same_objects, pictures):
    writer = Tflite if form in ("float16", "int8") else Onnx
    content, tensors = tiny(family, writer), _tensors(family, writer, pictures)
    if writer is Tflite:
        path = saved(to_int8(content, tensors) if form == "int8" else to_float16(TfliteGraph(content)))
    elif form == "dynamic":
        quantize_dynamic(path := saved(content), path, weight_type=QuantType.QUInt8)
    else:
        quantize_static(path := saved(content), path, _Calibration(tensors), per_channel=True)
    model = loaded(path, classes="0,2", threshold=0.45)
    assert bool(model.bundle.manifest.cut.ending_inputs) == (form != "float16")
    same_objects(model, PlainDetector(path, family, [0, 2], 0.45), pictures)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["TensorFlow 1", "TensorFlow 2"])
def test_an_ssd_is_read_in_either_order_of_outputs(order, saved, loaded, same_objects, pictures):
    plain = PlainDetector(saved(Tiny(Tflite).ssd()), "ssd", [0, 1, 2], 0.4)
    same_objects(loaded(saved(Tiny(Tflite).ssd(order)), threshold=0.4), plain, pictures)


def test_a_yolox_that_decodes_its_boxes_finds_the_same(saved, loaded, same_objects, pictures):
    plain = PlainDetector(saved(tiny("yolox", Onnx)), "yolox", [0, 1, 2], 0.3)
    model = loaded(saved(Tiny(Onnx, white=255.0).yolox(decoded=True)), threshold=0.3)
    assert model.bundle.manifest.cut
    same_objects(model, plain, pictures)


@pytest.mark.parametrize(
    "columns",
    [("box", "score", "class"), ("batch", "box", "class", "score"), ("batch", "class", "score", "box")],
    ids=["Ultralytics", "YOLOv7", "class first"],
)
def test_an_export_that_holds_its_suppression_finds_the_same(columns, saved, loaded, same_objects, pictures):
    """With one class, since such an export keeps only each cell's best."""
    plain = PlainDetector(saved(Tiny(Onnx, 1).yolov8()), "yolov8", [0], 0.3)
    model = loaded(saved(Tiny(Onnx, 1).suppressing(columns)), threshold=0.3)
    assert model.bundle.manifest.cut.resizable
    same_objects(model, plain, pictures)
    assert model.predict(np.zeros((9, 9, 3), np.uint8), early_exit=False).counts.keys() == {"0"}


@pytest.mark.parametrize("regular", [False, True], ids=["fast NMS", "regular NMS"])
def test_an_ssd_s_own_limit_and_threshold_hide_no_watched_class(regular, saved, loaded, same_objects, pictures):
    plain = PlainDetector(saved(Tiny(Tflite).ssd(use_regular_nms=regular)), "ssd", [1], 0.3)
    path = saved(Tiny(Tflite).ssd(use_regular_nms=regular, max_detections=2, nms_score_threshold=0.5))
    same_objects(loaded(path, classes="1", threshold=0.3), plain, pictures)
    asked_later = loaded(path, classes="1", threshold=0.9).answerer(Question(count=True, threshold=0.3))
    for picture in pictures:
        assert len(asked_later.whole(picture).objects) == len(plain(np.ascontiguousarray(picture[..., ::-1])))


@pytest.mark.native
def test_a_released_ssd_finds_the_people_behind_its_ten_best_boxes(shared):
    video = cv2.VideoCapture(str(shared / "data" / "video" / "street.mp4"))
    full_of_cars = [video.read()[1] for _ in range(60)][-1]
    runner = edge_pad.load(shared / "released" / "e174ea8" / "ssd.pad").answerer(Question(threshold=0.3))
    counts = runner.whole(full_of_cars[..., ::-1]).counts
    assert counts["car"] > 10
    assert counts["person"] > 0


def test_a_cut_yolo_s_built_in_nms_hides_nothing(saved, loaded, pictures):
    wanted = loaded(saved(Tiny(Onnx).yolov8()), classes="1", threshold=0.1)
    model = loaded(saved(Tiny(Onnx).suppressing(most=2)), classes="1", threshold=0.1)
    for picture in pictures:
        assert model.predict(picture).counts == wanted.predict(picture).counts
    assert any(found.confidence < 0.25 for picture in pictures for found in model.predict(picture).objects)
    with pytest.raises(EdgePadError, match=r"drops every box that scores under 0\.25"):
        model.predict(pictures[0], early_exit=False)


def test_a_threshold_under_a_built_in_one_is_refused_where_the_nms_must_run(saved, loaded):
    path = saved(Tiny(Onnx).suppressing(gain=0.7))
    model = loaded(path, threshold=0.25)
    assert model.bundle.manifest.cut is None
    for ask in (lambda: convert(path, threshold=0.2), lambda: model.answerer(Question(threshold=0.2))):
        with pytest.raises(EdgePadError, match=r"under 0\.25, so a threshold of 0\.2 cannot work"):
            ask()


@pytest.mark.parametrize("stored", ["f4", "f2"])
def test_a_tflite_s_built_in_threshold_is_found(stored, saved):
    path = saved(Tiny(Tflite).masking(0.375, stored))
    assert convert(path, threshold=0.4)._bundle.manifest.layout.threshold == 0.375
    with pytest.raises(EdgePadError, match=r"under 0\.375, so a threshold of 0\.3 cannot work"):
        convert(path, threshold=0.3)


def as_released(path):
    """Rewrites a bundle without the keys that the last release did not write."""
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["manifest.json"])
    del manifest["overlap"]
    manifest["layout"].pop("threshold", None)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return edge_pad.load(path)


@pytest.mark.parametrize("writer", [Onnx, Tflite])
def test_a_stored_bundle_refuses_a_threshold_that_its_nms_may_ignore(writer, saved, tmp_path):
    content = Tiny(Onnx).suppressing(gain=0.7) if writer is Onnx else Tiny(Tflite).masking(0.25, "f4")
    convert(saved(content), output=tmp_path / "old.pad", threshold=0.3)
    model = as_released(tmp_path / "old.pad")
    model.answerer(Question(threshold=0.6))
    with pytest.raises(EdgePadError, match=r"under its own, 0\.3, may not work\. Convert the model again"):
        model.answerer(Question(threshold=0.2))


def test_a_stored_bundle_keeps_its_overlap(saved, loaded, same_objects, pictures, tmp_path, monkeypatch):
    path = saved(tiny("yolov8", Onnx))
    now = loaded(path, threshold=0.3).predict(pictures[0])
    model = as_released(tmp_path / "model.pad")
    assert len(model.predict(pictures[0]).objects) < len(now.objects)
    monkeypatch.setitem(OVERLAPS, "yolov8", 0.45)
    same_objects(model, PlainDetector(path, "yolov8", [0, 1, 2], 0.3), pictures)


def test_a_new_family_needs_only_its_record(saved, loaded, pictures, monkeypatch):
    """This one gives a map with a score for each class in each cell, and no boxes."""

    def decoder(bundle):
        def decode(outputs, classes, lowest):
            scores = outputs[0].real()[0][..., classes]
            rows, columns, found = np.nonzero(scores > lowest)
            corners = 16.0 * np.stack([columns, rows, columns + 1, rows + 1], axis=1)
            return Candidates(corners, scores[rows, columns, found], found, scores.max(axis=(0, 1)))

        return decode

    def recognise(probe):
        shape = probe.outputs[0].array.shape
        return Match(Fit.CERTAIN, Grid(0, False, False), shape[3]) if shape[1:3] == (6, 8) else None

    habits = structs.replace(FAMILIES["ssd"].input, mean=(0.0,), std=(255.0,))
    family = Family(name="map", input=habits, recognise=recognise, overlap=0.5, decoder=decoder)
    monkeypatch.setitem(FAMILIES, "map", family)
    net = Tiny(Tflite)
    path = saved(net.w.file(net.w.unary("Sigmoid", net.conv(net.features[16], 3))))
    picture = cv2.resize(pictures[0], (128, 96))
    scores = open_function(path.read_bytes())(picture[None] / np.float32(255))[0].array
    assert loaded(path, family="map", classes="2").predict(picture).counts == {"2": (scores[..., 2] > 0.5).sum()}
    assert (scores[..., 2] > 0.5).any()


def test_an_ending_that_is_not_foreseen_is_left_uncut(saved, loaded, same_objects, pictures):
    net = Tiny(Onnx)
    table = net.w.binary("Mul", net.yolov8_table(), [1.0] * 4 + [0.7] * 3)
    path = saved(net.w.file(net.w.transpose(table, (0, 2, 1))))
    model = loaded(path, threshold=0.3)
    assert model.bundle.manifest.cut is None
    same_objects(model, PlainDetector(path, "yolov8", [0, 1, 2], 0.3), pictures)


def test_a_free_batch_is_fixed(saved, loaded, same_objects, pictures):
    plain, model = PlainDetector(path := saved(tiny("yolox", Onnx)), "yolox", [0, 1, 2], 0.3), onnx.load(path)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    same_objects(loaded(saved(model.SerializeToString()), threshold=0.3), plain, pictures)


REAL = {
    "ssd_mobilenet_v1.tflite": "ssd",
    "yolox_nano.onnx": "yolox",
    "yolov5n_int8.tflite": "yolov5",
    "yolov8n_int8.tflite": "yolov8",
    "yolov8n_int8.onnx": "yolov8",
}


@pytest.mark.native
@pytest.mark.parametrize("name", REAL)
def test_downloaded_detectors_find_what_the_plain_script_finds(name, shared, loaded, same_objects):
    folder, frames = shared / "models" / "detect", []
    for clip, number in (("hallway.mpg", 150), ("street.mp4", 60)):
        video = cv2.VideoCapture(str(shared / "data" / "video" / clip))
        frames.append([video.read()[1] for _ in range(number)][-1][..., ::-1])
    labels = folder / "coco80.txt" if REAL[name] in ("yolox", "yolov5") else None
    threshold = 0.5 if REAL[name] == "ssd" else 0.4  # at 0.4 the plain script's ten boxes miss a car
    model = loaded(folder / name, classes="Person, car", labels=labels, threshold=threshold)
    manifest = model.bundle.manifest
    assert manifest.family == REAL[name]
    assert manifest.int8_copy if name.startswith("ssd") else manifest.cut.resizable
    same_objects(model, PlainDetector(folder / name, REAL[name], [0, 2], threshold), frames, least=2)
    runner = model.answerer(Question())
    assert all(way.answer(frames[0], 0).counts["person"] == 1 for way in runner.approximations())
