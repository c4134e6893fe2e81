"""Copies and bursts make one scene, wherever they come from."""

import numpy as np
import pytest

from edge_pad._datasets import open_samples
from edge_pad._format import Input
from edge_pad_converter._prepare import Subset
from edge_pad_converter._prepare.split import given_split, most_held_out, own_split

SPEC = Input((28, 28, 1), resize="squash")


def firsts(part):
    return part.positions[part.evidence.firsts]


def bursts(pictures, shuffled):
    """Six noisy frames of each picture, and which picture each frame shows."""
    rng = np.random.default_rng(0)
    scenes = np.arange(len(pictures)).repeat(6)
    scenes = rng.permutation(scenes) if shuffled else scenes
    frames = np.clip(pictures[scenes] + rng.normal(0, 6, (len(scenes), 28, 28, 1)), 0, 255).astype(np.uint8)
    return Subset(open_samples(frames, SPEC.shape), np.arange(len(frames)), None), scenes


@pytest.mark.parametrize("shuffled", [False, True])
def test_our_own_split_keeps_a_burst_on_one_side_and_counts_it_once(train, shuffled):
    part, scenes = bursts(train[0][:300], shuffled)
    fitting, tested = own_split(part, SPEC, 149, 0)
    fitting, held_out = scenes[fitting.positions], scenes[firsts(tested)]
    assert not set(fitting) & set(held_out)
    assert len(set(held_out)) == len(held_out) > 100


@pytest.mark.parametrize("seed", range(4))
def test_a_large_scene_keeps_its_weight_on_whichever_side_our_own_split_puts_it(train, seed):
    which = np.concatenate([np.arange(800), np.full(200, 7)])
    tested = own_split(part_of(train[0][which]), SPEC, 149, seed)[1]
    assert np.mean(which[tested.positions] == 7) == pytest.approx(0.2, abs=0.05)
    assert tested.evidence.count <= 400


def test_distinct_samples_are_all_used(train):
    part = Subset(open_samples(train[0][:900], SPEC.shape), np.arange(900), train[1][:900])
    assert sum(map(len, own_split(part, SPEC, 149, 0))) >= 890


def part_of(x):
    return Subset(open_samples(x, x.shape[1:]), np.arange(len(x)), None)


def held_out(fitting, holdout, spec=SPEC):
    return firsts(given_split(part_of(fitting), part_of(holdout), spec, 0)[1])


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_burst_in_the_users_holdout_counts_once(train, val, shuffled):
    part, scenes = bursts(val[0][:200], shuffled)
    kept = scenes[firsts(given_split(part_of(train[0][:300]), part, SPEC, 0)[1])]
    assert len(set(kept)) == len(kept) > 170


@pytest.mark.parametrize("order", ["in a row", "tiled", "shuffled"])
def test_thirty_pictures_five_times_each_count_as_thirty(train, val, order):
    which = np.arange(30).repeat(5) if order == "in a row" else np.tile(np.arange(30), 5)
    which = np.random.default_rng(0).permutation(which) if order == "shuffled" else which
    assert sorted(which[held_out(train[0][:300], val[0][which])]) == list(range(30))


def test_a_few_bursts_among_distinct_pictures_count_once(train, val):
    which = np.concatenate([np.arange(200), np.arange(200, 210).repeat(5)])
    noisy = val[0][which] + np.random.default_rng(0).normal(0, 12, (250, 28, 28, 1)).astype("f4")
    assert which[held_out(train[0][:300], noisy)].tolist() == list(range(210))


def test_a_holdout_that_is_one_burst_counts_as_one(train, val):
    frames = val[0][:1] + np.random.default_rng(0).normal(0, 6, (200, 28, 28, 1)).astype("f4")
    assert len(held_out(train[0][:300], frames)) == 1


def test_noisy_copies_of_fitting_samples_do_not_count(train, val):
    copies = train[0][:100] + np.random.default_rng(0).normal(0, 3, (100, 28, 28, 1)).astype("f4")
    assert held_out(train[0][:300], np.concatenate([copies, val[0][:149]])).tolist() == list(range(100, 249))


def test_distinct_held_out_pictures_all_count(train, val):
    assert len(held_out(train[0], val[0])) >= 0.995 * len(val[0])


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("wild", [0, -9999, 1e20])
def test_independent_rows_all_count_even_beside_a_wild_one(width, wild):
    fitting, holdout = np.random.default_rng(0).normal(size=(2, 500, width)).astype("f4")
    fitting[3, 0] = holdout[7, 1] = wild
    assert len(held_out(fitting, holdout, Input((width,)))) >= 490


def test_a_slow_model_is_certified_on_fewer_samples_but_on_enough_for_its_bound(train, val):
    assert [most_held_out(work, 149) for work in (4e7, 4e9, 1e12)] == [20_000, 2500, 447]
    data, holdout = part_of(train[0][:900]), part_of(val[0][:600])
    assert len(given_split(data, holdout, SPEC, 0, most=200)[1]) == 200
    assert own_split(data, SPEC, 20, 0, most=100)[1].evidence.count == 100
