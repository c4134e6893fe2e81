""".tflite files with unusual quantization, with names inside, or with damage."""

import io
import json
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import edge_pad
from edge_pad import EdgePadError
from edge_pad._datasets import parse_labels
from edge_pad._engine import open_runner
from edge_pad_converter import _demo, convert
from edge_pad_converter._graph import analyse, empty_model, made, pack, unpack
from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, new_op
from edge_pad_converter._model_files import integrity, open_model

NAMES = {n: f"class {n}" for n in range(10)}


def blockwise_int4():
    """Two dense layers with 4-bit weights, which have a scale for each 32 of them in another tensor."""
    rng, model = np.random.default_rng(0), empty_model()
    main = model.subgraphs[0]
    main.inputs = [tensor := add_tensor(model, main, shape=[1, 64])]
    for width in (64, 4):
        scales = add_tensor(model, main, rng.uniform(0.01, 0.05, (width, 2)).astype(np.float16))
        blocks = made(schema.BlockwiseQuantizationT, scales=scales, zeroPoints=-1, blockSize=32)
        kind = schema.QuantizationDetails.BlockwiseQuantization
        quantization = made(schema.QuantizationParametersT, detailsType=kind, details=blocks)
        weights = add_tensor(model, main, rng.integers(256, size=width * 32, dtype=np.uint8), quantization=quantization)
        main.tensors[weights].shape, main.tensors[weights].type = [width, 64], schema.TensorType.INT4
        inputs, tensor = [tensor, weights, -1], add_tensor(model, main, shape=[1, width])
        main.operators.append(new_op(model, "FULLY_CONNECTED", inputs, [tensor], schema.FullyConnectedOptionsT(), 12))
    main.outputs = [tensor]
    return pack(model)


def run(content, x):
    runner = open_runner(content)
    runner.input.array[...] = x
    runner.invoke()
    return runner.outputs[0].array.copy()


def test_stages_of_a_blockwise_model_give_its_output(cli, tmp_path):
    content, x = blockwise_int4(), np.random.default_rng(0).normal(size=(1, 64))
    graph = analyse(content).graph
    first, second = graph.stages(graph.cuts)
    for stage in map(unpack, (first, second)):  # a wrong index would crash the process, so look before running
        tensors = stage.subgraphs[0].tensors
        (blocks,) = [tensor.quantization.details for tensor in tensors if tensor.quantization]
        assert tensors[blocks.scales].type == schema.TensorType.FLOAT16
    np.testing.assert_allclose(run(second, run(first, x)), run(content, x), rtol=1e-5)
    (tmp_path / "int4.tflite").write_bytes(content)
    assert json.loads(cli("inspect", tmp_path / "int4.tflite", "--json")[1])["classes"] == 4


@pytest.mark.parametrize(
    ("member", "text"),
    [
        ("metadata.json", json.dumps({"author": "Ultralytics", "task": "classify", "names": NAMES}, indent=2)),
        ("temp_meta.txt", str({"author": "Ultralytics", "imgsz": [28, 28], "names": NAMES})),
        ("meta.txt", str({"stride": 32, "names": list(NAMES.values())})),
        ("labelmap.txt", "\n".join(NAMES.values())),
    ],
)
def test_names_that_an_exporter_appends_are_read(tmp_path, member, text):
    file = io.BytesIO(_demo.MODEL.read_bytes())
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(member, text)
    (tmp_path / "best.tflite").write_bytes(file.getvalue())
    source = open_model(tmp_path / "best.tflite")
    assert parse_labels(source.names[0].value, member, 10) == list(NAMES.values())
    assert bool(source.stated.normalisation) == ("Ultralytics" in text)


def structure_of(content):
    """The positions of the bytes that are neither weights nor names."""
    model, kept = unpack(content), np.ones(len(content), bool)
    start = np.frombuffer(content, np.uint8).ctypes.data
    for buffer in model.buffers:
        if buffer.data is not None and len(buffer.data) > 32:
            kept[buffer.data.ctypes.data - start :][: len(buffer.data)] = False
    for tensor in model.subgraphs[0].tensors:
        kept[content.find(tensor.name) :][: len(tensor.name)] = False
    return np.flatnonzero(kept)


@pytest.mark.parametrize("seed", range(6))
def test_a_model_with_one_wrong_byte_runs_or_is_refused(seed, tmp_path):
    rng, whole, outcomes = np.random.default_rng(seed), blockwise_int4() if seed % 2 else _demo.MODEL.read_bytes(), []
    for position in rng.choice(structure_of(whole), 6):
        content = bytearray(whole)
        content[position] ^= rng.choice([1, 4, 128, 255])
        (tmp_path / "model.tflite").write_bytes(content)
        try:
            graph = analyse(open_model(tmp_path / "model.tflite").content).graph
            outcomes.append(len([open_runner(stage) for stage in graph.stages(graph.cuts)]))
        except EdgePadError as error:
            outcomes.append(str(error))
    assert all(outcomes)


def test_a_model_that_crashes_the_interpreter_is_refused():
    model = unpack(blockwise_int4())
    weights = next(tensor for tensor in model.subgraphs[0].tensors if tensor.quantization)
    weights.quantization.details.scales = 0  # the input, which holds no data when the weights are prepared
    with pytest.raises(EdgePadError, match=r"damaged model file: it crashes the interpreter"):
        integrity.check_integrity(pack(model), "model.tflite")


def mean_colour(path, outputs, free=False):
    """Three logits that are the picture's mean colour, their softmax, and the best class's number."""
    model = empty_model()
    main, side = model.subgraphs[0], 1 if free else 16
    main.inputs = [add_tensor(model, main, shape=[1, side, side, 3], shapeSignature=[-1, -1, -1, 3] if free else None)]
    made_by = {name: add_tensor(model, main, shape=[1, 3]) for name in ("mean", "logits", "softmax")}
    made_by["label"] = add_tensor(model, main, shape=[1], type=schema.TensorType.INT32)
    axes, axis, weights = (add_tensor(model, main, x) for x in (np.int32([1, 2]), np.int32([1]), np.eye(3, dtype="f4")))
    for op, inputs, name, options in [
        ("MEAN", [main.inputs[0], axes], "mean", schema.ReducerOptionsT()),
        ("FULLY_CONNECTED", [made_by["mean"], weights, -1], "logits", schema.FullyConnectedOptionsT()),
        ("SOFTMAX", [made_by["logits"]], "softmax", made(schema.SoftmaxOptionsT, beta=1.0)),
        ("ARG_MAX", [made_by["softmax"], axis], "label", made(schema.ArgMaxOptionsT, outputType=2)),
    ]:
        main.operators.append(new_op(model, op, inputs, [made_by[name]], options))
    main.outputs = [made_by[name] for name in outputs]
    path.write_bytes(pack(model))
    return path


@pytest.mark.parametrize(
    ("outputs", "size"), [(("label", "softmax"), None), (("mean", "softmax"), None), (("softmax",), (24, 16))]
)
def test_the_scores_are_found_among_outputs_and_a_free_size_is_fixed(tmp_path, outputs, size):
    convert(mean_colour(tmp_path / "m.tflite", outputs, bool(size)), output=tmp_path / "m.pad", std=255, size=size)
    answer = edge_pad.load(tmp_path / "m.pad").predict(np.full((40, 40, 3), (0, 255, 0), np.uint8))
    np.testing.assert_allclose(answer.output, np.array([1, np.e, 1]) / (2 + np.e), atol=1e-5)
