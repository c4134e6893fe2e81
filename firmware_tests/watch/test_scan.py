"""`scan`: the visits in recordings, whatever the files, the workers and the interruptions."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image

import edge_pad
from benchmarks import servers
from edge_pad._scan import pieces, search
from edge_pad._sources import Video

from . import toys

NIGHT = datetime(2024, 5, 1, 2, 0, 0)
WALKS = [("cat", 3.0, 7.0), ("dog", 14.0, 18.0), ("cat", 30.0, 34.0)]  # the dog crosses the cut between two pieces


def street(number, *parked):
    """Frame `number` of 40 seconds, at 10 a second."""
    squares = [*parked]
    for label, start, end in WALKS:
        if 10 * start <= number < 10 * end:
            squares.append((toys.RED if label == "cat" else toys.GREEN, int(number - 10 * start) // 5, 2))
    return toys.picture(*squares)


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 16.0)


@pytest.fixture(scope="module")
def model(detector, tmp_path_factory):
    toys.convert(detector, None, path := tmp_path_factory.mktemp("scan") / "pets.pad")
    return path


@pytest.fixture(scope="module")
def original(write_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    for second in range(0, 40, 4):
        write_clip(folder / f"2024-05-01_02-00-{second:02}.mp4", [street(10 * second + n) for n in range(40)])
    return folder


@pytest.fixture
def card(original, tmp_path):
    return shutil.copytree(original, tmp_path / "card")


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that the workers read."""
    names, frames_from = [], search.frames_from
    monkeypatch.setattr(
        search, "frames_from", lambda part, *more: names.append(part.path[-6:-4]) or frames_from(part, *more)
    )
    return names


def scan(*arguments, **options):
    """With no budget for shortcuts, the times are exact."""
    return list(edge_pad.scan(*arguments, **{"moving": False, "budget": 0} | options))


def assert_walks(visits):
    assert [visit.label for visit in visits] == [label for label, _, _ in WALKS]
    for visit, (_, start, end) in zip(visits, WALKS, strict=True):
        times = [(t - NIGHT).total_seconds() if isinstance(t, datetime) else t for t in (visit.start, visit.end)]
        assert times == pytest.approx([start, end], abs=0.25)


