"""The guarantees, by simulation through `convert` and `predict` themselves.

A toy model is converted many times, each with new samples, and each bundle's true rates are then taken on a large
population. The level is low, so that few conversions can tell a sound procedure from a broken one; the broken ones
are here to show that they can.
"""

import itertools
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import edge_pad
from edge_pad._base import upper_limit
from edge_pad._bound import Terms, calibration, copies, levels_for, samples_needed, tests
from edge_pad._format import read_bundle
from edge_pad._model import Policy
from edge_pad_converter import _convert, convert
from edge_pad_converter._certify import plans
from edge_pad_converter._model_files import open_model

WIDTH, CLASSES, SAMPLES = 64, 3, 200
BUDGET, LEVEL, DRAWS = 0.1, 0.9, 40
# A sound procedure fails more often than this in one run of the test in a hundred, and the seeds are fixed.
MOST_FAILURES = stats.binom.ppf(0.99, DRAWS, 1 - LEVEL)

Toy = namedtuple("Toy", "path draw population whole")
Outcome = namedtuple("Outcome", "changed limit overstated early_share assured")


@pytest.fixture(scope="module")
def toy(keras, tmp_path_factory):
    """Random layers on Gaussian inputs. Labels are drawn from the model's own probabilities."""
    rng, dense = np.random.default_rng(0), keras.layers.Dense
    layers = [dense(WIDTH, "relu", name="first"), dense(12, "tanh", name="second"), dense(CLASSES)]
    model = keras.Sequential([keras.Input((WIDTH,)), *layers])
    first, second, last = (
        rng.normal(0, gain / n**0.5, (n, m)) for n, m, gain in [(64, 64, 1), (64, 12, 2), (12, 3, 6)]
    )
    second -= second.mean(0)
    model.set_weights([first, np.zeros(WIDTH), second, np.zeros(12), last, np.zeros(CLASSES)])
    path = tmp_path_factory.mktemp("toy") / "toy.tflite"
    path.write_bytes(open_model(model).content)

    def logits(x):
        return np.tanh(np.maximum(x @ first, 0) @ second) @ last

    def draw(rng, count):
        x = rng.standard_normal((count, WIDTH), np.float32)
        return x, (logits(x) + rng.gumbel(size=(count, CLASSES))).argmax(1)

    population = draw(rng, 5000)
    return Toy(path, draw, population, logits(population[0]).argmax(1))


@pytest.fixture(autouse=True)
def only_the_bound(monkeypatch):
    """Timing the result and certifying other budgets take longer than all the rest, and have no say in this bound."""
    monkeypatch.setattr(plans, "STANDARD_BUDGETS", ())
    speed = {"speedup": 2.0, "hardware": "", "whole_model": {"mean_ms": 1.0}}
    monkeypatch.setattr(_convert, "held_out_speed", lambda *_: speed)


def outcome(toy, folder, fitting, holdout):
    options = {"at": "first", "score": "whitened", "max_disagreement": BUDGET, "confidence": LEVEL}
    summary = convert(toy.path, fitting, folder / "toy.pad", holdout=holdout, **options).summary
    manifest = read_bundle(folder / "toy.pad").manifest
    table = Policy().setting(manifest)[1].selective
    most_assured = max((assured for _, assured in table), default=0)
    model = edge_pad.load(folder / "toy.pad", target_accuracy=most_assured or None)
    said = [model.predict(x) for x in toy.population[0]]
    answers, confidence = np.array([p.index for p in said]), np.array([p.confidence for p in said])
    right = answers == toy.population[1]
    return Outcome(
        changed=np.mean(answers != toy.whole),
        limit=summary["disagreement_limit"],
        overstated=any(right[confidence >= least].mean() < assured for least, assured in table),
        early_share=np.mean([p.exit is not None for p in said]),
        assured=most_assured,
    )


def outcomes(toy, folder, arrange=lambda fitting, holdout: (fitting, holdout)):
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        yield outcome(toy, folder, *arrange(toy.draw(rng, SAMPLES), toy.draw(rng, SAMPLES)))


def too_often(failures):
    """Stops as soon as it knows."""
    return any(count > MOST_FAILURES for count in itertools.accumulate(map(int, failures)))


def with_copies(fitting, holdout):
    """Just enough samples to certify something, thirty times each."""
    return fitting, tuple(np.concatenate([part[:24]] * 30) for part in holdout)


def test_every_stated_bound_fails_no_more_often_than_its_level_allows(toy, tmp_path):
    found = list(outcomes(toy, tmp_path))
    assert not too_often(one.changed > BUDGET for one in found)
    assert not too_often(one.changed > one.limit for one in found)
    assert not too_often(one.overstated for one in found)
    # Nor do they hold by promising nothing.
    assert np.median([one.changed for one in found]) > 0.5 * BUDGET
    assert np.median([one.early_share for one in found]) > 0.4
    assert np.median([one.assured for one in found]) > np.mean(toy.whole == toy.population[1]) - 0.1


