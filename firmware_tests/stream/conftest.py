import numpy as np
import pytest


@pytest.fixture(scope="session")
def garments(model, fashion):
    """Camera-sized grey frames that the whole model puts in different classes, one for each."""
    found = {}
    for small in fashion[0][:60]:
        frame = np.kron(small.reshape(28, 28), np.ones((6, 6), np.uint8))
        said = model.predict(frame, early_exit=False)
        if said.confidence > 0.99:
            found.setdefault(said.index, frame)
    return list(found.values())


@pytest.fixture
def bare(rewritten):
    """The fixture's whole model, as a bundle made without samples has it."""

    def strip(manifest, members):
        manifest |= {"version": 2, "classes": [], "exits": [], "plans": [], "plan": None, "tables": {}}
        manifest["input"]["filter"] = "bilinear"
        manifest["final"]["spreads"] = {}
        manifest["whole"]["calibration"] = [[1.0, 0.0]]
        manifest["whole"]["alarms"] = {rule: [0.0] * len(own) for rule, own in manifest["whole"]["alarms"].items()}

    return rewritten(strip)
