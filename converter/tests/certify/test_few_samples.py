"""Too few samples, no labels, a video, and models that exits cannot serve."""

import numpy as np
import pytest

import edge_pad
from edge_pad._datasets import open_samples
from edge_pad._format import Input, read_bundle
from edge_pad_converter import _demo, convert
from edge_pad_converter._prepare import Subset
from edge_pad_converter._prepare.split import own_split


def test_too_few_samples_keep_the_exits_for_streams_alone_and_say_what_would_work(convert_demo, val, unseen):
    path, summary = convert_demo(holdout=tuple(part[:80] for part in val))
    assert "at least 149 held-out samples, and there are 80" in summary["no_exits_because"]
    assert "--max-disagreement 0.04" in summary["no_exits_because"]
    model = edge_pad.load(path)
    assert model.exits == ()
    assert {model.predict(x).exit for x in unseen[0][:50]} == {None}
    stream = model.stream(seed=0)
    assert "block2" in {stream.predict(x).exit for x in unseen[0]}


def test_copies_in_the_holdout_certify_nothing(convert_demo, val):
    _, summary = convert_demo(holdout=tuple(np.concatenate([part[:30]] * 5) for part in val))
    assert (summary["bound"]["samples"], summary["exits"]) == (30, [])


def test_copies_of_a_spoken_digit_that_the_exit_gets_wrong_count_in_full(shared, tmp_path):
    (tmp_path / "digits.tflite").write_bytes(read_bundle(shared / "released/844a09f/digits.pad").whole_model())
    x, y = np.load(shared / "data/digits/val.npz").values()

    def changed(x, y):
        data, options = shared / "data/digits/train.npz", {"at": "re_lu_3", "score": "whitened", "holdout": (x, y)}
        convert(tmp_path / "digits.tflite", data, tmp_path / "digits.pad", **options)
        model = edge_pad.load(tmp_path / "digits.pad")
        return np.array([model.predict(one).index != model.predict(one, early_exit=False).index for one in x])

    before = changed(x, y)
    assert before.any()
    which = np.append(np.arange(len(x)), np.full(175, before.argmax()))
    noise = np.random.default_rng(0).normal(0, 0.01, x[which].shape)
    assert changed((x[which] + noise).astype("f4"), y[which]).mean() <= 0.02


def test_without_labels_an_exit_is_no_surer_than_the_whole_model(convert_demo, train, val, unseen):
    path, summary = convert_demo(train[0][:1500], holdout=val[0][:800])
    assert any("without labels" in caveat for caveat in summary["caveats"])
    model = edge_pad.load(path)
    for pictures in (unseen[0][:400], 0.75 * unseen[0][:400].astype("f4"), np.roll(unseen[0][:400], 1, axis=1)):
        pairs = [(model.predict(x), model.predict(x, early_exit=False)) for x in pictures]
        early, whole = np.transpose([(ours.confidence, own.confidence) for ours, own in pairs if ours.exit])
        assert len(early) > 30
        assert early.mean() <= whole.mean()


def test_a_model_with_a_sigmoid_for_each_label_always_gives_its_own_output(keras, tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(32, "relu", name="first"), keras.layers.Dense(32, "relu")]
    model = keras.Sequential([keras.Input((20,)), *layers, keras.layers.Dense(4, "sigmoid")])
    x = np.random.default_rng(0).normal(size=(700, 20)).astype("f4")
    made = convert(model, x, tmp_path / "tags.pad", at="first", max_disagreement=0.3)
    assert "one sigmoid for each of several labels" in str(made)
    loaded = edge_pad.load(tmp_path / "tags.pad")
    np.testing.assert_allclose([loaded.predict(row).output for row in x[:50]], model(x[:50]), atol=1e-5)


def test_a_video_is_thinned_and_split_by_time(train, tmp_path):
    av = pytest.importorskip("av")
    with av.open(str(tmp_path / "clip.mkv"), "w") as file:
        video = file.add_stream("ffv1", rate=20, width=28, height=28, pix_fmt="gray")
        for number in range(1200):  # a minute, with a new picture in every frame
            file.mux(video.encode(av.VideoFrame.from_ndarray(train[0][number, ..., 0], "gray")))
        file.mux(video.encode())
    spec = Input((28, 28, 1), resize="squash")
    footage = open_samples(tmp_path / "clip.mkv", spec.shape)
    sides = own_split(Subset(footage, np.arange(len(footage)), None), spec, 149, 0)
    fitting, held_out = (np.sort(footage.times[side.positions[side.evidence.firsts]]) for side in sides)
    assert len(footage) == 300
    assert fitting[-1] + 1 <= held_out[0] < 40.1
    assert len(held_out) == len(set(held_out.astype(int))) >= 19
    summary = convert(_demo.MODEL, tmp_path / "clip.mkv", mean=0, at="block2", score="whitened").summary
    assert (summary["bound"]["samples"], summary["input"]["filter"]) == (len(held_out), "bilinear")
