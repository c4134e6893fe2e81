"""The command: its file, its restarts, and teaching through its requests."""

import shutil

import numpy as np
import pytest

import edge_pad
from benchmarks import servers
from firmware_tests.watch.cameras import reply, web_camera

pytestmark = pytest.mark.native

SETTINGS = """\
cameras:
  one:  # the first
    source: videos/a.mp4
    loop: true
    sensors:
      left: {model: fashion.pad, hold: 0.2, region: [0, 0, 112, 112]}
  two:
    source: videos/b.mp4
    loop: true
    sensors:
      left: {model: fashion.pad, hold: 0.2, region: [0, 0, 112, 112]}
"""
ONE = {"camera": "one", "sensor": "left"}


def running(serve, folder, garments):
    site = serve(folder)
    servers.wait_for(lambda: [site.state(camera, "left") for camera in ("one", "two")] == list(garments))
    return site


def test_a_changed_file_is_taken_up_and_a_broken_one_leaves_the_old_running(serve, make_folder, garments):
    site, (a, _) = running(serve, make_folder(SETTINGS), garments), garments
    since = site.camera("one")["sensors"]["left"]["since"]
    site.file.write_text(SETTINGS.replace("loop", "lop"))
    [problem] = servers.wait_for(lambda: site.get("status")["problems"])
    assert "cameras.one.lop" in problem and site.camera("two")["online"]
    site.file.write_text(SETTINGS.replace("b.mp4", "a.mp4"))
    servers.wait_for(lambda: site.state("two", "left") == a)
    assert site.camera("one")["sensors"]["left"]["since"] == since and not site.get("status")["problems"]

    site.do("PUT", "camera", {"camera": "first", "was": "one", "loop": True})
    assert "  first:  # the first\n" in site.file.read_text()
    servers.wait_for(lambda: not site.get("history", camera="one")["entries"])
    assert site.get("history", camera="first", kind="event")["entries"][-1]["time"] == pytest.approx(since, abs=0.1)
    assert site.stop() == 0 and any(line.endswith("[left on two]\n") for line in site.log)


def test_a_mistake_in_the_file_stops_the_start(cli, tmp_path):
    (tmp_path / "cameras.yaml").write_text(SETTINGS.replace("hold: 0.2", "hold: long"))
    status, _, error = cli("serve", tmp_path / "cameras.yaml")
    assert status == 2 and "cameras.yaml, line 6, cameras.one.sensors.left.hold: hold cannot be 'long'" in error


def test_a_lesson_counts_at_once_survives_a_kill_and_can_be_undone(serve, make_folder, garments):
    folder, (a, b) = make_folder(SETTINGS), garments
    site = running(serve, folder, garments)
    [other] = servers.wait_for(lambda: site.get("history", camera="two")["entries"])
    label = "../<b>full</b>"
    first = site.do("POST", "lesson", ONE | {"picture": "live", "label": label})
    second = site.do("POST", "lesson", ONE | {"picture": f"history:{other['id']}", "label": "empty"})
    servers.wait_for(lambda: site.state("one", "left") == label)
    assert site.state("two", "left") == b
    site.stop(kill=True)

    site = serve(folder)
    servers.wait_for(lambda: site.state("one", "left") == label)
    assert [lesson["label"] for lesson in site.get("teaching", **ONE)["lessons"]] == [label, "empty"]
    assert len(list((folder / "taught" / "one-left").glob("*/*.jpg"))) == 2
    assert edge_pad.load(folder / "models" / "one-left.pad").predict(garments[b]).label == "empty"
    assert site.get("history", camera="one", kind="event")["entries"][-1]["label"] == a

    site.do("PUT", "sensor", ONE | {"was": "left", "settings": {"region": [8, 8, 96, 96]}})
    taught = edge_pad.load(folder / "models" / "one-left.pad")
    assert taught.view.width == 96 and [taught.predict(one).label for one in garments.values()] == [label, "empty"]
    site.do("PUT", "sensor", ONE | {"was": "left", "settings": {"region": None}})
    taught = edge_pad.load(folder / "models" / "one-left.pad")
    assert taught.view is None and [taught.predict(one).label for one in garments.values()] == [label, "empty"]
    site.do("PUT", "sensor", ONE | {"was": "left", "settings": {"region": [0, 0, 112, 112]}})

    for lesson in (second, first):
        site.do("DELETE", "lesson", ONE | {"lesson": lesson["lesson"]})
    servers.wait_for(lambda: site.state("one", "left") == a)
    assert site.file.read_text() == SETTINGS and not list((folder / "taught").iterdir())
    assert [path.name for path in (folder / "models").iterdir()] == ["fashion.pad"]


