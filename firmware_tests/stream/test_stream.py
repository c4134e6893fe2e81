import gc
import json
import math
import threading
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._bound import Ledger
from edge_pad._sources import Frame
from edge_pad._stream.pace import Pace
from edge_pad._stream.shortcuts.scene import Scene
from edge_pad._tasks import Question


def warmed(model, frame, **options):
    stream = model.stream(**{"budget": 0.5, "seed": 0, **options})
    for _ in range(150):
        stream.predict(frame)
    return stream


def test_a_frozen_camera_is_answered_from_memory_and_no_answer_outlives_max_age(model, garments):
    stream = model.stream(0.5, max_age=7, seed=0)
    said = [stream.predict(garments[0]) for _ in range(200)]
    assert (said[0].reused, said[0].age) == (False, 0)
    assert max(p.age for p in said) == 7
    assert all(now.age == (before.age + 1 if now.reused else 0) for before, now in pairwise(said))
    assert {p.label for p in said} == {model.predict(garments[0]).label}
    assert said[-1].top(2)[0][0] == said[-1].label
    report = stream.report()
    assert report.frames == 200
    assert report.shares["reused"] == np.mean([p.reused for p in said]) > 0.7
    assert sum(report.shares.values()) == pytest.approx(1)
    assert report.changed == 0 < report.changed_interval[1]


@pytest.mark.parametrize("options", [{"budget": 0}, {"max_age": 0}])
def test_reuse_can_be_turned_off(model, garments, options):
    assert warmed(model, garments[0], **options).report().shares["reused"] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 2},
        {"budget": -0.1},
        {"budget": "some"},
        {"budget": np.nan},
        {"max_age": -1},
        {"seed": 0.5},
        {"frames": -1},
    ],
)
def test_bad_options_are_refused(model, options):
    with pytest.raises(EdgePadError, match=next(iter(options))):
        model.stream(**options)


