"""A stored detector on the device. yolo.pad is the converter's tests' tiny YOLOv8, watching "cat" and "fox"."""

import contextlib
import json
import pickle
from functools import reduce
from itertools import pairwise
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._format import Input, Watched
from edge_pad._model import Detector, DetectorModel
from edge_pad._tasks import Candidates, Question

BUNDLE = Path(__file__).with_name("yolo.pad")
COUNTS, FIRST = {"cat": 0, "fox": 1}, (0.898, 0.0, 13.321, 160.0, 72.0)  # for scene(40)


def scene(shift=0):
    """A bright patch on a dim ramp."""
    picture = np.broadcast_to(np.arange(160)[:, None] // 4, (72, 160, 3)).astype(np.uint8)
    picture[20:50, shift : shift + 30] = (250, 120, 30)
    return picture


@pytest.fixture(scope="module")
def detector():
    return edge_pad.load(BUNDLE)


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(scene(40)).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def test_the_stored_bundle_gives_the_stored_answer(detector):
    found = detector.predict(scene(40))
    assert found.counts == COUNTS
    assert (found.objects[0].confidence, *found.objects[0].box) == pytest.approx(FIRST, abs=0.01)
    assert (found.reused, found.age) == (False, 0)
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(found)).as_dict()))["counts"] == found.counts


def test_every_form_of_a_picture_gives_the_same_objects(detector, photo):
    wanted, reversing = detector.predict(scene(40)).objects, edge_pad.load(BUNDLE, channel_order="bgr")
    for sample in (photo, photo.read_bytes(), Image.open(photo), scene(40)[None]):
        assert detector.predict(sample).objects == detector.stream(budget=0).predict(sample).objects == wanted
    for sample in (photo, scene(40)[..., ::-1]):
        assert reversing.predict(sample).objects == reversing.stream(budget=0).predict(sample).objects == wanted
    assert [found.objects for _, found in reversing.predict_many(photo.parent)] == [wanted]


@pytest.mark.parametrize("sample", [np.zeros((8, 8, 3)), np.zeros((0, 8, 3), np.uint8), np.zeros(9, np.uint8), None])
def test_what_is_no_picture_is_refused(detector, sample):
    for predict in (detector.predict, detector.stream().predict):
        with pytest.raises(EdgePadError):
            predict(sample)


def test_a_stream_looks_only_for_what_it_is_asked(detector):
    assert detector.answerer(Question(classes=("FOX",))).whole(scene(40)).counts == {"fox": COUNTS["fox"]}
    with pytest.raises(EdgePadError, match="and not 'dog'"):
        detector.frame_stream(Question(classes=("dog",)))


@pytest.mark.native
@pytest.mark.parametrize("count", [False, True])
def test_a_stream_keeps_its_budget_and_takes_shortcuts(detector, count):
    frames = [scene(shift) for shift in range(0, 130, 5)]
    wholes, task = [detector.predict(frame) for frame in frames], detector.task(Question(count=count))
    order, changed, whole_shares = np.arange(390) // 5 % len(frames), [], []
    assert sum(task.loss(*pair) for pair in pairwise(wholes)) >= 4
    for seed in range(12):
        stream = detector.stream(0.05, seed=seed, count=count, frames=len(order))
        changed.append(np.mean([task.loss(stream.predict(frames[number]), wholes[number]) for number in order]))
        whole_shares.append(stream.report().shares["whole model"])
    assert np.mean(changed) <= 0.05 + 2.5 * np.std(changed) / len(changed) ** 0.5
    assert np.mean(whole_shares) < 0.7


class BrightPatch(Detector):
    input, labels, watched = Input((72, 160, 3), resize="squash"), ("patch",), Watched([0], 0.5)

    def detect(self, picture, search):
        rows, columns = np.nonzero(picture[..., 0] > 200)
        corners = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], float)
        return Candidates(corners, np.array([0.9]), np.array([0]), np.array([0.9]))


