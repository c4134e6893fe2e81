"""Unknown inputs and selective answers."""

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._base import calibration_error
from edge_pad._measure.evaluate import auroc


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


def test_metrics_on_worked_examples():
    assert auroc(np.array([1, 2, 3, 4]), np.array([3, 5])) == (2.5 + 4) / 8
    assert calibration_error(np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 0])) == pytest.approx(0.25)


def test_a_target_that_only_exits_assure_is_refused_without_them(rewritten, fashion):
    def weaken(manifest, _):
        manifest["whole"]["selective"] = [[0.5, 0.9]]

    model = edge_pad.load(rewritten(weaken), target_accuracy=0.95)
    assert not all(model.predict(x).abstained for x in fashion[0][:10])
    with pytest.raises(EdgePadError, match=r"Without early exits.*at most 0\.9, not 0\.95"):
        model.predict(fashion[0][0], early_exit=False)


def test_shares_may_be_written_in_percent(bundle, fashion):
    options = {"budget": 0.05, "false_alarms": 0.2, "target_accuracy": 0.9, "audit": 0.5}
    models = [edge_pad.load(bundle, **given) for given in (options, {k: f"{100 * v:g}%" for k, v in options.items()})]
    assert len({str([model.predict(x) for x in fashion[0][:20]]) for model in models}) == 1
