"""Telling what a file is, its class names, and what is refused."""

import json
import re

import numpy as np
import onnx
import pytest

from edge_pad import EdgePadError
from edge_pad._datasets import parse_detector_labels
from edge_pad_converter import convert
from edge_pad_converter._detect import refuse_detector

from .tiny import Tiny
from .writers import Onnx, Tflite

ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "names": "{0: 'person', 1: 'traffic light', 2: 'car'}"}


def test_names_come_from_the_metadata_and_all_are_watched(saved, loaded):
    assert loaded(saved(Tiny(Onnx).yolov8(ULTRALYTICS))).labels == ("person", "traffic light", "car")


def test_classes_may_be_typed_in_any_case_and_with_underscores(saved, loaded):
    model = loaded(saved(Tiny(Onnx).yolov8(ULTRALYTICS)), classes=" CAR, traffic_light,car,")
    assert model.labels == ("car", "traffic light")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "persn"}, "no class 'persn'. The nearest names are 'person'"),
        ({"classes": " , "}, "names no class"),
        ({"threshold": 50}, "between 0 and 1"),
        ({"family": "ssd"}, "those of yolov8, not of ssd"),
        ({"family": "detr"}, "--family must be one of"),
        ({"data": np.zeros((4, 96, 128, 3), np.uint8)}, "needs no samples"),
        ({"quantize": "int8"}, "--quantize is for a classifier"),
        ({"resize": "crop"}, "whole picture"),
        ({"std": 0}, "--std"),
        ({"labels": ["one", "two"]}, "names 2 classes, but the model has 3"),
    ],
)
def test_wrong_options_are_named(options, message, saved):
    with pytest.raises(EdgePadError, match=message):
        convert(saved(Tiny(Onnx).yolov8(ULTRALYTICS)), **options)


def test_a_name_needs_labels_where_the_model_holds_none(saved):
    with pytest.raises(EdgePadError, match=r"holds no class names.*--labels"):
        convert(saved(Tiny(Tflite).yolov8()), classes="person")


@pytest.mark.parametrize(
    "text",
    [
        "person\n???\n???\ncar\ndog\n",
        "???\r\nperson\r\n???\r\nn/a\r\ncar\r\ndog\r\n",
        "\ufeff0  person\n3  car\n4  dog\n",
        "1 person\n4 car\n5 dog",
        "0 background\n1 person\n4 car\n5 dog",
        'item {\n name: "/m/1"\n id: 1\n display_name: "person"\n}\n'
        "item { id: 4 name: \"car\" }\nitem {id: 5, name: 'dog'}",
        "person\n\n\ncar\ndog",
        "0 person\n1 ???\n2 ???\n3 car\n4 dog",
        '{"1": "person", "4": "car", "5": "dog"}',
        '{"categories": [{"id": 4, "name": "car"}, {"id": 1, "name": "person"}, {"id": 5, "name": "dog"}]}',
        "id,name\n1,person\n4,car\n5,dog",
    ],
)
def test_a_label_map_with_gaps_keeps_each_name_at_its_number(text, saved, loaded, tmp_path):
    (tmp_path / "map.txt").write_bytes(text.encode())
    model = loaded(saved(Tiny(Tflite, 5).ssd()), labels=tmp_path / "map.txt")
    assert model.bundle.manifest.labels == ["person", "", "", "car", "dog"]
    assert model.labels == ("person", "car", "dog")


def test_names_without_their_gaps_are_refused(saved, tmp_path):
    (tmp_path / "map.txt").write_text("person\ncar\ndog\n")
    with pytest.raises(EdgePadError, match="names 3 classes, but the model has 5"):
        convert(saved(Tiny(Tflite, 5).ssd()), labels=tmp_path / "map.txt")