def test_lessons_follow_a_region_that_is_changed_in_the_file(serve, make_folder, garments):
    folder = make_folder(SETTINGS)
    site, taught = running(serve, folder, garments), folder / "models" / "one-left.pad"
    site.do("POST", "lesson", ONE | {"picture": "live", "label": "full"})
    site.file.write_text(site.file.read_text().replace("0, 0, 112, 112", "8, 8, 96, 96", 1))
    servers.wait_for(lambda: str(edge_pad.load(taught).view) == "8,8,96,96")
    site.stop()
    site.file.write_text(site.file.read_text().replace("8, 8, 96, 96", "4, 4, 100, 100", 1))
    site = serve(folder)
    servers.wait_for(lambda: str(edge_pad.load(taught).view) == "4,4,100,100")

    shutil.rmtree(folder / "taught" / "one-left" / "full")  # without their pictures, the lessons cannot follow
    site.file.write_text(site.file.read_text().replace("4, 4, 100, 100", "112, 0, 112, 112", 1))
    servers.wait_for(lambda: "the region 4,4,100,100" in site.get("teaching", **ONE)["check"][0])


def test_lessons_from_the_command_line_stay_under_those_of_the_page(serve, make_folder, garments, bundle, tmp_path):
    folder, (a, b) = make_folder(SETTINGS.replace("fashion.pad", "gate.pad", 1)), garments
    model = edge_pad.load(bundle)
    model.reset(keep_classes=False)
    for label, picture in garments.items():
        model.learn(picture[:, :112], label)
    model.save(folder / "gate.pad")
    site = running(serve, folder, garments)
    lesson = site.do("POST", "lesson", ONE | {"picture": "live", "label": "third"})
    assert set(edge_pad.load(folder / "gate.pad").labels) == {a, b, "third"}
    site.do("DELETE", "lesson", ONE | {"lesson": lesson["lesson"]})
    assert set(edge_pad.load(folder / "gate.pad").labels) == {a, b}

    shutil.rmtree(folder / "taught")
    (folder / "taught").mkdir()
    (folder / "taught" / "gate").symlink_to(tmp_path)
    assert site.ask("POST", "api/lesson", ONE | {"picture": "live", "label": a}).status == 400
    assert not list(tmp_path.iterdir())


def test_an_embedding_model_is_offered_and_runs_from_its_first_lesson(serve, make_folder):
    onnx, _ = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    folder, make = make_folder("cameras: {one: {source: videos/a.mp4, loop: true}}"), onnx.helper
    weights = onnx.numpy_helper.from_array(np.random.default_rng(0).normal(0, 0.2, (64, 3, 4, 4)).astype("f4"), "w")
    nodes = [make.make_node("Conv", ["x", "w"], ["y"], strides=[4, 4]), make.make_node("Relu", ["y"], ["z"])]
    nodes.append(make.make_node("GlobalAveragePool", ["z"], ["features"]))
    ends = [
        [make.make_tensor_value_info(name, 1, shape)] for name, shape in (("x", [1, 3, 32, 32]), ("features", None))
    ]
    model = make.make_model(make.make_graph(nodes, "net", *ends, [weights]), opset_imports=[make.make_opsetid("", 13)])
    model.ir_version = 7
    onnx.save(model, folder / "models" / "net.onnx")
    site, settings = serve(folder), {"model": "models/net.onnx", "std": "255"}
    assert "range must be given" in site.ask("GET", "api/model", model="models/net.onnx").data["error"]
    assert site.get("model", **settings) == {
        "kind": "classifier",
        "labels": [],
        "size": [32, 32],
        "takes_classes": False,
    }
    site.do("PUT", "sensor", ONE | {"settings": settings})
    servers.wait_for(lambda: site.camera("one")["online"])
    assert site.get("teaching", **ONE)["own_states"]
    site.do("POST", "lesson", ONE | {"picture": "live", "label": "open"})
    servers.wait_for(lambda: site.state("one", "left") == "open")


def test_the_demo_serves_its_clip_and_leaves_nothing_behind(serve, model, tmp_path):
    site = serve(tmp_path, demo=True, TMPDIR=str(tmp_path))
    servers.wait_for(lambda: site.state("belt", "right") in model.labels)
    assert site.stop() == 0 and not list(tmp_path.iterdir())


def test_a_file_at_an_address_gives_every_event(serve, make_folder, garments, write_clip):
    folder, (a, b) = make_folder(), garments
    clip = write_clip(folder / "fast.mp4", ([garments[a]] * 7 + [garments[b]] * 6) * 3, rate=30)
    with web_camera(lambda *_: reply(clip.read_bytes())) as server:
        sensors = "{left: {model: fashion.pad, hold: 0.1, region: [0, 0, 112, 112]}}"
        (folder / "cameras.yaml").write_text(
            f"cameras: {{one: {{source: 'http://{server.place}', sensors: {sensors}}}}}"
        )
        site = serve(folder)
        servers.wait_for(lambda: len(site.get("history", kind="event")["entries"]) == 6)
    assert [entry["label"] for entry in site.get("history", kind="event")["entries"]] == [b, a] * 3
