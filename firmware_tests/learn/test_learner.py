import numpy as np
import pytest

from edge_pad import EdgePadError, Learner


def xor(seed, count=1000):
    x = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return x, np.where(x[:, 0] * x[:, 1] > 0, "same", "differ")


def blobs(seed, count=600, classes=4):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=count)
    return 3 * np.eye(8)[y] + rng.normal(size=(count, 8)), y


def test_hidden_layers_learn_what_a_line_and_frozen_layers_cannot():
    def accuracy(**options):
        return np.mean([Learner(**options, seed=seed).fit(*xor(seed)).score(*xor(9, 300)) for seed in range(6)])

    assert accuracy(hidden=()) < 0.7
    assert accuracy(hidden=(4,)) > accuracy(hidden=(4,), frozen=True) + 0.03


def test_a_deep_net_learns_from_few_samples():
    assert Learner((16,) * 7).fit(*blobs(0, 80)).score(*blobs(1, 200)) > 0.85


@pytest.mark.parametrize("hidden", [(), (20,)])
def test_a_class_sorted_stream_does_no_harm(hidden):
    x, y = blobs(0)
    order = np.argsort(y)
    shuffled, ordered = (Learner(hidden).prepare(x).partial_fit(x[rows], y[rows]) for rows in (slice(None), order))
    assert ordered.score(*blobs(1)) > shuffled.score(*blobs(1)) - 0.02


def test_one_sample_at_a_time_equals_one_batch():
    x, y = blobs(0, 50)
    single = Learner((6,)).prepare(x)
    for sample, label in zip(x, y, strict=True):
        single.partial_fit([sample], [label])
    chances = single.predict_proba(x)
    np.testing.assert_allclose(chances, Learner((6,)).partial_fit(x, y).predict_proba(x), atol=1e-5)
    np.testing.assert_allclose(chances.sum(1), 1)
    np.testing.assert_array_equal(single.classes_[chances.argmax(1)], single.predict(x))


def test_variance_falls_with_data_and_rises_away_from_it():
    x, y = blobs(0)
    few, many = (Learner((10,)).prepare(x).partial_fit(x[:n], y[:n]) for n in (30, 600))
    assert many.predict_variance(x[:50]).mean() < few.predict_variance(x[:50]).mean() / 3
    assert many.predict_variance(5 * x[:50]).mean() > 5 * many.predict_variance(x[:50]).mean()


@pytest.mark.parametrize("rule", ["margin", "bald"])
def test_picked_samples_are_the_ones_that_the_learner_gets_wrong(rule):
    learner, (x, y) = Learner().fit(*blobs(0, 24)), blobs(1)
    picked = learner.pick(x, 40, rule=rule)
    assert 1 - learner.score(x[picked], y[picked]) > 2 * (1 - learner.score(x, y))


def test_saved_state_goes_on_where_it_stopped(tmp_path):
    x, y = xor(0, 200)
    learner = Learner((8,), balance=0.2).partial_fit(x[:100], y[:100])
    learner.save(tmp_path / "state.npz")
    restored = Learner.load(tmp_path / "state.npz").partial_fit(x[100:], y[100:])
    np.testing.assert_array_equal(restored.predict_proba(x), learner.partial_fit(x[100:], y[100:]).predict_proba(x))
    (tmp_path / "state.npz").write_bytes((tmp_path / "state.npz").read_bytes()[:-40])
    with pytest.raises(EdgePadError, match="not a whole file"):
        Learner.load(tmp_path / "state.npz")


@pytest.mark.parametrize("version", [1, 2])
def test_state_of_each_format_opens(fixtures, version):
    assert Learner.load(fixtures / f"v{version}-learner.npz").score(*xor(9)) > 0.85


