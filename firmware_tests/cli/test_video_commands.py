import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._cli.demo import DrawnClip
from edge_pad._cli.timeline import timeline_page
from edge_pad._config import SensorSettings
from edge_pad._measure import Timeline, compare_events, evaluate_stream
from edge_pad._rules import Change
from edge_pad._sources import Video


@pytest.fixture(scope="module")
def clip(tmp_path_factory, fashion):
    av = pytest.importorskip("av")
    path = tmp_path_factory.mktemp("clip") / "belt <1>.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=112, height=112)
        for shot in DrawnClip(fashion[0][:2]):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(shot.rgb()[::3, ::3].copy(), "rgb24")))
        container.mux(stream.encode())
    return path


def test_eval_checks_every_frame_and_draws_a_timeline(cli, bundle, clip, tmp_path):
    page = tmp_path / "page.html"
    status, out, _ = cli("eval", bundle, "--data", clip, "--budget", "10%", "--report", page, "--json")
    report = json.loads(out)
    assert (status, report["frames"], report["budget"]) == (0, 250, 0.1)
    assert report["shares"]["reused"] > 0.5
    assert 0 < report["oldest"] <= 50
    assert report["events"]["whole_model"] > 0 and report["events"]["missed"] == []
    text = page.read_text(encoding="utf-8")
    assert "belt &lt;1&gt;.mp4" in text
    assert len(ElementTree.fromstring(re.search("<svg.*</svg>", text, re.DOTALL)[0]).findall("rect")) > 20
    assert re.search("near tie.*\nNext: ", cli("eval", bundle, "--data", clip, "--forgive-ties")[1], re.DOTALL)


def test_the_changed_share_is_counted_against_the_whole_model(bundle, clip):
    model = edge_pad.load(bundle)
    report, timeline = evaluate_stream(model, Video(clip), SensorSettings(model="", budget=0.5, seed=0))
    whole = [model.predict(frame.rgb(), early_exit=False) for frame in Video(clip)]
    assert timeline.whole[:, 0].tolist() == ["unknown" if said.unknown else said.label for said in whole]
    assert report["changed"] == timeline.changed.mean() >= report["disagreement"]
    assert timeline.changed[(timeline.whole != timeline.given)[:, 0]].all()


def changes(*pairs, subject=None):
    return [Change(time, subject, value, None, 1.0, None) for time, value in pairs]


@pytest.mark.parametrize(
    ("given", "missed", "extra", "late"),
    [
        ([(0, 0), (10.3, 1), (20, 0), (22, 1), (29, 0)], [], [], []),
        ([(0, 0), (11, 1), (20, 0), (22, 1), (32, 0)], [], [], [(10, 11), (30, 32)]),
        ([(0, 0), (10, 1), (30, 0)], [20, 22], [], []),
        ([(0, 0), (3, 1), (5, 0), (10, 1), (20, 0), (22, 1), (30, 0), (40, 1)], [], [3, 5, 40], []),
        ([(0, 0)], [10, 20, 22, 30], [], []),
    ],
)
def test_events_are_matched_one_to_one(given, missed, extra, late):
    whole = changes((0, 0), (10, 1), (20, 0), (22, 1), (30, 0), subject="cat")
    dogs = changes((0, 0), (15, 1), subject="dog")
    compared = compare_events(sorted(whole + dogs), sorted(changes(*given, subject="cat") + dogs))
    assert compared.events == 7
    assert [[spell.start for spell in kind] for kind in (compared.missed, compared.extra)] == [missed, extra]
    assert [spell[2:] for spell in compared.late] == late


def test_eval_names_an_event_that_the_stream_missed(cli, bundle, clip, monkeypatch):
    monkeypatch.setattr("edge_pad._stream.shortcuts.cells.CellGrid.read", lambda *_: None)
    monkeypatch.setattr("edge_pad._bound.Ledger.audit", lambda *_: False)
    monkeypatch.setattr("edge_pad._stream.pace.Pace.audit_chance", lambda *_: 0.0)
    out = cli("eval", bundle, "--data", clip, "--max-age", 100)[1]
    assert re.search(r"; [1-9] missed.*\nMissed +\S.* at \d+\.\d s", out)
    assert "lower --max-age" in out


def test_eval_plays_timed_stills_in_order_unless_they_can_check_exits(cli, bundle, fixtures, fashion, tmp_path):
    for minute in range(6):
        Image.fromarray(fashion[0][minute // 3].squeeze()).resize((48, 36)).save(
            tmp_path / f"2024-05-01_10_{minute:02}_00.png"
        )
    for words in ([fixtures / "v3.pad"], [bundle, "--seed", 1]):
        report = json.loads(cli("eval", *words, "--data", tmp_path, "--json")[1])
        assert (report["frames"], report["changed"], report["events"]["missed"]) == (6, 0, [])
    assert json.loads(cli("eval", bundle, "--data", tmp_path, "--json")[1])["samples"] == 6


def test_bench_times_a_stream(cli, bundle, clip):
    status, out, _ = cli("bench", bundle, "--data", clip, "--samples", 70, "--json")
    report = json.loads(out)
    assert (status, report["frames"], report["frame_size"]) == (0, 70, [112, 112])
    assert report["speedup"] == pytest.approx(report["whole_model"]["mean_ms"] / report["edge_pad"]["mean_ms"])


def test_a_videos_flags_are_refused_for_other_data(cli, bundle, fashion, tmp_path):
    np.save(tmp_path / "x.npy", fashion[0][:5])
    status, _, error = cli("bench", bundle, "--data", tmp_path / "x.npy", "--forgive-ties")
    assert status == 2
    assert "is for a video or timed stills" in error


@pytest.mark.parametrize("count", [1, 200_000])
def test_the_page_keeps_labels_as_text_and_stays_small(count):
    rng = np.random.default_rng(0)
    answers, flags = rng.integers(0, 12, count), rng.random(count) < 0.5
    said = np.array([f"<script>$name {n}" for n in range(12)], object)[answers, None]
    events = compare_events(changes(*((n / 25, said[n, 0]) for n in range(0, count, 20))), [])
    timeline = Timeline(("<script>",), events, np.arange(count) / 25, said, said, flags, flags, ~flags)
    page = timeline_page("a.mp4", {"frames": count, "changed": 0.5, "budget": 0.0}, timeline, {})
    assert "<script>" not in page
    assert len(page) < 700_000