def test_the_bound_holds_where_the_holdout_repeats_itself(toy, tmp_path):
    assert not too_often(one.changed > BUDGET for one in outcomes(toy, tmp_path, with_copies))


def test_the_simulation_catches_a_split_that_counts_copies(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "_scenes_within", lambda sketches, _: np.arange(len(sketches)))
    assert too_often(one.changed > BUDGET for one in outcomes(toy, tmp_path, with_copies))


@pytest.mark.parametrize("split", ["given", "own"])
def test_a_scene_that_the_exit_gets_wrong_keeps_its_weight(toy, tmp_path, split):
    rng = np.random.default_rng(0)
    fitting, (x, y) = toy.draw(rng, SAMPLES), toy.draw(rng, 700)
    options = {"at": "first", "score": "whitened", "max_disagreement": BUDGET}

    def changed(inputs, data, holdout):
        convert(toy.path, data, tmp_path / "toy.pad", holdout=holdout, **options)
        model = edge_pad.load(tmp_path / "toy.pad")
        return np.array([model.predict(row).index != model.predict(row, early_exit=False).index for row in inputs])

    hard_ones = np.flatnonzero(changed(x, fitting, (x, y)))
    assert len(hard_ones) > 5
    for hard in hard_ones[:5]:
        which = np.append(np.arange(700), np.full(175, hard))
        samples = x[which] + rng.normal(0, 0.01, (875, WIDTH)).astype("f4"), y[which]
        assert changed(samples[0], *((fitting, samples) if split == "given" else (samples, None))).mean() <= BUDGET


def test_the_simulation_catches_heads_fitted_on_the_held_out_samples(toy, tmp_path, monkeypatch):
    real_pose, real_search = _convert.prepare, _convert.search

    def leaking_pose(*arguments):
        problem, held_out = real_pose(*arguments)
        return replace(problem, fitting=held_out), held_out

    monkeypatch.setattr(_convert, "prepare", leaking_pose)
    monkeypatch.setattr(_convert, "search", lambda *arguments: replace(real_search(*arguments), digests=set()))
    assert too_often(one.changed > BUDGET for one in outcomes(toy, tmp_path))


def test_the_simulation_catches_a_test_that_trusts_the_observed_rate(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(tests.TESTS, "disagreement", lambda losses, budget, _: losses.mean() <= budget)
    assert too_often(one.changed > BUDGET for one in outcomes(toy, tmp_path))


def test_the_simulation_catches_cut_offs_that_each_speak_for_themselves(toy, tmp_path, monkeypatch):
    def each_alone(outcomes, level):
        return [1 - upper_limit(errors, answers, level) for errors, answers in outcomes[len(outcomes) // 2].tolist()]

    monkeypatch.setattr(calibration, "assured_accuracies", each_alone)
    monkeypatch.setattr(calibration, "_in_testing_order", lambda values, *_: np.quantile(values, np.arange(48) / 50))
    assert too_often(one.overstated for one in outcomes(toy, tmp_path))


def test_the_rule_that_is_certified_owes_nothing_to_the_held_out_samples(toy, tmp_path):
    rng, rules = np.random.default_rng(0), []
    fitting = toy.draw(rng, SAMPLES)
    for _ in range(2):
        outcome(toy, tmp_path, fitting, toy.draw(rng, SAMPLES))
        bundle = read_bundle(tmp_path / "toy.pad")
        rules.append((bundle.manifest.exits, bundle.manifest.final, [t.tobytes() for t in bundle.tables.values()]))
    assert rules[0] == rules[1]


@pytest.mark.parametrize("spare_fails", [False, True])
def test_a_certified_spare_plan_serves_when_the_first_fails(toy, tmp_path, monkeypatch, spare_fails):
    real_search = _convert.search

    def reckless_first(*arguments):
        proposal = real_search(*arguments)
        sound = replace(proposal.drafts[0], costs=np.array([0.2, 1.1]))
        reckless = replace(sound, path=np.array([[np.inf], [0.0]]), costs=np.array([0.1, 1.0]))
        return replace(proposal, drafts=[reckless, reckless if spare_fails else sound])

    monkeypatch.setattr(_convert, "search", reckless_first)
    rng = np.random.default_rng(0)
    assert (outcome(toy, tmp_path, toy.draw(rng, SAMPLES), toy.draw(rng, 400)).early_share > 0.3) != spare_fails
    assert read_bundle(tmp_path / "toy.pad").manifest.plan == (None if spare_fails else 1)


@pytest.mark.parametrize(("drafts", "count", "kept"), [(1, 149, 1), (3, 149, 1), (3, 240, 2), (5, 900, 5)])
def test_plans_share_the_allowed_chance_of_a_false_bound(drafts, count, kept):
    levels = levels_for(drafts, count, Terms("disagreement", 0.02, 0.95))
    assert len(levels) == kept
    assert sum(1 - level for level in levels) == pytest.approx(0.05)
    assert all(samples_needed("disagreement", 0.02, level) <= count for level in levels)
