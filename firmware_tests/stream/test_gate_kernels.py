"""The gate's kernels and their NumPy twins, against plain formulas."""

import math
from collections import namedtuple

import numpy as np
import pytest

from edge_pad._base import COMPILED
from edge_pad._stream.shortcuts import cells, risk, scene

TWINS = [(cells, "_read"), (scene, "_compare"), (scene, "_keep"), (risk, "_learn"), (risk, "_judge")]
LAYOUTS = [
    lambda frame: frame,
    lambda frame: frame[::-1, :, ::-1],
    np.asfortranarray,
    lambda frame: np.pad(frame, ((2, 1), (3, 5), (0, 0)), constant_values=255)[2:-1, 3:-5],
]


@pytest.fixture(params=["numba", "numpy"] if COMPILED else ["numpy"], autouse=True)
def implementation(request, monkeypatch):
    if request.param == "numpy":
        for module, name in TWINS:
            monkeypatch.setattr(module, name, getattr(module, f"{name}_numpy"))


def keyed(planes, rows_read=96, aspect=None):
    looker = scene.Scene(rows_read, aspect)
    assert looker.compare(planes) == (math.inf, math.inf)
    looker.keep(1, harmless=False)
    return looker


def as_yuv(frame):
    return frame[..., 0], frame[::2, ::2, 1], frame[::2, ::2, 2]


@pytest.mark.parametrize("seed", range(16))
def test_each_cell_is_the_mean_of_its_pixels_in_any_layout(seed):
    rng = np.random.default_rng(seed)
    height, width = [(60, 70), (300, 16), (1, 4000), (481, 641)][seed % 4]
    channels = [1, 3, 4][seed % 3]
    frame = LAYOUTS[seed // 4](rng.integers(0, 256, (height, width, channels), np.uint8))
    grid = cells.CellGrid([frame], [24, 96][seed % 2], [None, 1.0][seed // 8])
    grid.read([frame])
    tops, lefts, (rows, gap, runs, run, _), _ = grid._readers[0].args[:4]
    assert tops.min() >= 0 and tops.max() + gap * (rows - 1) < height
    assert lefts.min() >= 0 and lefts.max() + runs * run <= width
    wanted = [frame[y : y + gap * rows : gap, x : x + runs * run].mean((0, 1)) for y in tops for x in lefts]
    assert np.sort(grid.means.reshape(-1, channels)) == pytest.approx(np.sort(wanted), rel=1e-5)


def test_the_totals_of_a_huge_white_frame_do_not_overflow():
    white = np.broadcast_to(np.full((1, 15_000, 3), 255, np.uint8), (8000, 15_000, 3))
    grid = cells.CellGrid([white], 96)
    grid.read([white])
    assert grid.means == pytest.approx(255)


@pytest.mark.parametrize("planes_of", [lambda frame: (frame,), as_yuv], ids=["rgb", "yuv"])
@pytest.mark.parametrize("size", [(240, 320), (360, 640), (1080, 1920)])
def test_a_spot_of_a_thousandth_of_the_frame_is_seen_wherever_it_is_and_in_any_channel(size, planes_of):
    rng, frame = np.random.default_rng(0), np.full((*size, 3), 100, np.uint8)
    looker, side = keyed(planes_of(frame)), round(math.sqrt(size[0] * size[1] / 1000))
    bottom, right = size[0] - side, size[1] - side
    places = [(0, 0), (bottom, right), (0, right), (bottom, 0), *rng.integers(0, (bottom, right), (26, 2))]
    for number, (y, x) in enumerate(places):
        spot = frame[y : y + side, x : x + side, number % 3]
        spot += 60
        assert looker.compare(planes_of(frame))[1] > scene.STIRRING
        spot -= 60
    assert looker.compare(planes_of(frame)) == (0, 0)


def test_noise_a_clock_and_slow_light_widen_the_table_and_a_small_visitor_still_stands_out():
    rng = np.random.default_rng(0)
    room, noise = rng.integers(40, 180, (360, 640, 1)), rng.normal(0, 10, (7, 360, 640, 1))

    def shot(number):
        frame = (room + noise[number % 7] + number / 20).clip(0, 255).astype(np.uint8)
        frame[:14, :60] = np.kron(
            np.random.default_rng(number // 5).integers(0, 2, (2, 10, 1)), np.full((7, 6, 1), 255)
        )
        return frame

    looker, peaks = keyed([shot(0)]), []
    for number in range(1, 200):
        peaks.append(looker.compare([shot(number)])[1])
        if number % 10 == 0 or peaks[-1] > scene.STIRRING:
            looker.keep(10, harmless=True)
    assert np.mean(np.array(peaks[100:]) > scene.STIRRING) < 0.1
    visited = shot(200)
    visited[200:216, 300:316] //= 3
    assert looker.compare([visited])[1] > 2 * scene.STIRRING


def test_a_change_that_changed_the_answer_does_not_widen_its_cells():
    empty, visited = np.zeros((2, 360, 640), np.uint8)
    visited[100:120, 100:120] = 50
    peaks = {}
    for harmless in (True, False):
        looker = keyed([empty])
        for frame in [visited, empty] * 5:
            peaks[harmless] = looker.compare([frame])[1]
            looker.keep(1, harmless)
    assert peaks[True] < scene.STIRRING < peaks[False] / 10


def test_a_cropping_model_is_not_disturbed_by_what_it_cannot_see():
    frame = np.zeros((360, 640), np.uint8)
    looker = keyed([frame], aspect=1.0)
    frame[:, :140] = frame[:, 500:] = 255
    assert looker.compare([frame]) == (0, 0)


def test_the_risk_converges_on_the_true_weights():
    evidence = namedtuple("Evidence", "constant first second")
    rng, learner = np.random.default_rng(0), risk.Risk(evidence(0, 0, 0), evidence(1, 1, 1))
    true = np.array([-1.0, 1.5, -0.5])
    for features in np.column_stack([np.ones(3000), rng.normal(size=(3000, 2))]):
        learner.judge(tuple(features.tolist()))
        learner.learn(float(rng.random() < 1 / (1 + math.exp(-true @ features))))
    belief = learner.belief()
    assert belief.weights == pytest.approx(true, abs=0.45)
    assert learner.judge((1.0, 0.5, 2.0)) == pytest.approx(1 / (1 + math.exp(-np.dot(belief.weights, (1, 0.5, 2)))))
    assert belief.is_sound()
