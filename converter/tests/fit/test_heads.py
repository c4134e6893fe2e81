"""Fitted tables, scored by the runtime, against formulas written out here in float64."""

import numpy as np
import pytest

from edge_pad._engine import spot_positions
from edge_pad._engine.novelty import bind_distance, bind_spots
from edge_pad._engine.scores import KL_FLOOR, SCORES
from edge_pad._format import Input, as_stored
from edge_pad_converter._fit import Examples
from edge_pad_converter._fit.heads import (
    METHODS,
    SIGMA_FLOOR,
    fit_means,
    fit_means_and_sigmas,
    fit_ridge,
    fit_whitened,
    standardise,
)
from edge_pad_converter._fit.novelty import fit_novelty, fit_spots


def examples(rng, count=120, width=20, classes=3):
    rows = np.arange(count) % classes
    features = np.maximum(rng.normal(size=(classes, width))[rows] + rng.normal(size=(count, width)), 0)
    features[:, 0] = 0  # a dead unit, so a sigma of zero
    logits = (4 * np.eye(classes)[rows]).astype("f4")
    return Examples(features.astype("f4"), rows, rng.random(count) < 0.9, logits, np.ones(count, "f4"))


def scored(name, tables, features, classes=3):
    out = np.zeros(classes, "f4")
    return out, SCORES[name].bound_to(as_stored(tables), features.astype("f4"), out)()


@pytest.mark.parametrize("seed", range(4))
def test_kl_is_the_divergence_of_the_sample_from_each_class_mean(seed):
    rng = np.random.default_rng(seed)
    data, x = examples(rng), rng.normal(size=20)

    def distribution(values):
        floored = np.clip(values, 0, None) / np.clip(values, 0, None).sum() + KL_FLOOR / 20
        return floored / floored.sum()

    means = [data.features[(data.rows == c) & data.typical].astype(float).mean(0) for c in range(3)]
    expected = np.array(
        [sum(p * np.log(p / q) for p, q in zip(distribution(x), distribution(m), strict=True)) for m in means]
    )
    out, (best, certainty) = scored("kl", fit_means(data), x)
    np.testing.assert_allclose(-out, expected, rtol=2e-3)
    assert (best, -certainty) == (expected.argmin(), pytest.approx(expected.min(), rel=2e-3))


@pytest.mark.parametrize("seed", range(4))
def test_z_is_the_mean_absolute_deviation_in_sigmas(seed):
    rng = np.random.default_rng(seed)
    data, x = examples(rng), rng.normal(size=20)
    groups = [data.features[(data.rows == c) & data.typical].astype(float) for c in range(3)]
    floor = SIGMA_FLOOR * np.mean([group.std(0) for group in groups])
    expected = np.array([np.mean(abs(x - group.mean(0)) / np.maximum(group.std(0), floor)) for group in groups])
    out, (best, certainty) = scored("z", fit_means_and_sigmas(data), x)
    np.testing.assert_allclose(-out, expected, rtol=2e-3)
    assert (best, -certainty) == (expected.argmin(), pytest.approx(expected.min(), rel=2e-3))


def test_whitened_ranks_as_the_mahalanobis_distance_does():
    rng = np.random.default_rng(0)
    data = examples(rng, count=6000)
    means = np.array([data.features[(data.rows == c) & data.typical].astype(float).mean(0) for c in range(3)])
    inverse = np.linalg.pinv(np.cov((data.features - means[data.rows]).T))
    tables = fit_whitened(data)
    for x in data.features[:20]:
        distances = np.array([(x - mean) @ inverse @ (x - mean) for mean in means])
        out, (best, gap) = scored("whitened", tables, x)
        np.testing.assert_allclose(out - out.max(), (distances.min() - distances) / 2, rtol=0.03, atol=0.1)
        assert (best, gap) == (distances.argmin(), pytest.approx(np.diff(np.sort(out))[-1], abs=1e-4))


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.parametrize("magnitude", [1e-5, 1.0, 1e6])
def test_every_score_learns_whatever_the_size_of_the_activations(method, magnitude):
    data, score = examples(np.random.default_rng(1), count=1000), method.score
    data.features[:] *= magnitude
    tables = as_stored(method.fit(data))
    batch = score.apply(tables, data.features)
    assert np.mean(batch.argmax(1) == data.rows) > 0.8
    for x, expected in zip(data.features[:5], batch, strict=False):
        np.testing.assert_allclose(scored(method.name, tables, x)[0], expected, rtol=1e-3, atol=1e-3)


def test_novelty_is_the_log_of_a_whitened_distance():
    data = examples(np.random.default_rng(2))
    tables, x = as_stored(fit_novelty(data, 10)), data.features[0]
    unit = (x[:10] + x[10:]).astype(float)
    white = (unit / np.linalg.norm(unit) - tables["centre"][1]) * tables["scale"]
    expected = np.log(white @ (np.eye(10) - tables["basis"].T @ tables["basis"]) @ white)
    assert bind_distance(tables, x, 10, 3)(1) == pytest.approx(expected, abs=1e-3)


def test_spot_check_is_the_log_of_the_mean_squared_z_score():
    spec, values = Input((20, 30, 1)), np.random.default_rng(3).normal(50, 9, (200, 600)).astype("f4")
    picked = values[:, spot_positions(spec)].astype(float)
    expected = np.log(np.mean((picked[0] - picked.mean(0)) ** 2 / (picked.var(0) + 0.05 * picked.var(0).mean())))
    assert bind_spots(as_stored(fit_spots(picked)), spec)(values[0]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("count", "width"), [(60, 200), (200, 60)])
def test_ridge_is_the_regression_for_some_penalty_with_few_samples_or_many(count, width):
    data = examples(np.random.default_rng(0), count, width)
    features, _, spread = standardise(data.features.astype(float))
    found, pull = fit_ridge(data)["weights"] * spread, features.T @ (data.logits - data.logits.mean(0))
    exact = [np.linalg.solve(features.T @ features + r * np.eye(width), pull).T for r in count * np.logspace(-4, 1, 16)]
    assert min(np.abs(found - weights).max() / np.abs(weights).max() for weights in exact) < 0.005
