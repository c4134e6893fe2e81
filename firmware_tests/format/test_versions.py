"""What users stored opens whole. Most other tests start from version 1's bundle, and check its answers."""

import json

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._format import VERSION, read_bundle


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_each_version_has_a_bundle_that_is_saved_again_without_loss(version, fixtures, fashion, stripes, tmp_path):
    path = fixtures / f"v{version}.pad"
    assert read_bundle(path).manifest.version == version
    old = edge_pad.load(path)
    old.save(tmp_path / "again.pad")
    new = edge_pad.load(tmp_path / "again.pad")
    assert read_bundle(tmp_path / "again.pad").manifest.version == VERSION
    assert read_bundle(tmp_path / "again.pad").whole_model() == read_bundle(path).whole_model()
    for picture in [*fashion[0][:20], *stripes[10:15]]:
        assert new.predict(picture).as_dict() == old.predict(picture).as_dict()


def test_a_taught_bundle_of_version_2_keeps_its_answers_and_its_exits(fixtures, fashion, stripes):
    model, stored = edge_pad.load(fixtures / "v2.pad"), json.loads((fixtures / "v2-answers.json").read_text())
    said = [model.predict(picture) for picture in fashion[0][:300]]
    assert np.mean(np.array([p.index for p in said]) == stored["early"][:300]) >= 0.99
    assert np.mean([p.exit is not None for p in said]) > 0.75
    whole = [model.predict(picture / 255, early_exit=False).index for picture in fashion[0][:100]]
    assert np.mean(np.array(whole) == stored["whole"][:100]) >= 0.99
    assert np.mean([model.predict(picture).label == "stripes" for picture in stripes[10:30]]) >= 0.9


def test_a_sensor_of_version_3_keeps_its_region_its_lessons_and_its_answers(fixtures, fashion):
    model, stored = edge_pad.load(fixtures / "v3.pad"), json.loads((fixtures / "v3-answers.json").read_text())
    said = [model.predict(np.pad(picture.reshape(28, 28), ((4, 4), (20, 0)))) for picture in fashion[0][:100]]
    assert (model.labels, len(model.lessons)) == (("bag", "boot", "trousers"), 15)
    assert np.mean(np.array([p.index for p in said]) == stored["index"]) >= 0.99
    assert np.mean(np.array([p.unknown for p in said]) == stored["unknown"]) >= 0.98


def test_a_bundle_of_version_4_keeps_its_answers_and_its_audits(fixtures, fashion):
    model = edge_pad.load(fixtures / "v4.pad")
    stored = json.loads((fixtures / "v2-answers.json").read_text())
    said = [model.predict(picture) for picture in fashion[0][:300]]
    assert model.bundle.manifest.promise.audited
    assert np.mean(np.array([p.index for p in said]) == stored["whole"][:300]) >= 0.95
    assert np.mean([p.exit is not None for p in said]) > 0.3


def test_version_1_cuts_even_a_dark_16_bit_picture_to_its_high_byte(fixtures, fashion):
    model, dark = edge_pad.load(fixtures / "v1.pad"), fashion[0][0].reshape(28, 28).astype(np.uint16)
    assert model.predict(Image.fromarray(dark)).as_dict() == model.predict(np.zeros((28, 28), np.uint8)).as_dict()
