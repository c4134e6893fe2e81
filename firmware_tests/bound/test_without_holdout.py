"""A bundle that was converted without --holdout keeps its bound by random audits, on inputs of any kind."""

import json

import numpy as np
import pytest

import edge_pad
from edge_pad._model.audited_exits import AuditedExits

STORED_CAVEAT = (
    "The held-out samples are a part of --data. If the model was trained on them, the bound is too hopeful: give "
    "samples that it has never seen as --holdout."
)


@pytest.fixture
def own_split(rewritten):
    """As a release before the key `audited` wrote it."""

    def add_caveat(manifest, _):
        del manifest["promise"]["audited"]
        manifest["notes"]["caveats"] = [STORED_CAVEAT]

    return rewritten(add_caveat)


@pytest.fixture(scope="module")
def harder(fashion):
    """Pictures on which the exits change far more answers than on those that certified them."""
    return np.clip(fashion[0] * 1.8 + 15, 0, 255).astype(np.uint8)


@pytest.mark.parametrize("share_of_harder", [0.0, 0.2, 1.0])
def test_the_mean_share_of_changed_answers_is_within_the_budget(model, fashion, harder, share_of_harder):
    count = round(300 * share_of_harder)
    pairs = [(model.predict(x), model.predict(x, early_exit=False)) for x in [*harder[:count], *fashion[0][count:300]]]
    shares, runs = [], []

    def run_whole():
        runs.append(whole)
        return whole

    for seed in range(20):
        audits, changed = AuditedExits(0.02, seed), 0
        for position in np.random.default_rng(seed).integers(len(pairs), size=2000):
            early, whole = pairs[position]
            changed += audits.checked(early, run_whole).index != whole.index
        shares.append(changed / 2000)
    assert np.mean(shares) <= 0.02 + 2 * np.std(shares) / np.sqrt(len(shares))
    if share_of_harder:
        assert np.mean([early.index != whole.index for early, whole in pairs]) > 0.03
    else:
        assert len(runs) < 0.3 * 20 * 2000


@pytest.mark.native
def test_predict_and_eval_keep_the_bound_where_the_certificate_does_not(cli, model, own_split, harder, tmp_path):
    whole = np.array([model.predict(x, early_exit=False).index for x in harder])
    plain, audited = (np.array([one.predict(x).index for x in harder]) for one in (model, edge_pad.load(own_split)))
    assert np.mean(audited != whole) < 0.03 < 0.1 < np.mean(plain != whole)  # one run; the test above has the mean
    np.savez(tmp_path / "harder.npz", x=harder)
    report = json.loads(cli("eval", own_split, "--data", tmp_path / "harder.npz", "--json")[1])
    assert report["disagreement"] == np.mean(audited != whole)


@pytest.mark.native
def test_the_summary_and_an_export_say_what_holds(cli, bundle, own_split, tmp_path):
    described = cli("inspect", own_split)[1]
    assert "On average at most 2%" in described
    assert "the bound is too hopeful" not in described
    pytest.importorskip("ai_edge_litert")
    assert "has no bound" in cli("export", own_split, "-o", tmp_path / "out.tflite")[1]
    assert "has no bound" not in cli("export", bundle, "-o", tmp_path / "out.tflite")[1]
