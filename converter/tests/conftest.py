import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from edge_pad._cli import main
from edge_pad._measure import interleave
from edge_pad_converter import _demo, convert
from edge_pad_converter._certify import trace
from edge_pad_converter._graph import profile
from edge_pad_converter._model_files import integrity

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="session", autouse=True)
def quicker_conversions():
    """No test asserts a speed, so results are timed briefly. A model file is tried in a child process only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trace, "_MOST_TIMED", 128)
        patch.setattr(trace, "interleave", lambda contenders, _, clock: interleave(contenders, 0.02, clock))
        patch.setattr(integrity, "_crashes", cache(integrity._crashes))
        yield


@pytest.fixture
def rough_timing(monkeypatch):
    """The fewest rounds of timing, for a slow model whose plan does not matter to the test."""
    monkeypatch.setattr(profile, "_SLOW", 0)
    monkeypatch.setattr(profile, "_PATIENCE", 0)


@pytest.fixture(scope="session")
def keras():
    import keras

    return keras


@pytest.fixture(scope="session")
def shared():
    """Other people's models and data, which the repository may not hold."""
    if not SHARED.is_dir():
        pytest.skip(f"needs {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def awkward(shared):
    return shared / "models" / "awkward"


def _split(path, count=None):
    with np.load(path) as arrays:
        return arrays["x"][:count], arrays["y"][:count].astype(int)


@pytest.fixture(scope="session")
def train():
    return _split(_demo.TRAIN)


@pytest.fixture(scope="session")
def val():
    return _split(_demo.VAL)


@pytest.fixture(scope="session")
def unseen():
    return _split(_demo.TEST)


@pytest.fixture(scope="session")
def convert_demo(train, val, tmp_path_factory):
    """Converts the demo model with exits at given layers, so that no timing decides the outcome.

    By default on few samples: a test that needs a tight bound gives `holdout=val`.
    """

    def run(data=None, **options):
        path = tmp_path_factory.mktemp("bundle") / "demo.pad"
        holdout = tuple(part[:500] for part in val)
        defaults = {"at": "block2", "score": "whitened", "mean": 0, "holdout": holdout, "labels": _demo.LABELS}
        data = tuple(part[:800] for part in train) if data is None else data
        return path, convert(_demo.MODEL, data, path, **defaults | options).summary

    return run


@pytest.fixture
def cli(capsys):
    def run(*words):
        return main([str(word) for word in words]), *capsys.readouterr()

    return run
