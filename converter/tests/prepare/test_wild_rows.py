"""Wild values are left out, and honest long tails are not."""

import numpy as np
import pytest

from edge_pad._datasets import open_samples
from edge_pad._format import Input
from edge_pad_converter._prepare import Subset
from edge_pad_converter._prepare.wild_rows import without_wild_rows

SHAPE = (400, 4, 6)
HONEST = {
    "normal": lambda rng: rng.normal(size=SHAPE),
    "offset": lambda rng: rng.normal(1013, 5, SHAPE),
    "mixed scales": lambda rng: rng.normal(size=SHAPE) * [1, 1e-3, 1e4, 1e6, 1, 10],
    "log-normal": lambda rng: rng.lognormal(0, 2, SHAPE),
    "Student's t": lambda rng: rng.standard_t(2, SHAPE),
    "sparse": lambda rng: rng.exponential(5, SHAPE) * (rng.random(SHAPE) < 0.01),
    "a rare switch": lambda rng: np.concatenate([rng.normal(size=(400, 4, 5)), rng.random((400, 4, 1)) < 0.001], 2),
    "loud events": lambda rng: rng.normal(size=SHAPE) * np.where(rng.random((400, 1, 1)) < 0.04, 200, 1),
    "Cauchy": lambda rng: rng.standard_cauchy(SHAPE),
}


def left_out(x, classes=None):
    part = Subset(open_samples(x, x.shape[1:]), np.arange(len(x)), classes)
    return sorted(set(range(len(x))) - set(without_wild_rows(part, Input(x.shape[1:])).positions.tolist()))


@pytest.mark.parametrize("kind", HONEST)
def test_honest_data_is_kept_whole(kind):
    assert [left_out(HONEST[kind](np.random.default_rng(seed))) for seed in range(8)] == [[]] * 8


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize(
    "wild", [{17: -9999}, {17: 1e20}, {3: -9999, 200: 1e20}, dict.fromkeys(range(0, 400, 20), -9999)]
)
def test_wild_rows_are_found(kind, wild):
    if kind == "Cauchy" and -9999 in wild.values():
        pytest.skip("such data holds -9999 honestly")
    x = HONEST[kind](np.random.default_rng(0))
    for row, value in wild.items():
        x[row, 1, 0] = value
    assert left_out(x) == sorted(wild)


def test_a_glitch_needs_no_round_number():
    x = HONEST["normal"](np.random.default_rng(0))
    x[5] *= 1000
    assert left_out(x) == [5]


def test_a_rare_class_of_large_values_is_kept():
    x, classes = HONEST["normal"](np.random.default_rng(0)), np.zeros(400, int)
    x[:2] *= 1000
    classes[:2] = 1
    assert (left_out(x, classes), left_out(x)) == ([], [0, 1])
