"""Finding what a model expects, on toy models whose expectations are known."""

import logging

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import plain_interpreter
from edge_pad_converter import convert
from edge_pad_converter._graph import empty_model, made, pack, unpack
from edge_pad_converter._graph.tflite.flatbuffer import add_tensor, new_op
from edge_pad_converter._model_files import Fact, ModelFile, Stated
from edge_pad_converter._prepare import Options, own_holdout, prepare, prepare_without_samples

CLASSES = 12
RNG = np.random.default_rng(0)
Y = np.arange(240) % CLASSES
# The classes differ in brightness and contrast as well as in pattern, so that no wrong range gets them right.
LOOKS = RNG.uniform(0, 1, (CLASSES, 1, 1, 3)) * 150 + RNG.uniform(0, 25, (CLASSES, 8, 8, 3))
X = (LOOKS[Y] + RNG.uniform(0, 80, (len(Y), 8, 8, 3))).astype(np.uint8)
NUMERALS = [str(n) for n in range(CLASSES)]
WORDS = [f"{'aB'[n % 2]}{letter}" for n, letter in enumerate("mnopqrstuvwx")]
MEAN, STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
INPUTS = {
    "0 to 255": lambda x: x * 1.0,
    "0 to 1": lambda x: x / 255,
    "-1 to 1": lambda x: x / 127.5 - 1,
    "ImageNet": lambda x: (x - MEAN) / STD,
    "Caffe": lambda x: x[..., ::-1] - np.array([103.939, 116.779, 123.68]),
    "0 to 1, BGR": lambda x: x[..., ::-1] / 255,
    "channels first": lambda x: np.moveaxis((x - MEAN) / STD, -1, -3),
}


def nearest_mean(inputs, outputs=Y, last="SOFTMAX"):
    """A .tflite that gives each input the output whose mean is nearest."""
    flat = inputs.reshape(len(inputs), -1)
    means = np.array([flat[outputs == n].mean(0) for n in range(CLASSES)])
    scale = 2 / flat.var() / flat.shape[1] ** 0.5
    model = empty_model()
    main = model.subgraphs[0]
    main.inputs = [tensor := add_tensor(model, main, shape=[1, *inputs.shape[1:]])]
    for weights, bias in ((means * scale, -np.square(means).sum(1) * scale / 2), (np.eye(CLASSES), np.zeros(CLASSES))):
        constants = [add_tensor(model, main, values.astype(np.float32)) for values in (weights, bias)]
        op_inputs, tensor = [tensor, *constants], add_tensor(model, main, shape=[1, CLASSES])
        main.operators.append(new_op(model, "FULLY_CONNECTED", op_inputs, [tensor], schema.FullyConnectedOptionsT()))
    main.outputs = [add_tensor(model, main, shape=[1, CLASSES])]
    options = made(schema.SoftmaxOptionsT, beta=1.0) if last == "SOFTMAX" else None
    main.operators.append(new_op(model, last, [tensor], main.outputs, options))
    return pack(model)


def prepared(content, data, holdout=None, **options):
    return prepare(ModelFile("toy", content), data, holdout, Options(**options))


def converted(tmp_path, content, data, **options):
    (tmp_path / "toy.tflite").write_bytes(content)
    convert(tmp_path / "toy.tflite", data, tmp_path / "toy.pad", effort="quick", **options)
    return edge_pad.load(tmp_path / "toy.pad")


def save_folders(folder, pictures, names, suffix="png"):
    for number, (picture, y) in enumerate(zip(pictures, Y, strict=False)):
        (folder / names[y]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / names[y] / f"{number}.{suffix}")
    return folder


def model_input(problem, sample):
    from edge_pad._input import raw_reader
    from edge_pad._measure import ready_tensors

    raw = raw_reader(problem.input)(sample).reshape(problem.input.shape)
    return ready_tensors(problem.model.graph.content, problem.input, [raw])[0][0]


@pytest.mark.parametrize("expects", INPUTS)
@pytest.mark.parametrize(
    ("names", "order"),
    [
        (NUMERALS, sorted(NUMERALS)),
        (NUMERALS, NUMERALS),
        (WORDS, sorted(WORDS, key=str.lower)),
        (WORDS, WORDS[5:] + WORDS[4::-1]),
    ],
    ids=["as text", "as numbers", "without case", "any"],
)
def test_range_channel_order_and_class_order_are_found_together(expects, names, order):
    outputs = np.array([order.index(names[y]) for y in Y])
    pictures = [(Image.fromarray(x), names[y]) for x, y in zip(X, Y, strict=True)]
    problem, held_out = prepared(nearest_mean(INPUTS[expects](X), outputs), pictures)
    assert problem.labels == order
    np.testing.assert_allclose(model_input(problem, X[0]), INPUTS[expects](X[0]), atol=1e-4)
    assert problem.fitting.classes.tolist() == held_out.classes.tolist() == outputs.tolist()


