"""Several cameras in one process."""

import itertools
import re
import threading
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs

from benchmarks.servers import HOST, free_port, wait_for
from edge_pad._config import CameraSettings, SensorSettings, Settings
from edge_pad._model import ClassifierModel
from edge_pad._opening import open_model
from edge_pad._service import ModelQueue, Service
from edge_pad._service.allowance import CpuAllowance
from edge_pad._service.scene_alarm import SceneAlarm
from edge_pad._sinks import CameraStatus, History, Sink
from edge_pad._sinks.names import folder_name, topic_word, topic_words
from edge_pad._sinks.outlets import Outlet
from edge_pad._sources.packets import Skipper

from .cameras import web_camera
from .test_groups import encoded
from .toys import GREEN, RED, convert, picture


class Recorder(Sink):
    def __init__(self):
        self.events, self.misses = [], []
        self.event, self.near_miss = self.events.append, self.misses.append


@pytest.fixture
def service():
    opened, heard = [], Recorder()
    with Service(lambda file: opened.append(file) or open_model(file), [heard]) as running:
        running.opened, running.heard = opened, heard
        yield running


@pytest.fixture(scope="module")
def halves(write_clip, tmp_path_factory):
    """Red on the left, and green on the right."""
    pixels = picture(colour=RED)
    pixels[:, 64:] = GREEN
    return write_clip(tmp_path_factory.mktemp("clips") / "halves.mp4", [pixels] * 10)


def sensor(model, **options):
    return SensorSettings(model=str(model), **{"hold": 0.0} | options)


def looped(clip, **sensors):
    return CameraSettings(source=str(clip), loop=True, sensors=sensors)


def states(service, camera):
    return {name: status.state for name, status in service.status().cameras[camera].sensors.items()}


def test_sensors_share_a_camera_and_a_model_and_a_reload_drops_only_what_changed(service, colours, halves):
    left, right = sensor(colours, region=(0, 0, 64, 128)), sensor(colours, region=(64, 0, 64, 128))
    cameras = {"yard": looped(halves, left=left, right=right), "door": looped(halves, left=left)}
    service.apply(Settings(cameras=cameras))
    wait_for(lambda: states(service, "yard") == {"left": "red", "right": "green"} and states(service, "door")["left"])
    source, kept = service.cameras["yard"].source, service.sensor("yard", "left")

    service.apply(Settings(cameras={"yard": structs.replace(looped(halves, left=left, right=left), max_fps=5.0)}))
    wait_for(lambda: states(service, "yard") == {"left": "red", "right": "red"})
    assert (service.cameras["yard"].source, service.sensor("yard", "left"), source.max_fps) == (source, kept, 5)
    assert (list(service.status().cameras), service.latest("door"), len(service.opened)) == (["yard"], None, 1)
    assert not [thread for thread in threading.enumerate() if thread.name == "edge-pad door"]


def test_one_conversion_serves_all_classes_and_a_misspelt_one_stops_no_other(service, detector, pets):
    sensors = {name: sensor(detector, classes=(name,)) for name in ("cat", "dog")}
    service.apply(Settings(cameras={"yard": CameraSettings(source=str(pets), sensors=sensors)}))
    wait_for(lambda: len(service.heard.events) == 6)
    assert [file.classes for file in service.opened] == [("cat", "dog")]
    sensors = {"cat": sensor(detector, classes=("cat",), hold=0.1), "bad": sensor(detector, classes=("dgo",))}
    service.apply(Settings(cameras={"lawn": looped(pets, **sensors)}))
    wait_for(lambda: service.status().cameras["lawn"].sensors["cat"].available)
    assert "'dog'" in wait_for(lambda: service.status().cameras["lawn"].sensors["bad"].error)


