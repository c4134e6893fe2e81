"""What each exporter says about its model's input, and what becomes of flags that say otherwise."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad_converter import convert
from edge_pad_converter._model_files import for_engine, open_model
from edge_pad_converter._prepare import Options, prepare, prepare_without_samples

onnx = pytest.importorskip("onnx")
helper = onnx.helper

NAMES = ["red", "green", "blue"]
FREE = ("batch", "channels", "height", "width")
IMAGENET = {"mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)}
TORCH = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
HUB = {"image_mean": TORCH["mean"], "image_std": TORCH["std"]}
SYMMETRIC, UNIT = {"mean": (127.5,), "std": (127.5,)}, {"mean": (0,), "std": (255,)}


def net(path, shape=FREE, outputs=("logits",), dtype="f4", opset=17, width=3, **metadata):
    """Its logits are the means of the first three channels. Every tensor on the way may be an output."""
    weights = {"k": np.eye(width, 3).reshape(width, 3, 1, 1), "w": np.eye(width, 3), "b": np.zeros(3)}
    nodes = [
        helper.make_node("Conv", ["x", "k"], ["last_hidden_state"], strides=[4, 4]),
        helper.make_node("GlobalAveragePool", ["last_hidden_state"], ["pooler_output"]),
        helper.make_node("Flatten", ["pooler_output"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w", "b"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["y"]),
        helper.make_node("Softmax", ["logits"], ["z"]),
        helper.make_node("ArgMax", ["logits"], ["label"], axis=1),
    ]
    last = max(n for n, node in enumerate(nodes) if node.output[0] in outputs)
    nodes = [node for n, node in enumerate(nodes[: last + 1]) if n < 4 or node.output[0] in outputs]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [helper.make_tensor_value_info(n, onnx.TensorProto.INT64 if n == "label" else kind, None) for n in outputs]
    tensors = [onnx.numpy_helper.from_array(values.astype(dtype), name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "toy", [helper.make_tensor_value_info("x", kind, shape)], ends, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, metadata)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)
    return path


def write(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8-sig")


def prepared(path, features_only=False, size=None, **options):
    return prepare_without_samples(for_engine(open_model(path), size=size), Options(**options), features_only)


def assert_input(spec, expected):
    expected = {"resize": "squash", "crop_share": 1, "bgr": False} | expected
    for name, value in expected.items():
        found = spec.shape[:2] if name == "size" else getattr(spec, name)
        assert found == value if name == "resize" else np.allclose(found, value, 1e-2), f"{name} is {found}"


def processor(kind, **config):
    return {"preprocessor_config.json": {"image_processor_type": f"{kind}ImageProcessor", **config}}


PADDLE = """
PreProcess:
  transform_ops:
  - ResizeImage: {resize_short: 64}
  - CropImage: {size: 48}
  - NormalizeImage: {scale: 1.0/255.0, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: ''}
  - ToCHWImage: null
