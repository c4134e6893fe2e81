"""The bound, through the real stream and a real model, on streams that are built to break it."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import edge_pad
from edge_pad._sources import Frame
from edge_pad._stream.shortcuts.pixels import _FEWEST_ROWS
from edge_pad._stream.shortcuts.scene import Scene
from edge_pad._tasks import Question

pytestmark = pytest.mark.native

BUDGET = 0.05


class Disguised(NamedTuple):
    """A picture that shows the gate one thing, and the model another."""

    for_gate: np.ndarray
    for_model: np.ndarray

    def planes(self, region):
        return (self.for_gate,)

    def rgb(self):
        return self.for_model


def unseen(frame, like):
    """`frame`, but the same as `like` in every row that the gate reads."""
    scene, frame = Scene(_FEWEST_ROWS), frame.copy()
    scene.compare([np.zeros_like(frame)])
    scene.keep(1, harmless=False)
    for row in range(len(frame)):
        probe = np.zeros_like(frame)
        probe[row] = 255
        if scene.compare([probe])[0]:
            frame[row] = like[row]
    return frame


def changes(model, pictures, order, seeds, **options):
    """For each seed and frame, whether the answer was changed; and the last stream's report."""
    whole = [model.predict(frame, early_exit=False).index for frame in pictures]
    assert len({whole[n] for n in order}) > 1
    rows = []
    for seed in range(seeds):
        stream = model.stream(BUDGET, seed=seed, **options)
        rows.append([stream.predict(pictures[n]).index != whole[n] for n in order])
    return np.array(rows), stream.report()


def assert_within_budget(changed, start=1):
    totals = changed.cumsum(1)
    lengths = np.arange(1, changed.shape[1] + 1)
    error = np.maximum(totals.std(0), np.sqrt(BUDGET * lengths)) / math.sqrt(len(totals))
    assert (totals.mean(0) <= BUDGET * lengths + 3 * error)[start - 1 :].all()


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
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    changed, _ = changes(*blind, [n % 2 for n in range(200)], seeds=20)
    assert changed.mean() > BUDGET / 2
    assert_within_budget(changed)


@pytest.mark.parametrize("stated", [200, 50])
def test_a_stream_of_known_length_spends_at_once_and_keeps_the_budget_as_a_whole(blind, monkeypatch, stated):
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    changed, _ = changes(*blind, [n % 2 for n in range(200)], seeds=25, frames=stated)
    assert changed[:, :10].mean() > 2 * BUDGET
    assert_within_budget(changed, start=stated)


@pytest.mark.parametrize("doubt", ["min_confidence", "unknown", "abstained"])
def test_the_bound_covers_all_that_the_user_is_told(bundle, fashion, monkeypatch, doubt):
    """The class stays the same, and only the doubt flickers."""
    model = edge_pad.load(bundle, target_accuracy=0.97 if doubt == "abstained" else None)
    question = Question(min_confidence=0.7 if doubt == "min_confidence" else 0.0)
    task, found = model.task(question), {}
    for picture in fashion[0][:400]:
        said = model.predict(picture, early_exit=False)
        doubts = {"min_confidence": said.confidence < question.min_confidence}
        doubts |= {"unknown": said.unknown, "abstained": said.abstained}
        if not any(value for name, value in doubts.items() if name != doubt):
            found.setdefault(said.index, {})[doubts[doubt]] = picture, task.readings(said)[None].value
    pair = list(next(own for own in found.values() if len(own) == 2).values())
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    monkeypatch.setattr(model, "approximations", list)
    changed = []
    for seed in range(12):
        stream = model.frame_stream(question, BUDGET, 60, seed)
        answers = [(stream.answer(Frame(0, 0.0, Disguised(pair[0][0], picture))), told) for picture, told in pair * 100]
        changed.append([task.readings(given)[None].value != told for given, told in answers])
    assert np.any(changed)
    assert_within_budget(np.array(changed))


def test_an_answer_that_passes_every_exit_is_the_whole_models_in_every_field(model, fashion):
    stream = model.stream(0.2, seed=0)
    pairs = [(stream.predict(x), model.predict(x, early_exit=False)) for x in fashion[0][:300]]
    unaudited = [pair for pair in pairs if not (pair[0].exit or pair[0].reused)]
    assert len(unaudited) > stream.report().audits + 20
    assert all(given.as_dict() == whole.as_dict() for given, whole in unaudited)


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

    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda _, risk: float(risk > 0.2))
    changed, report = changes(edge_pad.load(rewritten(boldly)), fashion[0][:200], np.arange(400) // 2, seeds=10)
    assert min(report.shares["reused"], report.model_share - report.shares["whole model"]) > 0.05
    assert_within_budget(changed)