def test_what_is_dead_or_wrong_affects_nothing_else_and_is_tried_again(service, colours, halves, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_pad._service.camera._RETRY", 0.1)
    good = sensor(colours, region=(0, 0, 64, 128))
    outside, missing = sensor(colours, region=(99, 0, 64, 64)), sensor(tmp_path / "later.pad")
    cameras = {
        "dead": CameraSettings(source=f"rtsp://admin:secret@{HOST}:{free_port()}/", sensors={"good": good}),
        "later": looped(tmp_path / "later.mp4", good=good),
        "yard": looped(halves, outside=outside, missing=missing, good=good),
    }
    service.apply(Settings(cameras=cameras, mqtt="http://wrong"))
    wait_for(lambda: states(service, "yard")["good"] and service.status().cameras["dead"].error)
    status = service.status()
    assert "does not fit" in status.cameras["yard"].sensors["outside"].error
    assert "later.pad" in status.cameras["yard"].sensors["missing"].error
    assert ("is no file" in status.cameras["later"].error, "secret" in repr(status)) == (True, False)
    assert "mqtt://" in status.mqtt_error

    (tmp_path / "later.pad").write_bytes(colours.read_bytes())
    (tmp_path / "later.mp4").write_bytes(halves.read_bytes())
    wait_for(lambda: states(service, "yard")["missing"] and states(service, "later")["good"])


def test_a_new_bundle_that_does_not_suit_its_sensor_leaves_the_old_one_running(
    service, detector, colours, pets, tmp_path, caplog
):
    convert(detector, None, tmp_path / "pets.pad")
    service.apply(Settings(cameras={"yard": looped(pets, cat=sensor(tmp_path / "pets.pad", classes=("cat",)))}))
    wait_for(lambda: service.heard.events)
    (tmp_path / "pets.pad").write_bytes(colours.read_bytes())
    service.refresh()
    wait_for(lambda: "the earlier model goes on" in caplog.text)
    wait_for(lambda: states(service, "yard") == {"cat": {"cat": 1}})
    assert service.status().cameras["yard"].sensors["cat"].available


def test_near_misses_say_why(service, detector, pets):
    sensors = {
        "short": sensor(detector, classes=("dog",), hold=2.5, max_age=0.0),
        "threshold": sensor(detector, classes=("dog",), threshold=0.999, max_age=0.0),
        "zone": sensor(detector, classes=("dog",), zone=(0, 0, 128, 0, 64, 60), max_age=0.0),
    }
    service.apply(Settings(cameras={"yard": CameraSettings(source=str(pets), sensors=sensors)}))
    wait_for(lambda: len(service.heard.misses) == 3)
    for miss in service.heard.misses:
        assert (miss.reason, miss.event.label, miss.event.time, miss.seconds) == (miss.sensor, "dog", 4, 2)
        assert 40 <= miss.shot.frame.number < 60


def test_a_stuck_or_broken_sink_delays_no_frame_and_no_other_sink(service, colours, write_clip, tmp_path, caplog):
    stuck, broken, release = Recorder(), Recorder(), threading.Event()
    stuck.event, broken.event = lambda notice: release.wait() and stuck.events.append(notice), lambda _: 1 / 0
    service.add(stuck)
    service.add(broken)
    clip = write_clip(tmp_path / "blink.mp4", [picture(colour=RED), picture(colour=GREEN)] * 5, rate=50)
    service.apply(Settings(cameras={"yard": structs.replace(looped(clip, blink=sensor(colours)), max_fps=50.0)}))
    wait_for(lambda: len(service.heard.events) > 30)
    release.set()
    wait_for(lambda: len(stuck.events) > 30)
    assert [notice.shot is None for notice in stuck.events[15:20]] == [False, False, True, True, True]
    assert caplog.text.count("ZeroDivisionError") == 1


def test_the_status_does_not_wait_for_a_slow_model(service, colours, halves, monkeypatch):
    service.apply(Settings(cameras={"one": looped(halves, colour=sensor(colours, max_age=0.0))}))
    model = wait_for(lambda: service.sensor("one", "colour").model)
    running, may_end, whole = threading.Event(), threading.Event(), model.whole
    monkeypatch.setattr(model, "whole", lambda raw: (running.set(), may_end.wait(), whole(raw))[-1])
    assert running.wait(30)
    asking = threading.Thread(target=service.status)
    asking.start()
    asking.join(10)
    waited = asking.is_alive()
    may_end.set()
    assert not waited


def test_a_queue_that_nobody_empties_keeps_the_newest():
    outlet = Outlet()
    for number in range(10_500):
        outlet.put(CameraStatus(name=str(number)), wait=False)
    outlet.close()
    assert [int(status.name) for status in outlet] == list(range(500, 10_500))


def test_runs_that_are_due_go_first_and_then_those_that_are_wanted_soonest(model):
    queue, order, now = ModelQueue(model), [], time.monotonic()
    requests = {"quiet": (99, 2), "stirring": (99, 0), "due": (-1, 2), "long due": (-2, 2)}

    def run(name, due, wanted):
        with queue.worker(now + due, now + wanted):
            order.append(name)

    threads = [threading.Thread(target=run, args=(name, *times)) for name, times in requests.items()]
    with queue.worker(now, now):
        for thread in threads:
            thread.start()
        wait_for(lambda: len(queue._waiting) == len(requests))
    for thread in threads:
        thread.join()
    assert order == ["long due", "due", "stirring", "quiet"]


def test_a_busy_model_gets_a_worker_for_each_core_and_holds_up_no_other_model(
    service, colours, detector, halves, monkeypatch
):
    """Each run of the classifier is made to take long, and notes which copy it was on."""
    copies, whole = set(), ClassifierModel.whole
    monkeypatch.setattr("edge_pad._service.models.cores", lambda: 2)
    monkeypatch.setattr("edge_pad._service.model_queue._CALM_FOR", 0.0)
    slowly = lambda model, raw: (copies.add(id(model)), time.sleep(0.2), go.wait(), whole(model, raw))[-1]  # noqa: E731
    monkeypatch.setattr(ClassifierModel, "whole", slowly)
    (go := threading.Event()).set()
    cameras = {name: looped(halves, left=sensor(colours, max_age=0.0, region=(0, 0, 64, 128))) for name in "abc"}
    service.apply(Settings(cameras=cameras | {"cheap": looped(halves, cat=sensor(detector))}))
    wait_for(lambda: len(copies) == 2 and service.latest("cheap"))
    queue = service.sensor("a", "left").slot.queue
    assert (queue.workers, service.sensor("cheap", "cat").slot.queue.workers) == (2, 1)
    assert {event.event.label for event in service.heard.events if event.sensor == "left"} == {"red"}

    go.clear()
    number = service.latest("cheap").number
    wait_for(lambda: service.latest("cheap").number > number + 5)
    go.set()
    service.apply(Settings(cameras={"a": structs.replace(cameras["a"], max_fps=0.1)}))
    wait_for(lambda: queue.workers == 1)


def test_under_a_cap_each_camera_gets_its_promised_looks_before_any_gets_more(monkeypatch):
    """On the test's own clock. One camera has to look every 2 s, and twenty every 60 s. A look takes 0.05 s."""
    clock = SimpleNamespace(now=0.0, cpu=0.0, monotonic=lambda: clock.now, process_time=lambda: clock.cpu)
    monkeypatch.setattr("edge_pad._service.allowance.time", clock)
    allowance, looks = CpuAllowance(), []
    allowance.share, wakes = 0.1, dict.fromkeys(range(21), 0.0)
    while clock.now < 600:
        camera = min(wakes, key=wakes.get)
        clock.now, clock.cpu = max(clock.now, wakes[camera]) + 0.05, clock.cpu + 0.05
        looks += [clock.now] if camera == 0 else []
        wakes[camera] = clock.now + allowance.rest_needed(42 if camera else 1.4)
    assert np.diff([at for at in looks if at > 60]).max() <= 2
    assert clock.cpu / clock.now == pytest.approx(0.1, abs=0.005)


def test_a_sensor_that_gets_too_few_looks_is_unavailable_and_says_why(
    service, colours, halves, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("edge_pad._service.sensor._RECOVERY", 0.5)
    service.add(history := History(tmp_path / "history.db", 10))
    service.apply(Settings(cameras={"yard": looped(halves, colour=sensor(colours, max_age=0.0))}))

    def status():
        return service.status().cameras["yard"].sensors["colour"]

    wait_for(lambda: status().available and service.latest("yard").number > 5)
    with service.sensor("yard", "colour").slot.queue.worker(0, 0):
        wait_for(lambda: not status().available)
        assert "a look every 1 s" in status().error
        wait_for(lambda: any("Raise max_cpu" in gap["reason"] for gap in history.entries(9, kind="gap")))
        assert "colour of yard is unavailable" in caplog.text
    wait_for(lambda: status().available and not status().error)


def test_a_sensors_max_fps_keeps_each_clip_of_a_folder(service, colours, write_clip, tmp_path):
    for number in range(4):
        write_clip(tmp_path / f"{number}.mp4", [picture(colour=RED)] * 7)
    sensors = {"colour": sensor(colours, max_fps=0.3)}
    service.apply(Settings(cameras={"card": CameraSettings(source=str(tmp_path), sensors=sensors)}))
    wait_for(lambda: service.status().cameras["card"].error)
    wait_for(lambda: [notice.event.clip for notice in service.heard.events] == [f"{n}.mp4" for n in range(4)])


def test_a_region_stays_on_its_part_of_the_scene_when_the_camera_gets_another_stream(
    service, colours, halves, write_clip, tmp_path
):
    wide = picture(colour=RED, size=(256, 256))
    wide[:, 128:] = GREEN
    for clip, region in (
        (halves, (64, 0, 64, 128)),
        (write_clip(tmp_path / "large.mp4", [wide] * 10), (128, 0, 128, 256)),
    ):
        service.apply(Settings(cameras={"yard": looped(clip, right=sensor(colours, region=(64, 0, 64, 128)))}))
        assert wait_for(lambda: states(service, "yard")["right"]) == "green"
        assert service.sensor("yard", "right").region == region


def test_a_chore_that_fails_stops_no_other(service, colours, halves, monkeypatch, caplog):
    monkeypatch.setattr(service.models, "resize_queues", lambda: 1 / 0)
    wait_for(lambda: "ZeroDivisionError" in caplog.text)
    service.apply(Settings(cameras={"yard": looped(halves, colour=sensor(colours))}))
    wait_for(lambda: states(service, "yard")["colour"])
    assert caplog.text.count("ZeroDivisionError") == 1


def test_an_unfamiliar_scene_is_news_once_and_the_usual_false_alarms_never():
    rng, alarm = np.random.default_rng(0), SceneAlarm()
    shares = np.repeat([0.05, 0.97, 0.05, 0.97], [6000, 40000, 40000, 600])  # at 10 frames a second
    first, second = (frame for frame, share in enumerate(shares) if alarm.see(frame / 10, rng.random() < share))
    assert (6000 < first < 6100, 86000 < second < 86100) == (True, True)


def test_no_name_can_alter_a_topic_or_a_path():
    texts = [
        "".join(parts) for parts in itertools.product(["", "a", "A", " ", "..", "/", "#", "+", "猫", "\0"], repeat=3)
    ]
    texts = list(dict.fromkeys([*texts, "x" * 500]))
    words, folders = topic_words(texts).values(), [folder_name(text) for text in texts]
    assert len(set(words)) == len(set(folders)) == len(texts)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,80}", word) for word in words)
    assert all(re.fullmatch(r"\w[^/\0]{0,80}", folder) for folder in folders)
    assert (topic_word("Front door"), folder_name("tabby, tabby cat")) == ("front_door", "tabby, tabby cat")


def test_a_recording_is_played_once_to_each_sensor_however_late_it_comes(service, colours, detector, pets, tmp_path):
    """On the page a camera is added before its sensors, and a short file is over by then."""

    def told():
        return Counter(notice.sensor for notice in service.heard.events)

    def apply(**sensors):
        service.apply(Settings(cameras={"yard": CameraSettings(source=str(pets), sensors=sensors)}))

    apply()
    wait_for(lambda: service.status().cameras["yard"].error == "the recording is over")
    apply(cat=sensor(detector, classes=("cat",)), late=sensor(tmp_path / "later.onnx", classes=("dog",)))
    wait_for(lambda: told() == {"cat": 3} and not service.latest("yard"))
    (tmp_path / "later.onnx").write_bytes(detector.read_bytes())
    wait_for(lambda: told()["late"] == 3 and not service.latest("yard"))
    assert told() == {"cat": 3, "late": 3}


def test_a_camera_that_waits_for_its_next_key_frame_is_unavailable(service, colours, tmp_path, monkeypatch):
    """Its decoder falls behind once, and it sends no second key frame."""
    clip = encoded(tmp_path / "clip.ts", "libx264", {"g": "450", "bf": "0", "sc_threshold": "0", "crf": "5"}, count=110)
    content, stumbles, account = clip.read_bytes(), [], Skipper.account

    def stream(*_):
        yield b"HTTP/1.0 200 OK\r\nContent-Type: video/mp2t\r\n\r\n"
        for start in range(0, len(content), step := len(content) // 110):
            yield content[start : start + step]
            time.sleep(0.15)

    def stumbling(skipper, busy, waited, length):
        account(skipper, stumbles.pop() if stumbles else 0.0, waited, length)

    def status():
        return service.status().cameras["yard"].sensors["colour"]

    monkeypatch.setattr(Skipper, "account", stumbling)
    with web_camera(stream) as server:
        camera = CameraSettings(source=f"http://{server.place}/live.ts", sensors={"colour": sensor(colours)})
        service.apply(Settings(cameras={"yard": camera}))
        wait_for(lambda: status().available and service.sensor("yard", "colour").report().frames > 5)
        stumbles.append(2.0)
        wait_for(lambda: not status().available)
        assert "a look every 2 s" in status().error and service.status().cameras["yard"].online


def test_a_resting_camera_takes_up_a_new_limit_at_once(service, colours, halves):
    def with_rate(max_fps):
        sensors = {"colour": SensorSettings(model=str(colours), hold=0.0)}
        return Settings(
            cameras={"yard": CameraSettings(source=str(halves), loop=True, max_fps=max_fps, sensors=sensors)}
        )

    service.apply(with_rate(0.001))
    wait_for(lambda: service.latest("yard"))
    time.sleep(0.5)
    resting = service.latest("yard")
    service.apply(with_rate(10))
    wait_for(lambda: service.latest("yard").number > resting.number + 5, 20)
