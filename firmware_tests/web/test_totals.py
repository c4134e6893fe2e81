"""A line's totals, in a real `serve`."""

from benchmarks.servers import wait_for
from firmware_tests.watch import toys

SETTINGS = """
cameras:
  road:
    source: down.mp4
    sensors:
      gate: {model: cats.pad, line: [0, 70, 128, 70], max_age: 0}
"""


def test_totals_go_on_after_a_stop_and_after_a_power_cut(serve, write_clip, tmp_path):
    toys.convert(toys.square_detector(tmp_path / "pets.onnx"), None, tmp_path / "cats.pad", classes=["cat"])
    write_clip(tmp_path / "down.mp4", [toys.picture((toys.RED, 3, row)) for row in range(8)], rate=5)
    (tmp_path / "cameras.yaml").write_text(SETTINGS)
    for total, is_cut in ((1, False), (2, True), (3, False)):
        site = serve(tmp_path)
        wait_for(lambda site=site: "cat in" in "".join(site.log))
        assert site.camera("road")["sensors"]["gate"]["totals"] == {"cat": {"in": total, "out": 0}}
        site.stop(kill=is_cut)
    assert len(list((tmp_path / "cameras.totals").glob("*.json"))) == 1
