"""The bound, through the real stream and a real model, on streams that are built to break it."""

import math

import numpy as np
import pytest
from edge_pad._stream.glance import _RUN, places_in

import edge_pad

pytestmark = pytest.mark.native

BUDGET = 0.05


def unseen(frame, like):
    """`frame`, but the same as `like` in every pixel that the gate reads."""
    frame = frame.copy()
    for row, column, _ in places_in((*frame.shape, 1)):
        frame[row, column : column + _RUN] = like[row, column : column + _RUN]
    return frame


def changes(model, frames, order, seeds, **options):
    """For each seed and frame, whether the answer was changed; and the last stream's report."""
    whole = [model.predict(frame, early_exit=False).index for frame in frames]
    assert len({whole[n] for n in order}) > 1
    rows = []
    for seed in range(seeds):
        stream = model.stream(BUDGET, seed=seed, **options)
        rows.append([stream.predict(frames[n]).index != whole[n] for n in order])
    return np.array(rows), stream.report()


def assert_within_budget(changed):
    totals = changed.cumsum(1)
    lengths = np.arange(1, changed.shape[1] + 1)
    error = np.maximum(totals.std(0), np.sqrt(BUDGET * lengths)) / math.sqrt(len(totals))
    assert (totals.mean(0) <= BUDGET * lengths + 3 * error).all()


@pytest.fixture
def blind(bare, garments):
    """A model, and frames of different classes that its gate cannot tell apart."""
    model = edge_pad.load(bare)
    frames = [unseen(frame, garments[0]) for frame in garments]
    return model, list({model.predict(frame).index: frame for frame in frames}.values())


ORDERS = {
    "one change": [0] * 150 + [1] * 100,
    "a change every 25 frames": [n // 25 % 2 for n in range(400)],
    "flicker": [n % 2 for n in range(150)],
    "flicker after a quiet spell": [0] * 150 + [n % 2 for n in range(100)],
    "a glimpse every eighth frame": [int(n % 8 == 7) for n in range(400)],
}


@pytest.mark.parametrize("name", ORDERS)
def test_changes_that_the_gate_cannot_see(blind, name):
    changed, _ = changes(*blind, ORDERS[name], seeds=12)
    assert changed.any()
    assert_within_budget(changed)


def test_the_bound_owes_nothing_to_the_gate(blind, monkeypatch):
    """A gate that is sure of every answer, and never learns better, leaves the ledger alone to hold the budget."""
    monkeypatch.setattr("edge_pad._stream.gate.Gate.judge", lambda _, distance, age: float(distance > 1))
    changed, _ = changes(*blind, [n % 2 for n in range(200)], seeds=20)
    assert changed.mean() > BUDGET / 2
    assert_within_budget(changed)


def test_a_slow_fade(bare, garments):
    fade = [np.rint((1 - mix) * garments[0] + mix * garments[1]).astype(np.uint8) for mix in np.linspace(0, 1, 200)]
    changed, report = changes(edge_pad.load(bare), fade, [*range(200), *range(199, -1, -1)], seeds=10)
    assert_within_budget(changed)
    assert report.shares["reused"] > 0.5


def test_a_cut_after_a_quiet_hour(blind, garments):
    model, (quiet, hidden, *_) = blind
    stream = model.stream(seed=0)
    ages = [stream.predict(quiet).age for _ in range(3600 * 25)]
    assert max(ages) == 60
    assert stream.report().shares["reused"] > 0.97
    late = [stream.predict(hidden).index != model.predict(hidden).index for _ in range(100)]
    assert not any(late[60:])
    for frame in garments:  # a cut that can be seen is never missed
        assert stream.predict(frame).index == model.predict(frame).index or np.array_equal(frame, quiet)


def test_exits_that_are_wrong_on_the_new_scene_are_held_to_the_budget_and_turned_off(rewritten, fashion):
    def recklessly(manifest, _):
        for exit in manifest["exits"]:
            exit["strangest"] = None
        for setting in manifest["plans"][manifest["plan"]]["settings"]:
            setting["thresholds"] = [0.0] * len(setting["thresholds"])

    model = edge_pad.load(rewritten(recklessly))
    frames = [np.ascontiguousarray(255 - frame[::-1]) for frame in fashion[0][:400]]
    unguarded = np.mean([model.predict(f).index != model.predict(f, early_exit=False).index for f in frames])
    assert unguarded > 5 * BUDGET
    changed, report = changes(model, frames, range(400), seeds=6)
    assert_within_budget(changed)
    assert report.audits < 100


def test_reuse_and_exits_share_one_budget(rewritten, fashion, monkeypatch):
    def boldly(manifest, _):
        for setting in manifest["plans"][manifest["plan"]]["settings"]:
            setting["thresholds"] = [0.0] * len(setting["thresholds"])

    for module in ("reuse", "exits"):  # each would take its shortcut every time
        monkeypatch.setattr(f"edge_pad._stream.{module}.wanted_chance", lambda risk, *_: float(risk == 1))
    monkeypatch.setattr("edge_pad._stream.exits.ExitTrial.due", lambda _: True)
    changed, report = changes(edge_pad.load(rewritten(boldly)), fashion[0][:200], np.arange(400) // 2, seeds=10)
    assert min(report.shares["reused"], report.model_share - report.shares["whole model"]) > 0.05
    assert_within_budget(changed)
