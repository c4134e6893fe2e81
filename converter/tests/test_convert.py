"""Conversions of the demo model, judged on samples that they did not see."""

import json
import sys
from html.parser import HTMLParser
from types import ModuleType

import numpy as np
import pytest
from scipy import special, stats

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import open_runner
from edge_pad._format import read_bundle
from edge_pad_converter import _demo
from edge_pad_converter._graph import analyse, find_cut
from edge_pad_converter._prepare.problem import progress


def answers(path, pictures, **options):
    """With exits, without them, and whether each left early."""
    model = edge_pad.load(path, **options)
    said = [(model.predict(x), model.predict(x, early_exit=False)) for x in pictures]
    return np.transpose([(early.index, whole.index, early.exit is not None) for early, whole in said])


def test_the_demo_plans_its_own_exits_and_keeps_every_budget(cli, val, unseen, tmp_path):
    status, out, _ = cli("demo", "--json", "-o", tmp_path / "demo.pad")
    report = json.loads(out)
    assert status == 0
    assert report["eval"]["whole_model_accuracy"] > 0.92
    assert report["convert"]["bytes"]["tables"] <= 500_000
    assert read_bundle(tmp_path / "demo.pad").whole_model() == _demo.MODEL.read_bytes()
    shares = []
    for budget in (0.005, 0.01, 0.02, 0.05):
        early, whole, left = answers(tmp_path / "demo.pad", np.concatenate([val[0], unseen[0]]), budget=budget)
        assert np.mean(early != whole) <= budget
        shares.append(left.mean())
    assert shares == sorted(shares)
    assert shares[2] > 0.5


@pytest.mark.parametrize("score", ["kl", "z"])
def test_a_threshold_by_hand_gives_exactly_the_papers_rule(convert_demo, train, unseen, score):
    model = analyse(_demo.MODEL.read_bytes())
    runner = open_runner(model.graph.stage(model.graph.input, [find_cut(model, "block6").tensor, model.graph.output]))

    def run(x):
        runner.input.array[...] = x
        runner.invoke()
        return runner.outputs[0].array.ravel().astype(float), runner.outputs[1].array.argmax()

    x, y = (part[:600] for part in train)
    units, said = map(np.array, zip(*map(run, x), strict=True))
    members = [units[(y == index) & (said == index)] for index in range(10)]
    mean, sigma = (np.array([f(rows, axis=0) for rows in members]) for f in (np.mean, np.std))
    tested = np.array([run(picture)[0] for picture in unseen[0][:150]])[:, None]
    if score == "kl":
        p, q = ((v / v.sum(-1, keepdims=True) + 1e-4 / v.shape[-1]) / (1 + 1e-4) for v in (tested, mean))
        scores = special.rel_entr(p, q).sum(-1)
    else:
        scores = (np.abs(tested - mean) / np.maximum(sigma, 0.3 * sigma.mean())).mean(-1)
    threshold = float(np.median(scores.min(1)))

    path, summary = convert_demo((x, y), at="block6", score=score, threshold=threshold, holdout=unseen)
    early, whole, left = answers(path, unseen[0][:150])
    clear = np.abs(scores.min(1) / threshold - 1) > 0.005  # the tables are float16
    np.testing.assert_array_equal(left[clear], (scores.min(1) <= threshold)[clear])
    np.testing.assert_array_equal(early, np.where(left, scores.argmin(1), whole))
    assert summary["bound"]["budget"] is None


def test_a_rare_class_keeps_its_recall(convert_demo, train, val, unseen):
    def with_few_shirts(x, y):
        keep = (y != 6) | (np.cumsum(y == 6) <= 0.0204 * np.sum(y != 6))
        return x[keep], y[keep]

    path, _ = convert_demo(with_few_shirts(*train), holdout=with_few_shirts(*val), at=["stem", "block2"])
    early, whole, left = answers(path, unseen[0])
    shirts = unseen[1] == 6
    assert np.sum(early[shirts] == 6) >= 0.85 * np.sum(whole[shirts] == 6)
    assert left.mean() > 0.3


def test_per_class_bounds_each_class(convert_demo, train, val, unseen):
    path, summary = convert_demo(
        tuple(part[:1500] for part in train), holdout=val, per_class=True, max_disagreement=0.05
    )
    early, whole, left = answers(path, np.concatenate([val[0], unseen[0]]))
    assert left.mean() > 0.2
    assert all(np.mean(early[whole == index] != index) <= 0.05 for index in range(10))
    for row in summary["per_class"]:
        assert stats.binom.cdf(round(row["disagreement"] * row["answers"]), row["answers"], 0.05) <= 0.05


def test_an_accuracy_bound_holds_and_needs_labels(convert_demo, train, val, unseen):
    path, _ = convert_demo(tuple(part[:1500] for part in train), holdout=val, max_accuracy_drop=0.02, score="learned")
    early, whole, left = answers(path, unseen[0])
    assert left.mean() > 0.5
    assert np.mean(whole == unseen[1]) - np.mean(early == unseen[1]) < 0.03
    with pytest.raises(EdgePadError, match="needs labelled samples"):
        convert_demo(train[0][:300], max_accuracy_drop=0.02)


