"""How often things are timed, on a clock that only the timed calls move."""

import sys
import time
from types import SimpleNamespace

import pytest

from edge_pad_converter._graph import profile


@pytest.mark.parametrize(("model_seconds", "rounds"), [(0.001, 15), (0.02, 5), (1.0, 1)])
def test_a_slow_model_is_timed_in_fewer_rounds(monkeypatch, model_seconds, rounds):
    spent = []
    monkeypatch.setattr(profile, "clock", lambda: sum(spent))
    model = SimpleNamespace(invoke=lambda: spent.append(model_seconds))
    assert profile.shares_after(model, [lambda: spent.append(model_seconds / 4)]) == pytest.approx([0.25])
    assert len(spent) == 2 * rounds
    spent.clear()
    assert profile.seconds([model.invoke]) == pytest.approx([model_seconds])
    assert len(spent) == (4 if model_seconds == 1 else 30)


@pytest.mark.skipif(sys.platform == "win32", reason="there the clock is the wall's")
def test_time_in_which_other_programs_have_the_processor_does_not_count():
    def work():
        sum(range(20_000))

    interrupted = SimpleNamespace(invoke=lambda: (work(), time.sleep(0.03)))
    assert profile.shares_after(interrupted, [work])[0] > 0.25
