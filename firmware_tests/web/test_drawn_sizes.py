"""Zones and regions stay on their part of the scene when a camera gets a stream of another size."""

import pytest

from benchmarks import servers
from edge_pad._config import ConfigFile

from .conftest import SIDE

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.native

SETTINGS = f"""
cameras:
  yard:
    source: videos/a.mp4
    loop: true
    sensors:
      gate: {{model: fashion.pad, region: [0, 0, {SIDE}, {SIDE}], hold: 0}}
"""


def test_the_page_stores_the_size_and_draws_in_the_present_one(serve, visit, make_folder, garments, write_clip):
    folder, (label, picture) = make_folder(SETTINGS), list(garments.items())[1]
    write_clip(folder / "videos" / "large.mp4", [picture.repeat(2, 0).repeat(2, 1)] * 10)
    site = serve(folder)

    def stored():
        sensor = ConfigFile(site.file).written.cameras["yard"].sensors["gate"]
        return sensor.region, sensor.drawn_on

    servers.wait_for(lambda: site.state("yard", "gate"))
    site.do("PUT", "camera", {"camera": "yard", "was": "yard", "source": "videos/large.mp4", "loop": True})
    assert stored() == ((0, 0, SIDE, SIDE), (2 * SIDE, SIDE))
    servers.wait_for(lambda: site.state("yard", "gate") == label)

    page = visit(site, "#/setup/sensor?camera=yard&sensor=gate")
    expect(page.get_by_label("Width")).to_have_value(str(2 * SIDE))
    expect(page.get_by_text("A classifier.")).to_be_visible()
    page.get_by_label("Left").fill("2")
    page.get_by_role("button", name="Save", exact=True).click()
    servers.wait_for(lambda: stored() == ((2, 0, 2 * SIDE, 2 * SIDE), (4 * SIDE, 2 * SIDE)))


def test_an_address_that_is_changed_by_hand_keeps_the_region_over_a_restart(serve, make_folder, garments, write_clip):
    folder, (label, picture) = make_folder(SETTINGS), list(garments.items())[1]
    write_clip(folder / "videos" / "large.mp4", [picture.repeat(2, 0).repeat(2, 1)] * 10)
    site = serve(folder)
    servers.wait_for(lambda: site.state("yard", "gate"))
    site.file.write_text(SETTINGS.replace("a.mp4", "large.mp4  # the main stream"))
    servers.wait_for(lambda: "drawn_on" in site.file.read_text())
    assert ConfigFile(site.file).written.cameras["yard"].sensors["gate"].drawn_on == (2 * SIDE, SIDE)
    assert "large.mp4  # the main stream" in site.file.read_text()
    servers.wait_for(lambda: site.state("yard", "gate") == label)