def test_a_seed_repeats_a_run(model, fashion):
    def run(seed):
        stream = model.stream(0.2, seed=seed)
        return [(p.reused, p.exit) for p in (stream.predict(fashion[0][n // 10]) for n in range(150))]

    assert run(1) == run(1) != run(2)


def test_another_size_a_black_frame_and_a_bad_frame_do_no_harm(model, garments):
    stream = warmed(model, garments[0])
    black = np.zeros_like(garments[0])
    for frame in (garments[0][::2, ::2], black, garments[0][:1, :1], np.dstack([garments[1]] * 4), garments[0]):
        said = stream.predict(frame)
        assert not said.reused
        assert said.exit or said.index == model.predict(frame, early_exit=False).index
    frames = stream.report().frames
    for bad in (None, np.zeros((0, 9, 3), np.uint8), np.zeros((99, 99, 7), np.uint8), np.full((28, 28), np.nan)):
        for _ in range(3):
            with pytest.raises(EdgePadError):
                stream.predict(bad)
    assert stream.report().frames == frames
    assert any(stream.predict(garments[0]).reused for _ in range(20))


def test_every_form_of_sample_streams(model, garments, fashion, tmp_path):
    Image.fromarray(garments[0]).save(tmp_path / "frame.png")
    colour = np.dstack([garments[0]] * 3)
    forms = [Image.fromarray(colour), tmp_path / "frame.png", colour[None], colour[..., ::-1], np.rot90(colour)]
    for frame in [*forms, fashion[0][0].astype(np.float64), fashion[0][0].tolist()]:
        stream = model.stream(0.9, seed=0)
        assert sum(stream.predict(frame).reused for _ in range(20)) > 5


def test_a_nan_is_refused_even_where_the_answer_would_be_reused(model, fashion):
    sample = fashion[0][0].astype(np.float32)
    stream = warmed(model, sample)
    sample[3, 3] = np.nan
    with pytest.raises(EdgePadError, match="NaN"):
        stream.predict(sample)


def test_a_camera_may_write_each_frame_into_the_same_array(model, garments, fashion):
    for first, second in (garments[:2], fashion[0][:2].astype(np.float32)):
        frame = first.copy()
        stream = warmed(model, frame)
        frame[...] = second
        assert not stream.predict(frame).reused


def test_teaching_and_resetting_drop_the_remembered_answer(bundle, garments):
    model = edge_pad.load(bundle)
    stream, own = warmed(model, garments[0]), model.predict(garments[0]).label
    for _ in range(60):
        model.learn(garments[0], "mine")
    assert model.predict(garments[0]).label == "mine"
    assert [stream.predict(garments[0]).label for _ in range(30)] == ["mine"] * 30
    assert any(stream.predict(garments[0]).reused for _ in range(5))
    model.reset()
    assert stream.predict(garments[0]).label == own
    model.reset(keep_classes=False)
    model.learn(garments[0], "alone")
    assert [stream.predict(garments[0]).label for _ in range(10)] == ["alone"] * 10


def test_a_near_tie_is_forgiven_only_on_request(model, fashion):
    said = [model.predict(picture, early_exit=False) for picture in fashion[0][:150]]
    ratios = np.array([np.sort(p.output)[-2] / p.output.max() for p in said])
    seconds = [int(np.argsort(p.output)[-2]) for p in said]
    assert 0 < np.mean(ratios > 0.5) < 1
    pairs = [(replace(p, index=n), p) for n, p in zip(seconds, said, strict=True)]
    assert [model.task(Question(forgive_ties=True)).loss(*pair) for pair in pairs] == (ratios <= 0.5).tolist()
    assert all(model.task(Question()).loss(*pair) for pair in pairs)


@pytest.mark.native
def test_exits_answer_unrelated_pictures_once_the_balance_allows(model, fashion):
    stream = model.stream(0.05, seed=0)
    for picture in fashion[0]:
        stream.predict(picture)
    shares = stream.report().shares
    assert shares["reused"] < 0.02
    assert sum(shares[name] for name in model.exits) > 0.3


def test_exits_that_cost_more_than_they_save_are_seldom_tried(rewritten, fashion):
    def slow(manifest, _):
        for plan in manifest["plans"]:
            plan["costs"] = [1.3] * (len(plan["exits"]) + 1)

    stream = edge_pad.load(rewritten(slow)).stream(0.5, seed=0)
    assert sum(stream.predict(picture).exit is not None for picture in fashion[0][:300]) < 20


def test_uncertified_exits_are_off_for_predict_and_on_in_a_stream(rewritten, fashion):
    def uncertify(manifest, _):
        plan = manifest["plans"][manifest["plan"]]
        plan["uncertified"] = {**plan["settings"][-1], "budget": None}
        for setting in plan["settings"]:
            setting["thresholds"] = [None] * len(plan["exits"])

    model = edge_pad.load(rewritten(uncertify))
    stream = model.stream(0.2, seed=0)
    assert not any(model.predict(picture).exit for picture in fashion[0][:30])
    assert sum(stream.predict(picture).exit is not None for picture in fashion[0][:200]) > 50


def test_the_gate_rests_where_nothing_can_be_reused_and_wakes_again(bare, garments, monkeypatch):
    looks, look = [], Scene.compare
    monkeypatch.setattr(Scene, "compare", lambda *given: looks.append(1) or look(*given))
    stream = edge_pad.load(bare).stream(0.2, seed=0)
    for number in range(200):
        stream.predict(garments[0] if number % 2 else 255 - garments[0])
    assert len(looks) < 40
    assert sum(stream.predict(garments[0]).reused for _ in range(100)) > 50


class CountingPicture:
    def __init__(self, grey):
        self.grey, self.conversions = grey, 0

    def planes(self, region):
        return (self.grey,)

    def rgb(self):
        self.conversions += 1
        return self.grey


def test_a_lazy_frame_is_converted_only_when_computed(bare, garments):
    stream, picture = edge_pad.load(bare).frame_stream(Question(), 0.9, seed=0), CountingPicture(garments[0])
    said = [stream.answer(Frame(n, n / 8, picture), shortcuts=n % 5 > 0) for n in range(100)]
    assert picture.conversions == sum(not p.reused for p in said)
    assert max(p.age for p in said) == 4
    stream.forget()
    assert not stream.answer(Frame(100, 12.5, picture)).reused


def test_what_was_learned_survives_json_but_the_balance_does_not(model, garments):
    taught, stream = (model.frame_stream(Question(), budget, seed=0) for budget in (0.5, 0.001))
    frame = Frame(0, 0.0, CountingPicture(garments[0]))
    for _ in range(150):
        taught.answer(frame)
    learned = json.loads(json.dumps(taught.learned()))
    assert stream.learned() != taught.learned()
    stream.restore(learned)
    assert json.loads(json.dumps(stream.learned())) == learned
    assert not any(stream.answer(frame).reused for _ in range(10))
    gate = learned["gate"]
    negative = (-np.array(gate["covariance"])).tolist()
    damages = [{"weights": [1.0]}, {"weights": [1e300] * len(gate["weights"])}, {"covariance": negative}]
    for damaged in (None, {}, [], *({"gate": gate | damage} for damage in damages)):
        with pytest.raises(EdgePadError, match="damaged"):
            stream.restore(damaged)


def test_a_state_file_of_version_2_is_taken_over_by_the_names_of_its_weights(model, fixtures):
    stream, stored = model.frame_stream(Question()), json.loads((fixtures / "v2-state.json").read_text())
    fresh, old = stream.learned()["gate"], stored["gate"]
    stream.restore(stored)
    now = stream.learned()["gate"]
    weights = dict(zip(now["names"], now["weights"], strict=True))
    assert [weights[name] for name in ("distance", "constant", "volatility")] == [old["weights"][n] for n in (0, 4, 9)]
    assert weights["peak"] == fresh["weights"][fresh["names"].index("peak")]
    assert now["covariance"][0][0] == old["covariance"][4][4]
    stream.restore({"gate": now})


def test_a_stream_that_takes_over_gets_no_second_advance_and_reports_on_all_frames(model, garments):
    first, second = (model.frame_stream(Question(), 0.02, seed=0, frames=frames) for frames in (1000, None))
    frame = Frame(0, 0.0, CountingPicture(garments[0]))
    for _ in range(100):
        first.answer(frame)
    second.take_over(first)
    assert sum(second.answer(frame).reused for _ in range(100)) > 80
    assert (second.report().frames, second._ledger.balance) == (200, 20)


def test_a_stream_has_its_models_own_budget(bundle):
    assert edge_pad.load(bundle, budget=0.005).stream().report().budget == 0.005
    assert edge_pad.load(bundle, budget=0.005).stream(0.1).report().budget == 0.1


def test_a_stream_of_known_length_has_no_slow_start(model, garments):
    streams = model.stream(seed=0), model.stream(seed=0, frames=3000)
    unknown, known = (sum(stream.predict(garments[0]).reused for _ in range(100)) for stream in streams)
    assert unknown < 60 < 85 < known


@pytest.mark.native
def test_exits_grow_bolder_with_a_greater_balance(fixtures, fashion):
    model = edge_pad.load(fixtures / "v2.pad", budget=0.005)
    certified = np.mean([model.predict(picture).exit is not None for picture in fashion[0]])
    stream = model.stream(0.1, seed=0, frames=len(fashion[0]))
    assert np.mean([stream.predict(picture).exit is not None for picture in fashion[0]]) > certified + 0.05


def test_cameras_on_their_own_threads_share_a_model(model, garments):
    answers = {}

    def watch(number):
        stream = model.stream(0.1, seed=number)
        answers[number] = {stream.predict(garments[number]).index for _ in range(100)}

    threads = [threading.Thread(target=watch, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert answers == {number: {model.predict(garments[number], early_exit=False).index} for number in range(3)}


@pytest.mark.native
def test_memory_does_not_grow(model, garments):
    stream, sizes = warmed(model, garments[0]), []
    tracemalloc.start()
    for _ in range(2):
        for number in range(10_000):
            stream.predict(garments[number // 100 % 2])
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 10_000  # a byte for each frame


def test_a_bundle_without_tables_gives_the_models_own_probability(bare, model, fashion):
    plain = edge_pad.load(bare)
    for picture in fashion[0][:20]:
        said = plain.predict(picture)
        assert np.array_equal(said.output, model.predict(picture, early_exit=False).output)
        assert said.confidence == pytest.approx(said.output.max(), abs=1e-5)
        assert (said.unknown, said.novelty, said.exit) == (False, 0, None)
    with pytest.raises(EdgePadError, match="without samples"):
        plain.predict(fashion[0][0], scores=True)


def test_a_scene_that_wakes_after_a_long_stillness_is_computed_at_once(bare, garments):
    stream = edge_pad.load(bare).stream(seed=0)
    for _ in range(5000):
        stream.predict(garments[0])
    stirred = garments[0].copy()
    stirred[60:100, 60:100] //= 2
    assert not stream.predict(stirred).reused


@pytest.mark.parametrize("seed", range(3))
def test_a_small_change_is_looked_at_just_after_a_visitor_has_crossed_the_same_place(bare, garments, seed):
    stream, (room, visitor, *_) = edge_pad.load(bare).stream(seed=seed, frames=5000), garments
    for frame in [room] * 50 + [np.roll(visitor, number % 5 - 2, axis=1) for number in range(100)] + [room] * 10:
        stream.predict(frame)
    spotted = room.copy()
    spotted[70:90, 70:90] ^= 128
    assert not stream.predict(spotted).reused


def test_an_exit_gives_no_output_for_a_model_with_a_sigmoid_for_each_label(bundle, fashion, monkeypatch):
    from edge_pad._engine import Port

    picture = next(x for x in fashion[0] if edge_pad.load(bundle).predict(x).exit)
    assert edge_pad.load(bundle).predict(picture).output.sum() == pytest.approx(1)
    with monkeypatch.context() as patch:  # at load, the output on zeros then adds up to more than 1
        patch.setattr(Port, "real", lambda port: np.full(port.array.shape, 0.5))
        model = edge_pad.load(bundle)
    with pytest.raises(EdgePadError, match="early_exit=False"):
        _ = model.predict(picture).output


@pytest.mark.parametrize("length", [None, 600, 6000, 60_000])
def test_exits_spend_an_advance_over_all_the_frames_that_must_earn_it(length):
    """With no balance left, every frame would be audited until the advance was earned."""
    ledger = Ledger(0.02, 0, length)
    pace, lowest, spent = Pace(ledger), math.inf, 0.0
    for frame in range(length or 6000):
        spent, ledger.balance = spent + pace.share(), ledger.balance - pace.share()
        ledger.credit()
        lowest = min(lowest, ledger.balance) if frame > 500 else lowest
    assert lowest > 4
    assert 0.02 * ledger.frames - 25 < spent < 0.02 * ledger.frames