UNUSED = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO = dict(enumerate(["person", *(f"thing{n}" for n in range(2, 90)), "toothbrush", "hair brush"], 1))
USED = {number: name for number, name in COCO.items() if number not in (*UNUSED, 91)}
COCO_LISTS = {
    "all 91": "\n".join(COCO.values()),
    "numbered": "\n".join(f"{number - 1}  {name}" for number, name in COCO.items()),
    "with a background": "\n".join(["__background__", *COCO.values()]),
    "with stuff": "\n".join(["unlabeled", *COCO.values(), "banner", "blanket"]),
    "marked gaps": "\n".join(USED.get(number, "N/A") for number in range(91)),
    "empty gaps": "\n".join(USED.get(number, "") for number in range(1, 91)),
    "a word for the gaps": "\n".join(USED.get(number, "unused") for number in range(91)),
    "by id": json.dumps(USED),
    "no gaps": "\n".join(USED.values()),
    "no gaps, but a background": "\n".join(["background", *USED.values()]),
}


@pytest.mark.parametrize("form", COCO_LISTS)
def test_any_list_of_cocos_names_fits_a_model_with_or_without_the_gaps(form):
    content = COCO_LISTS[form].encode()
    assert parse_detector_labels(content, "list", 80) == list(USED.values())
    with_gaps = parse_detector_labels(content, "list", 90)
    assert {number: with_gaps[number - 1] for number in USED} == USED


def test_a_name_may_come_twice_as_in_frigates_list():
    text = COCO_LISTS["numbered"].replace("7  thing8\n", "7  thing3\n")
    assert parse_detector_labels(text.encode(), "list", 90)[2:9:5] == ["thing3", "thing3"]
    grouped = re.sub(r"thing[2-9]\n", "vehicle\n", COCO_LISTS["numbered"])
    assert parse_detector_labels(grouped.encode(), "list", 90)[:10] == ["person", *["vehicle"] * 8, "thing10"]


def test_a_list_that_is_too_long_is_refused_unless_it_is_cocos():
    with pytest.raises(EdgePadError, match="names 3 classes, but the model has 2"):
        parse_detector_labels(b"person\ncar\ndog", "list", 2)


def test_metadata_does_not_make_another_output_a_yolov8_s(saved, loaded):
    path = saved(Tiny(Onnx).yolox(decoded=True))
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {key: ULTRALYTICS[key] for key in ("task", "names")})
    assert loaded(saved(model.SerializeToString())).bundle.manifest.family == "yolox"


def test_a_stated_channel_order_replaces_the_family_s(saved, loaded):
    path = saved(Tiny(Onnx).yolov8({"Image.BitmapPixelFormat": "Bgr8"}))
    assert loaded(path).input.bgr
    assert not loaded(path, model_order="rgb").input.bgr


def test_an_edge_impulse_ssd_s_range_is_asked_for(saved, loaded):
    path = saved(Tiny(Tflite).ssd())
    path = path.rename(path.with_name("ei-x-object-detection-tensorflow-lite-float32-model.lite"))
    with pytest.raises(EdgePadError, match=r"six ways to scale pixels\. Give --mean and --std"):
        convert(path)
    assert loaded(path, std=255).input.resize == "squash"


def test_an_unknown_detector_is_told_which_are_read(saved):
    net = Tiny(Onnx)
    with pytest.raises(EdgePadError, match="SSD, YOLO, MediaPipe's and FOMO"):
        convert(saved(net.w.file(net.w.reshape(net.conv(net.features[16], 95), (48, 95)))))


def test_where_the_family_is_ambiguous_it_is_asked_for(saved, loaded):
    net = Tiny(Onnx)
    table = net.yolov8_table()
    path = saved(net.w.file(net.w.unary("Log", net.w.unary("Exp", net.w.binary("Mul", table, [0.1] * 4 + [1.0] * 3)))))
    with pytest.raises(EdgePadError, match="Give --family"):
        convert(path)
    for family, classes, bgr in (("yolov8", 3, False), ("yolox", 2, True)):
        model = loaded(path, family=family)
        assert (len(model.labels), model.input.bgr) == (classes, bgr)


@pytest.mark.parametrize("task", ["detect", "segment"])
def test_another_models_metadata_in_the_same_folder_does_not_set_the_family(task, saved, loaded, tmp_path):
    saved(Tiny(Tflite).yolov8())
    (tmp_path / "metadata.yaml").write_text(f"author: Ultralytics\ntask: {task}\n")
    assert loaded(saved(Tiny(Onnx).yolox())).bundle.manifest.family == "yolox"


