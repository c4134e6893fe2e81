"""A user's own function as a model."""

import copy
import gc
import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._measure import compare
from edge_pad._service import ModelFile
from edge_pad._service.models import Models

BOX = (20.0, 10.0, 50.0, 40.0)


def scene(with_ball=True):
    picture = np.full((64, 96, 3), 60, np.uint8)
    if with_ball:
        picture[10:40, 20:50] = (255, 0, 0)
    return picture


def find_red(picture):
    rows, columns = np.nonzero((picture[..., 0] > 180) & (picture[..., 2] < 90))
    return [("ball", 0.9, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))] if len(rows) else []


class Yolo:
    """What edge-pad uses of Ultralytics' class, which reads an array as BGR."""

    def __init__(self):
        self.names = {0: "person", 1: "ball"}

    def __call__(self, source, conf=0.25, verbose=True):
        rows = np.array([(*box, score, 1) for _, score, box in find_red(source[..., ::-1])]).reshape(-1, 6)
        boxes = SimpleNamespace(xyxy=rows[:, :4], conf=rows[:, 4], cls=rows[:, 5])
        return [SimpleNamespace(boxes=boxes, names=self.names, orig_img=source)]


class Supervision(SimpleNamespace):
    def __iter__(self):
        raise AssertionError("its rows are not (label, confidence, box)")


def as_supervision(**fields):
    usual = {"xyxy": np.array([BOX]), "confidence": np.array([0.9]), "class_id": np.array([1]), "data": {}}
    return lambda picture: Supervision(**usual | fields)


@pytest.mark.parametrize(
    "function",
    [find_red, Yolo(), lambda rgb: Yolo()(rgb), lambda rgb: Yolo()(rgb[..., ::-1])[0], lambda rgb: iter(find_red(rgb)),
     as_supervision(), as_supervision(class_id=np.array([32]), data={"class_name": np.array(["Ball"])})],
)  # fmt: skip
@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_every_form_of_function_finds_the_red_ball(function, order):
    model = edge_pad.wrap(function, ["person", "ball"], channel_order=order)
    for _ in range(2):
        found = model.predict(scene()[..., ::-1] if order == "bgr" else scene())
        assert found.objects == [("ball", 0.9, BOX)]
        assert found.counts == {"person": 0, "ball": 1}


def test_a_yolo_knows_its_classes_and_refuses_others():
    assert edge_pad.wrap(Yolo()).labels == ("person", "ball")
    assert edge_pad.wrap(Yolo(), "person").predict(scene()).objects == []
    with pytest.raises(EdgePadError, match="no class 'bal'"):
        edge_pad.wrap(Yolo(), ["bal"])


def test_objects_are_sorted_clipped_and_held_to_the_threshold(caplog):
    rows = [("ball", 0.4, BOX), ("ball", 0.6, (-5, 0, 500, 30)), ("kite", 0.99, BOX), ("ball", 0.8, BOX)]
    found = edge_pad.wrap(lambda picture: rows, ["ball"]).predict(scene())
    assert found.objects == [("ball", 0.8, BOX), ("ball", 0.6, (0, 0, 96, 30))]
    assert "'kite', which is left out" in caplog.text
    assert len(edge_pad.wrap(lambda picture: rows, ["ball"], threshold=0.3).predict(scene()).objects) == 3


def test_a_function_may_draw_on_its_picture():
    picture = scene()
    edge_pad.wrap(lambda given: given.fill(0) or [], ["ball"]).predict(picture)
    assert np.array_equal(picture, scene())


@pytest.mark.parametrize(
    "result",
    [None, 0, False, "", {}, ["ball"], ("ball", 0.9, BOX), [("ball", 0.9)], [("ball", 90, BOX)], [("ball", "a", BOX)],
     [("ball", np.nan, BOX)], [("ball", 0.9, (50, 10, 30, 30))], [("ball", 0.9, (0.1, 0.2, 0.5, 0.6))],
     [("ball", 0.9, (0, 0, np.inf, 5))], [("ball", 0.9, None)], [(None, 0.9, BOX)], [(0.5, 0.9, BOX)], [(7, 0.9, BOX)],
     np.zeros((2, 6)), [("ball", 0.9, BOX)] * 10_001, [SimpleNamespace(boxes=None, names={})],
     as_supervision(confidence=None)(None)],
    ids=lambda result: type(result).__name__,
)  # fmt: skip
def test_nonsense_is_never_taken_for_nothing(result):
    with pytest.raises(EdgePadError, match=r"wrapped function gave .* Return \(label"):
        edge_pad.wrap(lambda picture: result, ["ball"]).predict(scene())


@pytest.mark.parametrize(("function", "cause"), [(lambda _: 1 / 0, ZeroDivisionError), (sys.exit, SystemExit)])
def test_an_exception_is_named_and_kept_as_the_cause(function, cause):
    with pytest.raises(EdgePadError, match=f"function raised {cause.__name__}") as caught:
        edge_pad.wrap(function, ["ball"]).stream().predict(scene())
    assert isinstance(caught.value.__cause__, cause)


