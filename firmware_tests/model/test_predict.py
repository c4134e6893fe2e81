import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._base import binomial_cdf
from edge_pad._engine import backend, plain_interpreter
from edge_pad._format import read_bundle


def test_a_bundle_made_on_x86_keeps_its_bound_here(model, fashion, fixtures):
    stored = json.loads((fixtures / "v1-answers.json").read_text())
    said = [model.predict(x) for x in fashion[0]]
    whole = [
        p.index if p.exit is None else model.predict(x, early_exit=False).index
        for p, x in zip(said, fashion[0], strict=True)
    ]
    changed = sum(p.index != index for p, index in zip(said, whole, strict=True))
    assert binomial_cdf(changed - 1, len(said), 0.02) < 0.95
    assert np.mean([p.exit is not None for p in said]) > 0.5
    assert np.mean(np.array(whole) == stored["whole"]) >= 0.998
    assert np.mean(np.array([p.index for p in said]) == stored["early"]) >= 0.99
    assert 0.02 < np.mean([p.unknown for p in said]) < 0.09
    right = np.array([p.index for p in said]) == fashion[1]
    assert np.mean([p.confidence for p in said]) == pytest.approx(right.mean(), abs=0.03)


def test_fallback_gives_the_whole_models_own_output(model, bundle, fashion):
    whole, fallbacks = plain_interpreter(read_bundle(bundle).whole_model()), 0
    for x in fashion[0][:60]:
        expected, said = whole(x[None].astype("f4"))[0], model.predict(x)
        np.testing.assert_array_equal(model.predict(x, early_exit=False).output, expected)
        if said.exit is None:
            fallbacks += 1
            np.testing.assert_array_equal(said.output, expected)
    assert fallbacks


def test_every_form_of_one_picture_gives_one_answer(model, fashion, tmp_path):
    x = fashion[0][3]
    grey, colour = x[..., 0], x.repeat(3, 2)
    Image.fromarray(grey).save(tmp_path / "a.PNG")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "sideways.png", exif=exif)
    np.save(tmp_path / "a.npy", x)
    forms = [
        grey, x[None], x.astype(float), x.astype("f4"), x.astype(">i4"), x.tolist(), np.asfortranarray(x), colour,
        np.dstack([colour, x * 0]), Image.fromarray(colour), Image.fromarray(grey).convert("P"), tmp_path / "a.PNG",
        str(tmp_path / "a.npy"), tmp_path / "deep.png", tmp_path / "sideways.png",
        Image.open(tmp_path / "sideways.png"),
    ]  # fmt: skip
    expected = model.predict(x).output
    for form in forms:
        np.testing.assert_allclose(model.predict(form).output, expected, atol=1e-6)


def test_bgr_arrays_are_read_as_bgr(model, bundle, fashion):
    x = fashion[0][3]
    rgb = np.dstack([x, x // 2, x // 9])
    said = edge_pad.load(bundle, channel_order="bgr").predict(np.dstack([rgb[..., ::-1], x]))
    np.testing.assert_array_equal(said.output, model.predict(rgb).output)
    assert not np.array_equal(said.output, model.predict(rgb[..., ::-1]).output)


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (np.zeros((28, 27, 1), "f4"), "shape"),
        (np.zeros((5, 28, 28, 1), "u1"), "shape"),
        (np.zeros((0, 0), "u1"), "shape"),
        (np.zeros(784, "u1"), "shape"),
        (np.full((28, 28, 1), np.nan, "f4"), "NaN"),
        (np.full((28, 28, 1), 1e300), "NaN or infinity"),
        ("no-such.png", "does not exist"),
        (None, "array of numbers"),
        ([[1, 2], [3]], "regular array"),
    ],
)
def test_a_bad_sample_is_refused_and_the_model_still_works(model, fashion, sample, message):
    before = model.predict(fashion[0][0]).output
    with pytest.raises(EdgePadError, match=message):
        model.predict(sample)
    np.testing.assert_array_equal(model.predict(fashion[0][0]).output, before)


@pytest.mark.parametrize(
    "option",
    [{"threads": 0}, {"budget": 2}, {"false_alarms": 0}, {"unknown_rule": "s4"}, {"audit": -1}, {"channel_order": "x"},
     {"target_accuracy": 0.99999}, {"delegate": "libno-such-delegate.so"}],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # the interpreter's own Delegate.__del__
def test_a_bad_option_is_refused(bundle, option):
    with pytest.raises(EdgePadError):
        edge_pad.load(bundle, **option)


def test_threads_sharing_a_model_get_right_answers(bundle, fashion):
    model = edge_pad.load(bundle, threads=2)
    expected = [model.predict(x).output for x in fashion[0][:40]]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: model.predict(x).output, list(fashion[0][:40]) * 3))
    np.testing.assert_array_equal(found, expected * 3)


def test_a_delegate_is_made_for_every_stage(bundle, model, fashion, delegate_library):
    made = []

    def make():
        made.append(backend().load_delegate(str(delegate_library)))
        return made[-1]

    delegated = edge_pad.load(bundle, delegate=make)
    assert len(made) == len(delegated.plan.early.route) > 1
    for other in (delegated, edge_pad.load(bundle, delegate=delegate_library)):
        np.testing.assert_array_equal(other.predict(fashion[0][0]).output, model.predict(fashion[0][0]).output)


@pytest.mark.native
def test_a_larger_budget_lets_more_inputs_leave(bundle, fashion):
    shares = []
    for budget in (0.001, 0.005, 0.05):
        model = edge_pad.load(bundle, budget=budget)
        shares.append(np.mean([model.predict(x).exit is not None for x in fashion[0][:80]]))
    assert 0 == shares[0] < shares[1] < shares[2]


def test_top_starts_with_the_answer_and_falls(model, fashion):
    for x in fashion[0][:20]:
        said = model.predict(x)
        labels, chances = zip(*said.top(99), strict=True)
        assert (labels[0], chances[0]) == (said.label, said.confidence)
        assert sorted(labels) == sorted(model.labels)
        assert list(chances) == sorted(chances, reverse=True)
        assert sum(chances) <= 1.0001
