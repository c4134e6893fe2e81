"""Which stages get worker threads."""

import os
import time

import numpy as np
import pytest

from edge_pad._engine import litert, open_runner
from edge_pad._format import read_bundle

pytestmark = [pytest.mark.native, pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads")]


def workers_of(content, threads):
    before = set(os.listdir("/proc/self/task"))
    runner = open_runner(content, threads)
    time.sleep(0.05)  # for the workers of a discarded interpreter to end
    return runner, len(set(os.listdir("/proc/self/task")) - before)


@pytest.mark.parametrize(
    ("together", "alone", "has_workers"),
    [(5e-3, None, True), (3e-4, 6e-4, True), (2e-5, 4e-5, False), (6e-4, 3e-4, False)],
)
def test_a_stage_keeps_its_workers_only_where_they_save_time(bundle, monkeypatch, together, alone, has_workers):
    content, times = read_bundle(bundle).whole_model(), iter([together, alone])
    monkeypatch.setattr(litert, "_seconds", lambda interpreter: next(times))
    (runner, workers), plain = workers_of(content, 2), open_runner(content)
    assert (workers > 0) == has_workers
    for each in (runner, plain):
        each.input.array[...] = np.random.default_rng(0).integers(100, size=each.input.array.shape)
        each.invoke()
    np.testing.assert_allclose(runner.outputs[0].real(), plain.outputs[0].real(), atol=1e-5)
