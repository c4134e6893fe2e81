import json

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._format import read_bundle
from edge_pad._learn import Unlabelled, choose_varied, guard
from edge_pad._measure.evaluate import chance_of_so_many


@pytest.fixture
def data(tmp_path):
    def save(name, x, y=None):
        np.savez(tmp_path / f"{name}.npz", x=x, **({} if y is None else {"y": y}))
        return tmp_path / f"{name}.npz"

    return save


@pytest.fixture
def report(cli):
    def run(*words):
        status, out, err = cli(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def taught(cli, bundle, data, stripes, tmp_path):
    status, out, _ = cli("learn", bundle, "--data", data("lessons", stripes[:10], [10] * 10), "-o", tmp_path / "t.pad")
    assert status == 0
    assert "Exits     off. Their bound was certified before the teaching" in out
    return tmp_path / "t.pad"


def test_inspect_and_eval_tell_what_was_taught(cli, report, bundle, taught, data, fashion, stripes):
    before, after = report("inspect", bundle), report("inspect", taught)
    assert after["labels"] == [*before["labels"], "10"]
    assert after["taught"] == {"labels": ["10"], "replace": False, "samples": [10], "certified": False}
    assert (after["exits"], after["whole_model_share"]) == ([], 1)
    assert sum(after["bytes"].values()) == pytest.approx(taught.stat().st_size, rel=0.25)
    mixed = data("mixed", np.concatenate([fashion[0][:60], stripes[10:30]]), [*fashion[1][:60], *[10] * 20])
    teaching = report("eval", taught, "--data", mixed)["teaching"]
    assert teaching["changed"] == pytest.approx(0.25, abs=0.04)
    assert teaching["accuracy"] > teaching["original_accuracy"] + 0.2
    assert "differ from the original model's" in cli("eval", taught, "--data", mixed)[1]


@pytest.mark.native
def test_holdout_certifies_until_more_is_taught(cli, report, bundle, taught, data, fashion, stripes, tmp_path):
    x, y = np.concatenate([fashion[0], stripes[5:]]), [*fashion[1], *[10] * 55]
    learned = report("learn", taught, "--holdout", data("unseen", x, y), "-o", taught)
    assert learned["taught"]["certified"]
    assert learned["exits"]
    assert 1000 < learned["bound"]["samples"] <= 1050  # five were taught
    measured = report("eval", taught, "--data", data("counted", np.concatenate([fashion[0], stripes[10:]])))
    assert measured["disagreement"] == pytest.approx(learned["disagreement"], abs=0.001)
    assert measured["exit_shares"]["whole model"] == pytest.approx(learned["whole_model_share"], abs=0.03)
    assert measured["bound"]["outcome"] != "exceeded"
    model = edge_pad.load(taught)
    model.learn(stripes[0], "10")
    model.save(taught)
    assert read_bundle(taught).manifest.taught.promise is None
    cli("learn", taught, "--reset", "-o", taught)
    assert taught.read_bytes() == bundle.read_bytes()


@pytest.mark.native
def test_holdout_catches_exits_that_teaching_made_wrong(report, bundle, data, fashion, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_pad._learn.guard._discriminants", lambda *given: None)
    x, y = fashion
    lessons, unseen = data("lessons", x[y == 1][:25], [3] * 25), data("unseen", x[400:])
    learned = report("learn", bundle, "--data", lessons, "--holdout", unseen, "-o", tmp_path / "t.pad")
    assert (learned["exits"], bool(learned["exits_turned_off"])) == ([], True)


def test_too_small_a_holdout_is_refused_with_the_number_needed(cli, taught, data, fashion, tmp_path):
    status, _, err = cli("learn", taught, "--holdout", data("few", fashion[0][:30]), "-o", tmp_path / "out.pad")
    assert (status, (tmp_path / "out.pad").exists()) == (2, False)
    assert "at least 149" in err


def test_numbers_mean_the_same_in_learn_and_eval(report, bundle, data, fashion, tmp_path):
    x, y = fashion
    rows = np.flatnonzero(np.isin(y, (1, 8)))[:60]
    classes = np.where(y[rows] == y[rows[0]], 2, 1)
    report("learn", bundle, "--replace", "--data", data("a", x[rows[:30]], classes[:30]), "-o", tmp_path / "t.pad")
    assert report("eval", tmp_path / "t.pad", "--data", data("b", x[rows[30:]], classes[30:]))["accuracy"] > 0.9
    assert report("inspect", tmp_path / "t.pad")["labels"] == ["1", "2"]


def test_a_true_bound_is_seldom_called_exceeded():
    rng = np.random.default_rng(0)
    for metric, chances in (("disagreement", [0, 0.98, 0.02]), ("accuracy_drop", [0.02, 0.94, 0.04])):
        runs = rng.choice([-1, 0, 1], (400, 500), p=chances)
        assert np.mean([chance_of_so_many(metric, losses, 0.02) < 0.05 for losses in runs]) <= 0.07
        assert np.mean([chance_of_so_many(metric, losses, 0.002) < 0.05 for losses in runs]) >= 0.4


def test_picks_skip_repeats_of_a_doubtful_scene():
    rng = np.random.default_rng(0)
    scenes = rng.normal(size=(5, 32))
    vectors = scenes[np.arange(2000) // 400] + rng.normal(0, 0.02, (2000, 32))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    frames = (Unlabelled(n, 1.0 if n < 400 else 0.1, vector, n / 30) for n, vector in enumerate(vectors))
    picked = choose_varied(frames, 5)
    assert picked[0] < 400
    assert sorted(n // 400 for n in picked) == [0, 1, 2, 3, 4]


def test_the_first_picks_for_a_sensor_hold_the_usual_scene():
    rng = np.random.default_rng(0)
    empty = rng.normal(size=32)
    vectors = empty + rng.normal(size=(2000, 32)) * np.where(np.arange(2000) % 10, 0.02, 1)[:, None]
    frames = [Unlabelled(n, 1.0, vector / np.linalg.norm(vector)) for n, vector in enumerate(vectors)]
    usual = [n % 10 != 0 for n in choose_varied(frames, 9, with_usual=True)]
    assert usual[0]
    assert sum(usual) <= 3


def test_pick_saves_samples_that_learn_reads(report, bundle, data, fashion, tmp_path):
    folder, pool = tmp_path / "lessons" / "Bag", data("pool", fashion[0][:30])
    picked = report("pick", bundle, pool, "--count", 3, "--save", folder)
    for path in picked["saved"]:
        np.testing.assert_array_equal(Image.open(path), fashion[0][int(path[-10:-4]), ..., 0])
    other = report("pick", bundle, data("pool", 255 - fashion[0][:30]), "--count", 30, "--save", folder)
    assert not set(picked["saved"]) & set(other["saved"])
    assert report("learn", bundle, "--data", folder.parent, "-o", tmp_path / "t.pad")["classes"][0]["samples"] == 33


@pytest.mark.parametrize("seed", range(5))
def test_the_guards_kernel_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    width, cells = rng.integers(1, 40), rng.integers(1, 5)
    tables = [rng.normal(size=shape).astype("f4") for shape in ((3, width), (4, width), (4, 3), (width,))]
    for features in rng.normal(size=(20, width * cells)).astype("f4"):
        row = int(rng.integers(4))
        assert guard._refers(*tables, features, row) == guard._refers_numpy(*tables, features, row)