def test_stated_names_in_the_wrong_order_are_refused():
    stated = [WORDS[1], WORDS[0], *WORDS[:1:-1]]
    with pytest.raises(EdgePadError, match=f"seems wrong: by the model's answers it is {str(WORDS)[1:-1]}"):
        prepared(nearest_mean(X / 255), (X, np.array(WORDS)[Y]), labels=stated)


def test_wrong_names_are_refused_even_where_the_samples_cover_few_classes():
    few = np.flatnonzero(Y < 2)[:20]
    with pytest.raises(EdgePadError, match=r"gets 0% .* Check the order of the names"):
        prepared(nearest_mean(X / 255), (X[few], np.array(WORDS)[Y[few]]), labels=WORDS[::-1], std=255)


def test_the_model_order_is_obeyed_without_labels_and_never_swapped():
    assert prepared(nearest_mean(X / 255), X, model_order="bgr", std=255)[0].input.bgr
    assert not prepared(nearest_mean(X[..., ::-1] / 255), (X, Y), model_order="rgb", std=255)[0].input.bgr


def test_arrays_that_do_better_reversed_may_be_the_ones_in_bgr():
    with pytest.raises(EdgePadError, match=r"--model-order bgr.*x\[\.\.\., ::-1\]"):
        prepared(nearest_mean(X[..., ::-1] / 255), (X, Y), std=255)
    assert prepared(nearest_mean(INPUTS["Caffe"](X)), (X, Y))[0].input.bgr


@pytest.mark.parametrize("scaling", [name for name in INPUTS if name != "0 to 1, BGR"])
@pytest.mark.parametrize("labelled", [False, True])
def test_after_prepared_arrays_a_picture_is_prepared_in_the_same_way(scaling, labelled):
    x = INPUTS[scaling](X)
    stated = {"std": 1} if (scaling, labelled) == ("0 to 255", False) else {}  # such floats may be unprepared too
    problem, _ = prepared(nearest_mean(x), (x, Y) if labelled else x, **stated)
    for sample in (Image.fromarray(X[0]), X[0], x[0]):
        np.testing.assert_allclose(model_input(problem, sample), x[0], atol=1e-4)


def test_the_usual_notebook_call_gives_a_bundle_that_takes_a_png(tmp_path):
    content = nearest_mean(X / 255)
    model = converted(tmp_path, content, (X / 255, Y))
    Image.fromarray(X[5]).save(tmp_path / "a.png")
    expected = np.ravel(plain_interpreter(content)(np.float32(X[5:6] / 255)))
    for sample in (tmp_path / "a.png", (tmp_path / "a.png").read_bytes(), X[5], X[5] / 255):
        np.testing.assert_allclose(model.predict(sample, early_exit=False).output, expected, atol=1e-4)
    assert np.mean([model.predict(picture).unknown for picture in X]) < 0.2


def test_held_out_floats_in_other_units_are_refused():
    with pytest.raises(EdgePadError, match="Scale both in the same way"):
        prepared(nearest_mean(X / 255), X[:120], X[120:] / 255, std=255)


def test_a_channels_first_model_takes_photos_and_a_mean_for_each_colour(tmp_path):
    content, photos = nearest_mean(INPUTS["channels first"](X)), save_folders(tmp_path / "photos", X, NUMERALS)
    model = converted(tmp_path, content, photos, mean=MEAN, std=STD)
    expected = np.ravel(plain_interpreter(content)(np.float32(INPUTS["channels first"](X[3:4]))))
    for sample in (photos / "3" / "3.png", X[3], X[3].transpose(2, 0, 1)):
        np.testing.assert_allclose(model.predict(sample, early_exit=False).output, expected, atol=1e-4)


@pytest.mark.parametrize("divisor", [4095, 65535])
@pytest.mark.parametrize("form", ["png", "tif", "array"])
def test_twelve_bit_counts_reach_the_model_whole(tmp_path, form, divisor):
    counts = X[..., 0].astype(np.uint16) * 16 + 7
    stored = np.float32(counts / divisor) if form == "tif" else counts
    data = (counts, Y) if form == "array" else save_folders(tmp_path, stored, NUMERALS, form)
    problem, _ = prepared(nearest_mean(counts[..., None] / divisor), data, labels=NUMERALS)
    np.testing.assert_allclose(model_input(problem, Image.fromarray(stored[0]))[..., 0], counts[0] / divisor, rtol=1e-5)