def _pose(net):
    table = net.yolov8_table()
    return [net.w.transpose(net.w.join([table, *[net.w.columns(table, 0, 3)] * 17], 2), (0, 2, 1))]


def _masks(net):
    return [net.yolov8_table(), net.w.upsample(net.features[8])]


def _joints(net):
    return [net.w.reshape(net.w.columns(net.w.reshape(net.features[32], (1, 96)), 0, 51), (1, 1, 17, 3))]


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (_pose, "a pose model"),
        (_joints, "a pose model"),
        (_masks, "a segmentation model"),
        (lambda net: [net.w.upsample(net.w.upsample(net.w.upsample(net.features[8])))], "a segmentation model"),
        (lambda net: [net.w.cells(x) for x in net.features.values()], "neither a classifier's nor"),
    ],
)
def test_other_kinds_of_model_are_told_by_their_outputs(outputs, message, saved):
    net = Tiny(Tflite)
    with pytest.raises(EdgePadError, match=message):
        convert(saved(net.w.file(*outputs(net))))


@pytest.mark.parametrize(("task", "message"), [("pose", "pose"), ("segment", "segmentation"), ("obb", "turned boxes")])
def test_other_kinds_of_model_are_told_by_their_metadata(task, message, saved):
    with pytest.raises(EdgePadError, match=message):
        convert(saved(Tiny(Onnx).yolov8(ULTRALYTICS | {"task": task})))


def test_a_sound_model_is_called_one(saved):
    writer = Tflite(1, 1)
    writer.input = writer.tensor((15600,))
    with pytest.raises(EdgePadError, match="a sound model"):
        convert(saved(writer.file(writer.columns(writer.reshape(writer.input, (1, 15600)), 0, 521))))


@pytest.mark.native
def test_a_yolox_for_normalised_pixels_is_not_given_raw_ones(shared, saved):
    model = onnx.load(shared / "models" / "detect" / "yolox_nano.onnx")
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    weights = next(tensor for tensor in model.graph.initializer if tensor.name == first.input[1])
    weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * 58, weights.name))
    with pytest.raises(EdgePadError, match="takes normalised pixels"):
        convert(saved(model.SerializeToString()))


def test_a_classifier_that_also_gives_its_features_is_no_segmentation_model(saved):
    net = Tiny(Onnx, 5, (64, 64))
    scores = net.w.unary("Softmax", net.w.reshape(net.conv(net.features[32], 5, 2, 2), (1, 5)))
    summary = convert(saved(net.w.file(net.w.upsample(net.features[8]), scores)), std=255).summary
    assert (len(summary["labels"]), "family" in summary) == (5, False)


def test_a_command_for_classifiers_can_tell_a_detector_s_own_file(saved):
    refuse_detector(saved(Tiny(Onnx, 4, (64, 64)).pooled("Softmax")))
    with pytest.raises(EdgePadError, match="holds a detector, and this command takes only classifiers"):
        refuse_detector(saved(Tiny(Tflite).ssd()))


@pytest.mark.parametrize("form", ["ssd", "yolov8"])
def test_outputs_that_share_a_name_are_all_watched_under_it(form, saved, loaded, tmp_path):
    path = saved(getattr(Tiny(Tflite, 40), form)())
    picture = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    apart = loaded(path, threshold=0.3).predict(picture)
    rare, common = sorted(apart.counts, key=apart.counts.get)[::39]
    names = ["car" if str(number) in (rare, common) else f"thing{number}" for number in range(40)]
    (tmp_path / "map.txt").write_text("\n".join(names))
    model = loaded(path, labels=tmp_path / "map.txt", classes="car", threshold=0.3)
    assert sorted(model.bundle.manifest.watched.classes) == sorted(map(int, (rare, common)))
    assert model.labels == ("car",)
    best = max(one.confidence for one in apart.objects if one.label in (rare, common))
    for found in (model.predict(picture), model.stream().predict(picture)):
        assert list(found.counts) == ["car"] and found.objects[0].confidence == pytest.approx(best, abs=0.01)
