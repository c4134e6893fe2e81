"""NCNN exports, in the real engine."""

import importlib.util
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._base import file_stamp
from edge_pad._sources import open_recording

pytest.importorskip("ncnn")
pytestmark = pytest.mark.native

SHARED = Path(__file__).parents[3] / "shared"
HEIGHT, WIDTH, STRIDES = 64, 96, (8, 16, 32)
METADATA = f"author: Ultralytics\ntask: detect\nimgsz:\n- {HEIGHT}\n- {WIDTH}\nnames:\n  0: red\n  1: blue\n"
RED_BOX = pytest.approx((32, 16, 48, 32))


def write_export(folder):
    """A YOLOv8 in form. Each cell's box is the cell, and its scores say whether that is all red, or all blue."""
    cells = [
        ((x + 0.5) * s, (y + 0.5) * s, s, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)
    ]
    layers = ["Input in0 0 1 in0", f"MemoryData cells 0 1 cells 0={len(cells)} 1=4", "Split split 1 3 in0 x8 x16 x32"]
    weights = [*np.transpose(cells).ravel()]
    for s in STRIDES:
        layers += [
            f"Pooling pool{s} 1 1 x{s} mean{s} 0=1 1={s} 2={s}",
            f"Convolution conv{s} 1 1 mean{s} grid{s} 0=2 1=1 5=1 6=6 9=4",  # with a sigmoid
            f"Reshape flat{s} 1 1 grid{s} scores{s} 0=-1 1=2",
        ]
        weights += [0, 20, 0, -20, -20, 0, 20, -17, -17]  # the tag for float32, the weights and the biases
    layers += ["Concat join 3 1 scores8 scores16 scores32 scores 0=1", "Concat out 2 1 cells scores out0 0=0"]
    folder.mkdir(parents=True)
    (folder / "model.ncnn.param").write_text("\n".join(["7767517", f"{len(layers)} {len(layers) + 2}", *layers, ""]))
    (folder / "model.ncnn.bin").write_bytes(np.array(weights, np.float32).tobytes())
    (folder / "metadata.yaml").write_text(METADATA)
    return folder


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "models" / "toy_ncnn_model")


def red_square():
    """At twice the model's size."""
    picture = np.zeros((2 * HEIGHT, 2 * WIDTH, 3), np.uint8)
    picture[16:32, 32:48, 0] = 255
    return picture


def test_a_folder_gives_its_names_size_and_boxes_and_a_bundle_keeps_them(export, tmp_path):
    model = edge_pad.load(export)
    model.save(tmp_path / "toy.pad")
    for own in (model, edge_pad.load(tmp_path / "toy.pad", threads=2)):
        assert own.labels == ("red", "blue")
        assert own.predict(red_square()).objects == [("red", pytest.approx(0.953, abs=0.01), RED_BOX)]
    with pytest.raises(EdgePadError, match="NCNN model runs on the processor"):
        edge_pad.load(tmp_path / "toy.pad", provider="cuda")


def test_the_commands_take_the_folder_or_its_param_file(export, cli, write_clip, tmp_path):
    Image.fromarray(red_square()).save(photo := tmp_path / "red.png")
    write_clip(clip := tmp_path / "red.mp4", [red_square()] * 20)
    param = export / "model.ncnn.param"
    param.write_bytes(param.read_bytes().replace(b"\n", b"\r\n"))
    assert "red 95% at 32,16 to 48,32" in cli("run", export, photo, "--classes", "red")[1]
    assert json.loads(cli("eval", param, "--data", clip, "--json")[1])["changed"] == 0
    assert "ncnn" in json.loads(cli("bench", export, "--data", clip, "--json")[1])["hardware"]
    assert "red, blue" in cli("inspect", export)[1]


def test_without_metadata_the_size_comes_from_the_example_of_pnnx_which_is_not_run(export):
    (export / "metadata.yaml").unlink()
    with pytest.raises(EdgePadError, match=r"what size.*imgsz"):
        edge_pad.load(export)
    (export / "model_ncnn.py").write_text(f"raise SystemExit\nin0 = torch.rand(1, 3, {HEIGHT}, {WIDTH}, dtype=float)")
    assert [found.box for found in edge_pad.load(export).predict(red_square()).objects] == [RED_BOX]


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("model.ncnn.bin", lambda content: content[:-20], "NCNN cannot load"),
        ("model.ncnn.param", lambda content: content.replace(b"Pooling", b"YoloV5Focus"), "custom layers"),
        ("model.ncnn.param", lambda content: content[: len(content) // 2], "damaged"),
        ("model.ncnn.param", lambda content: content.replace(b"14 16", b"14 2"), "damaged"),
        ("metadata.yaml", lambda content: content.replace(b"detect", b"pose"), "pose model"),
    ],
)
def test_what_cannot_run_is_refused_without_a_crash(export, file, edit, message):
    (export / file).write_bytes(edit((export / file).read_bytes()))
    with pytest.raises(EdgePadError, match=message):
        edge_pad.load(export)


def test_the_page_offers_the_folder_and_a_new_export_is_noticed(export, tmp_path):
    pytest.importorskip("flask")
    from edge_pad._web.folders import Folders

    assert Folders(tmp_path / "cameras.yaml").models() == ["models/toy_ncnn_model"]
    before = file_stamp(export)
    (export / "model.ncnn.bin").write_bytes(b"other weights")
    assert file_stamp(export) != before


@pytest.mark.skipif(not (SHARED.is_dir() and importlib.util.find_spec("pnnx")), reason="needs ../shared and pnnx")
def test_real_weights_find_what_they_find_in_onnx(tmp_path):
    from benchmarks.ncnn_export import export_yolox

    source, labels = SHARED / "models/detect/yolox_nano.onnx", SHARED / "models/detect/coco80.txt"
    onnx, ncnn = (edge_pad.load(path, labels=labels) for path in (source, export_yolox(source, tmp_path / "yolox")))
    for frame in islice(open_recording(SHARED / "data/video/hallway.mpg"), 140, 200, 20):
        expected = onnx.predict(frame.rgb()).objects
        assert expected
        assert ncnn.predict(frame.rgb()).objects == [
            (label, pytest.approx(score, abs=0.02), pytest.approx(box, abs=1)) for label, score, box in expected
        ]
