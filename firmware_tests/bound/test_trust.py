"""Unknown inputs, selective answers and the live audit."""

import numpy as np
import pytest

import edge_pad
from edge_pad._base import auroc, calibration_error
from edge_pad._bound import Auditor


def test_foreign_pictures_are_unknown_with_exits_on_and_off(model, stripes):
    assert all(model.predict(x, early_exit=early).unknown for x in stripes[:10] for early in (True, False))


@pytest.mark.parametrize("rule", ["distance", "s1", "s2", "s3"])
def test_each_rule_raises_about_the_false_alarms_asked_for(bundle, fashion, rule):
    model = edge_pad.load(bundle, unknown_rule=rule, false_alarms=0.2)
    assert 0.11 < np.mean([model.predict(x).unknown for x in fashion[0][:150]]) < 0.29


def test_kl_and_z_scores_mostly_name_the_models_class(model, fashion):
    said = [model.predict(x, scores=True) for x in fashion[0][:40]]
    assert {(p.exit, p.kl.shape, p.z.shape) for p in said} == {(None, (10,), (10,))}
    assert np.mean([p.kl.argmin() == p.z.argmin() == p.index for p in said]) > 0.7


def test_abstaining_reaches_the_target_accuracy(bundle, fashion):
    model = edge_pad.load(bundle, target_accuracy=0.95)
    said = [(model.predict(x), y) for x, y in zip(fashion[0][:300], fashion[1], strict=False)]
    answered = [p.index == y for p, y in said if not p.abstained]
    assert 150 < len(answered) < 290
    assert np.mean(answered) > 0.93


def test_ensand_abstains_exactly_where_the_three_differ(bundle, fashion):
    said = list(map(edge_pad.load(bundle, ensand=True).predict, fashion[0][:60]))
    assert [p.abstained for p in said] == [len({p.index, p.kl.argmin(), p.z.argmin()}) > 1 for p in said]
    assert any(p.abstained for p in said)


@pytest.mark.native
def test_the_audit_counts_what_exits_changed(bundle, model, fashion):
    audited, pictures = edge_pad.load(bundle, audit=1.0), fashion[0][:120]
    said = [audited.predict(x) for x in pictures]
    report = audited.audit()
    changed = sum(p.index != model.predict(x, early_exit=False).index for p, x in zip(said, pictures, strict=True))
    assert (report.predictions, report.audited, report.changed, report.alarm) == (120, 120, changed, False)
    assert report.exit_shares[None] == np.mean([p.exit is None for p in said])


def test_the_audit_signals_after_a_change_of_lighting(bundle, fashion, caplog):
    model = edge_pad.load(bundle, audit=1.0)
    for x in fashion[0][:400]:
        model.predict(np.clip(x * 1.8 + 15, 0, 255))
        if model.audit().alarm:
            break
    assert model.audit().alarm
    assert "Convert again" in caplog.text


@pytest.mark.parametrize(("rate", "alarm"), [(0.015, False), (0.1, True)])
def test_the_alarm_follows_the_true_rate(rate, alarm):
    auditor = Auditor(1.0, 0.02)
    for changed in np.random.default_rng(0).random(20_000 if not alarm else 500) < rate:
        auditor.record(bool(changed))
    assert auditor.report().alarm == alarm


def test_metrics_on_worked_examples():
    assert auroc(np.array([1, 2, 3, 4]), np.array([3, 5])) == (2.5 + 4) / 8
    assert calibration_error(np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 0])) == pytest.approx(0.25)
