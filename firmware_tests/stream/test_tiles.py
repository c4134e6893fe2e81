"""Tiles: their layout, the merging of their objects, which of them run, the bound, and the promise for far objects."""

import itertools
import logging
from typing import NamedTuple

import numpy as np
import pytest

import edge_pad
from edge_pad._base import Size
from edge_pad._config import SensorSettings
from edge_pad._format import Input, Watched
from edge_pad._model import Detector, DetectorModel
from edge_pad._rules import Change, Crossing
from edge_pad._service import follower_for
from edge_pad._sources import Frame, Region, RgbPicture, groups
from edge_pad._stream import tiles_for
from edge_pad._tasks import Candidates

WIDTH, HEIGHT, TILES = 384, 216, 8
EMPTY = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
NEAR, FAR = (160, 20, 220, 200), (20, 20, 30, 40)  # the far one is in the first tile alone


def spec(side):
    return Input(shape=(side, side, 3), resize="letterbox")


class Patches(Detector):
    """Each bright level of red is a "cat", if that is five of the model's pixels tall. It notes each run."""

    input, labels, watched = spec(64), ("cat",), Watched(classes=[0], threshold=0.5)

    def __init__(self):
        self.runs = []

    def detect(self, picture, search):
        self.runs.append(picture.shape[:2])
        red, boxes = picture[..., 0], []
        for level in np.unique(red[red > 127] // 8):
            rows, columns = (np.flatnonzero((red // 8 == level).any(axis)) for axis in (1, 0))
            if len(rows) * 64 / max(red.shape) >= 5:
                boxes.append((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
        scores, best = np.full(len(boxes), 0.9), np.array([0.9 if boxes else 0.001])
        return Candidates(np.reshape(boxes, (-1, 4)).astype(float), scores, np.zeros(len(boxes), int), best)


def scene(*boxes):
    pixels = EMPTY.copy()
    for number, (left, top, right, bottom) in enumerate(boxes):
        pixels[top:bottom, left:right, 0] = 252 - 8 * number
    return pixels


class Hidden(NamedTuple):
    """A picture whose content only the model can see."""

    pixels: np.ndarray
    size = Size(WIDTH, HEIGHT)

    def planes(self, region):
        return RgbPicture(EMPTY).planes(region)

    def rgb(self):
        return self.pixels


@pytest.fixture
def cats():
    return DetectorModel(Patches())


def follower(model, frames=None, **settings):
    return follower_for(model, SensorSettings(model="cats", tiles=True, **{"seed": 0} | settings), frames)


def runs_for(model, following, frame):
    model.detector.runs.clear()
    return following.see(frame)[0], len(model.detector.runs)


def test_the_tiles_follow_from_the_sizes():
    assert {tile[2:] for tile in tiles_for(Size(1920, 1080), spec(320))} == {(600, 600)}
    counts = {(1920, 1080, 320): 8, (3840, 2160, 320): 8, (1280, 720, 320): 6, (1920, 1080, 640): 2, (640, 480, 320): 0}
    assert {key: len(tiles_for(Size(*key[:2]), spec(key[2]))) for key in counts} == counts


def test_tiles_cover_any_picture_and_overlap():
    for width, height in np.random.default_rng(0).integers(1, 3000, (200, 2)).tolist():
        tiles = tiles_for(Size(width, height), spec(64))
        assert len(tiles) <= 16 and bool(tiles) == (max(width, height) > 128)
        for axis, length in enumerate((width, height) if tiles else ()):
            spans = sorted({(tile[axis], tile[axis] + tile[axis + 2]) for tile in tiles})
            assert (spans[0][0], spans[-1][1]) == (0, length)
            assert all(end - start >= (end - first) / 6 - 1 for (first, end), (start, _) in itertools.pairwise(spans))


def test_tiles_find_a_far_object_and_a_small_picture_gets_none(cats):
    assert cats.predict(scene(FAR)).objects == []
    assert [found.box for found in cats.predict(scene(FAR), tiles=True).objects] == [FAR]
    assert [answer.counts for _, answer in cats.predict_many([scene(FAR)], tiles=True)] == [{"cat": 1}]
    cats.detector.runs.clear()
    assert cats.predict(scene(FAR)[:100, :120], tiles=True).counts == {"cat": 1}
    assert len(cats.detector.runs) == 1


def test_an_object_of_any_size_counts_once_wherever_it_is(cats):
    rng = np.random.default_rng(0)
    for _ in range(300):
        width, height = int(rng.integers(4, 200)), int(rng.choice([12, 20, 28, 40, 100, 200]))
        left, top = int(rng.integers(WIDTH - width)), int(rng.integers(HEIGHT - height))
        box = left, top, left + width, top + height
        [found] = cats.predict(scene(box), tiles=True).objects
        np.testing.assert_allclose(found.box, box, atol=10)  # a sliver in the next tile is too small to be seen


def test_neighbours_and_a_far_object_within_a_near_ones_box_stay_apart(cats):
    boxes = [NEAR, (180, 60, 190, 76), (92, 20, 102, 40), (104, 20, 114, 40)]
    assert sorted(found.box for found in cats.predict(scene(*boxes), tiles=True).objects) == sorted(boxes)


def test_a_wrapped_function_gets_tiles_for_the_size_that_it_states():
    def find(picture):
        return [("cat", 0.9, box) for box in Patches().detect(picture, None).corners]

    for size, boxes in ((64, [FAR]), (640, [])):
        found = edge_pad.wrap(find, ["cat"], size=size).predict(scene(FAR), tiles=True)
        assert [one.box for one in found.objects] == boxes


def test_only_a_detector_takes_tiles(model):
    for call in (lambda: model.predict(EMPTY, tiles=True), lambda: model.stream(tiles=True)):
        with pytest.raises(edge_pad.EdgePadError, match="--tiles needs a detector"):
            call()


def test_only_tiles_that_touch_the_zone_run(cats):
    following = follower(cats, zone=(10, 10, 60, 10, 60, 60, 10, 60))
    answer, runs = runs_for(cats, following, Frame(0, 0.0, RgbPicture(scene(FAR, (300, 150, 310, 170)))))
    assert ([found.box for found in answer.objects], runs) == ([FAR], 2)


def test_a_changed_tile_runs_and_the_others_keep_their_objects(cats):
    following, parked, runs = follower(cats, 10_000, count=True, budget=0.05), (350, 180, 360, 200), []
    region = Region(16, 8, WIDTH, HEIGHT)
    for number in range(150):
        walker = [(left := number - 100, 20, left + 10, 40)] if number >= 100 else []
        pixels = np.pad(scene(parked, *walker), ((8, 0), (16, 0), (0, 0)))
        answer, ran = runs_for(cats, following, Frame(number, number / 10, RgbPicture(pixels), region))
        assert answer.counts == {"cat": 1 + len(walker)}
        runs.append(ran)
    assert np.mean(runs[20:100]) < 1 and np.mean(runs[100:]) < 3


def test_for_presence_the_tile_that_shows_it_is_enough(cats):
    following, rng = follower(cats, budget=0.0), np.random.default_rng(0)
    noisy = (np.maximum(scene(FAR), rng.integers(0, 100, EMPTY.shape, np.uint8)) for _ in range(6))
    frames = [Frame(number, number / 10, RgbPicture(pixels)) for number, pixels in enumerate([*noisy, EMPTY])]
    seen = [runs_for(cats, following, frame) for frame in frames]
    assert [(answer.counts["cat"], runs) for answer, runs in seen] == [(1, 9), *[(1, 1)] * 5, (0, 9)]


def test_a_max_age_of_0_runs_every_tile_on_every_frame(cats):
    following = follower(cats, max_age=0)
    assert [runs_for(cats, following, Frame(n, n / 10, RgbPicture(scene(FAR))))[1] for n in range(3)] == [9] * 3


@pytest.mark.parametrize("question", [{}, {"count": True}, {"zone": (0, 0, 384, 0, 384, 150, 0, 150)}], ids=str)
def test_the_bound_holds_on_changes_that_no_cell_shows(cats, question):
    """Far objects come and go unseen. Without the audits, a third of the answers would be wrong."""
    pictures = [EMPTY, scene(FAR), scene((340, 20, 350, 40), (200, 180, 210, 200))]
    wholes, budget, frames, changed = [cats.predict(pixels, tiles=True) for pixels in pictures], 0.1, 200, []
    for seed in range(6):
        following = follower(cats, seed=seed, budget=budget, max_age=0.3, **question)
        shown = np.random.default_rng(seed).choice(3, frames // 2, p=(0.6, 0.2, 0.2)).repeat(2)
        for number, kind in enumerate(shown):
            answer, _ = following.see(Frame(number, number / 10, Hidden(pictures[kind])))
            changed.append(following.stream.task.loss(answer, wholes[kind]))
    assert 0 < np.mean(changed) <= 1.3 * budget  # it bounds the expectation, and so few runs scatter by a tenth


def missed(model, boxes, seconds, monkeypatch):
    """Of visits that no cell shows, and that no audit helps to find."""
    monkeypatch.setattr("edge_pad._bound.Ledger.audit", lambda ledger, wanted: False)
    monkeypatch.setattr("edge_pad._stream.Pace.audit_chance", lambda pace, risk: 0.0)
    following, numbers, rng, misses = follower(model, hold=1, max_age=2), itertools.count(), np.random.default_rng(0), 0
    for box in boxes:
        findings, pixels = [], scene(box)
        for shown in [EMPTY] * int(rng.integers(100, 130)) + [pixels] * round(5 * seconds):
            findings += following.see(Frame(number := next(numbers), number / 5, Hidden(shown)))[1]
        misses += not any(isinstance(found, Change) and found.value for found in findings)
    return misses


def test_the_promises_for_near_and_for_far_objects(cats, monkeypatch):
    middles = [(x + 55, y + 50, x + 65, y + 70) for x, y, _, _ in tiles_for(Size(WIDTH, HEIGHT), cats.input)] * 2
    assert missed(cats, [NEAR] * 8, 1 + 2, monkeypatch) == 0
    assert missed(cats, middles, 1 + (TILES + 1) * 2, monkeypatch) == 0
    assert missed(cats, middles, 1 + 2, monkeypatch) > 5  # so the simulation can show a miss


def test_tracks_get_a_far_walker_while_a_near_one_stands(cats):
    line = (100, 0), (100, 90)  # along the seam between two tiles
    following, findings = follower(cats, line=(*line[0], *line[1])), []
    following.aim((), line)
    for number in range(80):
        pixels = scene(NEAR, (50 + number, 20, 60 + number, 40))
        findings += following.see(Frame(number, number / 10, RgbPicture(pixels)))[1]
    assert [found.time for found in findings if isinstance(found, Crossing)] == [pytest.approx(4.8, abs=0.6)]


def test_a_python_stream_takes_tiles(cats):
    stream = cats.stream(tiles=True, count=True, seed=0, frames=5000)
    answers = [stream.predict(scene(NEAR, FAR) if number > 100 else scene(NEAR)) for number in range(200)]
    assert [answer.counts["cat"] for answer in answers] == [1] * 101 + [2] * 99
    assert len(cats.detector.runs) < 200


@pytest.mark.native
def test_a_dozing_camera_wakes_for_a_far_walker(cats, tmp_path, monkeypatch, caplog):
    av, path, decoded = pytest.importorskip("av"), tmp_path / "yard.mp4", set()
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 10, options={"g": "20", "preset": "ultrafast", "qp": "10"})
        video.width, video.height = WIDTH, HEIGHT
        for number in range(600):
            pixels = np.full_like(EMPTY, 40)
            if 505 <= number < 545:
                pixels[32:48, (left := 2 * (number - 500)) : left + 8] = 244
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(video.encode())
    picture = groups.GroupDecoder.picture
    monkeypatch.setattr("edge_pad._stream.packet_gate._FEWEST_PIXELS", 0)
    monkeypatch.setattr(groups.GroupDecoder, "picture", lambda *a: decoded.add((a[1].number, a[2])) or picture(*a))

    def events(**options):
        return [(event.count, event.time) for event in edge_pad.watch(cats, path, budget=0.2, seed=0, **options)]

    with caplog.at_level(logging.INFO, "edge_pad"):
        assert events(tiles=True, hold=0.5)[1:] == [(1, pytest.approx(51, abs=0.15)), (0, pytest.approx(56, abs=1))]
        assert len(decoded) < 300 and "--tiles" not in caplog.text
        assert events() == [(0, 1)]
    assert caplog.text.count("--tiles would find far objects") == 1
