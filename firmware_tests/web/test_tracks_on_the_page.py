"""Far objects, what moves, a line with its counts and clips, and what else the model sees."""

import re

import pytest

from firmware_tests.watch.toys import GREEN, RED, convert, picture, square_detector

from .conftest import button, drag, fits

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.native


@pytest.fixture(scope="module")
def yard(site, write_clip):
    """A dog sits in one camera's picture. In another's, a cat walks down again and again."""
    toy = square_detector(site.folder / "toy.onnx")
    convert(toy, None, site.folder / "models" / "toy.pad")
    walk = [picture((RED, 3, row)) for row in range(8) for _ in range(2)]
    write_clip(site.folder / "videos" / "walk.mp4", [*walk, *[picture()] * 60])  # time for a clip to end
    write_clip(site.folder / "videos" / "dog.mp4", [picture((GREEN, 2, 2)).repeat(2, 0).repeat(2, 1)] * 10)
    site.rewrite("cameras: {path: {source: videos/walk.mp4, loop: true}, lawn: {source: videos/dog.mp4, loop: true}}")
    return site


def new_sensor(site, visit, camera, **options):
    page = visit(site, f"#/setup/sensor?camera={camera}", **options)
    page.get_by_label("Name", exact=True).fill("cats")
    page.get_by_label("Model", exact=True).select_option("toy.pad")
    page.get_by_label("Class to watch for").fill("cat")
    expect(page.get_by_alt_text("The crop that the model gets")).to_be_visible()
    return page


def test_a_large_frame_gets_tiles_and_a_sensor_that_sees_nothing_says_what_else_is_there(yard, visit):
    page = new_sensor(yard, visit, "lawn")
    expect(page.get_by_label("Look for far objects")).to_be_checked()
    page.get_by_label("Only what moves").check()
    page.get_by_text("Fine-tuning").click()
    page.get_by_label("Hold when it goes").fill("3")
    button(page, "Save").click()
    lawn = page.get_by_role("region", name="lawn")
    expect(lawn).to_contain_text(re.compile(r"Decoded\d+% .*The model also sees: dog \d+%.*Model runs on\d+%"))
    cats = yard.written("lawn", "cats")
    assert (cats.tiles, cats.moving, cats.hold) == (True, True, (1, 3))


def test_a_line_counts_along_its_arrow_for_each_hour_and_keeps_clips(yard, visit):
    page = new_sensor(yard, visit, "path", phone=True)
    expect(page.get_by_label("Look for far objects")).not_to_be_checked()
    page.get_by_label("Keep a video clip").check()
    button(page, "Line").tap()
    drag(page, page.locator(".picture"), (0.99, 0.5), (0.01, 0.5))
    expect(page.locator(".arrow")).to_have_css("rotate", "180deg")
    button(page, "Turn the arrow").tap()
    expect(page.locator(".arrow")).to_have_css("rotate", "0deg")  # it points down
    button(page, "Save").tap()
    path = page.get_by_role("region", name="path")
    expect(path.get_by_role("group", name="cats").locator(".chip")).to_have_text([re.compile("[1-9] in"), "0 out"])
    expect(path.locator("line")).to_have_attribute("x2", "128")

    page.goto(f"{yard.url}#/history?camera=path&sensor=cats")
    hours = page.get_by_role("region", name="Crossings of cats")
    expect(hours.get_by_role("img", name=re.compile(r"cat [1-9]\d* in, 0 out")).first).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("cat in Crossed the line")).first).to_be_visible()
    assert fits(page) and not page.locator(".track").count()

    page.get_by_role("button", name=re.compile("▶ clip")).first.tap()
    button(page, "Play the clip").tap()
    expect(page.locator("video")).to_have_js_property("videoWidth", 128)
    with page.expect_download() as started:
        page.get_by_role("link", name="Download").tap()
    assert re.fullmatch(r"path cats [\d -]+\.mp4", started.value.suggested_filename)
    assert started.value.path().read_bytes()[4:8] == b"ftyp"