@pytest.mark.parametrize("std", [255, 65535])
def test_a_stated_range_may_be_meant_for_pixels_or_for_sixteen_bits(tmp_path, std):
    counts = X[..., 0].astype(np.uint16) * 257
    problem, _ = prepared(
        nearest_mean(X[..., :1] / 255), save_folders(tmp_path, counts, NUMERALS), labels=NUMERALS, std=std
    )
    np.testing.assert_allclose(model_input(problem, Image.fromarray(counts[0])), X[0, ..., :1] / 255, rtol=1e-5)


def test_without_labels_metadata_is_read_as_meant_for_pixels():
    counts = X[..., :1].astype(np.uint16) * 257
    source = ModelFile("toy", nearest_mean(X[..., :1] / 255), stated=Stated(Fact(((0.0,), (255.0,)), "a file")))
    problem, _ = prepare(source, counts, None, Options(labels=NUMERALS))
    np.testing.assert_allclose(model_input(problem, counts[0]), X[0, ..., :1] / 255, rtol=1e-5)


def test_a_folder_of_splits_is_fitted_on_train_and_certified_on_val(tmp_path):
    for name, start in (("train", 0), ("val", 120), ("test", 180)):
        save_folders(tmp_path / name, X[start : start + (60 if start else 120)], NUMERALS)
    problem, held_out = prepared(nearest_mean(X / 255), tmp_path, own_holdout(tmp_path))
    assert (len(problem.fitting), len(held_out)) == (120, 60)
    assert str(tmp_path / "val") in held_out.samples.name(0)


def test_a_labels_file_beside_the_model_is_used_if_it_fits(tmp_path, caplog):
    from edge_pad_converter._model_files import open_model

    (tmp_path / "toy.tflite").write_bytes(nearest_mean(X / 255))
    (tmp_path / "toy_labels.txt").write_text("too\nfew")
    (tmp_path / "Labels.txt").write_text("\n".join(WORDS))
    caplog.set_level(logging.INFO)
    source = open_model(tmp_path / "toy.tflite")
    assert prepare(source, (X, Y), None, Options())[0].labels == WORDS
    assert "toy_labels.txt names 2 classes" in caplog.text
    others = [f"other {n:02}" for n in range(CLASSES)]
    assert prepare(source, (X, np.array(others)[Y]), None, Options())[0].labels == others


def test_without_samples_a_float_models_range_must_be_known():
    source = ModelFile("toy", nearest_mean(INPUTS["channels first"](X)))
    with pytest.raises(EdgePadError, match=r"pixel range must be given"):
        prepare_without_samples(source, Options())
    made = prepare_without_samples(source, Options(std=255, model_order="bgr"))
    assert (made.labels, made.input.shape, made.input.channels_first, made.input.bgr) == (
        NUMERALS,
        (8, 8, 3),
        True,
        True,
    )


def test_a_sigmoid_for_each_label_is_noticed():
    assert [
        prepared(nearest_mean(X / 255, last=op), X, std=255)[0].model.sigmoids for op in ("LOGISTIC", "SOFTMAX")
    ] == [
        True,
        False,
    ]


@pytest.mark.parametrize(("side", "value"), [(0, 1e20), (1, -9999)])
def test_one_wild_row_changes_nothing_else(side, value, caplog):
    x = np.float32(X / 255)
    x[120 * side + 7, 2, 3, 1] = value
    problem, held_out = prepared(nearest_mean(X / 255), (x[:120], Y[:120]), (x[120:], Y[120:]))
    kept = [set(part.positions.tolist()) for part in (problem.fitting, held_out)]
    assert (kept[side], kept[1 - side]) == (set(range(120)) - {7}, set(range(120)))
    assert problem.input.pixels.std == (255.0,)
    assert f"data[7] holds {value:g}" in caplog.text


def test_unlabelled_pictures_show_no_range():
    with pytest.raises(EdgePadError, match="pixel range must be given"):
        prepared(nearest_mean(X / 255), X)


