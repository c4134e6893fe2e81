"""Trained previews in front of an ONNX model."""

import numpy as np
import pytest

import edge_pad
from edge_pad._engine import open_runner, plain_interpreter
from edge_pad._engine.providers import Provider
from edge_pad._format import engine_of, read_bundle
from edge_pad_converter import convert
from edge_pad_converter._fit import int8_forms, tracks
from edge_pad_converter._fit.training import previews, training_set
from edge_pad_converter._model_files import for_engine, open_model
from edge_pad_converter._prepare import Options, prepare

onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.native


def tinted(count, seed):
    rng = np.random.default_rng(seed)
    return (rng.integers(40, 160, (count, 1, 1, 3)) + rng.integers(90, size=(count, 64, 64, 3))).astype(np.uint8)


def colour_model(activation):
    """It names a picture's strongest colour, and takes the long way to it."""
    nodes = " ".join(f"c{n} = Conv<pads=[1,1,1,1]>(a{n}, w{min(n, 1)}) a{n + 1} = {activation}(c{n})" for n in range(3))
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 13]> net (float[1,3,64,64] a0) => (float[1,3] y) '
        f"{{ {nodes} means = GlobalAveragePool(a3) flat = Flatten(means) y = Gemm(flat, last) }}"
    )
    spread = np.tile(np.eye(3), (8, 1))
    weights = {"w0": spread[..., None, None], "w1": np.eye(24)[..., None, None], "last": 4 * spread}
    for name, values in weights.items():
        values = values if name == "last" else values * np.full((3, 3), 1 / 9)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    return model


@pytest.mark.parametrize(("activation", "track"), [("Relu", "preview-trained-32x32"), ("Elu", "preview-trained")])
def test_an_onnx_model_gets_a_copy_or_else_a_new_network_in_either_runtime(tmp_path, monkeypatch, activation, track):
    monkeypatch.setattr(training_set, "_MOST_PASSES", 8)
    monkeypatch.setattr(training_set, "_VIEWS_EACH", 1)
    monkeypatch.setattr(previews, "_FEWEST_STEPS", 10)
    monkeypatch.setattr(tracks, "_SCALES", ())  # the untrained previews would do as well on this model
    monkeypatch.setattr(tracks, "_STOPS", -1)
    monkeypatch.setattr(int8_forms, "_FASTER", 0)
    if activation == "Relu":  # as on a processor where LiteRT is the faster
        monkeypatch.setattr(previews, "engine_of", lambda _: "litert")
    onnx.save(colour_model(activation), tmp_path / "net.onnx")
    options = {"holdout": tinted(200, 1), "std": 255, "max_disagreement": 0.05, "max_slowdown": 3}
    convert(tmp_path / "net.onnx", tinted(400, 0), tmp_path / "net.pad", **options)

    bundle, pictures = read_bundle(tmp_path / "net.pad"), tinted(100, 2)
    assert activation != "Relu" or [engine_of(bundle.stages[n]) for n in (0, -1)] == ["litert", "onnx"]
    whole = plain_interpreter(bundle.whole_model())
    expected = [whole(x.transpose(2, 0, 1)[None] / np.float32(255)).argmax() for x in pictures]
    for provider in (None, Provider("stand-in", ("CPUExecutionProvider",), "cpu")):
        said = list(map(edge_pad.load(tmp_path / "net.pad", delegate=provider).predict, pictures))
        assert np.mean([(p.exit or "").split("/")[0].removesuffix("-int8") == track for p in said]) > 0.5
        assert np.mean(np.not_equal([p.index for p in said], expected)) <= 0.08


@pytest.mark.parametrize("outlier", [0, 1e5])
def test_a_model_that_falls_apart_in_int8_keeps_its_previews_in_float(tmp_path, monkeypatch, outlier):
    monkeypatch.setattr(int8_forms, "_FASTER", np.inf)
    model = colour_model("Relu")
    model.graph.node[0].input.append("bias")  # one huge channel leaves the others less than one step of 256
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(24, dtype="f4")[0] * outlier, "bias"))
    onnx.save(model, tmp_path / "net.onnx")
    source = for_engine(open_model(tmp_path / "net.onnx", False))
    problem, _ = prepare(source, tinted(20, 0), tinted(5, 1), Options(std=255))
    int8, _ = int8_forms.faster_int8(problem, open_runner(problem.model.graph.content))
    assert (int8 is None) == bool(outlier)


def test_plain_int8s_own_answers_are_offered_to_the_planner(tmp_path, monkeypatch):
    """The last layer reads every pixel of a grid, so no head on pooled features could."""
    monkeypatch.setattr(int8_forms, "_FASTER", np.inf)
    model = onnx.parser.parse_model(
        '<ir_version: 7, opset_import: ["": 13]> net (float[1,3,16,16] x) => (float[1,3] y) '
        "{ c = Conv(x, first) grid = Relu(c) flat = Flatten(grid) y = Gemm(flat, last) }"
    )
    rng = np.random.default_rng(0)
    last = rng.normal(size=(8, 196, 3))
    for name, values in {"first": rng.normal(size=(8, 3, 3, 3)), "last": last - last.mean(1, keepdims=True)}.items():
        values = values.reshape(-1, 3) if name == "last" else values
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    onnx.save(model, tmp_path / "net.onnx")
    source, noise = for_engine(open_model(tmp_path / "net.onnx", False)), rng.integers(256, size=(30, 16, 16, 3))
    problem, _ = prepare(source, noise[:20].astype("u1"), noise[20:].astype("u1"), Options(mean=128, std=128))
    reference = open_runner(problem.model.graph.content)
    int8, _ = int8_forms.faster_int8(problem, reference)
    track = tracks.previews(problem.model, int8, reference, allowance=np.inf)[-1]
    assert (track.name, list(track.time_shares)[-1].size) == ("preview-int8", 3)