@pytest.mark.parametrize(
    ("x", "y"),
    [([1.0] * 8, [0]), ([[np.nan] * 8], [0]), ([[1.0] * 7], [0]), ([[1.0] * 8], [0, 1]), ([[1.0] * 8], ["a"])],
)
def test_bad_samples_are_refused_and_change_nothing(x, y):
    learner = Learner().fit(*blobs(0, 40))
    before = learner.predict_proba(blobs(1, 5)[0])
    with pytest.raises(EdgePadError):
        learner.partial_fit(x, y)
    np.testing.assert_array_equal(learner.predict_proba(blobs(1, 5)[0]), before)


@pytest.mark.parametrize("wild", [1e4, 1e21, -3e38])
@pytest.mark.parametrize("hidden", [(), (12,)])
@pytest.mark.parametrize("way", ["batch", "stream"])
def test_one_wild_value_does_no_harm(tmp_path, wild, hidden, way):
    x, y = blobs(0, 150)

    def learned():
        if way == "batch":
            return Learner(hidden).fit(x, y)
        learner = Learner(hidden)
        for sample, label in zip(x, y, strict=True):
            learner.partial_fit([sample], [label])
        return learner

    clean = learned().score(*blobs(1))
    x[0, 1] = x[70, 6] = wild
    learned().save(tmp_path / "state.npz")
    learner = Learner.load(tmp_path / "state.npz")
    assert learner.score(*blobs(1)) > clean - 0.02
    assert np.isfinite(learner.predict_proba(x)).all()
    assert np.isfinite(learner.predict_variance(x[:2])).all()


def test_a_rare_class_far_from_the_rest_is_still_learned():
    x, y = blobs(0)
    x[:12, 7], y[:12] = 200 + x[:12, 7], 9
    assert (Learner().fit(x[6:], y[6:]).predict(x[:6]) == 9).all()


@pytest.mark.parametrize("seed", [None, 2**70, np.int64(3)])
def test_any_seed_saves_and_loads(tmp_path, seed):
    x, y = blobs(0, 40)
    learner = Learner((4,), seed=seed).fit(x, y)
    learner.save(tmp_path / "state.npz")
    np.testing.assert_array_equal(Learner.load(tmp_path / "state.npz").predict_proba(x), learner.predict_proba(x))


def test_a_file_of_format_1_with_no_seed_opens(fixtures, tmp_path):
    np.savez(tmp_path / "state.npz", **{**np.load(fixtures / "v1-learner.npz"), "seed": None})
    assert Learner.load(tmp_path / "state.npz").score(*xor(9)) > 0.85


def test_a_stream_that_is_saved_among_its_first_samples_goes_on_alike(tmp_path):
    x, y = blobs(0, 30)
    learner = Learner().partial_fit(x[:4], y[:4])
    learner.save(tmp_path / "state.npz")
    restored = Learner.load(tmp_path / "state.npz").partial_fit(x[4:], y[4:])
    np.testing.assert_array_equal(restored.predict_proba(x), learner.partial_fit(x[4:], y[4:]).predict_proba(x))


@pytest.mark.parametrize("hidden", [(), (6,)])
def test_the_batch_update_equals_the_single_ones(hidden):
    x, y = blobs(0, 120)
    single = Learner(hidden, frozen=True).prepare(x)
    for sample, label in zip(x, y, strict=True):
        single.partial_fit([sample], [label])
    batch = Learner(hidden, frozen=True).prepare(x).partial_fit(x[:50], y[:50]).partial_fit(x[50:], y[50:])
    np.testing.assert_allclose(batch.predict_proba(x), single.predict_proba(x), atol=1e-4)
    np.testing.assert_allclose(batch.predict_variance(x), single.predict_variance(x), rtol=1e-3)


@pytest.mark.parametrize("hidden", [(), (8,)])
def test_more_classes_than_units(hidden):
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(60, 32)), np.arange(360) % 60
    learner = Learner(hidden).fit(centres[y] + rng.normal(0, 0.3, (360, 32)), y)
    assert learner.score(centres[y] + rng.normal(0, 0.3, (360, 32)), y) > 0.95