def test_samples_of_one_class_show_no_range():
    with pytest.raises(EdgePadError, match=r"show too little\. Give the pixel range"):
        prepared(nearest_mean(X / 255), (X[Y == 3], Y[Y == 3]))


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize(
    ("mean", "std", "meant"),
    [
        (MEAN / 255, STD / 255, "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"),
        (0.5, 0.5, "--mean 127.5 --std 127.5"),
        (-1, 127.5, "--mean 127.5 --std 127.5"),
        (127.5, 1 / 127.5, "--mean 127.5 --std 127.5"),
        (0.5, 255, "--mean 127.5 --std 255"),
        (None, 1 / 255, "--mean 0 --std 255"),
    ],
)
def test_absurd_statistics_are_refused_with_those_that_were_meant(mean, std, meant, labelled):
    with pytest.raises(EdgePadError, match=f"You probably mean {meant}"):
        prepared(nearest_mean(X / 127.5 - 1), (X, Y) if labelled else X, mean=mean, std=std)


def test_labelled_samples_can_show_that_absurd_statistics_are_right():
    assert prepared(nearest_mean(X * 2.0 - 1), (X, Y), mean=0.5, std=0.5)[0].input.std == (0.5,)


def test_statistics_for_prepared_arrays_are_in_their_units():
    problem, _ = prepared(nearest_mean(INPUTS["ImageNet"](X)), X / 255, mean=MEAN / 255, std=STD / 255)
    np.testing.assert_allclose(model_input(problem, X[0]), INPUTS["ImageNet"](X[0]), atol=1e-4)


def test_labelled_samples_overrule_a_file_but_only_refuse_a_flag():
    content = nearest_mean(X / 127.5 - 1)
    with pytest.raises(EdgePadError, match=r"speak against --mean 0 --std 255\. With --mean 127\.5 --std 127\.5"):
        prepared(content, (X, Y), std=255)
    problem, _ = prepare(
        ModelFile("toy", content, stated=Stated(Fact(((0,), (255,)), "a file"))), (X, Y), None, Options()
    )
    assert (problem.input.mean, "in place of" in problem.origins["pixel range"]) == ((127.5,), True)


def eight_bit(inputs):
    """With an int8 input that spans these values, as calibration on them makes it."""
    model, scale = unpack(nearest_mean(inputs)), np.ptp(inputs) / 255
    main = model.subgraphs[0]
    steps = made(schema.QuantizationParametersT, scale=[scale], zeroPoint=[round(-128 - inputs.min() / scale)])
    source = add_tensor(model, main, shape=[1, 8, 8, 3], type=schema.TensorType.INT8, quantization=steps)
    main.operators.insert(0, new_op(model, "DEQUANTIZE", [source], main.inputs, None))
    main.inputs = [source]
    return ModelFile("toy", pack(model))


@pytest.mark.parametrize(
    ("expects", "white"), [("0 to 255", 255), ("0 to 1", 220), ("-1 to 1", 255), ("ImageNet", 255), ("Caffe", 255)]
)
def test_an_eight_bit_input_shows_its_range(expects, white):
    pictures = np.minimum(X, white)
    pictures[0, 0, :2] = [[0], [white]]
    source = eight_bit(INPUTS[expects](pictures))
    spec = prepare_without_samples(source, Options()).input
    found = (X[0][..., :: -1 if spec.bgr else 1] - np.array(spec.mean)) / spec.std
    np.testing.assert_allclose(found, INPUTS[expects](X[0]), atol=0.01 * np.ptp(found) + 0.01)
    with pytest.raises(EdgePadError, match="8-bit input holds"):
        prepare_without_samples(source, Options(std=1 if np.ptp(found) < 10 else 255))


@pytest.mark.parametrize("seed", range(4))
def test_a_few_labelled_samples_give_the_right_range_or_none(seed):
    chosen = np.random.default_rng(seed).permutation(len(X))[: 6 + 3 * seed]
    try:
        found = model_input(prepared(nearest_mean(INPUTS["ImageNet"](X)), (X[chosen], Y[chosen]))[0], X[0])
    except EdgePadError as error:
        found = INPUTS["ImageNet"](X[0]) if "more samples" in str(error) else None
    np.testing.assert_allclose(found, INPUTS["ImageNet"](X[0]), atol=0.5)


def test_a_slow_model_is_tried_on_few_samples(monkeypatch):
    from edge_pad_converter._prepare import guesses

    runs, real = [], guesses.as_logits
    monkeypatch.setattr(guesses, "as_logits", lambda *arguments: runs.append(1) or real(*arguments))
    monkeypatch.setattr(guesses, "_CHEAP_WORK", 0)
    problem, _ = prepared(nearest_mean(INPUTS["ImageNet"](X)), (X, Y), (X[:9], Y[:9]))
    np.testing.assert_allclose(model_input(problem, X[0]), INPUTS["ImageNet"](X[0]), atol=1e-4)
    assert len(runs) < 450
