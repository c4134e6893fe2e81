"""Each format that edge-pad does not read is named, with the way in."""

import zipfile

import pytest

import edge_pad
from edge_pad import EdgePadError


@pytest.mark.parametrize(
    ("file", "given", "message"),
    [
        ("my best.PT", "my best.PT", r"PyTorch.*yolo export model='.*/my best\.PT' format=ncnn"),
        ("weights/best.pt", "weights", r"yolo export model=\S*/weights/best\.pt format=ncnn"),
        ("yolo11n_openvino_model/yolo11n.xml", "yolo11n_openvino_model", r"OpenVINO.*edge_pad\.wrap"),
        ("yolov8s.hef", "yolov8s.hef", r"Hailo.*edge_pad\.wrap"),
        ("yolo.engine", "yolo.engine", r"TensorRT.*edge_pad\.wrap"),
        ("yolo.mlpackage/Manifest.json", "yolo.mlpackage", r"Core ML.*edge_pad\.wrap"),
        ("model.unheard", "model.unheard", r"not a model that edge-pad reads.*edge_pad\.wrap"),
    ],
)
def test_a_file_or_its_folder(tmp_path, file, given, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(b"\x01HEF")
    with pytest.raises(EdgePadError, match=message):
        edge_pad.load(tmp_path / given)


def test_a_zip_is_named_in_place_of_the_folder_it_was_unpacked_in(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("model.xml", "<net/>")
    with pytest.raises(EdgePadError, match=r"export\.zip/model\.xml is a model for OpenVINO"):
        edge_pad.load(tmp_path / "export.zip")
