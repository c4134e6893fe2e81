"""The gate's kernels and their NumPy twins, against plain formulas."""

import math

import numpy as np
import pytest

from edge_pad._base import COMPILED
from edge_pad._stream import glance, margins, risk

TWINS = [(glance, "_look"), (margins, "_survey"), (risk, "_learn"), (risk, "_judge")]


@pytest.fixture(params=["numba", "numpy"] if COMPILED else ["numpy"], autouse=True)
def implementation(request, monkeypatch):
    if request.param == "numpy":
        for module, name in TWINS:
            monkeypatch.setattr(module, name, getattr(module, f"{name}_numpy"))


@pytest.mark.parametrize("seed", range(12))
def test_the_distance_is_that_of_the_runs_means_in_any_layout(seed):
    rng = np.random.default_rng(seed)
    height, width = [(60, 70), (300, 12), (1, 4000), (481, 641)][seed % 4]
    view = [lambda f: f, lambda f: f[::-1, :, ::-1], lambda f: np.asfortranarray(f)][seed % 3]
    frames = [view(frame) for frame in rng.integers(0, 256, (2, height, width, rng.choice([1, 3, 4])), np.uint8)]
    aspect = [None, 1.0][seed // 6]
    looker = glance.Glance(aspect)
    assert looker.look(frames[0]) == math.inf
    looker.keep()
    places = glance.places_in(frames[0].shape, aspect).tolist()
    assert all(y < height and x + 12 <= width and c < frames[0].shape[2] for y, x, c in places)
    means = np.array([[frame[y, x : x + 12, c].mean() for y, x, c in places] for frame in frames])
    assert looker.look(frames[1]) == pytest.approx(np.sqrt(np.square(means[0] - means[1]).mean()))
    assert looker.look(frames[0]) == 0


def test_a_change_of_colour_at_the_same_brightness_is_seen():
    red, green = np.zeros((2, 480, 640, 3), np.uint8)
    red[100:160, 300:360, 0] = green[100:160, 300:360, 1] = 255
    looker = glance.Glance()
    looker.look(red)
    looker.keep()
    assert looker.look(green) > 5


def test_a_cropping_model_is_not_disturbed_by_what_it_cannot_see():
    frame, looker = np.zeros((360, 640), np.uint8), glance.Glance(aspect=1.0)
    looker.look(frame)
    looker.keep()
    frame[:, :140] = frame[:, 500:] = 255
    assert looker.look(frame) == 0


@pytest.mark.parametrize("classes", [2, 3, 40])
@pytest.mark.parametrize("floor", [0.0, 0.02])
def test_margins(classes, floor):
    rng, seen = np.random.default_rng(classes), margins.Margins(classes)
    mean, before = None, None
    for scores in (rng.dirichlet(np.ones(classes), 8) if floor else rng.normal(0, 2, (8, classes))).astype(np.float32):
        answer, floored = (
            int(scores.argmax()),
            np.log(np.maximum(scores, floor, dtype=float)) if floor else scores.astype(float),
        )
        seen.see(scores, floor, answer, afresh=mean is None)
        mean = floored if mean is None else mean + margins._SMOOTHING * (floored - mean)
        ranked = [*np.sort(floored)[::-1], floored.max() - 50]
        rival = max(set(range(classes)) - {answer}, key=mean.__getitem__)
        assert (seen.first, seen.second) == pytest.approx((ranked[0] - ranked[1], ranked[0] - ranked[2]))
        assert seen.steady == pytest.approx(mean[answer] - mean[rival])
        if before:
            assert seen.moved == pytest.approx(abs(floored[before[0]] - floored[before[1]] - before[2]))
        before = answer, rival, floored[answer] - floored[rival]


def test_the_risk_converges_on_the_true_weights():
    rng, learner = np.random.default_rng(0), risk.Risk([0, 0, 0], [1, 1, 1])
    true = np.array([-1.0, 1.5, -0.5])
    for features in np.column_stack([np.ones(3000), rng.normal(size=(3000, 2))]):
        learner.features[:] = features
        learner.learn(float(rng.random() < 1 / (1 + math.exp(-true @ features))))
    belief = learner.belief()
    assert belief.weights == pytest.approx(true, abs=0.45)
    assert learner.judge() == pytest.approx(1 / (1 + math.exp(-np.dot(belief.weights, features))))
    assert learner.accepts(belief)
