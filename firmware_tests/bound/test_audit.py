"""The live audit, on stills and on a camera's frames."""

import numpy as np
import pytest

import edge_pad


@pytest.mark.native
def test_the_audit_counts_what_exits_changed(bundle, model, fashion):
    audited, pictures = edge_pad.load(bundle, audit=1.0), fashion[0][:120]
    said = [audited.predict(x) for x in pictures]
    report = audited.audit()
    changed = sum(p.index != model.predict(x, early_exit=False).index for p, x in zip(said, pictures, strict=True))
    assert (report.predictions, report.audited, report.changed, report.alarm) == (120, 120, changed, False)
    assert report.exit_shares[None] == np.mean([p.exit is None for p in said])


@pytest.mark.native
def test_the_audit_signals_after_a_change_of_lighting(bundle, fashion, caplog):
    model = edge_pad.load(bundle, audit=1.0)
    for x in fashion[0][:400]:
        model.predict(np.clip(x * 1.8 + 15, 0, 255))
        if model.audit().alarm:
            break
    assert model.audit().alarm
    assert "Convert again" in caplog.text


@pytest.mark.native
@pytest.mark.parametrize("cameras", [1, 3])
def test_one_mistake_that_a_camera_shows_for_seconds_raises_no_alarm(bundle, model, fashion, cameras):
    pictures, rng = fashion[0], np.random.default_rng(0)
    mistaken = next(x for x in pictures if model.predict(x).index != model.predict(x, early_exit=False).index)
    audited = edge_pad.load(bundle, audit=1.0)
    for _ in range(200):
        for x in [mistaken, *pictures[: cameras - 1]]:
            audited.predict(x + rng.normal(0, 0.3, x.shape).astype("f4"))
    assert audited.audit().changed > 50
    assert not audited.audit().alarm


def audits_until_alarm(bundle, inputs, changes):
    auditor = edge_pad.load(bundle, audit=1.0).auditor
    for x, changed in zip(inputs, changes, strict=True):
        assert auditor.count("exit", x.ravel())
        auditor.record(bool(changed))
        if auditor.report().alarm:
            return auditor.report().audited
    return None


@pytest.mark.native
@pytest.mark.parametrize(("rate", "latest"), [(0.02, None), (0.1, 700), (1.0, 150)])
def test_on_stills_the_alarm_follows_the_true_rate(bundle, fashion, rate, latest):
    rng = np.random.default_rng(0)
    audits = audits_until_alarm(bundle, fashion[0][rng.integers(1000, size=20_000)], rng.random(20_000) < rate)
    assert audits is None if latest is None else audits <= latest


@pytest.mark.native
@pytest.mark.parametrize(("rate", "alarm"), [(0.02, False), (0.5, True)])
def test_on_video_the_alarm_follows_the_rate_over_scenes(bundle, fashion, rate, alarm):
    """In a scene that exits get wrong, the answer flickers: two frames in three are changed."""
    rng = np.random.default_rng(1)
    scenes = np.arange(600).repeat(rng.integers(20, 150, 600))
    changes = (rng.random(600) < 1.5 * rate)[scenes] & (rng.random(len(scenes)) < 2 / 3)
    assert (audits_until_alarm(bundle, (fashion[0][scene] for scene in scenes), changes) is not None) == alarm


def test_eleven_changed_answers_in_a_row_raise_no_alarm(bundle, fashion):
    assert audits_until_alarm(bundle, fashion[0][:40], np.arange(40) < 11) is None
