"""The page's four jobs, in a real browser, against real RTSP and MQTT servers."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest

from benchmarks import servers
from edge_pad._config import ConfigFile

from .conftest import FOX, SIDE, button, drag, fits

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.native

LOGIN = ("viewer", "p@ss#word")
MARKUP = "<img src=x>&\"'"


@contextlib.contextmanager
def listening(broker):
    from paho.mqtt.client import CallbackAPIVersion, Client

    heard, client = [], Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#")
    client.on_message = lambda _, __, message: heard.append(message.payload)
    client.connect(servers.HOST, broker.port)
    client.loop_start()
    yield heard
    client.disconnect()
    client.loop_stop()


def test_from_no_camera_to_a_taught_sensor_in_home_assistant(require, serve, visit, make_folder, garments, tmp_path):
    require("mediamtx", "mosquitto", "ffmpeg")
    with contextlib.ExitStack() as running:
        rtsp = running.enter_context(servers.mediamtx(tmp_path, LOGIN))
        broker = running.enter_context(servers.mosquitto(tmp_path))
        heard = running.enter_context(listening(broker))
        folder = make_folder(f"mqtt: mqtt://{servers.HOST}:{broker.port}  # Home Assistant\n")
        camera = running.enter_context(servers.camera(folder / "videos" / "a.mp4", rtsp))
        site = serve(folder)
        page = visit(site)

        page.get_by_role("link", name="Add a camera").click()
        page.get_by_label("Name", exact=True).fill("yard")
        page.get_by_label("Address").fill("videotestsrc ! appsink")
        button(page, "Add camera").click()
        expect(page.locator("form").get_by_role("alert")).to_contain_text("must start with")
        page.get_by_label("Address").fill(f"rtsp://{servers.HOST}:{rtsp.port}/camera")
        page.get_by_label("User name").fill(LOGIN[0])
        page.get_by_label("Password").fill(LOGIN[1])
        button(page, "Add camera").click()

        expect(page.get_by_text("A classifier.")).to_be_visible()
        page.get_by_label("Name", exact=True).fill("gate")
        expect(page.locator(".cover")).to_be_hidden()
        drag(page, page.locator(".picture"), (0.5, 0.99), (-0.1, -0.1))
        expect(page.get_by_alt_text("The crop that the model gets")).to_have_js_property("naturalWidth", 28)
        button(page, "Save and teach").click()

        page.get_by_label("A state").fill("open, closed")
        page.keyboard.press("Enter")
        assert ConfigFile(site.file).written.cameras["yard"].sensors["gate"].region == pytest.approx(
            (0, 0, SIDE, SIDE), abs=2
        )
        present = page.get_by_role("region", name="The present picture")
        button(present, "open").click()
        expect(present.locator(".chip")).to_have_text("open")

        camera.kill()
        expect(present.get_by_text("This camera is down")).to_be_visible()
        running.enter_context(servers.camera(folder / "videos" / "b.mp4", rtsp))
        expect(present.locator(".cover")).to_be_hidden()
        button(present, "closed").click()
        expect(present.locator(".chip")).to_have_text("closed")
        servers.wait_for(lambda: b"closed" in heard)
        expect(page.get_by_role("region", name="The check")).to_contain_text(re.compile("open|closed"))

        button(page, "Undo").click()
        expect(page.get_by_role("region", name="Lessons").locator("img")).to_have_count(1)
        suggested = page.get_by_role("region", name="Suggested pictures")
        button(suggested, "Look again").click()
        button(suggested, "closed").first.click()
        expect(page.get_by_text("closed · 1 lesson")).to_be_visible()

        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_text("MQTT connected")).to_be_visible()
        expect(page.get_by_role("group", name="gate")).to_contain_text(re.compile("since.*Speed-up.*of 2% allowed"))
        expect(page.locator(".box.region")).to_have_text("gate")
        assert "# Home Assistant" in site.file.read_text() and LOGIN[1] not in page.content() + "".join(site.log)
        site.stop()
        expect(page.get_by_text("edge-pad does not answer")).to_be_visible()


def test_the_history_on_a_phone_explains_near_misses_and_takes_corrections(
    serve, visit, make_folder, garments, write_clip
):
    (a, first), (b, second) = garments.items()
    sensor = f"{{model: fashion.pad, region: [0, 0, {SIDE}, {SIDE}], hold: 1.5}}"
    folder = make_folder(
        f"cameras:\n  {MARKUP}:\n    source: blip.mp4\n    loop: true\n    sensors:\n      {MARKUP}: {sensor}\n"
    )
    write_clip(folder / "blip.mp4", [first] * 25 + [second] * 5)
    site = serve(folder)
    page = visit(site, "#/history", phone=True)
    near_miss = page.get_by_role("button", name=re.compile(f"nearly {b} Too short")).first
    expect(near_miss).to_contain_text(f"{MARKUP} on {MARKUP}")
    expect(page.get_by_role("img", name=f"Timeline of {MARKUP}")).to_have_accessible_name(re.compile(a))
    assert fits(page)

    page.get_by_label("Show").select_option("Events")
    expect(near_miss).to_be_hidden()
    page.get_by_role("button", name=re.compile(f"^{a}")).last.tap()
    expect(page.get_by_alt_text("The picture at that moment")).to_have_js_property("naturalWidth", 2 * SIDE)
    button(page.get_by_role("dialog"), b).tap()
    expect(page.get_by_text(f"Taught as {b}")).to_be_visible()
    assert site.get("teaching", camera=MARKUP, sensor=MARKUP)["counts"] == [[b, 1]]
    for name in ("Overview", "Set-up", "Teach"):
        page.get_by_role("link", name=name, exact=True).tap()
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert fits(page) and not page.locator("img[src=x]").count()


def test_logging_in_and_setting_up_with_a_keyboard_alone(serve, visit, make_folder):
    site = serve(make_folder(), EDGE_PAD_PAGE_PASSWORD="of-the-page")
    page = visit(site)

    def reach(target, *keys):
        expect(target).to_be_enabled()
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                break
            page.keyboard.press("Tab")
        expect(target).to_be_focused()
        for key in keys:
            page.keyboard.press(key) if key[0].isupper() else page.keyboard.type(key)

    def sensors():
        return ConfigFile(site.file).written.cameras["belt"].sensors

    reach(page.get_by_label("Password"), "wrong", "Enter")
    expect(page.get_by_text("That is not the password")).to_be_visible()
    reach(page.get_by_label("Password"), "Control+a", "of-the-page", "Enter")
    reach(page.get_by_role("link", name="Add a camera"), "Enter")
    reach(page.get_by_label("Name", exact=True), "belt", "Tab", "End")
    reach(button(page, "Add camera"), "Enter")
    reach(button(page, "Place a region"), "Enter", "ArrowLeft", "ArrowLeft")
    reach(page.get_by_label("Name", exact=True), "left", "Enter")
    expect(page.get_by_role("group", name="left")).to_contain_text("since")
    assert sensors()["left"].region == (56, 28, SIDE - 6, 56)

    reach(page.get_by_role("link", name="Set-up"), "Enter")
    reach(page.get_by_role("link", name="Change sensor left"), "Enter")
    reach(button(page, "Remove"), "Enter")
    reach(button(page.get_by_role("dialog"), "Remove"), "Enter")
    expect(page.get_by_role("heading", name="Set-up")).to_be_visible()
    assert sensors() == {}
    page.route("**/api/session", lambda route: route.abort(), times=1)
    reach(button(page, "Log out"), "Enter")
    expect(page.get_by_text("You are still logged in")).to_be_visible()
    reach(button(page, "Log out"), "Enter")
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_a_detectors_classes_zone_and_boxes_by_touch(serve, visit, make_folder, write_clip):
    """The tiny detector sees a fox in this scene, whose box stands on the middle of the bottom edge."""
    folder = make_folder("cameras: {yard: {source: fox.mp4, loop: true}}")
    write_clip(folder / "fox.mp4", [FOX] * 10)
    shutil.copy(Path(__file__).parents[1] / "detect" / "yolo.pad", folder / "models")
    site = serve(folder)
    page = visit(site, "#/setup/sensor?camera=yard", phone=True)

    def draw_zone(*corners):
        button(page, "Zone").tap()
        button(page, "Clear").tap()
        layer = page.locator(".drawing")
        box = layer.bounding_box()
        for x, y in corners:
            layer.tap(position={"x": x * box["width"], "y": y * box["height"]})
        button(page, "Save").tap()

    page.get_by_label("Name", exact=True).fill("animals")
    page.get_by_label("Model", exact=True).select_option("yolo.pad")
    page.get_by_label("Class to watch for").fill("FOX")
    button(page, "Add").tap()
    draw_zone((0.01, 0.01), (0.3, 0.01))
    expect(page.locator("form > [role=alert]")).to_contain_text("three or more corners")
    draw_zone((0.01, 0.01), (0.3, 0.01), (0.3, 0.5))
    expect(page.get_by_role("group", name="animals").locator(".chip")).to_have_text("no fox")
    expect(page.locator(".box.object").first).to_contain_text("fox")
    expect(page.locator("polygon")).to_have_attribute("points", "0,0 48,0 48,36")
    assert ConfigFile(site.file).written.cameras["yard"].sensors["animals"].classes == ("fox",)

    page.get_by_role("link", name="History", exact=True).tap()
    expect(page.get_by_role("button", name=re.compile("nearly fox Outside the zone")).first).to_be_visible()
    page.goto(f"{site.url}#/setup/sensor?camera=yard&sensor=animals")
    draw_zone((0.2, 0.5), (0.8, 0.5), (0.8, 0.99), (0.2, 0.99))
    expect(page.get_by_role("group", name="animals").locator(".chip")).to_have_text("fox")
    page.get_by_role("link", name="Teach").tap()
    expect(page.get_by_text("No sensor to teach yet")).to_be_visible()
