"""Saving changes only what the user changed, and only to something that can run."""

import re

import pytest

from benchmarks import inboxes, servers

from .conftest import SIDE, button, drag

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.native

SETTINGS = f"""\
cameras:
  yard:
    source: videos/a.mp4
    loop: true
    sensors:
      gate:
        model: fashion.pad
        region: [0, 0, {SIDE}, {SIDE}]  # the left half
        hold: 2
  wood:
    source: videos/fox.mp4
    loop: true
    sensors:
      animals: {{model: yolo.pad, classes: [fox], zone: [0, 0, 80, 0, 80, 72, 0, 72]}}
"""


@pytest.fixture
def form(site, visit):
    def opened(camera="yard", sensor="gate", **options):
        site.rewrite(SETTINGS)
        servers.wait_for(lambda: site.get("settings")["cameras"]["yard"]["sensors"]["gate"].get("hold") == 2)
        page = visit(site, f"#/setup/sensor?camera={camera}&sensor={sensor}", **options)
        expect(page.get_by_alt_text("The crop that the model gets")).to_be_visible()
        page.get_by_text("Fine-tuning").click()
        return page

    return opened


def save(page):
    button(page, "Save").click()
    expect(page.get_by_text("Saved")).to_be_visible()


def refusal(page):
    button(page, "Save").click()
    return expect(page.locator("form > [role=alert]"))


def test_a_change_from_elsewhere_survives_an_open_form(site, form):
    page = form()
    by_hand = SETTINGS.replace("hold: 2", "hold: 3  # by hand").replace("fashion.pad", "models/fashion.pad", 1)
    site.rewrite(by_hand)
    page.get_by_label("Budget").fill("5")
    button(page, "Clear").click()
    save(page)
    without_region = re.sub(r"region: .*\]  ", "", by_hand)
    assert site.file.read_text() == without_region.replace("# by hand\n", "# by hand\n        budget: 0.05\n")

    page.goto(f"{site.url}#/setup/camera?camera=yard")
    page.get_by_label("Name", exact=True).fill("lawn")
    site.file.write_text(by_hand := SETTINGS.replace("loop: true", "max_fps: 3", 1))
    button(page, "Save").click()
    expect(page.get_by_text("Saved lawn")).to_be_visible()
    assert site.file.read_text().replace("        drawn_on: [224, 112]\n", "") == by_hand.replace("yard", "lawn")


def test_another_user_name_keeps_the_password_and_an_emptied_one_removes_the_login(site, visit):
    place = f"{servers.HOST}:{servers.free_port()}/a"
    site.rewrite(f"cameras: {{door: {{source: 'rtsp://amdin:secret@{place}'}}}}")
    page = visit(site, phone=True)
    expect(page.get_by_text("The camera door is down")).to_be_in_viewport()
    for user, login in (("admin", "admin:secret@"), ("", "")):
        page.goto(f"{site.url}#/setup/camera?camera=door")
        page.get_by_label("User name").fill(user)
        button(page, "Save").click()
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        assert site.written("door").source == f"rtsp://{login}{place}"


def test_classes_last_through_another_model_and_a_typed_one_is_saved_by_the_first_click(site, form):
    page = form("wood", "animals", phone=True)
    other = next(label for label in site.get("model", model="yolo.pad")["labels"] if label != "fox")
    page.get_by_label("Model", exact=True).select_option("fashion.pad")
    expect(page.get_by_text("A classifier.")).to_be_visible()
    page.get_by_label("Model", exact=True).select_option("twin.pad")
    expect(button(page, "Watch for fox")).to_be_visible()
    page.get_by_label("Class to watch for").press_sequentially(other)
    save(page)
    assert site.written("wood", "animals").classes == ("fox", other)


