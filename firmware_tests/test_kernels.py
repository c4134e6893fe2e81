"""Each kernel, and its NumPy twin, against formulas written out here in float64."""

import numpy as np
import pytest

from edge_pad import _jit, _novelty, _output, _pooling, _preprocess, _spots, _tables, _variational
from edge_pad._interpreter import Port
from edge_pad._manifest import Input, Pooling
from edge_pad._scores import _linear, all_scores, kl, learned, z
from edge_pad._scores._base import Examples

TWINS = [
    (_pooling, "_pool"), (_preprocess, "_fill"), (_preprocess, "_shift"),
    (_output, "_read"), (_novelty, "_distance"), (_spots, "_check"),
    (kl, "_score"), (z, "_score"), (_linear, "_score"), (learned, "_score"), (_variational, "_downdate"),
]  # fmt: skip


@pytest.fixture(params=["numba", "numpy"] if _jit.COMPILED else ["numpy"], autouse=True)
def implementation(request, monkeypatch):
    if request.param == "numpy":
        for module, name in TWINS:
            monkeypatch.setattr(module, name, getattr(module, f"{name}_numpy"))


def examples(rng, count=120, width=20, classes=3):
    rows = np.arange(count) % classes
    features = np.maximum(rng.normal(size=(classes, width))[rows] + rng.normal(size=(count, width)), 0)
    features[:, 0] = 0  # a dead unit, so a sigma of zero
    logits = (4 * np.eye(classes)[rows]).astype("f4")
    return Examples(features.astype("f4"), rows, rng.random(count) < 0.9, logits, np.ones(count, "f4"))


def scored(name, tables, features, classes=3):
    out = np.zeros(classes, "f4")
    return out, all_scores()[name].bound_to(_tables.as_stored(tables), features.astype("f4"), out)()


