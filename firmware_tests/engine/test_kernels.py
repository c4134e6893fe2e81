"""Each kernel, and its NumPy twin, against formulas written out here in float64."""

import numpy as np
import pytest

from edge_pad._base import COMPILED
from edge_pad._engine import (
    Port,
    bind_input,
    bind_output,
    bind_pooling,
    feed,
    heads,
    novelty,
    pooling,
    scores,
    spot_positions,
)
from edge_pad._engine.novelty import bind_distance, bind_spots
from edge_pad._engine.scores import SCORES
from edge_pad._format import Input, Pooling, as_stored
from edge_pad._learn import variational
from edge_pad._learn.variational import VariationalNet

TWINS = [
    (pooling, "_pool"), (feed, "_fill"), (feed, "_shift"),
    (heads, "_read"), (novelty, "_distance"), (novelty, "_check"),
    (scores, "_kl"), (scores, "_z"), (variational, "_downdate"),
]  # fmt: skip


@pytest.fixture(params=["numba", "numpy"] if COMPILED else ["numpy"], autouse=True)
def implementation(request, monkeypatch):
    if request.param == "numpy":
        for module, name in TWINS:
            monkeypatch.setattr(module, name, getattr(module, f"{name}_numpy"))


@pytest.mark.parametrize("seed", range(12))
def test_pooling_gives_window_means_of_the_real_values(seed):
    rng = np.random.default_rng(seed)
    height, width, channels = rng.integers(1, 12, 3)
    rows, columns = rng.integers(1, height + 1), rng.integers(1, width + 1)
    dtype, scale, zero = [("f4", 1.0, 0.0), ("i1", 0.07, -9.0), ("u1", 0.3, 120.0)][seed % 3]
    tensor = rng.integers(0, 256, (1, height, width, channels)).astype("u1").view("i1").astype(dtype)
    pool, features = bind_pooling(Port(tensor, scale, zero), Pooling(int(rows), int(columns), seed % 2 == 0))
    pool()
    real, down, across = (tensor[0].astype(float) - zero) * scale, height // rows, width // columns
    expected = []
    for r, c in np.ndindex(rows, columns):
        window = real[r * down : height - (rows - 1 - r) * down, c * across : width - (columns - 1 - c) * across]
        expected += [window.mean((0, 1)), np.abs(window).mean((0, 1))][: 2 - seed % 2]
    np.testing.assert_allclose(features, np.concatenate(expected), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("dtype", "scale", "zero"), [("f4", 1.0, 0.0), ("i1", 0.0137, -3.0), ("u1", 1 / 127, 128.0)])
