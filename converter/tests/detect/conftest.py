import cv2
import numpy as np
import pytest

import edge_pad
from edge_pad_converter import convert


@pytest.fixture(scope="session")
def pictures():
    """Smooth blotches in RGB order: wide, tall, and with sides that no ratio divides evenly."""
    random = np.random.default_rng(0)
    sizes = [(320, 180), (150, 260), (333, 251), (64, 48)]
    return [cv2.resize(random.integers(0, 256, (7, 9, 3), np.uint8), size) for size in sizes]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / ("model.tflite" if content[4:8] == b"TFL3" else "model.onnx")
        path.write_bytes(content)
        return path

    return save


@pytest.fixture
def loaded(tmp_path):
    def load(path, **options):
        convert(path, output=tmp_path / "model.pad", **options)
        return edge_pad.load(tmp_path / "model.pad")

    return load


@pytest.fixture(scope="session")
def same_objects():
    """Checks a model against a plain script on some pictures, which must hold a few objects."""

    def check(model, plain, pictures, least=4):
        names, total = model.bundle.manifest.labels, 0
        for picture in pictures:
            wanted = plain(np.ascontiguousarray(picture[..., ::-1]))
            total += len(wanted)
            for early_exit in (True, False):
                found = model.predict(picture, early_exit=early_exit)
                assert found.counts == {name: [names[e[0]] for e in wanted].count(name) for name in model.labels}
                assert found.objects == sorted(found.objects, key=lambda entry: -entry.confidence)
                own = np.array([(names.index(e.label), e.confidence, *e.box) for e in found.objects])
                for label, score, box in wanted:
                    assert (np.abs(own - (label, score, *box)) <= (0, 1e-4, 0.1, 0.1, 0.1, 0.1)).all(axis=1).any()
        assert total >= least

    return check