@pytest.mark.parametrize("seed", range(12))
def test_pooling_gives_window_means_of_the_real_values(seed):
    rng = np.random.default_rng(seed)
    height, width, channels = rng.integers(1, 12, 3)
    rows, columns = rng.integers(1, height + 1), rng.integers(1, width + 1)
    dtype, scale, zero = [("f4", 1.0, 0.0), ("i1", 0.07, -9.0), ("u1", 0.3, 120.0)][seed % 3]
    tensor = rng.integers(0, 256, (1, height, width, channels)).astype("u1").view("i1").astype(dtype)
    pool, features = _pooling.bind_pooling(Port(tensor, scale, zero), Pooling(int(rows), int(columns), seed % 2 == 0))
    pool()
    real, down, across = (tensor[0].astype(float) - zero) * scale, height // rows, width // columns
    expected = []
    for r, c in np.ndindex(rows, columns):
        window = real[r * down : height - (rows - 1 - r) * down, c * across : width - (columns - 1 - c) * across]
        expected += [window.mean((0, 1)), np.abs(window).mean((0, 1))][: 2 - seed % 2]
    np.testing.assert_allclose(features, np.concatenate(expected), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_kl_is_the_divergence_of_the_sample_from_each_class_mean(seed):
    rng = np.random.default_rng(seed)
    data, x = examples(rng), rng.normal(size=20)

    def distribution(values):
        floored = np.clip(values, 0, None) / np.clip(values, 0, None).sum() + kl.FLOOR / 20
        return floored / floored.sum()

    means = [data.features[(data.rows == c) & data.typical].astype(float).mean(0) for c in range(3)]
    expected = np.array(
        [sum(p * np.log(p / q) for p, q in zip(distribution(x), distribution(m), strict=True)) for m in means]
    )
    out, (best, certainty) = scored("kl", kl.fit(data), x)
    np.testing.assert_allclose(-out, expected, rtol=2e-3)
    assert (best, -certainty) == (expected.argmin(), pytest.approx(expected.min(), rel=2e-3))


@pytest.mark.parametrize("seed", range(4))
def test_z_is_the_mean_absolute_deviation_in_sigmas(seed):
    rng = np.random.default_rng(seed)
    data, x = examples(rng), rng.normal(size=20)
    groups = [data.features[(data.rows == c) & data.typical].astype(float) for c in range(3)]
    floor = z.FLOOR * np.mean([group.std(0) for group in groups])
    expected = np.array([np.mean(abs(x - group.mean(0)) / np.maximum(group.std(0), floor)) for group in groups])
    out, (best, certainty) = scored("z", z.fit(data), x)
    np.testing.assert_allclose(-out, expected, rtol=2e-3)
    assert (best, -certainty) == (expected.argmin(), pytest.approx(expected.min(), rel=2e-3))


def test_whitened_ranks_as_the_mahalanobis_distance_does():
    rng = np.random.default_rng(0)
    data = examples(rng, count=6000)
    means = np.array([data.features[(data.rows == c) & data.typical].astype(float).mean(0) for c in range(3)])
    inverse = np.linalg.pinv(np.cov((data.features - means[data.rows]).T))
    tables = all_scores()["whitened"].fit(data)
    for x in data.features[:20]:
        distances = np.array([(x - mean) @ inverse @ (x - mean) for mean in means])
        out, (best, gap) = scored("whitened", tables, x)
        np.testing.assert_allclose(out - out.max(), (distances.min() - distances) / 2, rtol=0.03, atol=0.1)
        assert (best, gap) == (distances.argmin(), pytest.approx(np.diff(np.sort(out))[-1], abs=1e-4))


@pytest.mark.parametrize("name", all_scores())
@pytest.mark.parametrize("magnitude", [1e-5, 1.0, 1e6])
def test_every_score_learns_whatever_the_size_of_the_activations(name, magnitude):
    data, score = examples(np.random.default_rng(1), count=1000), all_scores()[name]
    data.features[:] *= magnitude
    tables = _tables.as_stored(score.fit(data))
    batch = score.apply(tables, data.features)
    assert np.mean(batch.argmax(1) == data.rows) > 0.8
    for x, expected in zip(data.features[:5], batch, strict=False):
        np.testing.assert_allclose(scored(name, tables, x)[0], expected, rtol=1e-3, atol=1e-3)


def test_novelty_is_the_log_of_a_whitened_distance():
    data = examples(np.random.default_rng(2))
    tables, x = _tables.as_stored(_novelty.fit(data, 10)), data.features[0]
    unit = (x[:10] + x[10:]).astype(float)
    white = (unit / np.linalg.norm(unit) - tables["centre"][1]) * tables["scale"]
    expected = np.log(white @ (np.eye(10) - tables["basis"].T @ tables["basis"]) @ white)
    assert _novelty.bind_distance(tables, x, 10, 3)(1) == pytest.approx(expected, abs=1e-3)


def test_spot_check_is_the_log_of_the_mean_squared_z_score():
    spec, values = Input((20, 30, 1)), np.random.default_rng(3).normal(50, 9, (200, 600)).astype("f4")
    picked = values[:, _spots.positions(spec)].astype(float)
    expected = np.log(np.mean((picked[0] - picked.mean(0)) ** 2 / (picked.var(0) + 0.05 * picked.var(0).mean())))
    assert _spots.bind(_tables.as_stored(_spots.fit(picked)), spec)(values[0]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("dtype", "scale", "zero"), [("f4", 1.0, 0.0), ("i1", 0.0137, -3.0), ("u1", 1 / 127, 128.0)])
@pytest.mark.parametrize("raw_type", ["u1", "f4"])
def test_input_is_normalised_quantized_and_clipped(dtype, scale, zero, raw_type):
    raw = np.random.default_rng(4).integers(0, 256, (5, 7, 3)).astype(raw_type)
    spec, port = (
        Input((5, 7, 3), (125.3, 122.9, 113.8), (63.0, 62.1, 66.7)),
        Port(np.zeros((1, 5, 7, 3), dtype), scale, zero),
    )
    assert _preprocess.bind_input(spec, port)(raw.ravel())
    expected = (raw - np.array(spec.mean)) / spec.std
    if dtype != "f4":
        expected = np.clip(np.rint(expected / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_allclose(port.array[0], expected, atol=1e-6)


@pytest.mark.parametrize(("dtype", "zero"), [("i1", -128.0), ("u1", 0.0)])
def test_pixels_fill_an_8_bit_input_whatever_their_type(dtype, zero):
    port = Port(np.zeros((1, 16, 16, 1), dtype), 1 / 255, zero)
    for raw_type in ("u1", "f4"):
        port.array[:] = 0
        assert _preprocess.bind_input(Input((16, 16, 1), std=(255.0,)), port)(np.arange(256).astype(raw_type))
        np.testing.assert_array_equal(port.array.ravel(), np.arange(256) + zero)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_input_reports_values_that_are_not_finite(dtype, bad):
    raw = np.zeros(40, "f4")
    raw[37] = bad
    assert not _preprocess.bind_input(Input((40,)), Port(np.zeros((1, 40), dtype)))(raw)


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
    read, _ = _output.bind_output(Port(np.array([values], "f4")), probabilities)
    assert read() == pytest.approx(expected, abs=1e-5)


def test_output_with_nan_has_no_lead():
    assert np.isnan(_output.bind_output(Port(np.array([[0.9, 0.1, np.nan]], "f4")), True)[0]()[1])


def test_frozen_updates_are_bayesian_linear_regression():
    rng = np.random.default_rng(5)
    x, rows = rng.normal(size=(30, 6)).astype("f4"), rng.integers(0, 2, 30)
    net = _variational.Net.prior(6, [])
    net.add_class(), net.add_class()
    for sample, row in zip(x, rows, strict=True):
        net.update(sample, row)
    design = np.column_stack([x, np.full(30, 0.3)])
    covariance = np.linalg.inv(np.eye(7) / 0.15 + 10 * design.T @ design)
    np.testing.assert_allclose(net.output.covariance, covariance, atol=1e-5)
    np.testing.assert_allclose(net.output.weights, 10 * np.eye(2)[rows].T @ design @ covariance, atol=1e-4)