@pytest.mark.parametrize("raw_type", ["u1", "f4"])
def test_input_is_normalised_quantized_and_clipped(dtype, scale, zero, raw_type):
    raw = np.random.default_rng(4).integers(0, 256, (5, 7, 3)).astype(raw_type)
    spec, port = (
        Input((5, 7, 3), (125.3, 122.9, 113.8), (63.0, 62.1, 66.7)),
        Port(np.zeros((1, 5, 7, 3), dtype), scale, zero),
    )
    assert bind_input(spec, port)(raw.ravel())
    expected = (raw - np.array(spec.mean)) / spec.std
    if dtype != "f4":
        expected = np.clip(np.rint(expected / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_allclose(port.array[0], expected, atol=1e-6)


@pytest.mark.parametrize(("dtype", "zero"), [("i1", -128.0), ("u1", 0.0)])
def test_pixels_fill_an_8_bit_input_whatever_their_type(dtype, zero):
    port = Port(np.zeros((1, 16, 16, 1), dtype), 1 / 255, zero)
    for raw_type in ("u1", "f4"):
        port.array[:] = 0
        assert bind_input(Input((16, 16, 1), std=(255.0,)), port)(np.arange(256).astype(raw_type))
        np.testing.assert_array_equal(port.array.ravel(), np.arange(256) + zero)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_input_reports_values_that_are_not_finite(dtype, bad):
    raw = np.zeros(40, "f4")
    raw[37] = bad
    assert not bind_input(Input((40,)), Port(np.zeros((1, 40), dtype)))(raw)


@pytest.mark.parametrize(
    ("values", "probabilities", "expected"),
    [
        ([0.2, 0.7, 0.1], True, (1, np.log(3.5))),
        ([3.0, -1.0, 2.5], False, (0, 0.5)),
        ([0.8], True, (1, np.log(4))),
        ([-2.0], False, (0, 2.0)),
        ([0.5, 0.5], True, (0, 0.0)),
    ],
)
def test_output_gives_the_answer_and_its_lead(values, probabilities, expected):
    read, _ = bind_output(Port(np.array([values], "f4")), probabilities)
    assert read() == pytest.approx(expected, abs=1e-5)


def test_output_with_nan_has_no_lead():
    assert np.isnan(bind_output(Port(np.array([[0.9, 0.1, np.nan]], "f4")), True)[0]()[1])


def test_frozen_updates_are_bayesian_linear_regression():
    rng = np.random.default_rng(5)
    x, rows = rng.normal(size=(30, 6)).astype("f4"), rng.integers(0, 2, 30)
    net = VariationalNet.prior(6, [])
    net.add_class(), net.add_class()
    for sample, row in zip(x, rows, strict=True):
        net.update(sample, row)
    design = np.column_stack([x, np.full(30, 0.3)])
    covariance = np.linalg.inv(np.eye(7) / 0.15 + 10 * design.T @ design)
    np.testing.assert_allclose(net.output.covariance, covariance, atol=1e-5)
    np.testing.assert_allclose(net.output.weights, 10 * np.eye(2)[rows].T @ design @ covariance, atol=1e-4)


@pytest.mark.parametrize("name", ["kl", "z", "ridge", "network"])
@pytest.mark.parametrize("seed", range(3))
def test_each_scores_kernel_gives_what_its_formula_for_batches_does(name, seed):
    rng, score = np.random.default_rng(seed), SCORES[name]
    width, classes = map(int, rng.integers(2, 40, 2))
    shapes = score.shapes({"hidden/bias": np.zeros(9)}, width, classes)
    tables = {key: rng.uniform(0.1, 1, shape).astype("f4") for key, shape in shapes.items()}
    features, out = rng.normal(0.5, 1, width).astype("f4"), np.zeros(classes, "f4")
    best, certainty = score.bound_to(tables, features, out)()
    (expected,) = score.apply(tables, features[None])
    np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-4)
    assert (best, certainty) == (expected.argmax(), pytest.approx(score.certainty(expected), abs=1e-3))


def test_the_distance_is_the_log_of_a_whitened_one():
    rng = np.random.default_rng(2)
    tables = {"centre": rng.normal(0, 0.3, (4, 10)), "scale": rng.uniform(1, 3, 10), "basis": 0.8 * np.eye(10)[:5]}
    x = rng.random(20)
    unit = x[:10] + x[10:]
    white = (unit / np.linalg.norm(unit) - tables["centre"][1]) * tables["scale"]
    expected = np.log(white @ (np.eye(10) - tables["basis"].T @ tables["basis"]) @ white)
    assert bind_distance(as_stored(tables), x.astype("f4"), 10, 3)(1) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_the_spot_check_is_the_log_of_a_sum_of_squares(dtype):
    spec, raw = Input((20, 30, 1)), np.random.default_rng(3).integers(0, 256, 600)
    tables = {"mean": np.full(128, 100, "f4"), "scale": np.full(128, 0.25, "f4")}
    expected = np.log(np.sum(((raw[spot_positions(spec)] - 100) / 4) ** 2))
    assert bind_spots(tables, spec)(raw.astype(dtype)) == pytest.approx(expected, abs=1e-4)