"""
MMDEPLOY = [{"type": "Resize", "keep_ratio": True, "size": [64, -1]}, {"type": "CenterCrop", "crop_size": 48}]
NORMALIZE = {"type": "Normalize", **IMAGENET}
CROPPED = {"size": (48, 48), "resize": "crop", "crop_share": 0.75}
BESIDE = {
    "ViT": (processor("ViT", size=40, image_mean=[0.5] * 3, image_std=[0.5] * 3), {"size": (40, 40), **SYMMETRIC}),
    "ResNet": (processor("ConvNext", size=48, crop_pct=0.75, **HUB), CROPPED | IMAGENET),
    "large ConvNeXt": (processor("ConvNext", size={"shortest_edge": 384}, crop_pct=0.75, **HUB), {"size": (384, 384)}),
    "DINOv2": (processor("Bit", size={"shortest_edge": 64}, crop_size={"height": 48, "width": 48}, **HUB), CROPPED),
    "DeiT": (processor("DeiT", size=64, crop_size=48, do_center_crop=True, **HUB), CROPPED | {"resize": "squash"}),
    "BEiT": (processor("Beit", size=64, crop_size=48, do_center_crop=False, **HUB), {"size": (64, 64)}),
    "MobileViT": (processor("MobileViT", size=64, crop_size=48), CROPPED | UNIT | {"bgr": True}),
    "EfficientNet": (
        processor(
            "EfficientNet", size=40, crop_size=32, rescale_factor=1 / 127.5, rescale_offset=True, do_normalize=False
        ),
        {"size": (40, 40), **SYMMETRIC},
    ),
    "no scaling": (
        processor("ViT", size={"height": 24, "width": 40}, do_rescale=False, do_normalize=False),
        {"size": (24, 40), "mean": (0,), "std": (1,)},
    ),
    "timm": (
        {"config.json": {"pretrained_cfg": {"input_size": [3, 48, 48], "crop_pct": 0.75, **TORCH}}},
        CROPPED | IMAGENET,
    ),
    "Ultralytics": (
        {"metadata.yaml": "author: Ultralytics\ntask: classify\nimgsz: [48, 48]"},
        CROPPED | UNIT | {"crop_share": 1},
    ),
    "PaddleClas": ({"inference.yml": PADDLE}, CROPPED | IMAGENET),
    "MMDeploy": (
        {"pipeline.json": {"pipeline": {"tasks": [{"transforms": [*MMDEPLOY, NORMALIZE]}]}}},
        CROPPED | IMAGENET,
    ),
    "MMDeploy, width first": (
        {"pipeline.json": {"pipeline": {"tasks": [{"transforms": [{"type": "Resize", "size": [32, 40]}, NORMALIZE]}]}}},
        {"size": (40, 32), **IMAGENET},
    ),
}
INSIDE = {
    "ONNX's own": (
        {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "Normalized_1_1"},
        SYMMETRIC | {"bgr": True},
    ),
    "Ultralytics": ({"author": "Ultralytics", "task": "classify", "imgsz": "[32, 32]"}, UNIT | {"resize": "crop"}),
    "by hand": ({key: str(value) for key, value in TORCH.items()}, IMAGENET),
}


@pytest.mark.parametrize("exporter", BESIDE)
def test_a_file_beside_the_model_gives_its_input(tmp_path, exporter):
    files, expected = BESIDE[exporter]
    write(tmp_path, files)
    made = prepared(net(tmp_path / "model.onnx"))
    assert_input(made.input, expected)
    assert {made.origins["size"], made.origins["pixel range"]} == set(files)


@pytest.mark.parametrize("exporter", INSIDE)
def test_metadata_gives_the_input(tmp_path, exporter):
    metadata, expected = INSIDE[exporter]
    assert_input(prepared(net(tmp_path / "model.onnx", (1, 3, 32, 32), **metadata)).input, expected)


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("model_unquant.tflite", {"labels.txt": "0 red\n1 green\n2 blue"}, SYMMETRIC | {"resize": "crop"}),
        ("m.onnx", {"signature.json": {"classes": {"Label": NAMES}}}, UNIT | {"resize": "crop"}),
    ],
)
def test_an_exporter_that_names_itself_has_fixed_habits(tmp_path, name, files, expected):
    write(tmp_path, files)
    made = prepared(net(tmp_path / name, (1, 3, 32, 32)))
    assert_input(made.input, expected)
    assert made.labels == NAMES


@pytest.mark.parametrize("given", ["folder", "zip", "file"])
def test_a_hub_download_answers_as_its_processor_would(tmp_path, given):
    folder = tmp_path / "export"
    for name in ("model.onnx", "model_quantized.onnx"):
        net(folder / "onnx" / name)
    write(folder, BESIDE["ResNet"][0] | {"config.json": {"id2label": dict(enumerate(NAMES))}})
    paths = {"folder": folder, "zip": shutil.make_archive(folder, "zip", folder), "file": folder / "onnx/model.onnx"}
    text = str(convert(paths[given], output=tmp_path / "m.pad"))
    picture = np.full((120, 200, 3), (255, 0, 0), np.uint8)
    picture[12:108, 52:148] = 10, 90, 30  # all that the crop keeps
    answer = edge_pad.load(tmp_path / "m.pad").predict(Image.fromarray(picture))
    np.testing.assert_allclose(answer.output, (np.array([10, 90, 30]) - IMAGENET["mean"]) / IMAGENET["std"], atol=1e-3)
    assert answer.label == "green"
    assert "class names from config.json" in text
    assert "pixel range, channel order from preprocessor_config.json" in text


def test_flags_win_over_the_file_and_the_summary_says_so(tmp_path):
    write(tmp_path, BESIDE["ResNet"][0])
    made = prepared(net(tmp_path / "model.onnx"), size=(40, 24), std=255, resize="letterbox", model_order="bgr")
    assert_input(made.input, {"size": (24, 40), "resize": "letterbox", "bgr": True, **UNIT})
    for what in ("size", "resizing", "pixel range", "channel order"):
        assert "in place of" in made.origins[what]
        assert made.origins[what].endswith("from preprocessor_config.json")


def test_a_flag_on_another_scale_than_the_files_is_refused(tmp_path):
    write(tmp_path, BESIDE["ViT"][0])
    with pytest.raises(EdgePadError, match=r"takes -1 to 1, going by preprocessor_config\.json.*Leave both out"):
        prepared(net(tmp_path / "model.onnx"), std=1)


def test_another_models_file_is_passed_over(tmp_path):
    write(tmp_path, BESIDE["ResNet"][0])
    net(tmp_path / "resnet.onnx")
    with pytest.raises(EdgePadError, match="pixel range must be given"):
        prepared(net(tmp_path / "other.onnx", (1, 3, 32, 32)))


def test_an_edge_impulse_classifier_sees_the_centre_and_its_range_is_asked_for(tmp_path):
    path = net(tmp_path / "ei-x-tensorflow-lite-float32-model.lite", (1, 3, 32, 32))
    with pytest.raises(EdgePadError, match="pixel range must be given"):
        prepared(path)
    assert_input(prepared(path, std=255).input, UNIT | {"resize": "crop"})


@pytest.mark.parametrize("seed", range(3))
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, seed):
    rng, path = np.random.default_rng(seed), net(tmp_path / "model.onnx")
    junk = [None, -1, 0, 1e400, "x", [], {}, [[1]], True, 10**12, {"height": None}]
    for files, _ in BESIDE.values():
        ((name, content),) = files.items()
        if isinstance(content, dict):
            inner = dict(content.get("pretrained_cfg", content))
            inner[rng.choice(list(inner))] = junk[rng.integers(len(junk))]
            content = {"pretrained_cfg": inner} if "pretrained_cfg" in content else inner
        write(tmp_path, {name: content if isinstance(content, dict) else content[: rng.integers(len(content))]})
        try:
            size = open_model(path).stated.size
            outcome = size is None or 1 <= min(size.value) <= max(size.value) <= 4096
        except EdgePadError as error:
            outcome = name in str(error)
        assert outcome
        (tmp_path / name).unlink()


def test_a_free_size_that_nothing_states_is_asked_for(tmp_path):
    path = net(tmp_path / "model.onnx")
    with pytest.raises(EdgePadError, match="--size 224"):
        prepared(path, std=255)
    assert prepared(path, size=40, std=255).input.shape == (40, 40, 3)
    pictures = np.random.default_rng(0).integers(256, size=(20, 24, 36, 3), dtype=np.uint8)
    source = for_engine(open_model(path), data=pictures)
    assert prepare(source, pictures, None, Options(std=255))[0].input.shape == (24, 36, 3)


@pytest.mark.parametrize(
    "form",
    [{"dtype": "f2"}, {"opset": 7}, {"outputs": ("label", "logits")}, {"outputs": ("pooler_output", "logits")}],
    ids=str,
)
def test_other_forms_of_a_classifier_give_the_same_scores(tmp_path, form):
    convert(net(tmp_path / "model.onnx", (1, 3, 32, 32), **form), output=tmp_path / "m.pad", std=255)
    answer = edge_pad.load(tmp_path / "m.pad").predict(np.full((50, 50, 3), (51, 102, 255), np.uint8))
    np.testing.assert_allclose(answer.output, [0.2, 0.4, 1], atol=1e-5)


def test_probabilities_are_taken_before_logits_but_two_heads_are_refused(tmp_path):
    assert prepared(net(tmp_path / "a.onnx", (1, 3, 8, 8), ("logits", "y")), std=255).model.kind == "probabilities"
    with pytest.raises(EdgePadError, match=r"2 outputs \('y' \[1, 3\], 'z' \[1, 3\]\)"):
        prepared(net(tmp_path / "a.onnx", (1, 3, 8, 8), ("y", "z")), std=255)


def test_a_multi_label_config_adds_the_sigmoid(tmp_path):
    write(tmp_path, BESIDE["ViT"][0] | {"config.json": {"problem_type": "multi_label_classification"}})
    assert prepared(net(tmp_path / "model.onnx")).model.sigmoids


@pytest.mark.parametrize("outputs", [("last_hidden_state",), ("last_hidden_state", "pooler_output"), ("flat",)])
def test_an_embedding_model_opens_only_for_teaching(tmp_path, outputs):
    path = net(tmp_path / "model.onnx", (1, 3, 32, 32), outputs, width=128)
    with pytest.raises(EdgePadError, match=r"gives features.*edge-pad learn"):
        prepared(path, std=255)
    made = prepared(path, features_only=True, std=255)
    assert (made.model.kind, made.labels, made.model.hidden.shape[-1]) == ("embedding", [], 128)
    assert made.model.hidden.tensor == made.model.graph.output


def save_graph(path, nodes, outputs, opsets, tensors=()):
    source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 4])
    graph = helper.make_graph(nodes, "toy", [source], outputs, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid(*o) for o in opsets], ir_version=8), path)
    return path


@pytest.mark.parametrize("labels", [{"classlabels_strings": NAMES}, {"classlabels_ints": [7, 3, 5]}], ids=str)
def test_a_scikit_learn_classifier_answers_with_its_own_labels(tmp_path, labels):
    weights = {"coefficients": np.eye(3, 4).ravel().tolist(), "intercepts": [0.0] * 3, "post_transform": "SOFTMAX"}
    zipped = {key.replace("ints", "int64s"): value for key, value in labels.items()}
    nodes = [
        helper.make_node("LinearClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", **weights, **labels),
        helper.make_node("ZipMap", ["p"], ["map"], domain="ai.onnx.ml", **zipped),
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", "map")]
    convert(save_graph(tmp_path / "m.onnx", nodes, outputs, [("ai.onnx.ml", 1)]), output=tmp_path / "m.pad")
    model = edge_pad.load(tmp_path / "m.pad")
    assert [model.predict(row).label for row in np.eye(3, 4)] == list(map(str, *labels.values()))


def test_too_many_classes_are_refused_with_the_limit(tmp_path):
    weights = onnx.numpy_helper.from_array(np.ones((4, 100_001), "f4"), "w")
    nodes, outputs = [helper.make_node("Gemm", ["x", "w"], ["y"])], [helper.make_empty_tensor_value_info("y")]
    with pytest.raises(EdgePadError, match="100,001 classes, and the limit is 100,000"):
        prepared(save_graph(tmp_path / "m.onnx", nodes, outputs, [("", 17)], [weights]))


def test_scores_that_contradict_the_label_output_are_refused(tmp_path):
    weights = {"coefficients": np.eye(3, 4).ravel().tolist(), "intercepts": [0.0] * 3, "classlabels_strings": NAMES}
    nodes = [helper.make_node("LinearClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", **weights)]
    nodes.append(helper.make_node("Neg", ["p"], ["scores"]))
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("label", "scores")]
    with pytest.raises(EdgePadError, match="probability=True"):
        prepared(save_graph(tmp_path / "m.onnx", nodes, outputs, [("", 17), ("ai.onnx.ml", 1)]))
