"""A lesson, and its undo, do what the page says."""

import re
import time

import numpy as np
import pytest
from PIL import Image

from benchmarks import servers

from .conftest import SIDE, button

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.native

SENSOR = f"{{model: fashion.pad, hold: 0.2, region: [0, 0, {SIDE}, {SIDE}]}}"


class Pupil:
    """A fresh sensor on a camera that shows the first garment. `other` names a picture of the second."""

    def __init__(self, site, name):
        self.site, self.who = site, {"camera": "one", "sensor": name}
        cameras = [
            f"  {camera}:\n    source: videos/{clip}.mp4\n    loop: true\n"
            for camera, clip in (("one", "a"), ("two", "b"))
        ]
        for camera in site.get("settings")["cameras"]:  # or the new sensors would count as the old ones, renamed
            site.do("DELETE", "camera", {"camera": camera})
        site.rewrite("cameras:\n" + "".join(f"{camera}    sensors:\n      {name}: {SENSOR}\n" for camera in cameras))
        self.own, self.other = (self._first_event(camera) for camera in ("one", "two"))
        self.query = f"?camera=one&sensor={name}"

    def _first_event(self, camera):
        asked = self.who | {"camera": camera, "kind": "event"}
        return f"history:{servers.wait_for(lambda: self.site.get('history', **asked)['entries'])[-1]['id']}"

    def teach(self, picture, label):
        return self.site.do("POST", "lesson", self.who | {"picture": picture, "label": label})

    def labels(self):
        return sorted(lesson["label"] for lesson in self.site.get("teaching", **self.who)["lessons"])

    def says(self, state):
        servers.wait_for(lambda: self.site.state(*self.who.values()) == state)


@pytest.fixture
def pupil(site, request):
    return Pupil(site, request.node.name[5:45])


def test_the_later_label_of_a_view_wins_and_undo_brings_the_earlier_back(site, pupil):
    pupil.teach(pupil.other, "free")
    pupil.teach("live", "free")  # a mistap
    pupil.says("free")
    corrected = pupil.teach(pupil.own, "occupied")
    assert corrected["replaced"] == ["free"] and pupil.labels() == ["free", "occupied"]
    pupil.says("occupied")

    mistap = pupil.teach("live", "FREE")
    assert pupil.labels() == ["free", "free"]
    site.do("POST", f"undo/{mistap['undo']}", {})
    assert pupil.labels() == ["free", "occupied"]
    pupil.says("occupied")
    assert len(list((site.folder / "taught").glob("one-the_later*/*/*.jpg"))) == 2


def test_only_pictures_that_show_the_same_contradict_each_other():
    from edge_pad._web.pictures import show_the_same

    rng = np.random.default_rng(0)
    scene = rng.integers(40, 200, (8, 8, 3)).repeat(20, 0).repeat(20, 1)
    lamp = scene.copy()
    lamp[2:8, 2:8] = 255

    def same(one, other):
        return show_the_same(*(Image.fromarray(np.clip(x, 0, 255).astype(np.uint8)) for x in (one, other)))

    assert same(scene, scene + rng.normal(5, 10, scene.shape))
    assert not same(scene, lamp) and not same(scene, scene + 40) and not same(scene // 10, scene[::-1] // 10)


def test_double_taps_count_once_and_a_state_can_be_renamed(site, visit, pupil):
    page = visit(site, f"#/teach{pupil.query}", phone=True)
    present, lessons = (page.get_by_role("region", name=name) for name in ("The present picture", "Lessons"))
    page.get_by_label("A state").fill("free, Free, full")
    page.keyboard.press("Enter")
    expect(present.get_by_role("button")).to_have_text(["free", "full"])
    button(present, "free").dblclick()
    button(page, "Undo").click()
    expect(page.get_by_text("Undone.")).to_be_visible()
    assert pupil.labels() == []

    pupil.teach("live", "free")  # as from another tab
    pupil.teach(pupil.other, "full")
    expect(lessons.locator("img")).to_have_count(2)
    button(lessons, "Remove this lesson of free").dblclick()
    expect(lessons.locator("img")).to_have_count(1)
    button(page, "Undo").click()
    expect(lessons.locator("img")).to_have_count(2)

    button(page, "free · 1 lesson").click()
    page.get_by_label("New name").fill("Empty")
    page.keyboard.press("Enter")
    expect(present.get_by_role("button")).to_have_text(["full", "Empty"])
    pupil.says("Empty")


def test_a_first_lesson_from_the_history_is_one_of_the_named_states(site, visit, pupil):
    page = visit(site, f"#/teach{pupil.query}")
    page.get_by_label("A state").fill("open, closed")
    page.keyboard.press("Enter")
    page.goto(f"{site.url}#/history{pupil.query}")
    page.get_by_role("button", name=re.compile("First state")).last.click()
    expect(page.get_by_role("dialog").locator(".labels button")).to_have_text(["open", "closed"])
    button(page.get_by_role("dialog"), "open").click()
    expect(page.get_by_text("Taught as open")).to_be_visible()
    assert site.get("teaching", **pupil.who)["states"] == ["open"]


def test_the_historys_filters_last_and_back_closes_a_picture(site, visit, pupil):
    page = visit(site, "#/history")
    page.get_by_label("Sensor").select_option(f"{pupil.who['sensor']} on two")
    page.get_by_label("Show").select_option("Events")
    page.reload()
    expect(page.get_by_label("Show")).to_have_value("event")
    expect(page.locator(".entry")).to_have_count(1)
    page.locator(".entry").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".entry")).to_have_count(1)

    page.get_by_label("Go to a day").fill("2020-02-02")
    expect(page.get_by_text("Nothing here")).to_be_visible()
    expect(page.locator(".track")).to_have_count(0)
    button(page, "Back to now").click()
    expect(page.locator(".entry")).to_have_count(1)


