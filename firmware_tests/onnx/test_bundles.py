"""ONNX models from the file to a bundle's answers. In the device's environment, that is without TensorFlow."""

import json

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import plain_interpreter
from edge_pad._engine.providers import Provider, accelerator, provider_settings
from edge_pad._format import read_bundle

convert = pytest.importorskip("edge_pad_converter").convert
pytestmark = pytest.mark.native

NAMES = ("ant", "bee", "cat", "dog")


def normalised(x):
    return (x.reshape(1, 1, 28, 28).astype("f4") - 70) / 90


@pytest.fixture(scope="module")
def made(onnx, residual_net, fashion, tmp_path_factory):
    """The model's path and the bundle's. The picture size is free, and the weights lie in a file of their own."""
    folder, model = tmp_path_factory.mktemp("onnx"), residual_net(("n", 1, "h", "w"), seed=3)
    run = plain_interpreter(model.SerializeToString())
    usual = np.mean([run(normalised(x))[0] for x in fashion[0][:100]], axis=0)
    bias = next(tensor for tensor in model.graph.initializer if tensor.dims == [4])  # so that every class occurs
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) - usual, bias.name))
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(NAMES)))})
    onnx.save(model, folder / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=600)
    options = {"mean": 70, "std": 90, "at": ["stem", "blocks.1.relu"], "max_disagreement": 0.05}
    convert(folder / "net.onnx", fashion[0][:500], folder / "net.pad", holdout=fashion[0][500:800], **options)
    return folder / "net.onnx", folder / "net.pad"


def test_a_bundle_answers_early_and_otherwise_as_the_file_does(onnx, made, fashion):
    model, whole = edge_pad.load(made[1]), plain_interpreter(onnx.load(made[0]).SerializeToString())
    pictures = fashion[0][800:]
    expected = np.array([whole(normalised(x))[0] for x in pictures])
    said = [model.predict(x) for x in pictures]
    assert model.labels == NAMES
    assert len(set(expected.argmax(1))) > 1
    np.testing.assert_allclose([model.predict(x, early_exit=False).output for x in pictures], expected, atol=1e-4)
    assert np.mean([p.exit is not None for p in said]) > 0.3
    assert np.mean([p.index for p in said] != expected.argmax(1)) <= 0.05


def test_the_gpus_path_gives_the_same_answers(made, fashion):
    stand_in = Provider("stand-in", ("CPUExecutionProvider",), "cpu")
    models = edge_pad.load(made[1]), edge_pad.load(made[1], delegate=stand_in)
    plain, resident = ([model.predict(x) for x in fashion[0][800:900]] for model in models)
    assert [(p.index, p.exit) for p in plain] == [(p.index, p.exit) for p in resident]
    np.testing.assert_allclose([p.novelty for p in plain], [p.novelty for p in resident], atol=1e-2)


def test_the_weights_are_stored_once(made):
    bundle = read_bundle(made[1])
    assert len(bundle.shell) < 0.1 * len(bundle.whole_model())


def test_it_streams_tunes_and_learns(cli, made, fashion, stripes, tmp_path):
    model = edge_pad.load(made[1])
    stream = model.stream(seed=0)
    assert np.mean([stream.predict(fashion[0][0]).reused for _ in range(400)]) > 0.5
    assert "onnxruntime" in json.loads(cli("tune", made[1], "-o", tmp_path / "tuned.pad", "--json")[1])["hardware"]
    for x in stripes[:10]:
        model.learn(x, "stripes")
    model.save(tmp_path / "taught.pad")
    assert edge_pad.load(tmp_path / "taught.pad").predict(stripes[20]).label == "stripes"


