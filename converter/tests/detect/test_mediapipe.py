"""The files here are tiny networks, with metadata from MediaPipe 0.10.14's own writers.

`mediapipe.tflite` has Model Maker's settings. `mediapipe_logits.tflite` gives logits, ahead of boxes with four scales.
"""

from pathlib import Path

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad_converter._model_files.calibration import calibrated
from edge_pad_converter._model_files.metadata import Calibration

from .tiny import Tiny
from .writers import Tflite

HERE = Path(__file__).parent
PICTURE = np.kron(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), np.ones((16, 16, 1), np.uint8))
# From MediaPipe's ObjectDetector, allowed one class at a time: the counts, and the second fox's score and box.
ANSWERS = {
    "mediapipe.tflite": ({"cat": 19, "dog": 15, "fox": 8}, 0.901, (91, 4, 119, 31)),
    "mediapipe_logits.tflite": ({"cat": 16, "dog": 13, "fox": 7}, 0.901, (79, 9, 114, 33)),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_it_finds_what_mediapipe_finds(name, loaded):
    counts, score, box = ANSWERS[name]
    found = loaded(HERE / name).predict(PICTURE)
    fox = [entry for entry in found.objects if entry.label == "fox"][1]
    assert found.counts == counts
    assert fox.confidence == pytest.approx(score, abs=1e-3)
    assert fox.box == pytest.approx(box, abs=2)  # MediaPipe rounds the corner and the size down


def test_nothing_found_is_no_error(loaded):
    assert loaded(HERE / "mediapipe.tflite", classes="fox", threshold=0.99).predict(PICTURE).objects == []


def test_a_classifiers_scores_are_calibrated(loaded):
    """Each class's curve is sigmoid(log(score) + 2), and the raw scores are a softmax."""
    model = loaded(HERE / "calibrated.tflite")
    scores = model.predict(PICTURE).output
    assert model.labels == ("a", "b", "c")
    assert (scores / (1 - scores) / np.exp(2)).sum() == pytest.approx(1, abs=1e-3)


def test_an_ssds_scores_are_calibrated_class_by_class(saved, loaded):
    content = Tiny(Tflite).ssd(use_regular_nms=True)
    raw = loaded(saved(content), threshold=0.3).predict(PICTURE).objects
    curves = Calibration(transform=2, default=0.0, table=b"1,1,0\n\n0.9,1,0\n")  # unchanged; none; scaled
    found = loaded(saved(calibrated(content, curves)), threshold=0.3).predict(PICTURE).objects
    for label, factor in (("0", 1.0), ("1", 0.0), ("2", 0.9)):
        before, after = (max((o.confidence for o in own if o.label == label), default=0) for own in (raw, found))
        assert before > 0
        assert after == pytest.approx(factor * before, abs=1e-4)
    with pytest.raises(EdgePadError, match="a curve for each class"):
        calibrated(content, curves._replace(table=b"1,1,0\n"))


def test_damaged_metadata_is_read_or_refused(saved, loaded):
    content, random = (HERE / "mediapipe.tflite").read_bytes(), np.random.default_rng(0)
    start = content.index(b"M001")
    refused = 0
    for place in (*range(start + 4, start + 100, 4), *(content.index(b"V001") + random.integers(4, 120, 16))):
        try:
            loaded(saved(content[:place] + b"\xff\x7f" + content[place + 2 :])).predict(PICTURE)
        except EdgePadError:
            refused += 1
    assert refused