def test_a_second_sensor_on_a_taught_bundle_leaves_the_first_its_lessons(site, pupil):
    pupil.teach("live", "a")
    shared = site.written(*pupil.who.values()).model
    site.do("PUT", "sensor", {"camera": "two", "sensor": "second", "settings": {"model": shared}})
    assert pupil.labels() == ["a"]
    pupil.teach(pupil.other, "b")
    assert pupil.labels() == ["a", "b"]
    assert site.get("teaching", camera="two", sensor="second")["states"] == ["a"]


def test_a_sensor_that_is_renamed_in_the_file_keeps_its_history(site, pupil):
    site.rewrite(site.file.read_text().replace(pupil.who["sensor"], "renamed", 1))
    servers.wait_for(lambda: not site.get("history", **pupil.who)["entries"])
    entries = site.get("history", camera="one", sensor="renamed")["entries"]
    assert pupil.own == f"history:{entries[-1]['id']}" and "removed" not in str(entries)


def test_suggestions_stay_and_a_mistap_draws_no_advice_for_more_lessons(make_folder, model, fashion, monkeypatch):
    """In this process, so that five minutes can be short, and lessons many."""
    from edge_pad._config import ConfigFile
    from edge_pad._opening import open_model
    from edge_pad._web import Access, Openers, Site
    from edge_pad._web.app import make_app

    monkeypatch.setattr("edge_pad._web.teach_routes._KEEP_RECENT", 0.2)
    folder = make_folder(f"cameras: {{one: {{source: videos/a.mp4, loop: true, sensors: {{left: {SENSOR}}}}}}}")
    site, who = (
        Site(ConfigFile(folder / "cameras.yaml"), Openers(open_model, open_model)),
        {"camera": "one", "sensor": "left"},
    )
    try:
        client = make_app(site, Access("127.0.0.1", None, (), None)).test_client()
        [picture] = servers.wait_for(lambda: client.get("/api/suggestions", query_string=who).json["pictures"])
        time.sleep(0.4)
        assert client.post("/api/lesson", json=who | {"picture": picture, "label": "first"}).status_code == 200

        xs, ys = fashion[0][:400], np.array([model.predict(x).label for x in fashion[0][:400]])
        trousers, bags = (xs[np.char.lower(ys) == label] for label in ("trouser", "bag"))
        lessons = [(x, "trousers") for x in trousers[:6]] + [(x, "bag") for x in (*bags[:6], trousers[6])]
        for x, label in lessons:
            image = Image.fromarray(np.hstack([x, x])[..., 0]).resize((2 * SIDE, SIDE))
            monkeypatch.setattr("edge_pad._web.teach_routes.image_of", lambda _, image=image: image)
            client.post("/api/lesson", json=who | {"picture": "live", "label": label})
        course = client.get("/api/teaching", query_string=who).json
        assert course["lessons"][-1]["looks_like"] == "trousers" and len(course["check"]) == 1
    finally:
        site.close()