def test_samples_on_both_sides_do_not_count_towards_the_bound(convert_demo, train):
    _, summary = convert_demo(train[0][:400], holdout=train[0][200:500])
    assert (summary["bound"]["samples"], summary["exits"]) == (100, [])


@pytest.mark.parametrize(("kind", "size"), [("float16", 0.6), ("int8", 0.4)])
def test_quantizing_reports_what_it_changed_alone(convert_demo, unseen, kind, size):
    path, summary = convert_demo(quantize=kind, holdout=unseen)
    original = open_runner(_demo.MODEL.read_bytes())
    before = []
    for x in unseen[0]:
        original.input.array[...] = x
        original.invoke()
        before.append(original.outputs[0].array.argmax())
    changed = np.mean(answers(path, unseen[0])[1] != before)
    assert summary["quantizing"]["disagreement"] == pytest.approx(changed, rel=0.01)  # a few count as copies
    assert changed < 0.03
    assert summary["bytes"]["model"] < size * _demo.MODEL.stat().st_size


def test_the_report_is_self_contained_and_keeps_labels_as_text(convert_demo, tmp_path):
    labels = [f'</td><script>alert("{n}")</script>$\\frac{{' for n in range(10)]
    _, summary = convert_demo(labels=labels, report=tmp_path / "report.html")
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attrs: tags.append((tag, dict(attrs))), text.append
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert {"script", "link", "a"}.isdisjoint(tag for tag, _ in tags)
    sources = [attrs["src"] for _, attrs in tags if "src" in attrs]
    assert all(source.startswith("data:") for source in sources)
    assert len(sources) == 3 + 12 + min(24, round(summary["disagreement"] * 500))  # charts, strangest, changed
    assert set(labels) <= set(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": "blok2"}, "nearest names are 'block2'"),
        ({"labels": ["a", "b"]}, "names 2 classes, but the model has 10"),
        ({"max_disagreement": 2}, "between 0 and 1"),
        ({"max_disagreement": 0.02, "max_accuracy_drop": 0.01}, "not both"),
        ({"threshold": 1, "score": "auto"}, "one --at LAYER and a --score"),
        ({"std": 0}, "above zero"),
        ({"mean": [1, 2]}, "one value"),
        ({"report": "no/such/folder/report.html"}, "folder is missing"),
    ],
)
def test_a_bad_option_names_the_cause(convert_demo, options, message):
    with pytest.raises(EdgePadError, match=message):
        convert_demo(**options)


def test_a_head_on_the_last_features_starts_from_the_models_own_last_layer(convert_demo, train, unseen):
    """Forty samples are fewer than the layer has channels, so they alone could not teach it."""
    last = [cut for cut in analyse(_demo.MODEL.read_bytes()).graph.cuts if len(cut.shape) == 4][-1]
    path, _ = convert_demo(tuple(part[:40] for part in train), at=last.layer, score="learned", threshold=0)
    early, whole, left = answers(path, unseen[0])
    assert left.mean() > 0.5
    assert np.mean((early != whole)[left == 1]) < 0.02


def test_one_burst_counts_once_in_eval_and_certifies_nothing_in_learn(cli, convert_demo, unseen, tmp_path):
    path, noise = convert_demo()[0], np.random.default_rng(0).normal(0, 3, (400, *unseen[0].shape[1:]))
    np.savez(tmp_path / "burst.npz", x=np.clip(unseen[0][0] + noise, 0, 255).astype(np.uint8))
    np.savez(tmp_path / "lessons.npz", x=unseen[0][1:6], y=unseen[1][1:6])
    report = json.loads(cli("eval", path, "--data", tmp_path / "burst.npz", "--json")[1])
    assert (report["samples"], report["counted"]) == (400, 1)
    words = "--data", tmp_path / "lessons.npz", "--holdout", tmp_path / "burst.npz", "-o", tmp_path / "taught.pad"
    assert "has 1 distinct" in cli("learn", path, *words)[2]


@pytest.mark.parametrize("filter", ["smooth", "bilinear"])
def test_without_samples_the_filter_is_kept_and_idle_flags_are_named(cli, tmp_path, filter):
    words = "--std", 1, "--filter", filter, "--max-slowdown", 2, "-o", tmp_path / "bare.pad"
    assert "--max-slowdown has no effect" in cli("convert", _demo.MODEL, *words)[2]
    assert read_bundle(tmp_path / "bare.pad").manifest.input.filter == filter


@pytest.mark.parametrize("in_notebook", [False, True])
def test_progress_shows_in_a_notebook_but_not_in_a_log(capsys, monkeypatch, in_notebook):
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    assert list(progress(range(3), 3, "Counting")) == [0, 1, 2]
    assert ("Counting" in capsys.readouterr().err) == in_notebook
