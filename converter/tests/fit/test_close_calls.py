"""Trials that are made harder, for a model that is sure of all the samples that it was trained on."""

import numpy as np
import pytest

from edge_pad._engine import gaps
from edge_pad_converter._fit.candidates import CloseCalls

CLASSES = np.arange(4)


def logits_with(leads):
    rng = np.random.default_rng(0)
    logits = -rng.uniform(0, 1, (len(leads), 4)).astype(np.float32)
    logits -= logits.max(1, keepdims=True)
    logits[np.arange(len(leads)), logits.argmin(1)] = leads
    return logits


def test_samples_with_enough_close_calls_stay_as_they_are():
    logits = logits_with(np.linspace(0.1, 10, 400))
    scores, leads = CloseCalls.among(logits, CLASSES).harder(2 * logits)
    assert np.array_equal(scores, 2 * logits)
    assert np.array_equal(leads, gaps(logits))


@pytest.mark.parametrize("count", [100, 400])
def test_an_exact_exit_stays_right_down_to_small_leads_and_a_rough_one_does_not(count):
    rng = np.random.default_rng(1)
    logits = logits_with(rng.uniform(7, 10, 400))
    calls, logits = CloseCalls.among(logits, CLASSES), logits[:count]
    rough = logits + rng.normal(0, 1.3, logits.shape)
    assert (rough.argmax(1) == logits.argmax(1)).all()

    exact, leads = calls.harder(3 * logits)
    assert (exact.argmax(1) == logits.argmax(1)).all()
    np.testing.assert_allclose(gaps(exact), 3 * leads, atol=1e-3)
    assert np.mean(leads < 5) == pytest.approx(0.15, abs=0.01)
    assert leads.min() < 0.5
    assert np.mean(calls.harder(rough)[0].argmax(1) != logits.argmax(1)) > 0.015


def test_a_class_that_exits_cannot_answer_is_left_alone():
    logits = logits_with(np.full(200, 8.0))
    leads = CloseCalls.among(logits, CLASSES[1:]).harder(logits[:, 1:])[1]
    assert (leads[logits.argmax(1) == 0] == 8).all()
    assert leads.min() < 1
