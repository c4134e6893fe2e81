import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import edge_pad
from edge_pad._cli.demo_clip import draw_clip
from edge_pad._measure import evaluate_stream, timeline_page
from edge_pad._measure.video import Timeline
from edge_pad._sources import Video


@pytest.fixture(scope="module")
def clip(tmp_path_factory, fashion):
    av = pytest.importorskip("av")
    path = tmp_path_factory.mktemp("clip") / "belt <1>.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=112, height=112)
        for shot in draw_clip(fashion[0][:2]):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(shot.rgb()[::3, ::3].copy(), "rgb24")))
        container.mux(stream.encode())
    return path


def test_eval_checks_every_frame_and_draws_a_timeline(cli, bundle, clip, tmp_path):
    page = tmp_path / "page.html"
    status, out, _ = cli("eval", bundle, "--data", clip, "--budget", "10%", "--report", page, "--json")
    report = json.loads(out)
    assert (status, report["frames"], report["budget"]) == (0, 250, 0.1)
    assert report["shares"]["reused"] > 0.5
    assert 0 < report["oldest"] <= 60
    text = page.read_text(encoding="utf-8")
    assert "belt &lt;1&gt;.mp4" in text
    assert len(ElementTree.fromstring(re.search("<svg.*</svg>", text, re.DOTALL)[0]).findall("rect")) > 20
    assert re.search("near tie.*\nNext: ", cli("eval", bundle, "--data", clip, "--forgive-ties")[1], re.DOTALL)


def test_the_changed_share_is_counted_against_the_whole_model(bundle, clip):
    model = edge_pad.load(bundle)
    report, timeline = evaluate_stream(model, Video(clip), budget=0.5, seed=0)
    assert timeline.whole.tolist() == [model.predict(frame.rgb(), early_exit=False).index for frame in Video(clip)]
    assert report["changed"] == np.mean(timeline.whole != timeline.given)


def test_bench_times_a_stream(cli, bundle, clip):
    status, out, _ = cli("bench", bundle, "--data", clip, "--samples", 70, "--json")
    report = json.loads(out)
    assert (status, report["frames"], report["frame_size"]) == (0, 70, [112, 112])
    assert report["speedup"] == pytest.approx(report["whole_model"]["mean_ms"] / report["edge_pad"]["mean_ms"])


def test_a_videos_flags_are_refused_for_other_data(cli, bundle, fashion, tmp_path):
    np.save(tmp_path / "x.npy", fashion[0][:5])
    status, _, error = cli("bench", bundle, "--data", tmp_path / "x.npy", "--forgive-ties")
    assert status == 2
    assert "is for a video" in error


@pytest.mark.parametrize("count", [1, 200_000])
def test_the_page_keeps_labels_as_text_and_stays_small(count):
    rng = np.random.default_rng(0)
    answers, flags = rng.integers(0, 12, count), rng.random(count) < 0.5
    labels = tuple(f"<script>$name {n}" for n in range(12))
    timeline = Timeline(labels, np.arange(count) / 25, answers, answers, flags, flags, ~flags)
    page = timeline_page("a.mp4", {"frames": count, "changed": 0.5, "budget": 0.0}, timeline, [])
    assert "<script>" not in page
    assert len(page) < 600_000