def test_a_model_alone_is_inspected_and_converted(cli, made, tmp_path):
    assert "blocks.1.relu" in cli("inspect", made[0])[1]
    words = ("convert", made[0], "--std", 255, "-o", tmp_path / "bare.pad")
    assert "--size 224" in cli(*words)[2]
    assert "28x28x1" in cli(*words, "--size", 28)[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run PAD x.png --provider cuda", "provider cuda cannot be used"),
        ("bench PAD --data x --provider tensorrt", "provider tensorrt cannot be used"),
        ("run PAD x.png --delegate any.so", "Use --provider"),
        ("run LITERT x.png --provider cuda", "--engine onnx"),
        ("export PAD -o OUT", "stages are ONNX"),
        ("convert MODEL --engine litert -o OUT", "Leave out --engine"),
        ("convert MODEL --std 1 --size 28 --quantize float16 -o OUT", "for LiteRT alone"),
    ],
)
def test_what_an_engine_cannot_do_is_an_error(cli, made, bundle, tmp_path, words, message):
    if (
        "cannot be used" in message
        and "CUDAExecutionProvider" in pytest.importorskip("onnxruntime").get_available_providers()
    ):
        pytest.skip("this machine has the provider")
    paths = {"MODEL": made[0], "PAD": made[1], "LITERT": bundle, "OUT": tmp_path / "out"}
    status, _, err = cli(*(paths.get(word, word) for word in words.split()))
    assert (status, message in err) == (2, True), err


def test_tensorrts_engines_are_cached_apart_for_graphs_that_differ_only_in_a_weight(monkeypatch, tmp_path):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folders = []
    for content in (b"graph 1.0", b"graph 1.5", b"graph 1.0"):
        (first, settings), (second, _) = provider_settings(accelerator(None, "tensorrt"), content)
        assert (first, second) == ("TensorrtExecutionProvider", "CUDAExecutionProvider")
        assert settings["trt_engine_cache_enable"]
        folders.append(settings["trt_engine_cache_path"])
    assert folders[0] == folders[2] != folders[1]
    assert set(folders) == set(map(str, (tmp_path / "edge-pad/tensorrt").iterdir()))


def pointing_to(onnx, model, location):
    tensor = model.graph.initializer[0]
    data = tensor.raw_data
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return data


@pytest.mark.parametrize("way", ["up", "absolute", "link"])
def test_a_model_reads_no_file_outside_its_folder(onnx, residual_net, tmp_path, way):
    folder, outside, model = tmp_path / "model", tmp_path / "outside.bin", residual_net()
    folder.mkdir()
    (folder / "link.bin").symlink_to(outside)
    outside.write_bytes(
        pointing_to(onnx, model, {"up": "../outside.bin", "absolute": str(outside)}.get(way, "link.bin"))
    )
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(EdgePadError, match="outside its own folder"):
        convert(folder / "net.onnx", std=255)


def test_a_stage_in_a_bundle_reads_no_file(onnx, made, rewritten, tmp_path, monkeypatch):
    def point_out(manifest, members):
        manifest["pieces"] = []
        stage = onnx.load_from_string(members["stages/0.onnx"])
        (tmp_path / "weights.bin").write_bytes(pointing_to(onnx, stage, "weights.bin"))
        members["stages/0.onnx"] = stage.SerializeToString()

    monkeypatch.chdir(tmp_path)
    with pytest.raises(EdgePadError, match="cannot run"):
        edge_pad.load(rewritten(point_out, made[1]))


def test_a_file_that_is_cut_short_or_has_a_wrong_byte_is_refused_or_converts(residual_net, tmp_path):
    content, rng, refused = residual_net().SerializeToString(), np.random.default_rng(0), 0
    for number in range(60):
        damaged = bytearray(content[: rng.integers(len(content))] if number < 10 else content)
        damaged[rng.integers(min(2500, len(damaged)))] ^= 1 << rng.integers(8)
        (tmp_path / "net.onnx").write_bytes(damaged)
        try:
            convert(tmp_path / "net.onnx", std=255)
        except EdgePadError:
            refused += 1
    assert 10 <= refused < 60


def test_an_export_that_cannot_serve_says_how_to_export_it(onnx, residual_net, tmp_path):
    onnx.save(residual_net((8, 1, 28, 28)), tmp_path / "net.onnx")
    with pytest.raises(EdgePadError, match="batch size that is 1 or free"):
        convert(tmp_path / "net.onnx", std=255)


@pytest.mark.parametrize("name", ["net.data", "labels.txt"])
def test_a_file_that_is_read_with_the_model_is_not_overwritten(made, tmp_path, name):
    for file in made[0].parent.glob("net.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "labels.txt").write_text("\n".join(NAMES))
    with pytest.raises(EdgePadError, match="would be lost"):
        convert(tmp_path / "net.onnx", None, tmp_path / name, std=255)