def test_what_cannot_run_is_refused_in_the_pages_terms(site, form):
    page = form("wood", "animals")
    page.get_by_label("Threshold").fill("150")
    refusal(page).to_have_text("“Threshold” must be from 1 to 99%.")
    page.get_by_label("Threshold").fill("")
    for name, value in (("Left", "100"), ("Top", "0"), ("Width", "50")):
        page.get_by_label(name, exact=True).fill(value)
    refusal(page).to_contain_text("all four numbers")
    page.get_by_label("Height").fill("50")
    refusal(page).to_contain_text("The zone lies outside the region")
    expect(page.locator("form > [role=alert]")).not_to_contain_text("--")

    (site.folder / "models" / "broken.pad").write_bytes(b"no bundle")
    for settings in ({"model": "models/broken.pad"}, {"model": "yolo.pad", "classes": ["zebra"]}):
        reply = site.ask("PUT", "api/sensor", {"camera": "wood", "sensor": "new", "settings": settings})
        assert reply.status == 400 and str(site.folder) not in reply.data["error"]
    assert site.file.read_text() == SETTINGS

    site.rewrite("cameras: {gone: {source: /no/such/folder/a.mp4, sensors: {one: {model: broken.pad}}}}")
    servers.wait_for(lambda: (camera := site.camera("gone"))["error"] and camera["sensors"]["one"]["error"])
    told = str([site.get("status"), site.get("history")])
    assert "a.mp4" in told and "/no/such" not in told and str(site.folder) not in told


def test_a_finger_scrolls_over_the_picture_and_each_step_of_a_drawing_can_be_undone(site, form):
    page = form("wood", "animals", phone=True)
    page.locator(".picture").scroll_into_view_if_needed()
    box, top = page.locator(".picture").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
        point = {"x": box["x"] + 100 + 4 * step, "y": box["y"] + 20 + 15 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    servers.wait_for(lambda: page.evaluate("scrollY") < top)
    expect(page.locator(".box.region")).to_have_count(0)

    drag(page, page.locator(".picture"), (0.2, 0.2), (0.22, 0.8))  # a sliver
    expect(button(page, "Undo")).to_be_disabled()
    drag(page, page.locator(".picture"), (0.2, 0.2), (0.6, 0.8))
    expect(page.locator(".box.region")).to_have_count(1)
    button(page, "Undo").tap()
    button(page, "Zone").tap()
    button(page, "Corner 2 of the zone").tap()
    button(page, "Remove the corner").tap()
    save(page)
    animals = site.written("wood", "animals")
    assert (animals.region, animals.zone) == (None, (0, 0, 80, 72, 0, 72))


def test_an_address_is_tried_with_a_picture_and_then_never_shown(site, form):
    pytest.importorskip("apprise")
    page = form()
    page.get_by_text("Notifications").click()
    with inboxes.Webhook() as webhook:
        page.get_by_label("Send a picture to").fill(webhook.url)
        page.get_by_label("Only between").fill("22:00-06:00")
        button(page, "Send a test").click()
        expect(page.get_by_text("The test was sent")).to_be_visible()
        assert webhook.taken[0]["title"] == "yard: a test" and webhook.taken[0]["attachments"]
        save(page)
        gate = site.written("yard", "gate")
        assert (gate.notify, gate.between) == ((webhook.url,), "22:00-06:00")

        webhook.status = 403
        page.goto(f"{site.url}#/setup/sensor?camera=yard&sensor=gate")
        page.get_by_text("Notifications: on").click()
        button(page, "Send a test").click()
        expect(page.get_by_text("HTTP status 403")).to_be_visible()
        assert "s3cret" not in page.content() + str([site.get("settings"), site.get("status"), site.log])
        for address in ("env:HOME", f"{webhook.url}?template=cameras.yaml"):
            who = {"camera": "yard", "sensor": "gate"}
            assert site.ask("POST", "api/test-message", who | {"address": address}).status == 400
            assert site.ask("PUT", "api/sensor", who | {"was": "gate", "settings": {"notify": address}}).status == 400
    page.get_by_label("Send no more").check()
    button(page, "Save").click()
    servers.wait_for(lambda: not site.written("yard", "gate").notify)