def test_a_detector_needs_no_bundle_to_predict_stream_and_watch(photo, tmp_path):
    model = DetectorModel(BrightPatch())
    assert model.predict(photo, early_exit=False).objects == [("patch", 0.9, (40, 20, 70, 50))]
    stream = model.stream(seed=0)
    answers = [stream.predict(scene(40)) for _ in range(200)]
    assert all(answer.counts == {"patch": 1} for answer in answers)
    assert any(answer.reused for answer in answers)
    assert [event.label for event in edge_pad.watch(model, photo.parent, hold=0)] == ["patch"]
    with pytest.raises(EdgePadError, match="has no bundle"):
        model.save(tmp_path / "model.pad")


def test_run_prints_the_objects_and_never_draws_over_a_file(cli, photo):
    original = photo.read_bytes()
    for drawn in ("photo.jpg", "photo-2.jpg"):
        status, out, _ = cli("run", BUNDLE, photo, "--draw", photo.parent, "--json")
        row = json.loads(out)
        assert (status, row["counts"], row["drawn"]) == (0, COUNTS, str(photo.parent / drawn))
        assert np.abs(np.asarray(Image.open(row["drawn"])) - scene(40).astype(int)).max() > 100
    assert photo.read_bytes() == original
    assert f"{row['objects'][0]['label']} {FIRST[0]:.0%} at " in cli("run", BUNDLE, photo)[1]


def test_inspect_and_eval_describe_it(cli, photo):
    assert "Watches   'cat', 'fox', over a score of" in cli("inspect", BUNDLE)[1]
    report = json.loads(cli("eval", BUNDLE, "--data", photo.parent, "--json")[1])
    assert (report["samples"], report["disagreement"]) == (1, 0)
    assert {row["label"]: row["objects"] for row in report["per_class"]} == {k: n for k, n in COUNTS.items() if n}


@pytest.mark.native
def test_bench_times_it(cli, photo):
    assert "x on 1 samples" in cli("bench", BUNDLE, "--data", photo.parent)[1]


@pytest.mark.parametrize(
    "words",
    [
        ("tune", BUNDLE, "-o", "out.pad"),
        ("learn", BUNDLE, "--data", ".", "-o", "out.pad"),
        ("pick", BUNDLE, ".", "--count", "1"),
        ("export", BUNDLE, "-o", "out.tflite"),
        ("run", BUNDLE, "photo.png", "--top", "2"),
        ("run", BUNDLE, "photo.png", "--audit", "5%"),
        ("eval", BUNDLE, "--data", ".", "--foreign", "."),
    ],
    ids=lambda words: f"{words[0]} {words[-2]}",
)
def test_what_needs_a_classifier_says_so(words, cli, photo, monkeypatch):
    if words[0] == "export":
        pytest.importorskip("ai_edge_litert")
    monkeypatch.chdir(photo.parent)
    status, _, error = cli(*words)
    assert status == 2
    assert "classifier" in error


def _places(node, path=()):
    for key in node if isinstance(node, dict) else range(min(len(node), 1)):
        yield *path, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key], (*path, key))


@pytest.mark.native
def test_a_manifest_with_any_field_changed_is_refused_or_runs(rewritten):
    places = []
    rewritten(lambda manifest, _: places.extend(_places(manifest)), BUNDLE)
    for *path, key in places:
        for value in (0, 7, 5000, "ssd", [], True):

            def edit(manifest, _, path=path, key=key, value=value):
                reduce(getitem, path, manifest)[key] = value

            with contextlib.suppress(EdgePadError):
                model = edge_pad.load(rewritten(edit, BUNDLE))
                runner = model.answerer(Question())
                assert model.predict(scene(), early_exit=False).counts.keys() == model.predict(scene()).counts.keys()
                assert all(way.answer(scene(), 0).counts for way in runner.approximations())