def rows_in(folder):
    with open(folder / "visits.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def page_data(folder):
    return json.loads((folder / "index.html").read_text().split("done } = ")[1].split(";\n")[0])


def test_each_visit_has_a_row_a_picture_and_a_clip_across_files(model, card, tmp_path):
    before = {path: path.read_bytes() for path in card.iterdir()}
    visits = scan(model, card, out := tmp_path / "out")
    assert_walks(visits)
    for visit, row in zip(visits, rows_in(out), strict=True):
        assert list(row) == ["label", "start", "end", "seconds", "confidence", "file", "offset", "picture", "clip"]
        assert row["start"] == f"{visit.start:%Y-%m-%d %H:%M:%S.%f}"[:-5]
        assert NIGHT + timedelta(seconds=int(row["file"][-6:-4]) + float(row["offset"])) == visit.start
        assert (out / row["picture"], out / row["clip"]) == (visit.picture, visit.clip)
        assert Image.open(visit.picture).size == (128, 128)
        first = max(int(((visit.start - NIGHT).total_seconds() - 3) * 2) * 5, 0)  # the key frame before
        frames = [frame.rgb() for frame in Video(visit.clip)]
        assert visit.seconds + 5.8 <= len(frames) / 10 <= visit.seconds + 6.6
        assert all(np.abs(one - street(first + n).astype(int)).mean() < 1.5 for n, one in enumerate(frames))
    assert page_data(out)["done"] is None
    assert {path: path.read_bytes() for path in card.iterdir()} == before


def test_by_default_what_never_moves_is_no_visit(model, write_clip, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [street(number, (toys.RED, 7, 7)) for number in range(100, 220)])
    [dog] = edge_pad.scan(model, clip)
    assert (dog.label, dog.picture, dog.clip) == ("dog", None, None)
    assert 4 <= dog.start < dog.end <= 9
    assert {(visit.label, round(visit.seconds)) for visit in scan(model, clip)} == {("cat", 12), ("dog", 4)}


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts", "long.h264"])
def test_a_long_file_without_a_time_gives_seconds_and_says_so(model, write_clip, tmp_path, caplog, name):
    visits = scan(model, write_clip(tmp_path / name, list(map(street, range(400)))), tmp_path / "out")
    assert_walks(visits)
    assert [visit.offset for visit in visits] == [visit.start for visit in visits]
    assert all(visit.seconds + 5.8 <= Video(visit.clip).count / 10 <= visit.seconds + 6.6 for visit in visits)
    assert "in seconds" in caplog.text


def test_a_brief_visitor_is_in_the_picture(write_clip, tmp_path):
    def dogs(picture):
        columns = np.flatnonzero(picture[48, :, 1] > 190)
        return [("dog", 0.9, (columns[0], 32, columns[-1], 64))] if len(columns) else []

    pictures = [toys.picture() for _ in range(40)]
    for step in range(8):
        pictures[10 + step][32:64, 5 * step : 5 * step + 32] = toys.GREEN
    clip = write_clip(tmp_path / "a.mp4", pictures)
    [visit] = edge_pad.scan(edge_pad.wrap(dogs, ["dog"]), clip, tmp_path / "out", hold=0.7, budget=0)
    assert (np.abs(np.array(Image.open(visit.picture), int) - toys.GREEN).max(axis=2) < 40).sum() > 400


def test_long_holds_join_visits_and_tell_each_once(model, original, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 300.0)
    visits = scan(model, original, hold=(1, 30))
    assert [(visit.label, round(visit.seconds)) for visit in visits] == [("cat", 31), ("dog", 4)]


def test_a_classifier_gives_a_row_for_each_spell_of_a_state(colours, write_clip, tmp_path):
    spells = [(toys.RED, 150), (toys.GREEN, 20), (toys.RED, 200)]
    pictures = [toys.picture(colour=colour) for colour, count in spells for _ in range(count)]
    visits = edge_pad.scan(colours, write_clip(tmp_path / "gate.mp4", pictures), budget=0)
    assert [(v.label, v.start, v.end) for v in visits] == [("red", 0, 14.9), ("green", 15, 16.9), ("red", 17, 36.9)]


@pytest.mark.parametrize("piece", [2, 300])
def test_stills_give_visits_with_pictures(model, tmp_path, monkeypatch, piece):
    monkeypatch.setattr(pieces, "PIECE", piece)
    for minute, squares in enumerate([[], [(toys.GREEN, 1, 1)], [(toys.GREEN, 1, 1)], [], [], []]):
        Image.fromarray(toys.picture(*squares)).save(tmp_path / f"20240501_020{minute}30.png")
    [visit] = edge_pad.scan(model, tmp_path, tmp_path / "out")
    assert (visit.label, visit.start.minute, visit.seconds, visit.clip) == ("dog", 1, 60, None)
    assert [*edge_pad.scan(model, tmp_path, tmp_path / "out")] == [visit]  # its own picture is no recording


@pytest.mark.native
def test_any_workers_find_the_same_visits(model, card):
    alone = [*edge_pad.scan(model, card, jobs=1)]
    assert len(alone) == 3
    assert [*edge_pad.scan(model, f"{card}/*.mp4", jobs=3)] == alone
    assert [*edge_pad.scan(edge_pad.load(model), sorted(card.iterdir()))] == alone
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert [*edge_pad.scan(model, card, executor=pool)] == alone


def test_a_wrapped_function_is_searched_with_and_its_failure_ends_the_scan(original, tmp_path):
    def dogs(picture):
        return [("dog", 0.9, (0, 0, 16, 16))] if picture[..., 1].max() > 190 else []

    assert [visit.start.second for visit in scan(edge_pad.wrap(dogs, ["dog"]), original)] == [14]
    with pytest.raises(edge_pad.EdgePadError, match="ZeroDivisionError"):
        scan(edge_pad.wrap(lambda picture: 1 / 0, ["dog"]), original, tmp_path)
    assert page_data(tmp_path) == {"visits": [], "faults": [], "done": 0}


@pytest.mark.native
def test_a_dask_cluster_finds_the_same_visits(model, card, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        visits = scan(edge_pad.load(model), card, tmp_path / "dask", client.get_executor())
    scan(model, card, tmp_path / "alone", jobs=1)
    assert_walks(visits)
    assert rows_in(tmp_path / "dask") == rows_in(tmp_path / "alone")


def test_a_scan_goes_on_where_it_stopped_and_says_so_until_then(model, card, tmp_path, opened):
    running = edge_pad.scan(model, card, out := tmp_path / "out", moving=False, budget=0)
    next(running)
    with pytest.raises(edge_pad.EdgePadError, match="in use"):
        scan(model, card, out)
    running.close()
    assert 0 < page_data(out)["done"] < 1
    assert len(rows_in(out)) == 1
    opened.clear()
    assert_walks(scan(model, card, out))
    assert "00" not in opened


def test_a_later_scan_reads_only_new_files_and_keeps_the_visits_of_deleted_ones(model, card, tmp_path, opened):
    files, out = sorted(card.iterdir()), tmp_path / "out"
    assert len(scan(model, files[:8], out)) == 3  # the last is cut off
    for path in files[:3]:
        path.unlink()
    opened.clear()
    visits = scan(model, card, out)
    assert_walks(visits)
    assert sorted(opened) == ["24", "28", "32", "36"]  # two of them lead in
    assert {*out.glob("*/*")} == {path for visit in visits for path in (visit.picture, visit.clip)}


def test_other_settings_and_other_files_are_not_mixed_in(model, colours, card, tmp_path):
    scan(model, sorted(card.iterdir())[:2], out := tmp_path / "out")
    before = rows_in(out)
    for other, options in ((model, {"classes": "dog"}), (model, {"budget": None}), (colours, {})):
        with pytest.raises(edge_pad.EdgePadError, match="other settings"):
            scan(other, card, out, **options)
    assert rows_in(out) == before
    (out / "scan.db").unlink()
    with pytest.raises(edge_pad.EdgePadError, match="would be lost"):
        scan(model, card, out)


def test_an_unreadable_file_shows_in_the_status_and_on_the_page_until_it_is_mended(cli, model, card, tmp_path):
    broken = card / "2024-05-01_02-00-24.mp4"
    content = broken.read_bytes()
    broken.write_bytes(content[:500])
    words = "scan", model, card, "-o", (out := tmp_path / "out"), "--no-tiles", "--no-moving", "--no-clips"
    status, listed, warned = cli(*words)
    assert (status, len(listed.splitlines())) == (1, 3)
    assert broken.name in warned
    assert [broken.name in fault for fault in page_data(out)["faults"]] == [True]
    broken.write_bytes(content)
    status, listed, _ = cli(*words, "--json")
    assert (status, page_data(out)["faults"]) == (0, [])
    assert [json.loads(line)["clip"] for line in listed.splitlines()] == [None] * 3


@pytest.mark.parametrize(
    ("words", "said"), [(["nothing*"], "nothing at"), ([__file__], "no videos"), (["{}", "--classes", "fox"], "fox")]
)
def test_a_mistake_is_named_before_anything_is_written(cli, model, original, tmp_path, words, said):
    status, _, error = cli("scan", model, *(word.format(original) for word in words), "-o", tmp_path / "out")
    assert (status, said in error, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.native
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_after_a_signal_the_same_command_finishes(cli, model, original, tmp_path, number):
    (card := tmp_path / "card").mkdir()
    for hour in range(4):
        for path in original.iterdir():
            os.link(path, card / path.name.replace("_02-", f"_0{hour}-"))
    words = ["scan", str(model), str(card), "-o", str(out := tmp_path / "out"), "--no-tiles", "--no-moving"]
    command, environment = [sys.executable, "-m", "edge_pad", *words], os.environ | {"EDGE_PAD_NUMBA": "0"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    assert page_data(out)["done"] is not None
    assert cli(*words)[0] == 0
    assert [row["label"] for row in rows_in(out)] == ["cat", "dog", "cat"] * 4


@pytest.mark.native
def test_the_page_filters_and_plays_and_names_stay_text(require, write_clip, tmp_path):
    require("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("=1+1", "</script><img src=x onerror=alert(1)>", "blå #%")
    toys.convert(toys.colour_classifier(tmp_path / "m.onnx", names), None, tmp_path / "m.pad", std=255)
    pictures = [toys.picture(colour=colour) for colour in (toys.RED, toys.GREEN, toys.BLUE) for _ in range(30)]
    scan(tmp_path / "m.pad", write_clip(tmp_path / "20240501_020000.mp4", pictures), out := tmp_path / "out")
    assert [row["label"] for row in rows_in(out)] == ["'=1+1", *names[1:]]
    with playwright.sync_playwright() as driver:
        page, errors = driver.chromium.launch(executable_path=servers.find("chromium")).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((out / "index.html").as_uri())
        assert [text.rpartition(" ")[0] for text in page.locator("#sheet b").all_inner_texts()] == list(names)
        assert page.locator(".lane button").count() == 3
        page.get_by_role("button", name=f"{names[2]} (1)").click()
        page.wait_for_function("document.querySelector('#sheet img').naturalWidth === 128")
        page.locator("#sheet button").click()
        page.wait_for_function("document.querySelector('video').currentTime > 0")
        assert page.locator("#unfinished").is_hidden()
    assert not errors
