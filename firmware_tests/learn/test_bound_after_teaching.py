"""Whatever is taught, the exits that `predict` takes keep the bundle's bound against the taught model."""

import numpy as np
import pytest

import edge_pad
from edge_pad._datasets import open_samples
from edge_pad._model import recertify

pytestmark = pytest.mark.native


def changed_share(answer, model, pictures):
    return np.mean([answer(x).index != model.predict(x, early_exit=False).index for x in pictures])


def taught(bundle, fashion, seed):
    """Some of two classes are called something else, as where a site's labels differ from the model's."""
    model, rng, (x, y) = edge_pad.load(bundle), np.random.default_rng(seed), fashion
    for old in rng.permutation(10)[:2]:
        label = model.labels[(old + rng.integers(1, 10)) % 10]
        for picture in x[:150][y[:150] == old][: rng.integers(2, 9)]:
            model.learn(picture, label)
    return model


def test_the_conversions_exits_would_break_the_bound_so_predict_takes_none(bundle, fashion):
    pictures, shares = fashion[0][150:650], []
    for seed in range(6):
        model = taught(bundle, fashion, seed)
        (exits,) = model.approximations()
        shares.append(changed_share(lambda x, m=model, e=exits: e.answer(m.read(x), 0.02), model, pictures))
        assert changed_share(model.predict, model, pictures[:100]) == 0
    assert max(shares) > model.bundle.manifest.promise.budget


def test_exits_that_were_certified_again_keep_it(bundle, fashion):
    shares, on = [], []
    for seed in range(4):
        model = taught(bundle, fashion, seed)
        holdout, unseen = np.array_split(np.random.default_rng(seed).permutation(fashion[0][150:]), [550])
        recertify(model, open_samples(holdout, model.input.shape))
        on.append(bool(model.exits))
        shares.append(changed_share(model.predict, model, unseen))
    assert any(on)
    assert np.mean(shares) <= model.bundle.manifest.promise.budget