def test_a_hang_is_given_up_and_its_late_answer_is_not_used():
    released, calls = threading.Event(), []

    def slow(picture):
        calls.append(threading.get_ident())
        released.wait()
        return find_red(picture)

    model = edge_pad.wrap(slow, ["ball"], timeout=0.5)
    for _ in range(2):
        with pytest.raises(EdgePadError, match=r"not answered in 0\.5 seconds"):
            model.predict(scene())
    released.set()
    assert model.predict(scene(with_ball=False)).objects == []
    assert len(set(calls)) == 1


def test_the_functions_thread_ends_with_its_model():
    threads = []
    edge_pad.wrap(lambda picture: threads.append(threading.current_thread()) or [], ["ball"]).predict(scene())
    for _ in range(50):  # the thread may still hold the call that it has just answered
        gc.collect()
        threads[0].join(0.2)
        if not threads[0].is_alive():
            break
    assert not threads[0].is_alive()


@pytest.mark.parametrize(
    "given",
    [{"function": "model.onnx"}, {"classes": None}, {"classes": [0]}, {"size": 0}, {"timeout": 0}, {"threshold": 50}],
)
def test_bad_arguments_are_refused(given):
    with pytest.raises(EdgePadError):
        edge_pad.wrap(**{"function": find_red, "classes": ["ball"]} | given)


def test_watch_tells_the_visit_with_few_calls_and_stops_at_a_failure(write_clip, tmp_path):
    write_clip(tmp_path / "ball.mp4", [scene(100 <= number < 200) for number in range(300)])
    calls = []
    model = edge_pad.wrap(lambda picture: calls.append(1) or find_red(picture), ["ball"])
    times = [event.time for event in edge_pad.watch(model, tmp_path / "ball.mp4", seed=0) if event.time > 1]
    assert times == pytest.approx([10, 20], abs=1.2)
    assert len(calls) < 150
    with pytest.raises(EdgePadError, match="gave None"):
        list(edge_pad.watch(edge_pad.wrap(lambda picture: find_red(picture) or None, ["ball"]), tmp_path / "ball.mp4"))


class PicklingPool(ThreadPoolExecutor):
    def submit(self, work, *arguments):
        return super().submit(copy.deepcopy(work), *arguments)  # by the methods that pickle uses


def test_scan_finds_the_visit_with_any_workers_and_stops_at_a_failure(write_clip, tmp_path):
    write_clip(clip := tmp_path / "ball.mp4", [scene(50 <= number < 100) for number in range(150)])
    model = edge_pad.wrap(find_red, ["ball"])
    with PicklingPool(2) as pool:
        for executor in (None, pool):
            [visit] = edge_pad.scan(model, clip, executor=executor, moving=False)
            assert (visit.label, visit.start, visit.end) == ("ball", pytest.approx(5, abs=1), pytest.approx(10, abs=1))
    with pytest.raises(EdgePadError, match="raised ZeroDivisionError"):
        list(edge_pad.scan(edge_pad.wrap(lambda picture: 1 / 0, ["ball"]), clip))


def test_tiles_show_the_function_what_is_too_small_in_the_whole_frame():
    def near_sighted(picture):
        return find_red(picture) if picture.shape[1] < 900 else []

    frame = np.full((1080, 1920, 3), 60, np.uint8)
    frame[600:630, 1400:1430] = (255, 0, 0)
    model = edge_pad.wrap(near_sighted, ["ball"], size=320)
    assert model.stream().predict(frame).objects == []
    assert model.stream(tiles=True).predict(frame).objects == [("ball", 0.9, (1400, 600, 1430, 630))]


def test_what_has_no_bundle_is_timed_and_queued_but_not_saved(tmp_path):
    model = edge_pad.wrap(find_red, ["ball"])
    assert "a wrapped function" in compare(model, [scene()], 0.01)["hardware"]
    slot = Models(lambda file: model).filled_slot(ModelFile.of(SensorSettings(model="function")))
    assert slot.queue._most_workers == 1
    with pytest.raises(EdgePadError, match="cannot be saved"):
        model.save(tmp_path / "ball.pad")


@pytest.mark.native
def test_a_model_that_has_run_goes_to_another_process():
    model = edge_pad.wrap(np.ndarray.tolist, ["ball"])  # a function that the other process can import
    with pytest.raises(EdgePadError):
        model.predict(scene())
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert "wrapped function gave" in str(pool.submit(model.predict, scene()).exception())


def test_classes_that_share_a_name_are_one_class():
    def function(picture):
        return [(2, 0.9, BOX), (0, 0.6, BOX), (2, 0.8, (60, 10, 90, 40)), (1, 0.7, BOX)]

    model = edge_pad.wrap(function, classes=["car", "dog", "car"])
    found = model.predict(scene())
    assert (model.labels, found.counts) == (("car", "dog"), {"car": 2, "dog": 1})
    assert [one.confidence for one in found.objects] == [0.9, 0.8, 0.7]
