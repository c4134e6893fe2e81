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
