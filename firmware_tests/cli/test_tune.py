"""`tune`, and flags that can have no effect."""

import json

import numpy as np
import pytest

import edge_pad


@pytest.mark.native
@pytest.mark.parametrize("cap", [0.1, 100])
def test_tune_keeps_the_fastest_plan_within_the_cap(cli, rewritten, tmp_path, cap):
    edited = rewritten(lambda manifest, _: manifest["promise"].update(max_slowdown=cap))
    plans = json.loads(cli("tune", edited, "-o", tmp_path / "tuned.pad", "--json")[1])["plans"]
    (chosen,) = (plan for plan in plans if plan["chosen"])
    assert chosen is (max(plans, key=lambda plan: plan["speedup"]) if cap > 1 else plans[0])
    assert set(edge_pad.load(tmp_path / "tuned.pad").exits) <= set(chosen["exits"])
    assert ("--max-slowdown" in cli("tune", edited, "-o", tmp_path / "tuned.pad")[1]) == (cap < 1)


@pytest.mark.native
@pytest.mark.parametrize("failed", [0, 1])
def test_tune_never_picks_a_plan_whose_exits_all_failed_certification(cli, rewritten, tmp_path, failed):
    def fail(manifest, _):
        manifest["promise"]["max_slowdown"] = 100
        plan = manifest["plans"][failed]
        plan["planned_shares"] = [1.0] + [0.0] * len(plan["exits"])  # on paper, it is by far the fastest
        for setting in plan["settings"]:
            setting["thresholds"] = [None] * len(plan["exits"])

    plans = json.loads(cli("tune", rewritten(fail), "-o", tmp_path / "tuned.pad", "--json")[1])["plans"]
    assert [plan["plan"] for plan in plans if plan["allowed"]] == [None, 1 - failed]
    assert plans[1 + failed]["exits"] == []
    (chosen,) = (plan for plan in plans if plan["chosen"])
    assert list(edge_pad.load(tmp_path / "tuned.pad").exits) == chosen["exits"]


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--budget 0.1%", "The smallest that has one is --budget 0.0"),
        ("--audit 0.1 --no-early-exit", "--audit has no effect: --no-early-exit"),
        ("--budget 5% --audit 0.1", None),
    ],
)
def test_a_flag_that_can_have_no_effect_says_so(cli, bundle, fashion, tmp_path, flags, warning):
    np.save(tmp_path / "x.npy", fashion[0][0])
    status, _, err = cli("run", bundle, tmp_path / "x.npy", *flags.split())
    assert status == 0
    assert warning in err if warning else "no effect" not in err
